"""A rule given as a sparse matrix, whose rows may differ widely in their number of outcomes."""

from collections.abc import Hashable

import numpy as np
import scipy.sparse as sp

from abstraction.core import SUM_TOLERANCE
from abstraction.factored.modelling.factors import ROWS, Factor, Needed
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.rules import Rule
from abstraction.factored.modelling.space import Codes, Space
from abstraction.runtime import Bools, InputError, Ints

_OUTCOMES_AT_ONCE = 2**19


class SparseFactor(Factor):
    """A row per combination of the parents and a column per combination of the written features."""

    def __init__(self, rule: Rule, space: Space, actions: Bools, names: tuple[Hashable, ...]) -> None:
        super().__init__(rule, space, actions, names)
        if rule.function.shape != (shape := (self.n_rows, space.count(self.writes))):
            raise InputError(
                f"The matrix of {self.subject} has shape {rule.function.shape}; give {shape}: a row per combination of "
                "the parents and a column per combination of next values."
            )
        self._matrix = sp.csr_array(rule.function, dtype=np.float64, copy=True)
        self._matrix.sum_duplicates()
        self._widths = np.diff(self._matrix.indptr).astype(np.int64)
        self.width = int(self._widths.max(initial=1))
        self._is_small = False  # Even a few rows are large once padded to the widest.

    def check(self) -> None:
        is_valid = (np.abs(self._matrix.sum(axis=1) - 1) <= SUM_TOLERANCE) & ((self._matrix < 0).sum(axis=1) == 0)
        if len(doubtful := np.flatnonzero(~is_valid)[:16]):
            self.given(self.space.unravel(self.parents, doubtful))

    def widths(self, states: Codes) -> Ints:
        return self._widths[self.space.ravel(self.parents, states[list(self.parents)])]

    def n_fitting(self, states: Codes, rows: Ints) -> int:
        widths = self._widths[self.space.ravel(self.parents, states[list(self.parents)][:, rows])]
        padded = np.maximum.accumulate(widths) * np.arange(1, len(widths) + 1)
        return max(1, int(np.searchsorted(padded, _OUTCOMES_AT_ONCE, "right")))

    def _evaluate(self, codes: Codes, needed: Needed) -> Outcomes:
        matrix, rows = self._matrix, self.space.ravel(self.parents, codes)
        width = int(self._widths[rows].max(initial=1))
        ROWS.enforce(width * len(rows) * (len(self.writes) + 1), f"Tabulating {self.subject}")
        present = np.arange(width)[:, None] < self._widths[rows]
        entries = (np.arange(width)[:, None] + matrix.indptr[rows])[present]
        columns, probabilities = np.zeros(present.shape, np.int64), np.zeros(present.shape)
        columns[present], probabilities[present] = matrix.indices[entries], matrix.data[entries]
        nexts = self.space.unravel(self.writes, columns.ravel()).reshape(len(self.writes), *present.shape)
        return Outcomes(nexts, self._distributions(probabilities, codes, needed))
