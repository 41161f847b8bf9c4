"""States laid out by two features, coloured by block and marked with a policy's actions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from abstraction import MDP, InputError, Model, Result
from abstraction.runtime import Bools, Ints, Limit, unknown
from abstraction.tabular import listed
from mdp_transfer.plots.canvas import BLOCKS, axes_or_new, finish, hues, literal, styles

_GRID_CELLS = Limit("MDP_TRANSFER_MAX_PLOT_CELLS", 4_000_000, "cells")
MOST_MARKED_CELLS = 2_500
_FILLS = ("black", "white", "crimson", "royalblue")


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
    """Returns axes with the states laid out by two features, coloured by block, and marked with the policy's actions.

    An action is an arrow only if it does move that way across the picture.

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
    x, y = grid_features(table, x, y)
    shown, fixed = slice_of(table, (x, y), where or {})
    (across, columns), (up, rows) = (pd.factorize(table.features[name][shown], sort=True) for name in (x, y))
    _GRID_CELLS.enforce(len(rows) * len(columns), "This picture")
    ax, image = axes_or_new(ax, (6, 5)), np.full((len(rows), len(columns)), np.nan)
    origin: Any = "upper" if y == "row" else "lower"
    if blocks is None and isinstance(policy, Result):
        image[up, across] = policy.v[shown]
        ax.figure.colorbar(
            ax.imshow(image, origin=origin, cmap="summer"), ax=ax, label="value", location="bottom", shrink=0.6
        )
    else:
        labels = np.zeros(table.n_states) if blocks is None else per_state(blocks, "labels", table)
        image[up, across] = hues(labels[shown])
        ax.imshow(image, origin=origin, cmap=BLOCKS, vmin=0, vmax=1)
    series = {}
    if policy is not None and image.size <= MOST_MARKED_CELLS:
        actions, size = per_state(policy, "policy", table)[shown], min(16, 190 / max(image.shape))
        series = mark_actions(ax, table, actions, across, up, size, _arrows(table, shown, x, y))
    for axis, values in ((ax.xaxis, columns), (ax.yaxis, rows)):
        step = -(-len(values) // 12)
        axis.set_ticks(range(0, len(values), step), map(literal, values[::step]))
    ax.set_title(described(fixed), fontsize="small")
    finish(ax, literal(x), literal(y), series)
    if legend := ax.get_legend():
        for mark in legend.get_lines():
            mark.set_markersize(10)
    return ax


def grid_features(model: Model, x: str | None = None, y: str | None = None) -> tuple[str, str]:
    """Returns the features across and up."""
    names = model.feature_names
    for name in (x, y):
        if name is not None and name not in names:
            raise unknown("feature", name, names)
    if len(names) < 2:
        raise InputError(f"A grid needs two features, and this model has only {list(names)}; try plots.episode.")
    x = x or next(name for name in ("column", *names) if name in names and name != y)
    return x, y or next(name for name in ("row", *names) if name in names and name != x)


def slice_of(table: MDP, free: tuple[str, ...], where: Mapping[str, Any]) -> tuple[Bools, dict[str, Any]]:
    """Returns which states have the fixed values of the features that are not `free`, and those values."""
    features, shown, fixed = table.features, np.ones(table.n_states, bool), {}
    others = [name for name in table.feature_names if name not in (*free, *table.derived_features)]
    for name in dict.fromkeys([*where, *others]):
        if name not in features:
            raise unknown("feature", name, table.feature_names)
        fixed[name] = where.get(name, features[name].iloc[int(np.where(shown, table.start, -1).argmax())])
        shown &= (features[name] == fixed[name]).to_numpy()
        if not shown.any():
            raise InputError(f"No state has the values {fixed}; change `where`.")
    return shown, fixed


def described(values: Mapping[str, Any]) -> str:
    """Returns a title that gives the first few of these values, three to a line."""
    parts = [literal(f"{name}={value}") for name, value in values.items()][:8] + ["..."] * (len(values) > 8)
    return "\n".join(", ".join(parts[first : first + 3]) for first in range(0, len(parts), 3))


def per_state(given: Any, attribute: str, table: MDP) -> Any:
    """Returns an array with an entry for each state: that attribute of `given`, or else `given` itself."""
    values = getattr(given, attribute, given)
    if np.shape(values) != (table.n_states,):
        raise InputError(
            f"Got an array of shape {np.shape(values)}; give one entry for each of {table.n_states} states."
        )
    return np.asarray(values)


def mark_actions(
    ax: Axes, table: MDP, actions: Ints, across: Any, up: Any, size: float, signs: Mapping[int, str]
) -> dict[Any, Any]:
    """Draw each action as its sign, or else as a marker of its own. Returns the legend's entries."""
    series = {}
    for action, style in zip(range(table.n_actions), styles(), strict=False):
        if (taken := actions == action).any():
            if action in signs:
                style |= {"marker": f"${signs[action]}$", "mew": 0, "markerfacecolor": "black", "markersize": size}
            else:  # Small shapes look alike, so their fill differs too.
                style |= {"mew": 0.5, "markerfacecolor": _FILLS[action % len(_FILLS)], "markersize": 0.7 * size}
            style |= {"color": "black", "linestyle": "none"}
            (series[table.actions[action]],) = ax.plot(across[taken], up[taken], **style)
    return series


def _arrows(table: MDP, shown: Bools, x: str, y: str) -> dict[int, str]:
    """An arrow for each action that moves mostly one way, unless another does too. A turn moves no way."""
    places = np.column_stack([pd.factorize(table.features[name], sort=True)[0] for name in (x, y)])
    states, arrows = np.flatnonzero(shown), {}
    for action in range(table.n_actions):
        moves = table.transitions[states * table.n_actions + action]
        steps = (moves @ places - moves.sum(axis=1)[:, None] * places[states]).clip(-1, 1)
        drift = steps.sum(axis=0) * (1, -1 if y == "row" else 1)
        axis = int(np.abs(drift).argmax())
        if abs(drift[axis]) > max(0.6 * np.abs(steps[:, axis]).sum(), 2 * abs(drift[1 - axis]), 1e-9):
            arrows[action] = ("←→", "↓↑")[axis][int(drift[axis] > 0)]
    return {action: arrow for action, arrow in arrows.items() if list(arrows.values()).count(arrow) == 1}
