"""The successors of a batch of states under every action.

Each rule is evaluated once, however many actions share it. Its outcomes become changes to a state's key, and a
successor is the key plus one change from each of the action's rules.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from abstraction.factored.listing.keys import Packing
from abstraction.factored.modelling.space import Codes
from abstraction.factored.modelling.steps import legal_actions, rewards_and_ends, where_legal
from abstraction.runtime.arrays import Floats
from abstraction.runtime.compiled import kernel

if TYPE_CHECKING:
    from abstraction.factored.modelling.model import FactoredMDP

_TRANSITIONS_AT_ONCE = 2**21


class Layout:
    """What all batches of one model share: the packing of states, and the factors that each action uses."""

    def __init__(self, model: "FactoredMDP") -> None:
        self.model, self.packing = model, Packing(model.space)
        uses = np.array([factor.actions for factor in model.factors], bool).reshape(-1, model.n_actions).T
        self.factors = np.ascontiguousarray(uses.nonzero()[1])
        self.factor_starts = np.concatenate([[0], uses.sum(axis=1).cumsum()])
        cells_per_state = model.n_actions + len(model.space.names) + 2 * len(model.factors) * len(self.packing.words)
        self.batch_size = max(16, min(2**15, 2**22 // cells_per_state))


class Batch:
    """Rewards, ends, legal actions and `counts` of successors, each (n, A), for the states with these keys."""

    def __init__(self, layout: Layout, keys: Codes) -> None:
        model, packing = layout.model, layout.packing
        states = packing.unpack(keys)
        legal = legal_actions(model, states)
        rewards, ends = rewards_and_ends(model, states, legal)
        self.available, self.rewards, self.ends = legal.T, rewards.T, ends.T
        outcomes = [where_legal(factor, states, legal) for factor in model.factors]
        slot_starts = np.cumsum([0, *(len(each.chances) for each in outcomes)])
        self._chances = np.concatenate([np.empty((0, len(keys))), *(each.chances for each in outcomes)])
        self._changes = np.zeros((keys.shape[1], *self._chances.shape), np.int64)
        for number, factor in enumerate(model.factors):
            slots = slice(slot_starts[number], slot_starts[number + 1])
            for feature, codes in zip(factor.writes, outcomes[number].codes, strict=True):
                word, stride = packing.places[feature]
                self._changes[word, slots] += (codes - states[feature]) * stride
        self._keys, self._going_on = keys, np.ascontiguousarray((legal * (1 - ends)).T)
        self._rules = layout.factor_starts, layout.factors, slot_starts
        widths = np.array([(each.chances > 0).sum(axis=0) for each in outcomes], np.float64).reshape(-1, len(keys))
        self.counts = np.empty(self._going_on.shape)
        _count(self._going_on, layout.factor_starts, layout.factors, widths, self.counts)
        self.n_transitions = int(min(self.counts.sum(), 1e300))

    def successors(self) -> Iterator[tuple[Codes, Floats]]:
        """The keys and chances of all successors, in the order of states and then actions, a stretch at a time."""
        totals = np.concatenate([[0], self.counts.ravel().cumsum()]).astype(np.int64)
        first = 0
        while first < self.counts.size:
            last = max(first + 1, int(np.searchsorted(totals, totals[first] + _TRANSITIONS_AT_ONCE, "right")) - 1)
            size = totals[last] - totals[first]
            keys, chances = np.empty((size, self._keys.shape[1]), np.int64), np.empty(size)
            _expand(first, last, self._keys, self._going_on, *self._rules, self._changes, self._chances, keys, chances)
            yield keys, chances
            first = last


@kernel
def _count(going_on: Floats, factor_starts: Codes, factors: Codes, widths: Floats, counts: Floats) -> None:
    for state in range(counts.shape[0]):
        for action in range(counts.shape[1]):
            count = 1.0 if going_on[state, action] > 0 else 0.0
            for use in range(factor_starts[action], factor_starts[action + 1]):
                count = min(count * widths[factors[use], state], 1e290)
            counts[state, action] = count


@kernel
def _expand(
    first: int,
    last: int,
    keys: Codes,
    going_on: Floats,
    factor_starts: Codes,
    factors: Codes,
    slot_starts: Codes,
    changes: Codes,
    odds: Floats,
    nexts: Codes,
    chances: Floats,
) -> None:
    """Write the successors of the pairs from `first` to `last`. Each rule multiplies those written so far."""
    n_words, begin = keys.shape[1], 0
    state, action = divmod(first - 1, going_on.shape[1])
    for _ in range(first, last):
        state, action = (state, action + 1) if action + 1 < going_on.shape[1] else (state + 1, 0)
        if going_on[state, action] <= 0:
            continue
        for word in range(n_words):
            nexts[begin, word] = keys[state, word]
        chances[begin], count = going_on[state, action], 1
        # The last rule goes first, so that successors tend to come out in order.
        for use in range(factor_starts[action + 1] - 1, factor_starts[action] - 1, -1):
            low, high, width = slot_starts[factors[use]], slot_starts[factors[use] + 1], 0
            for slot in range(low, high):
                width += int(odds[slot, state] > 0)
            end = begin + count * width
            for slot in range(high - 1, low - 1, -1):  # Backwards, so that the originals are overwritten last.
                if odds[slot, state] > 0:
                    end -= count
                    for old in range(count):
                        chances[end + old] = chances[begin + old] * odds[slot, state]
                        for word in range(n_words):
                            nexts[end + old, word] = nexts[begin + old, word] + changes[word, slot, state]
            count *= width
        begin += count
