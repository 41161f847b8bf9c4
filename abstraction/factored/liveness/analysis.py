"""Dead features and bounds on rewards, from the values that each feature may take in each later step.

A forward pass finds those values, with the action unknown. A backward pass finds the live features: those that a term
may test, or that a rule may test on its way to a feature that is live a step later. The others are dead.

Only live features are ever tested, so two states that agree on them have the same live features, rewards, legal
actions and ends. A successor's sets of values lie within its predecessor's, so their successors agree in the same way.
The states that agree on their live features are therefore the blocks of a bisimulation.

Reference: Bozga, Fernandez and Ghirvu, State Space Reduction Based on Live Variables Analysis, 1999.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from abstraction.factored.liveness.diagrams import GOING_ON, Bits, Diagrams
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes, Scope
from abstraction.runtime import Bools, Floats, Ints

STEPS = 32
"""So many steps are told apart. All later ones share one set of values."""

_BITS_AT_ONCE = 2**23


class Liveness:
    """The analysis of one model, which tests features in the order of their `ranks`. Those `kept` are always live.

    Attributes:
        cost: About how many operations it takes to bound the rewards of one state.
    """

    def __init__(self, model: Network, kept: Scope, ranks: Ints) -> None:
        self._graph = graph = Diagrams(model, kept, ranks)
        self.cost = STEPS * (len(graph.edges) // 16 + 8 * len(graph.rewards))
        self.batch_size = 64 * max(4, _BITS_AT_ONCE // 64 // graph.n_nodes)
        self._owners = np.repeat(np.arange(len(graph.is_tracked)), np.diff(graph.literals))
        paying = np.array([term.actions for term in model.reward_terms], bool).reshape(-1, model.n_actions)
        self._paying = sp.csr_array(np.array(list(set(map(tuple, paying.T.tolist()))), float))
        ends = [(leaves, term.actions.all()) for leaves, term in zip(graph.ends, model.end_terms, strict=True)]
        self._surviving = [nodes[values < 1] for (nodes, values), always in ends if always]
        self._ending = [node for (nodes, values), _ in ends for node in nodes[values > 0]]

    def live(self, states: Codes) -> Bools:
        """Returns which features are live in each of these states, a row per feature."""
        graph, found = self._graph, np.empty(states.shape, bool)
        for part in self._batches(states):
            *earlier, last = self._forward(states[:, part])
            live = np.zeros((len(states), last.shape[1]), np.uint64)
            while not np.array_equal(live, more := graph.marks(last, live)[graph.read]):
                live = more
            for holding in reversed(earlier):
                live = graph.marks(holding, live)[graph.read]
            found[:, part] = _unpacked(live, part)
        return found

    def reward_bounds(self, states: Codes) -> Floats:
        """Returns a bound on the expected reward of each later step, (STEPS + 1, n). The last row holds for ever."""
        bounds = np.empty((STEPS + 1, states.shape[1]))
        for part in self._batches(states):
            sets = self._forward(states[:, part])
            may_be_over = np.zeros(part.stop - part.start, bool)
            for step, holding in enumerate([*sets, sets[-1]]):
                marks = self._graph.marks(holding, np.zeros((1, 1), np.uint64))
                best = np.where(_unpacked(holding[[GOING_ON]], part)[0], self._best_reward(marks, part), 0.0)
                bounds[min(step, STEPS) :, part] = np.where(may_be_over, np.maximum(best, 0), best)
                may_be_over |= _unpacked(marks[self._ending], part).any(axis=0)
        return bounds

    def _best_reward(self, marks: Bits, part: slice) -> Floats:
        most = np.zeros((len(self._graph.rewards), part.stop - part.start))
        for row, (nodes, values) in enumerate(self._graph.rewards):  # The values of the leaves are in order.
            most[row] = values[::-1][_unpacked(marks[nodes[::-1]], part).argmax(axis=0)]
        return np.asarray((self._paying @ most).max(axis=0))

    def _batches(self, states: Codes) -> Iterator[slice]:
        n_states = states.shape[1]
        return (slice(first, min(first + self.batch_size, n_states)) for first in range(0, n_states, self.batch_size))

    def _forward(self, states: Codes) -> list[Bits]:
        """The literals that may hold after 0, 1, ... steps. The last entry covers all further steps."""
        graph, n_states = self._graph, states.shape[1]
        codes = np.where(graph.is_tracked[:, None], states, 0).astype(np.uint8)
        values = (np.arange(1, graph.literals[-1]) - graph.literals[self._owners]).astype(np.uint8)
        truths = np.zeros((graph.literals[-1], -(-n_states // 64) * 64), bool)
        truths[GOING_ON, :n_states], truths[1:, :n_states] = True, codes[self._owners] == values[:, None]
        sets = [np.packbits(truths, axis=1).view(np.uint64)]
        while True:
            marks = graph.marks(last := sets[-1], last[GOING_ON])
            later = marks[: len(last)].copy()
            later[GOING_ON] = last[GOING_ON]
            for nodes in self._surviving:
                later[GOING_ON] &= np.bitwise_or.reduce(marks[nodes], axis=0)
            later &= later[GOING_ON].copy()
            if len(sets) > STEPS:
                later |= sets.pop()
            if np.array_equal(later, last):
                return [*sets, later] if sets[-1] is not last else sets
            sets.append(later)


def _unpacked(bits: Bits, part: slice) -> Bools:
    return np.unpackbits(bits.view(np.uint8), axis=1, count=part.stop - part.start).view(bool)
