"""The outcomes of all rules as changes to a state's key, in one table that a kernel can read.

A small rule has a row for each combination of the features that it reads or writes, so that a batch of states only
looks its rows up. Any other rule gets a row for each state of the batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction.factored.enumeration.keys import Packing
from abstraction.factored.modelling.factors import Factor
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.space import Codes
from abstraction.factored.modelling.steps import where_legal
from abstraction.runtime import Bools, Floats

_MOST_ROWS = 2**12
_MOST_CELLS = 2**21


class Moves(NamedTuple):
    """Each row's number of outcomes, or 0 if it changes nothing; and each outcome's probability and change."""

    widths: Codes
    probabilities: Floats
    changes: Codes


class MoveTable:
    """The rows of the small rules, which all batches of one model share."""

    def __init__(self, model: Network, packing: Packing) -> None:
        self._model, self._packing, space = model, packing, model.space
        self._firsts, self._others = np.zeros((len(model.factors), 1), np.int64), list[int]()
        parts = [Moves(np.empty(0, np.int64), np.empty(0), np.empty((0, len(packing.words)), np.int64))]
        strides, n_rows, room = list[tuple[int, int, int]](), 0, _MOST_CELLS
        for number, factor in enumerate(model.factors):
            scope = tuple(dict.fromkeys(factor.parents + factor.writes))
            size = space.count(scope)
            if size > _MOST_ROWS or not factor.is_tabulated or size * factor.width * len(packing.words) > room:
                self._others.append(number)
                continue
            grid = space.grid(scope)
            parts.append(self._moves(factor, factor.within(scope, grid), grid[[*map(scope.index, factor.writes)]]))
            strides += [(space.count(scope[place + 1 :]), number, feature) for place, feature in enumerate(scope)]
            self._firsts[number], n_rows, room = n_rows, n_rows + size, room - parts[-1].changes.size
        values, rules, features = np.array(strides, np.int64).reshape(-1, 3).T
        self._strides: sp.csr_array[np.int64] = sp.csr_array(
            (values, (rules, features)), (len(model.factors), len(space.names))
        )
        self._shared = _joined(parts)

    def at(self, states: Codes, legal: Bools) -> tuple[Codes, Moves]:
        """Returns each rule's row in each state, and the table of those rows."""
        rows, parts = self._strides @ states, [self._shared]
        rows += self._firsts
        for place, number in enumerate(self._others):
            factor = self._model.factors[number]
            rows[number] = len(self._shared.widths) + place * states.shape[1] + np.arange(states.shape[1])
            parts.append(self._moves(factor, where_legal(factor, states, legal), states[list(factor.writes)]))
        return rows, _joined(parts) if self._others else self._shared

    def _moves(self, factor: Factor, outcomes: Outcomes, before: Codes) -> Moves:
        changes = np.zeros((len(self._packing.words), *outcomes.probabilities.shape), np.int64)
        for feature, after, now in zip(factor.writes, outcomes.codes, before, strict=True):
            word, stride = self._packing.places[feature]
            changes[word] += (after - now) * stride
        kept = outcomes.probabilities > 0
        kept &= (kept & changes.any(axis=0)).any(axis=0)
        rows, slots = kept.T.nonzero()
        cells = slots * kept.shape[1] + rows
        found = changes.reshape(len(changes), -1).take(cells, axis=1)
        return Moves(kept.sum(axis=0), outcomes.probabilities.take(cells), found.T)


def _joined(parts: Sequence[Moves]) -> Moves:
    return Moves(*(np.ascontiguousarray(np.concatenate(column)) for column in zip(*parts, strict=True)))
