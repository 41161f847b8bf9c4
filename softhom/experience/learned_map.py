"""A soft map learned from experience, and the policy that it lifts: Q̂(s, a) = Σ_x f_s(x)·Q*(x, a)."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abstraction import InputError
from abstraction.learning import as_array
from abstraction.runtime import Bools, Floats, Ints, frozen
from softhom.experience.encoding import FeatureFunction, Linear, Tabular
from softhom.experience.objective import softmax
from softhom.experience.steps import frame_observations

_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class LearnedMap:
    """A policy: call it on one observation for an action's number, or on many for an array of them.

    With no model of the target there is no certificate; `softhom.SoftMap(target, source, f.matrix(...))` gives one
    where a model exists.

    Attributes:
        weights: θ, a row for each source state.
        source_q: The source's optimal action values, (X, A); −inf where an action is illegal.
        actions: The source's names for the actions.
        shape: The shape of one observation.
        columns: The names of an observation's parts, if it was learned from a DataFrame.
        samples: The number of steps that it was learned from.
        objective: Its mean squared error on those steps (on the last batch, if it was learned online).
    """

    weights: Floats
    encoding: Linear | Tabular
    source_q: Floats
    actions: tuple[Hashable, ...]
    shape: tuple[int, ...]
    columns: tuple[str, ...]
    samples: int
    objective: float

    def __post_init__(self) -> None:
        frozen(self.weights)
        frozen(self.source_q)

    def __call__(self, observations: Any) -> Any:
        batch, single = self._batch(observations)
        return int(self.act(batch)[0]) if single else self.act(batch)

    def act(self, observations: Any) -> Ints:
        """Returns the number of the greedy action for each observation."""
        return np.asarray(self.values(observations).argmax(axis=1))

    def values(self, observations: Any) -> Floats:
        """Returns the lifted action values, (n, A), in the source's units of reward."""
        batch, size = self._batch(observations)[0], max(_CELLS_AT_ONCE // len(self.weights), 1)
        q, values = np.where(self._usable[:, None], self.source_q, 0), np.empty((len(batch), len(self.actions)))
        for first in range(0, len(batch), size):
            values[first : first + size] = self.matrix(batch[first : first + size]) @ q
        return values

    def matrix(self, observations: Any) -> Floats:
        """Returns each observation's distribution over the source's states, (n, X)."""
        return softmax(self.weights, self.encoding(self._batch(observations)[0]), self._usable).T

    def to_frame(self, observations: Any = None) -> pd.DataFrame:
        """Returns a row per observation, with its action and lifted value; by default, those a tabular map knows."""
        if observations is None:
            if not isinstance(self.encoding, Tabular):
                raise InputError("This map has no list of observations; give those that you want to see.")
            observations = self.encoding.known
        batch = self._batch(observations)[0]
        values, table = self.values(batch), pd.DataFrame(batch.reshape(len(batch), -1))
        table = table.set_axis(list(self.columns), axis=1) if self._named(table) else table.add_prefix("observation")
        chosen = pd.DataFrame({"action": [self.actions[a] for a in values.argmax(axis=1)], "value": values.max(axis=1)})
        return pd.concat([table, chosen], axis=1)

    def to_parts(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """Returns the plain arrays and JSON-able fields that `from_parts` takes. A function is not among them."""
        arrays: dict[str, NDArray[Any]] = {"weights": self.weights, "source_q": self.source_q}
        if isinstance(self.encoding, Tabular):
            arrays["known"] = self.encoding.known
        else:
            arrays.update(centre=self.encoding.centre, scaling=self.encoding.scaling)
        fields = {name: getattr(self, name) for name in ("actions", "shape", "columns", "samples", "objective")}
        return arrays, fields | {"needs_features": getattr(self.encoding, "function", None) is not None}

    @classmethod
    def from_parts(
        cls, arrays: Mapping[str, NDArray[Any]], fields: Mapping[str, Any], features: FeatureFunction | None = None
    ) -> Self:
        """Returns the map. If it was learned with a function as `features`, give that function again."""
        if fields["needs_features"] != (features is not None):
            raise InputError("Give `features` if, and only if, the map was learned with a function of your own.")
        own = {name: np.array(array) for name, array in arrays.items()}
        encoding = Tabular(own["known"]) if "known" in own else Linear(own["centre"], own["scaling"], features)
        if own["weights"].shape != (len(own["source_q"]), encoding.size):
            raise InputError("The weights do not fit the source and the features; give the parts of one map.")
        actions = tuple(tuple(name) if isinstance(name, list) else name for name in fields["actions"])
        others = tuple(fields["shape"]), tuple(fields["columns"]), fields["samples"], fields["objective"]
        return cls(own["weights"], encoding, own["source_q"], actions, *others)

    @property
    def _usable(self) -> Bools:
        return np.asarray(np.isfinite(self.source_q).all(axis=1))

    def _named(self, table: pd.DataFrame) -> bool:
        return len(self.columns) == table.shape[1]

    def _batch(self, observations: Any) -> tuple[NDArray[Any], bool]:
        """Observations with a leading axis, and whether a single one was given."""
        if self.columns and isinstance(observations, Mapping | pd.Series):
            return frame_observations(pd.DataFrame([dict(observations)]), self.columns), True
        if self.columns and isinstance(observations, pd.DataFrame):
            return frame_observations(observations, self.columns), False
        given = as_array(observations)
        if given.shape == self.shape:
            return given[None], True
        if given.shape[1:] != self.shape or not given.ndim:
            raise InputError(f"The observations have shape {given.shape}; give one of shape {self.shape}, or a stack.")
        return given, False

    def __repr__(self) -> str:
        features = f"{self.encoding.size:,} {type(self.encoding).__name__.lower()} features"
        return f"LearnedMap({features} to {len(self.weights):,} source states, from {self.samples:,} steps)"
