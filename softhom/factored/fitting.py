"""Fitting a factored map from a sample of the target's states. No value is computed in the target."""

from dataclasses import replace
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from abstraction import MDP, Model, Solution, precise
from abstraction.core import Probe
from abstraction.runtime import Floats, Ints, limits
from softhom.factored.alignment import Alignment, aligned, source_pace
from softhom.factored.survey import Survey
from softhom.maps.adaptation import Adaptation, Rewards, named_matching, one_hot, reward_units, with_stand_ins
from softhom.maps.factored_map import Axis, FactoredMap, is_ordered
from softhom.maps.interpolation import Lattice

_USEFUL = 0.35  # With moves more unlike than this, features of the same name do not mean the same.
_NEARLY_EXACT = 0.05
_COMPARED_STATES = 512


def factored_map(target: Model, source: MDP) -> tuple[FactoredMap | None, bool]:
    """Returns the factored map, if some features can be matched, and whether they are useful.

    They are if the two models move alike once their ranges are rescaled. The numbers of states are no evidence of any
    order, so as the only feature they must give a nearly exact map.
    """
    shared = [name for name in source.feature_names if name in target.feature_names]
    ours, theirs = target.probe(shared), source.probe(shared)
    names = [name for name, *values in zip(shared, ours.values, theirs.values, strict=True) if _can_match(*values)]
    if names != shared:
        ours, theirs = target.probe(names), source.probe(names)
    if not names or not limits.STATES.allows(prod(map(len, theirs.values))):
        return None, False
    survey, named = Survey(ours), named_matching(target, source)
    pairs = [] if named is None else [_Pair(target, source, survey, theirs, named)]
    # Actions that have only numbers may be in any order.
    if not pairs or (target.actions == tuple(range(target.n_actions)) and pairs[0].unlike_moves > _NEARLY_EXACT):
        plain = tuple(range(source.n_actions))
        closest = (pairs[0] if named == plain else _Pair(target, source, survey, theirs, plain)).closest_actions()
        pairs += [_Pair(target, source, survey, theirs, closest)] if closest != named else []
    pair = min(pairs, key=lambda pair: len(pairs) > 1 and pair.unlike_moves)
    found = pair.best_map()
    return found, (pair.unlike_moves <= _USEFUL and names != ["state"]) or found.residual <= _NEARLY_EXACT


def _can_match(ours: Any, theirs: Any) -> bool:
    return (is_ordered(ours) and is_ordered(theirs) and min(len(ours), len(theirs)) > 1) or _same(
        ours, theirs
    ) is not None


def _same(ours: Any, theirs: Any) -> Axis | None:
    """The map of each value onto itself, if the source has them all."""
    if len(ours) > len(theirs) or (codes := pd.Index(theirs).get_indexer(pd.Index(ours))).min() < 0:
        return None
    return Axis(np.arange(len(ours)), codes.astype(float))


class _Pair:
    """The target's survey beside that of the whole source, whose actions are put in the order of `matching`."""

    def __init__(self, target: Model, source: MDP, ours: Survey, probe: Probe, matching: tuple[int, ...]) -> None:
        self.target, self.source, self.ours, self.matching = target, source, ours, matching
        if matching != tuple(range(source.n_actions)):
            probe = Adaptation(one_hot(matching, source)).restate(source).probe(probe.features)
        self.theirs = Survey(probe, np.arange(source.n_states))
        self.lattice = Lattice(self.theirs.codes, list(map(len, probe.values)))
        self.values = list(zip(ours.probe.values, probe.values, strict=True))
        self.ordered = [
            row for row, both in enumerate(self.values) if all(is_ordered(own) and len(own) > 1 for own in both)
        ]
        self._evenly = {row: _even(*self.values[row]) for row in self.ordered}
        paying = np.abs(ours.shares - _median(ours.shares)) > 0.5
        compared = np.zeros(len(paying), bool)
        for states in (np.arange(len(paying)), np.flatnonzero(paying @ np.ones(paying.shape[1]))):
            compared[states[:: max(len(states) // _COMPARED_STATES, 1)]] = True
        self.compared = np.flatnonzero(compared)
        self.codes, self.legal = ours.codes.take(self.compared, axis=1), ours.legal.take(self.compared, axis=0)

    @cached_property
    def unlike_moves(self) -> float:
        """The residual of the moves, with one range rescaled to the other."""
        return _unlikeness(*(part[2:] * self.legal for part in (self._own_effects, self._nearest_effects)))

    def best_map(self) -> FactoredMap:
        """Returns the map of each value onto itself if that leaves no residual, and otherwise the aligned map."""
        same = [_same(*both) for both in self.values]
        if all(same) and (found := self._map(same)).residual < 1e-9:
            return found
        strides = self._strides()
        rows = [row for row in self.ordered if same[row] is None or len(self.values[row][0]) > 2]
        alignments = [
            Alignment(
                self.ours.profile(row),
                self.theirs.profile(row),
                self._evenly[row],
                strides[row],
                partial(self._drift, row),
            )
            for row in rows
        ]
        axes = dict(zip(rows, aligned(alignments), strict=True))
        return self._map([axes.get(row, axis) for row, axis in enumerate(same)], source_pace(alignments))

    def closest_actions(self) -> tuple[int, ...]:
        """Returns, for each target action, the source's that differs from its fellows in the most similar way."""
        ours, theirs = (part.reshape(-1, part.shape[2]) for part in (self._own_effects, self._nearest_effects))
        ours, theirs = (part - part.mean(axis=1, keepdims=True) for part in (ours, theirs))
        return tuple((np.square(theirs).sum(axis=0) - 2 * ours.T @ theirs).argmin(axis=1).tolist())

    def _map(self, axes: list[Any], pace: float = 1.0) -> FactoredMap:
        adaptation = self._adaptation if pace == 1 else replace(self._adaptation, pace=pace)
        if not self.theirs.legal.all():
            lacking = (self.lattice.weights(self._positions(axes)) @ ~self.theirs.legal > 0) & self.legal
            adaptation = with_stand_ins(adaptation) if lacking.any() else adaptation
        solution = vars(self).get("_solution") if adaptation is self._adaptation else None  # It is not solved twice.
        return FactoredMap(
            self.target,
            self.source,
            dict(zip(self.ours.probe.features, axes, strict=True)),
            adaptation,
            residual=partial(self._residual, axes),
            probe=self.ours.probe,
            lattice=self.lattice,
            solution=solution,
        )

    @cached_property
    def _adaptation(self) -> Adaptation:
        rewards = Rewards(*self.ours.reward_range, bool(self.ours.ends.any())), Rewards.of(self.source)
        return reward_units(self.target, self.source, *rewards, self.matching)[0]

    @cached_property
    def _solution(self) -> Solution:
        return precise(self._adaptation.apply(self.target, self.source))

    @cached_property
    def _advantages(self) -> Floats:
        """The source's optimal action values less each state's best, and 0 where they are not finite."""
        q = self._solution.q
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nan_to_num(q - q.max(axis=1, keepdims=True), neginf=0))

    def _drift(self, row: int) -> Floats:
        """The mean change in the source's advantages from each code of a feature to the next."""
        codes, raised = self.theirs.codes[row], self.theirs.codes.astype(float)
        raised[row] = np.minimum(codes + 1, codes.max())
        changes = np.abs(self.lattice.weights(raised) @ self._advantages - self._advantages).sum(axis=1)
        return np.asarray(np.bincount(codes, changes) / np.bincount(codes))[:-1]

    def _residual(self, axes: list[Any]) -> float:
        """The mean of how unlike their images the compared pairs pay and end, and how unlike they move."""
        if self.ours.shares.any() and not (self.theirs.shares.any() or self.theirs.ends.any()):
            return 1.0  # The source has no task at all.
        weights = self.lattice.weights(self._positions(axes))
        images = np.array([weights @ effect for effect in self._effects(self.theirs, np.arange(self.source.n_states))])
        own, mapped = self._own_effects[:, self.legal], images[:, self.legal]
        payoffs = [part[:2] - part[:2].mean(axis=1, keepdims=True) for part in (own, mapped)]
        return (_unlikeness(*payoffs) + _unlikeness(own[2:], mapped[2:])) / 2

    @cached_property
    def _own_effects(self) -> Floats:
        return self._effects(self.ours, self.compared)

    @cached_property
    def _nearest_effects(self) -> Floats:
        return self._effects(self.theirs, self._nearest)

    def _effects(self, side: Survey, states: Ints) -> Floats:
        """What each pair pays, whether it ends, and how it moves each feature, (2 + features, n, A).

        Moves are squashed, so that neither the unit of a feature nor a rare long jump counts.
        """
        shares, ends, moves = (part.take(states, axis=-2) for part in (side.shares, side.ends, side.moves))
        effects = [shares, ends]
        for row, (change, size, level_or_down, level_or_up) in enumerate(moves):
            if row in self.ordered:
                effects.append(change / (size + _median(size[size > 0])))
            else:
                effects.append((size > 0) * (2 - 2 * ends - level_or_down - level_or_up))
        return np.array(effects)

    def _strides(self) -> list[float]:
        """For each feature, the length of the target's moves over the source's, in like places."""
        sides = (self.ours, self.compared), (self.theirs, self._nearest)
        ours, theirs = (side.moves[:, 1].take(states, 1) @ np.ones(self.target.n_actions) for side, states in sides)
        moving = (ours > 0) & (theirs > 0)
        return [_median(own[both] / mapped[both]) for own, mapped, both in zip(ours, theirs, moving, strict=True)]

    @cached_property
    def _nearest(self) -> Ints:
        """The source's state that is nearest to each compared one, if each range is just rescaled."""
        axes = {row: Axis(even, np.arange(len(even), dtype=float)) for row, even in self._evenly.items()}
        positions = self._positions([axes.get(row) or _same(*both) for row, both in enumerate(self.values)])
        return self.lattice.nearest(positions)

    def _positions(self, axes: list[Any]) -> Floats:
        return np.array([axis(own) for axis, own in zip(axes, self.codes, strict=True)])


def _even(ours: Any, theirs: Any) -> Floats:
    """The target's code for each of the source's, with one range of values rescaled to the other."""

    def shares(values: Any) -> Floats:
        numbers: Floats = np.asarray(values, float)
        return np.asarray((numbers - numbers[0]) / (numbers[-1] - numbers[0]))

    if isinstance(ours, range | pd.RangeIndex):
        return shares(theirs) * (len(ours) - 1)
    return np.interp(shares(theirs), shares(ours), np.arange(len(ours)))


def _median(numbers: Floats) -> float:
    """The median, or 1 of nothing. On so few numbers, `np.median` takes several times as long."""
    ordered = np.sort(numbers, axis=None)
    return float(ordered[(ordered.size - 1) // 2] + ordered[ordered.size // 2]) / 2 if ordered.size else 1.0


def _unlikeness(one: Floats, other: Floats) -> float:
    """1 − the cosine between two tables, at most 1. It ignores scale, as the source's pace and unit are free."""
    first, second = (float(np.vdot(part, part)) ** 0.5 for part in (one, other))
    if min(first, second) < 1e-9:
        return float(max(first, second) >= 1e-9)
    return min(max(1 - float(np.vdot(one, other)) / (first * second), 0.0), 1.0)
