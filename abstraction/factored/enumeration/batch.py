"""The successors of a batch of states under every action.

Each rule is evaluated once, however many actions share it. A successor is the state's key plus one change from each of
the action's rules.
"""

from collections.abc import Iterator

import numpy as np

from abstraction.factored.enumeration.keys import Packing
from abstraction.factored.enumeration.moves import MoveTable
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.factored.modelling.steps import end_probabilities, expected_rewards, legal_actions
from abstraction.runtime import Bools, Floats, kernel

_TRANSITIONS_AT_ONCE = 2**21


class Layout:
    """What all batches of one model share: the packing of states, the moves, and the factors that each action uses.

    With `distinct`, successors are found for just one of each set of actions that share their rules and conditions.
    """

    def __init__(self, model: Network, distinct: bool = False) -> None:
        self.model, self.packing = model, Packing(model.space)
        self.moves = MoveTable(model, self.packing)
        self.uses = np.array([factor.actions for factor in model.factors], bool).reshape(-1, model.n_actions)
        self.actions: Codes | slice = slice(None)
        if distinct:
            masks = np.vstack([self.uses, *(term.actions for term in model.legal_terms + model.end_terms)])
            self.actions = np.unique(np.packbits(masks, axis=0), axis=1, return_index=True)[1]
            self.uses = np.ascontiguousarray(self.uses[:, self.actions])
        cells_per_state = self.uses.shape[1] + len(model.space.names) + 2 * len(model.factors) * len(self.packing.words)
        self.batch_size = max(16, min(30_000, 4_000_000 // cells_per_state))


class Batch:
    """Rewards, ends, legal actions and `counts` of successors, each (n, A), for the first of these keys.

    It takes all the keys, unless a rule has very many outcomes in some of them.
    """

    def __init__(self, layout: Layout, keys: Codes) -> None:
        model, packing = layout.model, layout.packing
        states = packing.unpack(keys)
        numbers = np.arange(len(keys))
        n_states = min((factor.n_fitting(states, numbers) for factor in model.factors), default=len(keys))
        keys, states = keys[:n_states], states[:, :n_states]
        legal = legal_actions(model, states)
        self._model, self._states = model, states
        self.available, self.ends = legal.T, end_probabilities(model, states, legal).T
        rows, moves = layout.moves.at(states, legal)
        going_on = self.available[:, layout.actions] * (1 - self.ends[:, layout.actions])
        self._keys, self._going_on = keys, np.ascontiguousarray(going_on)
        self._rules = layout.uses, rows, np.append(0, moves.widths.cumsum()), moves.probabilities, moves.changes
        self.counts = np.empty(self._going_on.shape)
        _count(self._going_on, layout.uses, rows, moves.widths, self.counts)
        self.n_transitions = int(min(self.counts.sum(), 1e300))

    @property
    def rewards(self) -> Floats:
        return expected_rewards(self._model, self._states, self.available.T).T

    def __len__(self) -> int:
        return len(self.counts)

    def successors(self) -> Iterator[tuple[Codes, Floats]]:
        """The keys and probabilities of all successors, by state and then by action, a stretch at a time."""
        totals = np.append(0, self.counts.cumsum()).astype(np.int64)
        first = 0
        while first < self.counts.size:
            last = max(first + 1, int(np.searchsorted(totals, totals[first] + _TRANSITIONS_AT_ONCE, "right")) - 1)
            size = totals[last] - totals[first]
            keys, probabilities = np.empty((size, self._keys.shape[1]), np.int64), np.empty(size)
            _expand(first, last, self._keys, self._going_on, *self._rules, keys, probabilities)
            for begin in range(0, max(size, 1), _TRANSITIONS_AT_ONCE):  # One pair may have more.
                yield keys[begin : begin + _TRANSITIONS_AT_ONCE], probabilities[begin : begin + _TRANSITIONS_AT_ONCE]
            first = last


@kernel
def _count(going_on: Floats, uses: Bools, rows: Codes, widths: Codes, counts: Floats) -> None:
    for state in range(counts.shape[0]):
        for action in range(counts.shape[1]):
            counts[state, action] = 1.0 if going_on[state, action] > 0 else 0.0
    for factor in range(len(uses)):
        for state in range(counts.shape[0]):
            width = widths[rows[factor, state]]
            if width > 1:
                for action in range(counts.shape[1]):
                    if uses[factor, action]:
                        counts[state, action] = min(counts[state, action] * width, 1e280)


@kernel
def _expand(
    first: int,
    last: int,
    keys: Codes,
    going_on: Floats,
    uses: Bools,
    rows: Codes,
    starts: Codes,
    odds: Floats,
    changes: Codes,
    nexts: Codes,
    probabilities: Floats,
) -> None:
    """Write the successors of the pairs from `first` to `last`. Each rule multiplies a pair's successors so far."""
    n_words, n_actions, begin = keys.shape[1], going_on.shape[1], 0
    active = np.zeros(len(uses), np.int64)
    for state in range(first // n_actions, (last - 1) // n_actions + 1):
        # In one state most rules change nothing, and are skipped. The last goes first, to keep successors in order.
        n_active = 0
        for factor in range(len(uses) - 1, -1, -1):
            active[n_active] = factor
            n_active += int(starts[rows[factor, state] + 1] > starts[rows[factor, state]])
        for action in range(max(0, first - state * n_actions), min(n_actions, last - state * n_actions)):
            if going_on[state, action] <= 0:
                continue
            for word in range(n_words):
                nexts[begin, word] = keys[state, word]
            probabilities[begin], count = going_on[state, action], 1
            for rule in range(n_active):
                if uses[active[rule], action]:
                    row = rows[active[rule], state]
                    end = begin + count * (starts[row + 1] - starts[row])
                    total = end - begin
                    for move in range(starts[row + 1] - 1, starts[row] - 1, -1):  # The originals are overwritten last.
                        end -= count
                        for old in range(count):
                            probabilities[end + old] = probabilities[begin + old] * odds[move]
                            for word in range(n_words):
                                nexts[end + old, word] = nexts[begin + old, word] + changes[move, word]
                    count = total
            begin += count
