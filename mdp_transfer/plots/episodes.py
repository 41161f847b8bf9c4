"""One episode as a table of colours. It suits models of many small features, such as RDDL's, at any size."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from abstraction import Model, Result
from abstraction.core import checked_model, checked_result
from abstraction.runtime import checked_count
from mdp_transfer.plots.canvas import BLOCKS, axes_or_new, finish, hues, literal

_MOST_ROWS = 40


def episode(
    mdp: Model, blocks: Any = None, policy: Any = None, ax: Axes | None = None, *, steps: int = 40, seed: int = 0
) -> Axes:
    """Returns axes with one sampled episode: a column per step, and a row for each feature and each action taken.

    A feature is darker where its value is higher. Of more than 40, those that change most often are shown.

    Args:
        mdp: The model.
        blocks: An abstraction, whose block gets a row of its own.
        policy: A result. By default the model is solved.
        ax: Where to draw.
        steps: The most steps to take.
        seed: The same seed gives the same episode.
    """
    model = checked_model(mdp)
    result = model.solve() if policy is None else checked_result(policy, "give what `solve` or `transfer` returns")
    states, actions, earned = _sampled(model, result, checked_count(steps, "`steps`"), seed)
    changes = (states != states.shift()).sum()
    names = [name for name in states if name in changes.nlargest(_MOST_ROWS).index]
    shades = np.array([_shades(states[name]) for name in names]).reshape(len(names), len(states))
    which, taken = pd.factorize(model.action_names(np.array(actions)))
    rows = [*map(literal, names), *["block"] * (blocks is not None), *(f"do {literal(name)}" for name in taken)]
    ax, edges = axes_or_new(ax, (8, 1.2 + 0.2 * len(rows))), np.arange(len(states) + 1) - 0.5
    tiles: dict[str, Any] = {"vmin": 0, "vmax": 1, "edgecolors": "white", "linewidth": 0.3}
    ax.pcolormesh(edges, np.arange(len(names) + 1) - 0.5, 0.08 + 0.8 * shades, cmap="Blues", **tiles)
    if blocks is not None:
        ax.pcolormesh(edges, np.add(len(names), [-0.5, 0.5]), [hues(blocks.blocks(states))], cmap=BLOCKS, **tiles)
    ax.hlines(np.arange(len(rows) - len(taken), len(rows)), *edges[[0, -1]], color="0.9", linewidth=0.6)
    ax.plot(len(rows) - len(taken) + which, "o", color="black", markersize=4)
    ax.set_yticks(range(len(rows)), rows, fontsize=8)
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlim=edges[[0, -1]])
    ax.locator_params("x", integer=True)
    some = f"; {len(names)} of {states.shape[1]:,} features" * (len(names) < states.shape[1])
    ax.set_title(f"One episode, whose rewards sum to {earned:.4g}. Dark is true or high{some}.", fontsize="small")
    return finish(ax, "step", "")


def _sampled(model: Model, result: Result, steps: int, seed: int) -> tuple[pd.DataFrame, list[int], float]:
    random = np.random.default_rng(seed)
    state, states, actions, earned = model.sample_start(1, random), [], [], 0.0
    for step in range(min(steps, model.horizon or steps)):
        states.append(model.states(state))
        actions.append(int(result.act(states[-1], model.horizon and model.horizon - step)[0]))
        state, rewards, ended = model.step(state, actions[-1], random)
        earned += rewards[0]
        if ended[0]:
            break
    return pd.concat(states, ignore_index=True), actions, earned


def _shades(values: "pd.Series[Any]") -> Any:
    """From 0 to 1. A number is scaled with 0 and 1 in its range, so that one that is always true stays dark."""
    numbers = values.to_numpy(float) if pd.api.types.is_numeric_dtype(values) else pd.factorize(values)[0]
    low, high = min(numbers.min(), 0), max(numbers.max(), 1)
    return (numbers - low) / (high - low)
