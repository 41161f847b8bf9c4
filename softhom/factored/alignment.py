"""An order-preserving map for each feature, from the two models' profiles.

The homomorphism equations ask that a state pay and end as its image does, and that a move be blocked in both or in
neither. So landmarks (goals, walls, doors) are matched first, in order, by sequence alignment (Needleman and Wunsch,
1970). The equations also ask for steps of equal length. Where a stretch between landmarks is too long for that, the map
keeps the step at the end where rewards are best, and compresses the rest; with no goal, it compresses where the
source's advantages change least. For one task at two resolutions, all this comes to linear interpolation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from abstraction.runtime import Floats, Ints
from softhom.factored.survey import Profile
from softhom.maps.factored_map import Axis

_SLACK = 1.5  # Lengths within this factor count as equal.
_LEAST_STEPS = 6  # A shorter stretch of the source must still tell near from far, so all features then slow down.
_BEND = 6  # The higher this power, the longer a compressed stretch keeps its step.
_LEAK = 0.15  # The most weight that a state beside a passage puts on it. With a third, it would walk into the wall.


class Stretch(NamedTuple):
    """The source's codes `first` to `last`, between two matches, and the end at which the step is kept, if any."""

    first: int
    last: int
    begin: float
    end: float
    kept: int | None


@dataclass(frozen=True)
class Alignment:
    """One feature of the target (`ours`) and the source (`theirs`).

    Attributes:
        even: The target's code for each of the source's, if one range is just rescaled to the other.
        stride: How many of the target's codes a move covers, for each code that it covers in the source.
        drift: Gives how much the source's advantages change from each code to the next. It solves the source.
    """

    ours: Profile
    theirs: Profile
    even: Floats
    stride: float
    drift: Callable[[], Floats]

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The stretches between matched landmarks and the ends of the range."""
        ours, theirs, last = self.ours, self.theirs, len(self.even) - 1
        marks = np.flatnonzero(ours.landmarks.any(axis=1))
        shared = theirs.peaks @ ours.landmarks[marks].T
        distances = np.abs(self.even[:, None] - ours.codes[marks]) / ours.codes[-1]
        matches = {code: float(ours.codes[marks[mark]]) for code, mark in _best_matches(shared - 0.01 * distances)}
        for code in (0, last):
            if self.even[code] not in matches.values():
                matches.setdefault(code, self.even[code])
        if len(matches) < 2:  # One model's first value was matched with the other's last, which leaves no range.
            matches = {0: 0.0, last: self.even[last]}
        # Without a goal, only rewards that grow with the range show a longer task. Any other is just rescaled.
        merit = theirs.best if _spread(ours.best) > _SLACK * _spread(theirs.best) else np.zeros(len(self.even))
        found = []
        for (first, begin), (last, end) in pairwise(sorted(matches.items())):
            one, other = ((theirs.is_goal[code], merit[code]) for code in (first, last))
            found.append(Stretch(first, last, begin, end, None if one == other else first if one > other else last))
        return found

    @property
    def pace(self) -> float:
        """The share of the source's step that leaves room in every compressed stretch."""
        lengths = [
            last - first
            for first, last, begin, end, kept in self.stretches
            if kept is not None and end - begin > _SLACK * self.stride * (last - first)
        ]
        return min([_LEAST_STEPS, *lengths]) / _LEAST_STEPS

    def axis(self, pace: float) -> Axis:
        """Returns the map. Where it keeps the source's step, it takes this share of it."""
        places, positions = np.hstack([self._curve(stretch, pace) for stretch in self.stretches])
        whole = places[positions == positions.round()]
        near = np.concatenate([np.floor(places), np.ceil(places), np.ceil(whole) - 1, np.floor(whole) + 1])
        knots = np.unique(np.append(near, self.ours.codes[[0, -1]]).clip(0, self.ours.codes[-1])).astype(np.int64)
        passages = [first for first, *_ in self.stretches[1:] if self.theirs.passages[first]]
        return clear_of(passages, Axis(knots, np.interp(knots, places, positions)), self.ours)

    def _curve(self, stretch: Stretch, pace: float) -> Floats:
        """Points along a stretch: a row of the target's codes, and a row of the source's."""
        first, last, begin, end, kept = stretch
        natural = self.stride / pace * (last - first)
        excess = end - begin - natural
        fits = pace == 1 and natural / _SLACK <= end - begin <= natural * _SLACK
        is_outer = first == 0 if kept == last else last == len(self.even) - 1
        if kept is None or fits or (excess < 0 and not is_outer):
            even = self.even[first : last + 1]
            return np.array([np.interp(even, even[[0, -1]], [begin, end]), np.arange(first, last + 1)])
        shares = np.linspace(0, 1, 16 * (last - first) + 1)
        taken = shares**_BEND
        if not self.theirs.is_goal[kept]:  # Each edge changes what is best near it. Compress where they matter least.
            flat = abs(first + self.drift()[first:last].argmin() + 0.5 - kept) / (last - first)
            later = 1 - (1 - flat) * ((1 - shares) / (1 - flat)) ** _BEND
            taken = np.where(shares < flat, flat * (shares / flat) ** _BEND, later)
        offsets = natural * shares + max(excess, 0) * taken  # A short stretch stops before the source's edge.
        places = begin + offsets if kept == first else end - offsets[::-1]
        return np.array([places, first + np.arange(len(shares)) / 16])


def aligned(alignments: Sequence[Alignment]) -> list[Axis]:
    """Returns the map of each feature. All take one pace, or the lifted policy would favour some of them."""
    pace = min((alignment.pace for alignment in alignments), default=1.0)
    return [alignment.axis(pace) for alignment in alignments]


def source_pace(alignments: Sequence[Alignment]) -> float:
    """Returns the probability with which the source must move, to take as long as the target where no step is kept.

    Otherwise a far reward would be discounted less in the source than in the target, and be preferred to a near one.
    """
    steps = [
        (last - first, (end - begin) / alignment.stride)
        for alignment in alignments
        for first, last, begin, end, kept in alignment.stretches
        if kept is None
    ]
    theirs, ours = np.reshape(steps, (-1, 2)).sum(axis=0)
    return float(theirs / ours) if ours > _SLACK * theirs else 1.0


def clear_of(passages: Sequence[float], axis: Axis, ours: Profile) -> Axis:
    """Returns the map with little weight on these codes of the source, except from the target's own passages."""
    mapped = axis.positions.copy()
    for passage in passages:
        is_beside = (np.abs(mapped - passage) < 1) & ~ours.passages[ours.nearest(axis.knots)]
        offsets = mapped[is_beside] - passage
        mapped[is_beside] = passage + np.sign(offsets) * (1 - _LEAK) + _LEAK * offsets
    return Axis(axis.knots, mapped)


def _spread(rewards: Floats) -> float:
    """The interquartile range, which a penalty at the edge does not change."""
    ordered, quarter = np.sort(rewards), len(rewards) // 4
    return float(ordered[-1 - quarter] - ordered[quarter])


def _best_matches(gains: Floats) -> list[tuple[int, int]]:
    """The pairs of a row and a column, both increasing, with the largest total gain."""
    rows: Ints = np.flatnonzero((gains > 0).any(axis=1))
    totals = np.zeros((len(rows) + 1, gains.shape[1] + 1))
    for done, row in enumerate(rows):
        totals[done + 1, 1:] = np.maximum.accumulate(np.maximum(totals[done, 1:], totals[done, :-1] + gains[row]))
    matches, end = [], gains.shape[1]
    for done in reversed(range(len(rows))):
        if totals[done + 1, end] > totals[done, end]:
            end = int(totals[done + 1, : end + 1].argmax()) - 1
            matches.append((int(rows[done]), end))
    return matches
