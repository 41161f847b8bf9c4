"""A soft map that is the product of one small map per feature, and so acts in a target of any size."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction import MDP, InputError, Model, Result, SizeLimitError, Solution
from abstraction.core import Probe, Stage, States
from abstraction.runtime import Bools, Floats, Ints, count_text, limits, short_list
from softhom.maps.adaptation import Adaptation
from softhom.maps.interpolation import Lattice
from softhom.maps.lifting import greedy, lifted_q, sure_choices
from softhom.maps.soft_map import SoftMap

_CELLS_AT_ONCE = 2**17


class Axis(NamedTuple):
    """One feature's map, linear between its knots. Both sides count a feature's values from 0, in order.

    The target's value number `knots[k]` goes to the source's `positions[k]`. A fraction is shared by two neighbours.
    """

    knots: NDArray[Any]
    positions: Floats

    def __call__(self, codes: Ints) -> Floats:
        return np.interp(codes, self.knots, self.positions)


def is_ordered(values: Any) -> bool:
    """Returns whether a feature's values are increasing numbers, between which it makes sense to interpolate."""
    if isinstance(values, range | pd.RangeIndex):
        return values.step > 0
    return bool(pd.api.types.is_any_real_numeric_dtype(values) and values.is_monotonic_increasing)


class FactoredMap(SoftMap):
    """A soft map with an `Axis` for each feature that it reads. `fit` and `coarsen` make one.

    It acts without enumerating the target. All that a `SoftMap` offers is there too, and is worked out when it is read.

    Attributes:
        axes: The map of each feature, by name.
    """

    axes: Mapping[str, Axis]
    _residual: Callable[[], float] | float | None
    suspects: tuple[str, ...] = ()  # As the lifted result of a coarsening, it has no feature to add.

    def __init__(
        self,
        target: Model,
        source: MDP,
        axes: Mapping[str, Axis],
        adaptation: Adaptation,
        look_ahead: bool = False,
        method: str = "factored",
        residual: Callable[[], float] | float | None = None,
        probe: Probe | None = None,
        lattice: Lattice | None = None,
        solution: Solution | None = None,
    ) -> None:
        self._store(target, source, adaptation, look_ahead, 1.0, method, (), axes=dict(axes), _residual=residual)
        at_hand = {"_probe": probe, "_lattice": lattice, "source_solution": solution}
        vars(self).update({name: part for name, part in at_hand.items() if part is not None})

    @property
    def features(self) -> tuple[str, ...]:
        read = self.model.feature_names if self.look_ahead else {*self.axes, *self._probe.guards}
        return tuple(name for name in self.model.feature_names if name in read)

    @property
    def steady_from(self) -> int:
        return super().steady_from if self.look_ahead else self.source_solution.steady_from

    @property
    def value_size(self) -> float:
        return self.source_solution.value_size

    @cached_property
    def sparse(self) -> sp.csr_array:
        """F over the enumerated states, (S, X)."""
        matrix = self._rows(self._probe.codes())
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def residual(self) -> float:
        known = self._residual() if callable(self._residual) else self._residual
        return super().residual if known is None else float(known)

    @cached_property
    def loss_bound(self) -> float:
        try:
            exact = self.model.reduced(self.features).mdp
            return exact.loss_bound(self if exact is self.model else self._changed(model=exact))
        except SizeLimitError:
            return np.inf

    def rows(self, states: States) -> sp.csr_array:
        """Returns the rows of F for these states, (n, X)."""
        rows = self._rows(self._probe.encode(states))
        rows.sum_duplicates()
        return rows

    def action_values(self, states: States, steps_to_go: int | None = None) -> Floats:
        if self.look_ahead:
            return super().action_values(states, steps_to_go)
        return np.concatenate([piece.q for piece in self._pieces_for(states, self._checked_steps(steps_to_go))])

    def lifting(self, result: Result) -> Self:
        """Returns the same map with the values of a result on the source in place of its optimal ones."""
        return self._changed(source_solution=result, _given=(*self._given, "source_solution"))

    def _rows(self, codes: Ints) -> sp.csr_array:
        positions = np.empty(codes.shape)
        for row, (axis, values) in enumerate(zip(self.axes.values(), self._probe.values, strict=True)):
            if len(values) < codes.shape[1]:  # A look-up is quicker than a search among the knots.
                axis(np.arange(len(values))).take(codes[row], out=positions[row], mode="clip")
            else:
                positions[row] = axis(codes[row])
        return self._lattice.weights(positions)

    def axis_frame(self) -> pd.DataFrame:
        """Returns a row per knot: the `feature`, its `value` in the target, and the `position` that it maps to."""
        rows = [
            (name, values[knot], position)
            for (name, axis), values in zip(self.axes.items(), self._probe.values, strict=True)
            for knot, position in zip(*axis, strict=True)
        ]
        return pd.DataFrame(rows, columns=["feature", "value", "position"])

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the plain arrays and JSON-able fields from which `from_parts` rebuilds this map, given the models."""
        arrays, fields = self._shared_parts()
        for part in Axis._fields:
            arrays[part] = np.concatenate([np.zeros(0, int), *(getattr(axis, part) for axis in self.axes.values())])
        counts = [[name, len(axis.knots)] for name, axis in self.axes.items()]
        # Another form of the same target may count its labels in another order.
        labels = [None if is_ordered(values) else list(values) for values in self._probe.values]
        return arrays, fields | {"axes": counts, "labels": labels, "residual": self.__getstate__()["_residual"]}

    @classmethod
    def from_axes(
        cls, target: Model, source: MDP, adaptation: Adaptation, arrays: Mapping[str, Any], fields: Mapping[str, Any]
    ) -> Self:
        """Returns the map with the axes that `to_parts` gave, once they are seen to fit the two models."""
        names, cuts = [name for name, _ in fields["axes"]], np.cumsum([count for _, count in fields["axes"]], dtype=int)
        knots, positions = np.array(arrays["knots"], np.int64), np.array(arrays["positions"], float)
        axes = dict(zip(names, map(Axis, np.split(knots, cuts), np.split(positions, cuts)), strict=False))
        probe = target.probe(names)
        sides = zip(names, fields["labels"], probe.values, source.probe(names).values, strict=True)
        for name, labels, ours, theirs in sides:
            own, images = axes[name]
            spans = len(own) == len(images) > 0 and (own[0], own[-1]) == (0, len(ours) - 1)
            if not (spans and (np.diff(own) > 0).all() and ((images >= 0) & (images <= len(theirs) - 1)).all()):
                raise InputError(f"The map of {name!r} does not fit its values; give the models that it was made for.")
            if labels is not None:
                codes = {tuple(label) if isinstance(label, list) else label: code for code, label in enumerate(labels)}
                axes[name] = Axis(np.arange(len(ours)), axes[name](np.array([codes[value] for value in ours])))
        return cls(target, source, axes, adaptation, fields["look_ahead"], fields["method"], fields["residual"], probe)

    @cached_property
    def _probe(self) -> Probe:
        return self.model.probe(self.axes)

    @cached_property
    def _lattice(self) -> Lattice:
        probe = self.source.probe(self.axes)
        return Lattice(probe.codes(), list(map(len, probe.values)))

    def _pieces(self, codes: Ints, legal: Bools | None, steps_to_go: int | None) -> Iterator[Stage]:
        """The lifted values and actions, a few states at a time, so that F is never held whole."""
        stage, size = self.source_solution.at(steps_to_go), max(_CELLS_AT_ONCE // self.model.n_actions, 1024)
        for first in range(0, max(codes.shape[1], 1), size):
            rows = self._rows(codes[:, first : first + size])
            allowed = np.ones((rows.shape[0], stage.q.shape[1]), bool) if legal is None else legal[first : first + size]
            q = lifted_q(rows, stage, allowed)
            yield greedy(q, allowed, rows, self.adapted_source, stage, self.adapted_source.reward_scale)

    def _everywhere(self, part: str, steps_to_go: int | None) -> Any:
        if self.look_ahead:
            return getattr(self.at(steps_to_go), part)
        pieces = self._pieces(self._probe.codes(), self._probe.legal() if self._probe.guards else None, steps_to_go)
        return np.concatenate([getattr(piece, part) for piece in pieces])

    def _stage(self, steps_to_go: int | None) -> Stage:
        limits.CELLS.enforce(self.model.n_listed * self.model.n_actions, "The Q table of this model")
        if self.look_ahead:
            return super()._stage(steps_to_go)
        q = self._everywhere("q", steps_to_go)
        return Stage(self.values_at(steps_to_go), q, self.policy_at(steps_to_go))

    def _values(self, steps_to_go: int | None) -> Floats:
        return np.asarray(self._everywhere("v", steps_to_go))

    def _actions(self, steps_to_go: int | None) -> Ints:
        if self.look_ahead:
            return self.at(steps_to_go).policy
        # Most states lie among source states that agree on the action. Only the others need their values.
        probe, sure = self._probe, sure_choices(self.adapted_source, self.source_solution.at(steps_to_go))
        codes, legal = probe.codes(), probe.legal() if probe.guards else None
        places = [axis(np.arange(len(values))) for axis, values in zip(self.axes.values(), probe.values, strict=True)]
        policy = self._lattice.agreed(sure, places, codes)
        rest = np.flatnonzero(policy < 0 if legal is None else (policy < 0) | ~legal[np.arange(len(legal)), policy])
        pieces = self._pieces(codes.take(rest, axis=1), None if legal is None else legal[rest], steps_to_go)
        policy[rest] = np.concatenate([piece.policy for piece in pieces])
        return policy

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        if self.look_ahead:
            return Result._act(self, states, steps_to_go)
        return np.concatenate([piece.policy for piece in self._pieces_for(states, steps_to_go)])

    def _pieces_for(self, states: States, steps_to_go: int | None) -> Iterator[Stage]:
        legal = self._probe.legal(states) if self._probe.guards else None
        return self._pieces(self._probe.encode(states), legal, steps_to_go)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_residual": None if self._residual is None else self.residual}

    def __repr__(self) -> str:
        sizes = f"{count_text(self.model.n_states)} states onto {self.source.n_states:,}"
        return f"FactoredMap({sizes}, {self.method}, {short_list(tuple(self.axes))}{', look-ahead' * self.look_ahead})"
