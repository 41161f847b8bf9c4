"""Worlds on a grid of cells (x, y), with x growing to the east and y to the north. Walls and edges stop a move."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction import MDP, FactoredMDP, Model, Rule, Term
from abstraction.runtime import Bools, Floats, Ints, checked_count, checked_probability, unknown
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.worlds.distractors import distractor_parts
from domains.worlds.parameters import check_table_size, checked_index, generator

_MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
_AT_GOAL = ("reset", "end", "continue")


def gridworld(
    size: int = 9,
    distractors: int = 0,
    slip: float = 0.4,
    goal_x: int | None = None,
    goal_y: int | None = None,
    at_goal: str = "reset",
) -> Model:
    """An open square with a goal in the centre (Sorg and Singh), with binary distractors.

    The actions are `north`, `south`, `east` and `west`, and the edge stops a move. With probability `slip` a move goes
    in a uniformly random direction. Landing on the goal pays 1. Then `at_goal` "reset" moves the agent to a random
    cell, as in the paper; "end" ends the episode, which has the same optimal policies; and "continue" plays on.

    Returns:
        A table, or with distractors a factored model. The feature `x` grows east, and `y` north.
    """
    check_table_size(checked_count(size, "size", least=2) ** 2, 20)
    checked_count(distractors, "distractors", least=0)
    x = size // 2 if goal_x is None else checked_index(goal_x, "goal_x", size)
    y = size // 2 if goal_y is None else checked_index(goal_y, "goal_y", size)
    grid = _navigation(np.ones((size, size), bool), (x, y), slip, at_goal)
    return _with_distractors(grid, size, distractors) if distractors else grid


def four_rooms(size: int = 11, slip: float = 0.2, at_goal: str = "end") -> MDP:
    """Four rooms joined by doors, from one corner to the opposite one.

    The layout is our own, with the rules of `gridworld`. Walls run along x = size // 2 and y = size // 2, each with
    doors at size // 4 and 3·size // 4.

    Returns:
        A table over the cells that are no walls, which starts at (0, 0).
    """
    check_table_size(checked_count(size, "size", least=5) ** 2, 20)
    free, middle, doors = np.ones((size, size), bool), size // 2, [size // 4, 3 * size // 4]
    free[middle, :] = free[:, middle] = False
    free[middle, doors] = free[doors, middle] = True
    return _navigation(free, (size - 1, size - 1), slip, at_goal, start=0)


def upworld(rows: int = 10, columns: int = 4) -> FactoredMDP:
    """A grid with no way down, whose top row pays, so that only the row matters.

    The actions `left`, `right` and `up` are deterministic, and a step that lands in the top row pays 1.

    Returns:
        A factored model with the features `x` and `y`, which starts at (0, 0).
    """
    top, right = checked_count(rows, "rows") - 1, checked_count(columns, "columns") - 1
    return FactoredMDP(
        features={"x": range(columns), "y": range(rows)},
        actions=["left", "right", "up"],
        rules=[
            Rule("x", ["x"], lambda x: np.maximum(x - 1, 0), actions=["left"]),
            Rule("x", ["x"], lambda x: np.minimum(x + 1, right), actions=["right"]),
            Rule("y", ["y"], lambda y: np.minimum(y + 1, top), actions=["up"]),
        ],
        rewards=[
            Term(["y"], lambda y: 1.0 * (y == top), actions=["left", "right"]),
            Term(["y"], lambda y: 1.0 * (y + 1 >= top), actions=["up"]),
        ],
        start={"x": 0, "y": 0},
        discount=DEFAULT_DISCOUNT,
    )


def minefield(rows: int = 10, columns: int = 4, mines: int = 5, slip: float = 0.01, seed: int = 0) -> MDP:
    """A slippery grid with random mines, in which pushing north in the top row pays most.

    The actions are those of `gridworld`, and a move goes to either side with probability slip/2. Landing on a mine pays
    0. Otherwise `north` in the top row pays 1, and every other step 0.2.

    Returns:
        A table with the features `x` and `y`, which starts at (0, 0).
    """
    check_table_size(checked_count(rows, "rows") * checked_count(columns, "columns"), 16)
    cells, neighbours = _layout(np.ones((columns, rows), bool))
    mined = generator(seed).permutation(len(cells)) < checked_index(mines, "mines", len(cells) + 1)
    sideways = np.kron(1 - np.eye(2), np.full((2, 2), 0.5))
    probabilities = checked_probability(slip, "slip") * sideways + (1 - slip) * np.eye(4)
    pushes_top = (cells["y"].to_numpy()[:, None] == rows - 1) & [move == "north" for move in _MOVES]
    rewards = np.where(mined[neighbours][:, None], 0.0, np.where(pushes_top, 1.0, 0.2)[..., None])
    return from_outcomes(
        Outcomes.from_arrays(probabilities, neighbours[:, None], rewards), cells, tuple(_MOVES), start=0
    )


def _layout(free: Bools) -> tuple[pd.DataFrame, Ints]:
    """The free cells, and the cell that each move leads to from each of them."""
    x, y = np.nonzero(free)
    numbers = np.full((free.shape[0] + 1, free.shape[1] + 1), -1)  # The extra line serves as both edges.
    numbers[x, y] = here = np.arange(len(x))
    ahead = np.stack([numbers[x + dx, y + dy] for dx, dy in _MOVES.values()], axis=1)
    return pd.DataFrame({"x": x, "y": y}), np.where(ahead < 0, here[:, None], ahead)


def _navigation(free: Bools, goal: tuple[int, int], slip: float, at_goal: str, start: int | None = None) -> MDP:
    """Landing on the goal pays 1. A move that slips goes in a uniformly random direction."""
    if at_goal not in _AT_GOAL:
        raise unknown("at_goal", at_goal, _AT_GOAL)
    cells, neighbours = _layout(free)
    lands = (cells.to_numpy() == goal).all(axis=1)[neighbours][:, None]
    probabilities = checked_probability(slip, "slip") / 4 + (1 - slip) * np.eye(4)
    outcomes = Outcomes.from_arrays(probabilities, neighbours[:, None], lands, lands & (at_goal != "continue"))
    if at_goal == "reset":
        outcomes = _resetting(outcomes, len(cells))
    return from_outcomes(outcomes, cells, tuple(_MOVES), start=start)


def _resetting(outcomes: Outcomes, n_states: int) -> Outcomes:
    """Each ending outcome becomes a jump to a uniformly random state."""
    ending = outcomes.take(np.repeat(np.flatnonzero(outcomes.ended), n_states))
    jumps = ending._replace(
        probabilities=ending.probabilities / n_states,
        successors=np.arange(len(ending.states)) % n_states,
        ended=~ending.ended,
    )
    return Outcomes.joined(outcomes.take(~outcomes.ended), jumps)


def _with_distractors(grid: MDP, size: int, distractors: int) -> FactoredMDP:
    noise, rules = distractor_parts(distractors)
    rewards, ends = [], []
    for number, action in enumerate(grid.actions):
        moves = grid.transitions[number :: grid.n_actions]
        rules.append(Rule(("x", "y"), ["x", "y"], _if_going_on(moves), actions=[action]))
        rewards.append(Term(["x", "y"], partial(_cell_value, grid.rewards[:, number], size), actions=[action]))
        ends.append(Term(["x", "y"], partial(_cell_value, grid.ends[:, number], size), actions=[action]))
    return FactoredMDP(
        features={"x": range(size), "y": range(size), **noise},
        actions=grid.actions,
        rules=rules,
        rewards=rewards,
        ends=ends if grid.ends.any() else [],
        discount=grid.discount,
    )


def _cell_value(values: Floats, size: int, x: Ints, y: Ints) -> Floats:
    return np.asarray(values[x * size + y])


def _if_going_on(moves: sp.csr_array) -> sp.csr_array:
    """The rows of a table given that the episode goes on. Where it never does, any outcome will do."""
    totals = moves.sum(axis=1)
    return sp.csr_array(
        sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ moves + sp.diags_array(1.0 * (totals == 0))
    )
