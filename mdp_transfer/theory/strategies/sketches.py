"""The small whole numbers from which the tabular strategies build their models.

A sketch is drawn as a row of slots, each empty or holding a state, and a move to an empty slot goes to the state before
it. So Hypothesis can drop any state without disturbing the others, which is what makes examples shrink.

Every number drawn is below 100 in size. Hypothesis mixes larger constants from the loaded modules into its draws, so
those would depend on what a process happens to have imported.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

import numpy as np
from hypothesis import strategies as st

from abstraction import MDP, InputError
from abstraction.runtime import Bools, Floats, Ints, checked_count, checked_discount, checked_horizon

DISCOUNTS = (0.5, 0.9, 0.75)


class Options(TypedDict, total=False):
    """What the tabular strategies take; `mdps` says what each means."""

    min_states: int
    max_states: int
    min_actions: int
    max_actions: int
    discounts: Sequence[float]
    horizons: Sequence[int | None]
    ends: bool
    illegal: bool


@dataclass(frozen=True)
class Sketch:
    """A `block` and a `value` for each state, and the rest for each state and action.

    A step goes to `second` with the given `probability`, or ends the episode in its place where `ending`; otherwise it
    goes to `first`.
    """

    block: Ints
    value: Ints
    reward: Ints
    first: Ints
    second: Ints
    probability: Floats
    ending: Bools
    legal: Bools
    discount: float
    horizon: int | None

    def moves(self, n_successors: int | None = None) -> Floats:
        """The transitions, (S, A, S), or to another number of successors."""
        to = np.eye(n_successors or len(self.block))
        going = (self.probability * ~self.ending)[..., None] * to[self.second % len(to)]
        return np.asarray((1 - self.probability)[..., None] * to[self.first % len(to)] + going)

    def model(self, moves: Floats, rewards: Floats | Ints, legal: Bools | None = None) -> MDP:
        """The model with this discount and horizon, in which whatever `moves` lacks is the probability of ending."""
        ends = tidy(1 - moves.sum(axis=2))
        return MDP(tidy(moves), tidy(rewards), self.discount, available=legal, ends=ends, horizon=self.horizon)


def tidy(numbers: Floats | Ints) -> Floats:
    """Without floating point's dust, so that the numbers print as they would be written."""
    return np.asarray(np.round(numbers, 13) + 0.0)


def sketches(
    *,
    min_states: int = 2,
    max_states: int = 5,
    min_actions: int = 2,
    max_actions: int = 3,
    discounts: Sequence[float] = DISCOUNTS,
    horizons: Sequence[int | None] = (None,),
    ends: bool = False,
    illegal: bool = False,
) -> st.SearchStrategy[Sketch]:
    checked_count(max_states, "`max_states`", checked_count(min_states, "`min_states`"))
    checked_count(max_actions, "`max_actions`", checked_count(min_actions, "`min_actions`"))
    slots = st.tuples(*[_slots(max_states, max_actions)] * max_states)
    kinds = st.tuples(st.integers(min_actions, max_actions), sometimes(ends), sometimes(illegal))
    return st.tuples(kinds, timings(discounts, horizons), slots).map(lambda drawn: _sketch(min_states, *drawn))


def sometimes(allowed: bool) -> st.SearchStrategy[bool]:
    return st.booleans() if allowed else st.just(False)


def timings(discounts: Sequence[float], horizons: Sequence[int | None]) -> st.SearchStrategy[tuple[float, int | None]]:
    """A discount and a horizon."""
    if not all(isinstance(choices, Sequence) and choices for choices in (discounts, horizons)):
        raise InputError("`discounts` and `horizons` are lists to choose from; give some, as in discounts=[0.9].")
    checked = [checked_discount(discount) for discount in discounts], [checked_horizon(steps) for steps in horizons]
    return st.tuples(st.sampled_from(checked[0]), st.sampled_from(checked[1]))


@cache
def whole_numbers(shape: tuple[int, ...], low: int, high: int) -> st.SearchStrategy[Ints]:
    """Arrays of this shape with entries from `low` to `high`, which shrink towards 0."""
    return _row([st.integers(low, high)] * int(np.prod(shape))).map(lambda drawn: np.reshape(drawn, shape))


@st.composite
def _row(draw: st.DrawFn, entries: list[st.SearchStrategy[int]]) -> list[int]:
    """As `st.tuples`, which spends a quarter of its time on labels for Hypothesis's own reports."""
    return [draw(entry) for entry in entries]


@cache
def _slots(max_states: int, max_actions: int) -> st.SearchStrategy[list[int]]:
    """0 if the slot is empty; a block and a value; and for each action a reward, two successors and the rest."""
    slot = st.integers(0, max_states - 1)
    action = [st.integers(-2, 4), slot, slot, st.integers(0, 44)]
    return _row([st.integers(0, 2), st.integers(0, max_states // 2), st.integers(-4, 8), *action * max_actions])


def _sketch(least: int, kind: tuple[int, bool, bool], timing: tuple[float, int | None], slots: Any) -> Sketch:
    (n_actions, ends, illegal), table = kind, np.array(slots)
    # Plain draws then give several blocks of different values; with only one, the first three classes coincide.
    table[:, 1] = (table[:, 1] + np.arange(len(table))) % (len(table) // 2 + 1)
    table[:, 2] += table[:, 1]
    filled = table[:, 0] > 0
    filled |= (~filled).cumsum() <= least - filled.sum()
    table, states = table[filled], (filled.cumsum() - 1) % filled.sum()
    reward, first, second, rest = table[:, 3 : 3 + 4 * n_actions].reshape(len(table), n_actions, 4).transpose(2, 0, 1)
    probability, ending, legal = rest % 5 / 4, (rest // 5 % 3 == 1) & ends, (rest // 15 != 1) | (not illegal)
    legal[:, 0] |= ~legal.any(axis=1)
    return Sketch(table[:, 1], table[:, 2], reward, states[first], states[second], probability, ending, legal, *timing)
