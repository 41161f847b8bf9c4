"""How an observation becomes the feature vector φ(s) of the softmax f_s(x) ∝ exp⟨θ_x, φ(s)⟩."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from abstraction import InputError
from abstraction.runtime import Floats, limits, unknown

FeatureFunction = Callable[[Any], ArrayLike]
Features = FeatureFunction | str | None

_LEAST_VARIANCE = 0.02  # Features that nearly repeat one another must not have their noise blown up.


@dataclass(frozen=True, eq=False)
class Linear:
    """The observation, or `function` of it, centred and whitened so that units don't matter, and then a constant 1."""

    centre: Floats
    scaling: Floats
    function: FeatureFunction | None = None

    @property
    def size(self) -> int:
        return len(self.centre) + 1

    def __call__(self, observations: NDArray[Any]) -> Floats:
        scaled = (_raw_features(observations, self.function) - self.centre) @ self.scaling
        return np.column_stack([scaled, np.ones(len(scaled))])


@dataclass(frozen=True, eq=False)
class Tabular:
    """One indicator for each `known` observation. Any other has none, and so maps to all source states evenly."""

    known: NDArray[Any]

    @property
    def size(self) -> int:
        return len(self.known)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return _as_index(self.known)

    def including(self, observations: NDArray[Any]) -> "Tabular":
        """Returns this encoding, with any new ones among some distinct observations added at the end."""
        new = observations[self._index.get_indexer(_as_index(observations)) < 0]
        return Tabular(np.concatenate([self.known, new])) if len(new) else self

    def __call__(self, observations: NDArray[Any]) -> sp.csr_array:
        columns = self._index.get_indexer(_as_index(observations))
        rows = np.flatnonzero(columns >= 0)
        return sp.csr_array((np.ones(len(rows)), (rows, columns[rows])), shape=(len(columns), self.size))


def choose_encoding(features: Features, observations: NDArray[Any]) -> Linear | Tabular:
    """Returns the encoding for these distinct observations. By default text and single whole numbers are tabular."""
    if features is None:
        single = observations[0].size == 1 and observations.dtype.kind in "biu"
        features = "tabular" if single or observations.dtype.kind not in "biuf" else "linear"
    if features == "tabular":
        return Tabular(observations)
    if features != "linear" and not callable(features):
        raise unknown("kind of features", features, ["linear", "tabular", "a function of an observation"])
    function = features if callable(features) else None
    raw = _raw_features(observations, function)
    limits.CELLS.enforce(8 * raw.shape[1] ** 2, "Scaling these features", "Give fewer features.")
    centre, spread = raw.mean(axis=0), np.where(np.ptp(raw, axis=0) > 0, raw.std(axis=0), np.inf)
    standard = (raw - centre) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(raw))
    whitening = (axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE))) @ axes.T
    return Linear(centre, whitening / spread[:, None], function)


def _raw_features(observations: NDArray[Any], function: FeatureFunction | None) -> Floats:
    given = observations if function is None else [function(observation) for observation in observations]
    try:
        raw = np.asarray(given, dtype=float).reshape(len(observations), -1)
    except (TypeError, ValueError):
        raise InputError(
            'The features are not vectors of numbers of one length; give such, or say "tabular".'
        ) from None
    if not np.isfinite(raw).all():
        culprit = observations[np.argmin(np.isfinite(raw).all(axis=1))]
        raise InputError(f"The observation {culprit} has a feature that is not finite; give finite features.")
    return raw


def _as_index(observations: NDArray[Any]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(observations.reshape(len(observations), -1).T))
