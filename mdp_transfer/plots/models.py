"""Pictures of models: blocks and policies on a grid, soft maps, and dependency graphs."""

from collections.abc import Iterable, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from abstraction import MDP, InputError, Model, Result
from abstraction.core import checked_model
from abstraction.runtime import Bools, Ints, Limit, unknown
from abstraction.tabular import listed
from mdp_transfer.plots.canvas import axes_or_new, finish, literal, styles

_GRID_CELLS = Limit("MDP_TRANSFER_MAX_PLOT_CELLS", 4_000_000, "cells")
_MOST_MARKED_CELLS = 2_500
_MOST_DRAWN_ENTRIES = 10_000_000
_MOST_NAMED_TICKS = 30
_ARROWS = {"north": "↑", "up": "↑", "south": "↓", "down": "↓", "east": "→", "right": "→", "west": "←", "left": "←"}


def grid(
    mdp: Model,
    blocks: Any = None,
    policy: Any = None,
    ax: Axes | None = None,
    *,
    x: str | None = None,
    y: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> Axes:
    """The states laid out by two features, coloured by block, and marked with the policy's actions.

    Args:
        mdp: The model.
        blocks: An abstraction, or a label for each state. Without it, the colour is the value of `policy`.
        policy: A result, or an action number for each state. It is left out past 2,500 cells.
        ax: Where to draw.
        x: The feature across. By default "column", or else the first feature.
        y: The feature up. By default "row", which counts downwards, or else the second.
        where: Values for the other features. Those not named take the values of the likeliest start state.
    """
    table = listed(mdp)
    x, y = _grid_features(table, x, y)
    shown, title = _slice(table, (x, y), where or {})
    (across, columns), (up, rows) = (pd.factorize(table.features[name][shown], sort=True) for name in (x, y))
    _GRID_CELLS.enforce(len(rows) * len(columns), "This picture")
    ax, image = axes_or_new(ax, (6, 5)), np.full((len(rows), len(columns)), np.nan)
    origin: Any = "upper" if y == "row" else "lower"
    if blocks is None and isinstance(policy, Result):
        image[up, across] = policy.v[shown]
        ax.figure.colorbar(ax.imshow(image, origin=origin, cmap="summer"), ax=ax, label="value")
    else:
        labels = np.zeros(table.n_states) if blocks is None else _per_state(getattr(blocks, "labels", blocks), table)
        # Steps of the golden ratio round the colour wheel keep the hues of any run of blocks far apart.
        image[up, across] = pd.factorize(labels[shown])[0] * 0.618034 % 1
        ax.imshow(image, origin=origin, cmap=colormaps["hsv"], vmin=0, vmax=1, alpha=0.45)
    series = {}
    if policy is not None and image.size <= _MOST_MARKED_CELLS:
        actions = _per_state(getattr(policy, "policy", policy), table)[shown]
        series = _mark_actions(ax, table, actions, across, up, size=min(16, 190 / max(image.shape)))
    for axis, values in ((ax.xaxis, columns), (ax.yaxis, rows)):
        step = -(-len(values) // 12)
        axis.set_ticks(range(0, len(values), step), map(literal, values[::step]))
    ax.set_title(literal(title), fontsize="small")
    return finish(ax, literal(x), literal(y), series)


def soft_map(found: Any, ax: Axes | None = None) -> Axes:
    """A soft map's matrix: a row per state of the target, and a column per state of the source.

    Of a factored map too large for that, a line per feature shows where its values go.
    """
    found = getattr(found, "map", found)
    if hasattr(found, "axis_frame") and found.model.n_listed * found.source.n_states > _MOST_DRAWN_ENTRIES:
        ax = axes_or_new(ax, (6, 5))
        for name, (knots, positions) in found.axes.items():
            ax.plot(knots / max(knots[-1], 1), positions, label=literal(name))
        ax.legend(frameon=False)
        return finish(ax, "share of the feature's range in the target", "position among the source's values")
    if not isinstance(getattr(found, "matrix", None), np.ndarray):
        raise InputError("This picture needs a map over enumerated states; give what softhom.fit or transfer returns.")
    ax = axes_or_new(ax, (6, 5))
    image = ax.imshow(found.matrix, aspect="auto", cmap="Blues", vmin=0, vmax=1, interpolation_stage="data")
    ax.figure.colorbar(image, ax=ax, label="probability")
    for axis, model, turn in ((ax.xaxis, found.source, 90), (ax.yaxis, found.target, 0)):
        axis.set_major_locator(MaxNLocator(integer=True))
        if model.n_states <= _MOST_NAMED_TICKS:
            names = [literal(", ".join(map(str, row))) for row in model.features.itertuples(index=False)]
            axis.set_ticks(range(len(names)), names, rotation=turn if max(map(len, names), default=0) > 2 else 0)
    return finish(ax, "state of the source", "state of the target")


def dependency_graph(mdp: Model, kept: Any = (), ax: Axes | None = None) -> Axes:
    """An arrow from each feature to those it affects. `kept` (names, or anything with `.features`) are filled.

    A thick outline marks the features that rewards, legal actions or ends read. Loops are not drawn.
    """
    names: Iterable[str] = kept.features_of(mdp) if hasattr(kept, "features_of") else getattr(kept, "features", kept)
    graph, filled = checked_model(mdp).dependency_graph(), set(names or ())
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    ax = axes_or_new(ax, (6.4, 4.8))
    places = {name: (float(x), float(y)) for name, (x, y) in nx.circular_layout(graph).items()}
    size = min(10.0, max(4.0, 200 / max(len(graph), 1)))
    boxes = {}
    for name, reads in graph.nodes(data=True):
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#9ecae1" if name in filled else "white"}
        outline = {"linewidth": 2.2 if any(reads.values()) else 0.6}
        text = ax.text(*places[name], literal(name), ha="center", va="center", size=size, bbox=box | outline)
        boxes[name] = text.get_bbox_patch()
    for parent, child in graph.edges:
        arrow = {"arrowstyle": "-|>", "color": "0.35", "connectionstyle": "arc3,rad=0.12"}
        ends = {"patchA": boxes[parent], "patchB": boxes[child]}
        ax.annotate("", places[child], places[parent], arrowprops=arrow | ends, zorder=4)
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    ax.set_axis_off()
    key = {"kept": ("#9ecae1", 0.6), "dropped": ("white", 0.6), "read by a reward,\nlegality or end": ("white", 2.2)}
    marks = [Line2D([], [], marker="s", ms=11, ls="", mfc=face, mec="black", mew=edge) for face, edge in key.values()]
    ax.legend(marks, key, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _grid_features(table: MDP, x: str | None, y: str | None) -> tuple[str, str]:
    names = table.feature_names
    for name in (x, y):
        if name is not None and name not in names:
            raise unknown("feature", name, names)
    if len(names) < 2:
        raise InputError(
            f"A grid needs two features, and this model has only {list(names)}; give it two to lay out by."
        )
    x = x or next(name for name in ("column", *names) if name in names and name != y)
    return x, y or next(name for name in ("row", *names) if name in names and name != x)


def _slice(table: MDP, axes: tuple[str, str], where: Mapping[str, Any]) -> tuple[Bools, str]:
    """The states that have the fixed values of the other features, and a title that gives those values."""
    features, shown, fixed = table.features, np.ones(table.n_states, bool), {}
    for name in dict.fromkeys([*where, *(name for name in table.feature_names if name not in axes)]):
        if name not in features:
            raise unknown("feature", name, table.feature_names)
        fixed[name] = where.get(name, features[name].iloc[int(np.where(shown, table.start, -1).argmax())])
        shown &= (features[name] == fixed[name]).to_numpy()
        if not shown.any():
            raise InputError(f"No state has the values {fixed}; change `where`.")
    return shown, ", ".join([f"{name}={value}" for name, value in fixed.items()][:8] + ["..."] * (len(fixed) > 8))


def _per_state(values: Any, table: MDP) -> Any:
    if np.shape(values) != (table.n_states,):
        raise InputError(
            f"Got an array of shape {np.shape(values)}; give one entry for each of {table.n_states} states."
        )
    return np.asarray(values)


def _mark_actions(ax: Axes, table: MDP, actions: Ints, across: Ints, up: Ints, size: float) -> dict[Any, Any]:
    """An arrow for an action named after a direction, and a marker for any other. Returns the legend's entries."""
    series, others = {}, styles()
    for action in np.unique(actions):
        name = table.actions[action]
        arrow = _ARROWS.get(str(name).lower())
        style: dict[str, Any] = {"marker": f"${arrow}$", "markeredgewidth": 0} if arrow else next(others)
        style |= {"color": "black", "markersize": size, "linestyle": "none"}
        (series[name],) = ax.plot(across[actions == action], up[actions == action], **style)
    return series
