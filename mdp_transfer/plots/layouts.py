"""A floor plan, such as MiniGrid's, in which the agent faces a way: its walls, its objects, and a wedge per state."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from abstraction import MDP, InputError, Model, Result
from abstraction.core import checked_model
from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import listed
from mdp_transfer.plots.canvas import BLOCKS, hues, literal
from mdp_transfer.plots.grids import MOST_MARKED_CELLS, described, mark_actions, per_state, slice_of

_POSE = ("x", "y", "direction")
_MOST_PANELS = 4
_GROUND = {"wall": "0.3", "lava": "#d94801"}
_OBJECTS = {"goal": "*", "key": "p", "ball": "o", "box": "D", "locked door": "X", "closed door": "s", "open door": "H"}
_TURNS = {"left": "↺", "right": "↻"}
_AHEAD = {(1, 0): "→", (0, 1): "↓", (-1, 0): "←", (0, -1): "↑"}


def has_layout(model: Model) -> bool:
    """Returns whether the model's states are poses on a floor plan."""
    return set(_POSE) <= set(model.feature_names) and model.relations(model.sample_start(1, 0)).heading is not None


def layout(
    mdp: Model,
    blocks: Any = None,
    policy: Any = None,
    ax: Axes | None = None,
    *,
    where: Mapping[str, Any] | None = None,
) -> Axes:
    """Returns axes with a MiniGrid layout. Each cell has a wedge on the side that the agent faces, coloured by block.

    The arguments are those of `grid`. Given a policy, and neither `ax` nor `where`, it draws a panel for each of the
    first four arrangements of the objects that the policy passes through, and returns the first.
    """
    if not has_layout(checked_model(mdp)):
        raise InputError("This picture needs a model whose agent faces a way, as in MiniGrid; try plots.grid.")
    table = listed(mdp)
    actions = None if policy is None else per_state(policy, "policy", table)
    scenes = [where or {}] if ax is not None or where or actions is None else _scenes(table, actions)
    panels: list[Axes]
    if ax is None:
        size = 4.6 * len(scenes) + 1.6, 5
        panels = list(plt.subplots(1, len(scenes), figsize=size, layout="constrained", squeeze=False)[1][0])
    else:
        panels = [ax]
    values = policy.v if blocks is None and isinstance(policy, Result) else None
    colours = hues(np.zeros(table.n_states) if blocks is None else per_state(blocks, "labels", table))
    key: dict[Any, Any] = {}
    for panel, scene in zip(panels, scenes, strict=True):
        shown, fixed = slice_of(table, _POSE, scene)
        key |= _draw(panel, mdp, shown, colours if values is None else values, values is not None, actions)
        changing = [name for name in fixed if len(scenes) == 1 or len({each[name] for each in scenes}) > 1]
        panel.set_title(described({name: fixed[name] for name in changing}), fontsize="small")
    if values is not None:
        panels[-1].figure.colorbar(panels[-1].collections[0], ax=panels, label="value", location="bottom", shrink=0.3)
    legend = panels[-1].legend(key.values(), map(literal, key), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    for mark in legend.get_lines():
        mark.set_markersize(10)
    return panels[0]


def _scenes(table: MDP, actions: Ints) -> list[Mapping[str, Any]]:
    """The values of the other features along the policy's likeliest path from the start."""
    path, state = dict[int, None](), int(table.start.argmax())
    while state not in path:
        path[state] = None
        if (moves := table.transitions[[state * table.n_actions + actions[state]]]).nnz:
            state = int(moves.indices[moves.data.argmax()])
    met = table.features.iloc[list(path)].drop(columns=[*_POSE, *table.derived_features]).drop_duplicates()
    return [dict(row) for _, row in met.head(_MOST_PANELS).iterrows()] or [{}]


def _draw(
    ax: Axes, mdp: Model, shown: Bools, colours: Floats, are_values: bool, actions: Ints | None
) -> dict[Any, Any]:
    """One arrangement of the objects. Returns the legend's entries."""
    table, ranges = listed(mdp), mdp.feature_values or {}
    states, (width, height) = table.features[shown], (len(ranges[name]) for name in "xy")
    places, heading = states[["x", "y"]].to_numpy(), np.asarray(mdp.relations(states).heading)
    aside = heading[:, ::-1] * (-1, 1)
    wedges = np.stack([places, places + (heading + aside) / 2, places + (heading - aside) / 2], axis=1)
    drawn = PolyCollection(list(wedges), array=colours[shown], cmap="summer" if are_values else BLOCKS, edgecolor="w")
    drawn.set(clim=np.sort(colours[np.isfinite(colours)])[[0, -1]] if are_values else (0, 1), linewidth=0.3)
    ax.add_collection(drawn)
    for edges, lines, length in ((width, ax.vlines, height), (height, ax.hlines, width)):
        lines(np.arange(edges + 1) - 0.5, -0.5, length - 0.5, color="0.3", linewidth=0.6)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal", xlabel="x", ylabel="y")
    ax.locator_params(integer=True)
    cell, key = 270 / max(width, height), dict[Any, Any]()  # In points.
    if actions is not None and len(states) <= MOST_MARKED_CELLS:
        key |= _mark(ax, table, actions[shown], places + 0.31 * heading, heading, 0.28 * cell)
    contents = mdp.relations(states.iloc[:1]).properties
    for name, style in (_GROUND | _OBJECTS).items():
        rows, columns = np.nonzero(contents.get(("cell", name), np.zeros(width * height)).reshape(height, width))
        if len(rows) and name in _GROUND:
            ax.bar(columns, 1, width=1, bottom=rows - 0.5, color=style)
            key[name] = Patch(color=style)
        elif len(rows):
            size = cell * (0.3 if name == "open door" else 0.7)  # The agent can stand in an open door.
            (key[name],) = ax.plot(columns, rows, style, markersize=size, color="gold", markeredgecolor="black")
    if table.start[shown].any():
        x, y = (places + 0.31 * heading)[table.start[shown].argmax()]
        (key["start"],) = ax.plot(x, y, "o", markersize=0.45 * cell, color="none", mec="crimson", mew=2)
    return key


def _mark(ax: Axes, table: MDP, actions: Ints, places: Floats, heading: Floats, size: float) -> dict[Any, Line2D]:
    """A step forward is an arrow that points the way the agent faces, and a turn is a curl."""
    key: dict[Any, Line2D] = {}
    for way, arrow in reversed(_AHEAD.items()):
        by_name, facing = _TURNS | {"forward": arrow}, (heading == way).all(axis=1)
        signs = {number: by_name[str(name)] for number, name in enumerate(table.actions) if name in by_name}
        key |= mark_actions(ax, table, actions[facing], places[facing, 0], places[facing, 1], size, signs)
    return key
