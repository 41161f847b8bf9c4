"""One figure for a whole transfer."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from abstraction import FactoredMDP
from mdp_transfer.pipeline import Transfer
from mdp_transfer.plots.measurements import stages
from mdp_transfer.plots.models import dependency_graph, soft_map


def transfer_overview(result: Transfer) -> Axes:
    """A new figure with the stages, the soft map and a factored target's kept features. Gives the first axes."""
    count = 3 if isinstance(result.model, FactoredMDP) else 2
    panels = plt.subplots(1, count, figsize=(5.5 * count, 4.5), layout="constrained")[1]
    soft_map(result.map, panels[1])
    if isinstance(result.model, FactoredMDP):
        dependency_graph(result.model, result.features, panels[2])
    return stages(result.stages, panels[0])
