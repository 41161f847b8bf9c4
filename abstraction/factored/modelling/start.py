"""The start distribution of a factored model, under which the features are independent."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from abstraction.core import SUM_TOLERANCE
from abstraction.factored.modelling.space import Codes, Scope, Space
from abstraction.runtime import Floats, InputError, as_floats, limits


class Start:
    """A value or a distribution for some features. The others are uniform, and are not enumerated unless asked for."""

    def __init__(self, space: Space, start: Mapping[str, Any] | None) -> None:
        if not isinstance(start, Mapping | None):
            raise InputError("Give `start` as a dict from features to a value, or to a dict of probabilities.")
        self._space = space
        self._given: dict[int, tuple[Codes, Floats]] = {}
        for name, given in (start or {}).items():
            (feature,) = space.scope([name])
            odds = given if isinstance(given, Mapping) else {given: 1.0} if not isinstance(given, list) else {}
            probabilities = as_floats(list(odds.values()), "start")
            if not (probabilities >= 0).all() or not abs(probabilities.sum() - 1) <= SUM_TOLERANCE:
                raise InputError(
                    f"`start` gives {name!r} {given!r}; give one value, or a dict of probabilities that sum to 1."
                )
            codes = space.features[feature].known_codes(np.fromiter(odds, object))
            order = np.argsort(codes)
            order = order[probabilities[order] > 0]
            self._given[feature] = codes[order], probabilities[order] / probabilities.sum()

    def marginal(self, feature: int) -> tuple[Codes, Floats]:
        """The codes that a feature can start with, in order, and their probabilities."""
        size = self._space.sizes[feature]
        return self._given.get(feature) or (np.arange(size), np.full(size, 1 / size))

    def count(self, scope: Scope) -> int:
        """Returns how many combinations of these features can start."""
        return prod(len(self._given[f][0]) if f in self._given else self._space.sizes[f] for f in scope)

    def support(self, scope: Scope) -> tuple[Codes, Floats]:
        """The combinations of these features that can start, in order, and their probabilities."""
        count = self.count(scope)
        limits.STATES.enforce(count, "Enumerating the start of this model", "Give more features a value in `start`.")
        limits.CELLS.enforce(count * len(scope), "Enumerating the start of this model")
        codes, probabilities, rest = np.empty((len(scope), count), np.int64), np.ones(count), np.arange(count)
        for row in reversed(range(len(scope))):
            values, odds = self.marginal(scope[row])
            rest, choice = np.divmod(rest, len(values))
            codes[row] = values[choice]
            probabilities *= odds[choice]
        return codes, probabilities

    def over_all_states(self) -> Floats:
        """The probability of each state of the whole product."""
        probabilities = np.ones(1)
        for feature, size in enumerate(self._space.sizes):
            probabilities = np.outer(probabilities, np.bincount(*self.marginal(feature), size)).ravel()
        return probabilities

    def sample(self, n: int, rng: np.random.Generator) -> Codes:
        """The codes of `n` independent start states."""
        codes = np.empty((len(self._space.sizes), n), np.int64)
        for feature, size in enumerate(self._space.sizes):
            given = self._given.get(feature)
            codes[feature] = rng.choice(given[0], n, p=given[1]) if given else rng.integers(size, size=n)
        return codes
