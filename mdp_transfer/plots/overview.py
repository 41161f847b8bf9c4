"""Pictures that choose what to show: of a solved model, and of a whole transfer."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from abstraction import BaseAbstraction, Model, Result, SizeLimitError
from mdp_transfer.pipeline import Transfer
from mdp_transfer.plots.episodes import episode
from mdp_transfer.plots.graphs import dependency_graph
from mdp_transfer.plots.grids import grid, grid_features
from mdp_transfer.plots.layouts import has_layout, layout
from mdp_transfer.plots.maps import soft_map
from mdp_transfer.plots.measurements import stages


def solution(mdp: Model, blocks: BaseAbstraction | None, policy: Result) -> Axes:
    """Returns the axes of the picture that suits the model: its `layout`, a `grid`, or else an `episode`."""
    with suppress(SizeLimitError):
        if has_layout(mdp):
            return layout(mdp, blocks, policy)
        if len(mdp.feature_names) > 1:
            values = mdp.feature_values or {str(name): column.unique() for name, column in mdp.states().items()}
            # Two switches out of many would show four states, and say nothing.
            if len(values) == 2 or any(len(values.get(name, ())) > 2 for name in grid_features(mdp)):
                return grid(mdp, blocks, policy)
    return episode(mdp, blocks, policy)


def transfer_overview(result: Transfer, log: Model | None = None) -> Axes:
    """Returns the first axes of a new figure: the stages, and any soft map or dependency graph that there is.

    Given the `log` that was a source, the graph is the one that its tests found.
    """
    pictures: list[Callable[..., Axes]] = [partial(stages, result.stages)]
    pictures += [partial(soft_map, result.map)] if hasattr(result, "map") else []
    if log or result.model.declares_structure:
        pictures.append(partial(dependency_graph, log or result.model, result.features))
    size = 6.5 * len(pictures), 5.5
    _, (panels,) = plt.subplots(1, len(pictures), figsize=size, layout="constrained", squeeze=False)
    drawn = [draw(ax=panel) for draw, panel in zip(pictures, panels, strict=True)]
    return drawn[0]
