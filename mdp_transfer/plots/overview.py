"""One figure for a whole transfer."""

from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from abstraction import Model
from mdp_transfer.pipeline import Transfer
from mdp_transfer.plots.measurements import stages
from mdp_transfer.plots.models import dependency_graph, soft_map


def transfer_overview(result: Transfer, log: Model | None = None) -> Axes:
    """Returns the first axes of a new figure: the stages, and any soft map or dependency graph that there is.

    Given the `log` that was a source, the graph is the one that its tests found.
    """
    pictures: list[Callable[..., Axes]] = [partial(stages, result.stages)]
    pictures += [partial(soft_map, result.map)] if hasattr(result, "map") else []
    if log or result.model.declares_structure:
        pictures.append(partial(dependency_graph, log or result.model, result.features))
    panels = plt.subplots(1, len(pictures), figsize=(5.5 * len(pictures), 4.5), layout="constrained", squeeze=False)[1][
        0
    ]
    drawn = [draw(ax=panel) for draw, panel in zip(pictures, panels, strict=True)]
    return drawn[0]
