"""The few outcomes that a rule has in each of many rows, and the ways to combine them."""

from typing import NamedTuple

import numpy as np

from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Floats


class Outcomes(NamedTuple):
    """Next codes (written features, outcomes, rows) and their probabilities (outcomes, rows), padded with 0."""

    codes: Codes
    probabilities: Floats

    def take(self, rows: Codes) -> "Outcomes":
        return Outcomes(self.codes.take(rows, axis=2), self.probabilities.take(rows, axis=1))

    def joined(self, other: "Outcomes") -> "Outcomes":
        """The outcomes of two independent rules together."""
        ours, theirs = np.divmod(
            np.arange(len(self.probabilities) * len(other.probabilities)), len(other.probabilities)
        )
        codes = np.concatenate([self.codes[:, ours], other.codes[:, theirs]])
        return Outcomes(codes, self.probabilities[ours] * other.probabilities[theirs])

    def merged(self) -> "Outcomes":
        """The same distributions with repeated outcomes added, which would otherwise multiply across rules."""
        n_outcomes, n_rows = self.probabilities.shape
        if n_outcomes <= 6:
            probabilities = self.probabilities.copy()
            for later in range(1, n_outcomes):
                for earlier in range(later):
                    moved = probabilities[later] * (self.codes[:, later] == self.codes[:, earlier]).all(axis=0)
                    probabilities[earlier] += moved
                    probabilities[later] -= moved
            used = probabilities.any(axis=1) | (np.arange(n_outcomes) == 0)
            return (
                Outcomes(self.codes, probabilities)
                if used.all()
                else Outcomes(self.codes[:, used], probabilities[used])
            )
        order = np.lexsort([*self.codes, self.probabilities == 0], axis=0)
        ranked, probabilities = (
            np.take_along_axis(self.codes, order[None], 1),
            np.take_along_axis(self.probabilities, order, 0),
        )
        slots = np.zeros(probabilities.shape, np.int64)
        np.cumsum((ranked[:, 1:] != ranked[:, :-1]).any(axis=0), axis=0, out=slots[1:])
        possible = probabilities > 0
        width = int(slots[possible].max(initial=0)) + 1
        cells = (slots * n_rows + np.arange(n_rows))[possible]
        codes = np.zeros((len(ranked), width * n_rows), np.int64)
        codes[:, cells] = ranked[:, possible]
        totals = np.bincount(cells, probabilities[possible], width * n_rows).astype(np.float64)
        return Outcomes(codes.reshape(len(ranked), width, n_rows), totals.reshape(width, n_rows))
