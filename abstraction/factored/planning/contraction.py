"""Carry out a schedule: E[V(next state)] for every action, with no transition table.

An axis is named by its feature's number f for the current value, and by ~f for the next one. Each step writes long runs
over axes that its move does not touch, so that the innermost loop is a plain sum of a few vectors.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from abstraction.factored.modelling.space import Codes, Scope
from abstraction.factored.planning.schedule import Move, Node, Schedule
from abstraction.factored.planning.tensors import Tensor
from abstraction.runtime import Floats, add_work, kernel, limits

_SHORT_RUN, _LONG_RUN = 32, 512

Axes = tuple[int, ...]


class _Step(NamedTuple):
    """One call of the kernel, from one buffer to another. A step with `actions` gives their answer instead."""

    source: int
    target: int
    sliced_strides: Codes
    arguments: tuple[Codes, Codes, bool, Codes, Floats]
    actions: Sequence[int] = ()


class Contraction:
    """Expectations of values that depend on the schedule's kept features."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._space = schedule, schedule.space
        self._steps: list[_Step] = []
        self._free: list[int] = []
        self._n_buffers = 1  # Buffer 0 holds the values, and is never written.
        self._compile(schedule.root, tuple(~feature for feature in schedule.kept), 0, False)
        self._buffers = [np.empty(schedule.peak) for _ in range(1, self._n_buffers)]

    def expectations(self, values: Floats) -> Iterator[tuple[Sequence[int], Tensor]]:
        """Groups of actions with the same rules, and a new tensor of their expected next value, ends aside."""
        space, sliced, scopes = self._space, self._schedule.sliced, self._schedule.scopes
        buffers = [np.array(values, np.float64).ravel(), *self._buffers]
        if sliced:  # Every answer is incomplete until the last slice.
            cells = sum(space.count(scopes[step.actions[0]]) for step in self._steps if step.actions)
            limits.CELLS.enforce(cells, "A backup of this model")
        answers: dict[int, Floats] = {}
        for number, codes in enumerate(product(*map(range, space.shape(sliced))), 1):
            fixed = dict(zip(sliced, codes, strict=True))
            for step in self._steps:
                first_row = int(step.sliced_strides @ codes) if sliced else 0
                if not step.actions:
                    _contract(buffers[step.source], buffers[step.target], first_row, *step.arguments)
                    continue
                action, scope = step.actions[0], scopes[step.actions[0]]
                answer = np.empty(space.shape(feature for feature in scope if feature not in fixed))
                _contract(buffers[step.source], answer.reshape(-1), 0, *step.arguments)
                if sliced:
                    whole = answers.setdefault(action, np.empty(space.shape(scope)))
                    whole[tuple(fixed.get(feature, slice(None)) for feature in scope)] = answer
                if number == space.count(sliced):
                    add_work(backups=space.count(scope) * len(step.actions))
                    yield step.actions, Tensor(scope, answers.pop(action, answer))

    def _compile(self, node: Node, axes: Axes, source: int, last_use: bool) -> None:
        """Add the steps below `node`, whose array is in the buffer `source` with these axes."""
        sliced = self._schedule.sliced
        if node.actions:
            wanted = tuple(feature for feature in self._schedule.scopes[node.actions[0]] if feature not in sliced)
            run = self._run(wanted[::-1])[::-1]
            step = self._step(None, axes, wanted[: len(wanted) - len(run)], run, source, 0)
            self._steps.append(step._replace(actions=node.actions))
            self._free += [source] * last_use
        # The largest branch goes last, when nothing else needs its source, so few buffers are alive at once.
        branches = sorted(node.branches.items(), key=lambda branch: _n_leaves(branch[1]))
        for number, (move, child) in enumerate(branches, 1):
            frees = last_use and number == len(branches)
            if not move.factors and move.parents[0] not in (*axes, *sliced):  # Staying put only renames an axis.
                self._compile(child, tuple(~axis if ~axis in move.writes else axis for axis in axes), source, frees)
                continue
            if not self._free:
                self._free, self._n_buffers = [self._n_buffers], self._n_buffers + 1
            target, (outer, run) = self._free.pop(), self._layout(move, child, axes)
            self._steps.append(self._step(move, axes, outer, run, source, target))
            self._free += [source] * frees
            self._compile(child, outer + run, target, True)

    def _layout(self, move: Move, child: Node, axes: Axes) -> tuple[Axes, Axes]:
        """The axes after `move`: the outer ones, and the run."""
        touched = _touched(move)
        rest = [axis for axis in axes if ~axis not in move.writes]
        last_touched = max((place for place, axis in enumerate(axes) if axis in touched), default=-1)
        run = self._run(axes[last_touched + 1 :][::-1])[::-1]
        if self._cells(run) < _SHORT_RUN:  # Gather a new run from the axes that will be left alone for longest.
            next_use: dict[int, int] = {}
            while child.branches:
                later, child = next(iter(child.branches.items()))
                next_use = dict.fromkeys(_touched(later), len(next_use)) | next_use
            idle = [axis for axis in reversed(rest) if axis not in touched]
            run = self._run(sorted(idle, key=lambda axis: -next_use.get(axis, 2**30)))[::-1]
        fresh = [parent for parent in move.parents if parent not in (*axes, *self._schedule.sliced)]
        return (*(axis for axis in rest if axis not in run), *fresh), run

    def _step(self, move: Move | None, axes: Axes, outer: Axes, run: Axes, source: int, target: int) -> _Step:
        strides, rows = self._strides(axes), self._strides(move.parents if move else ())
        loops = np.array([[self._cells([a]), strides.get(a, 0), rows.get(a, 0)] for a in outer], np.int64)
        places = np.zeros(1, np.int64)
        for axis in run:
            places = (places[:, None] + np.arange(self._cells([axis])) * strides.get(axis, 0)).ravel()
        offsets, probabilities = np.zeros((1, 1), np.int64), np.ones((1, 1))
        if move:
            offsets = np.tensordot([strides[~feature] for feature in move.writes], move.outcomes.codes, 1)
            probabilities = move.outcomes.probabilities
        is_plain = bool((places == np.arange(len(places))).all())
        arguments = loops.reshape(-1, 3), places, is_plain, offsets.T.copy(), probabilities.T.copy()
        return _Step(source, target, np.array([rows.get(f, 0) for f in self._schedule.sliced], np.int64), arguments)

    def _run(self, axes: Sequence[int]) -> Axes:
        """As many of the first axes as make a long run."""
        count = 0
        while count < len(axes) and self._cells(axes[:count]) < _LONG_RUN:
            count += 1
        return tuple(axes[:count])

    def _cells(self, axes: Sequence[int]) -> int:
        return prod(self._space.sizes[max(axis, ~axis)] for axis in axes)

    def _strides(self, axes: Axes) -> dict[int, int]:
        return {axis: self._cells(axes[place + 1 :]) for place, axis in enumerate(axes)}


def _touched(move: Move) -> Scope:
    return (*move.parents, *(~feature for feature in move.writes))


def _n_leaves(node: Node) -> int:
    return sum(map(_n_leaves, node.branches.values())) or 1


@kernel
def _contract(
    source: Floats,
    target: Floats,
    row: int,
    loops: Codes,
    places: Codes,
    is_plain: bool,
    offsets: Codes,
    probabilities: Floats,
) -> None:
    """target[outer, i] = Σ_k probabilities[row, k] · source[base + offsets[row, k] + places[i]].

    Each row of `loops` is an outer axis: its length, and what one step along it adds to `base` and to `row`.
    """
    length, counters = len(places), np.zeros(len(loops), np.int64)
    base = written = axis = 0
    while axis >= 0:
        out = target[written : written + length]
        if is_plain and offsets.shape[1] == 2:
            one, other = source[base + offsets[row, 0] :], source[base + offsets[row, 1] :]
            p, q = probabilities[row, 0], probabilities[row, 1]
            for i in range(length):
                out[i] = p * one[i] + q * other[i]
        else:
            for i in range(length):
                out[i] = 0
            for k in range(offsets.shape[1]):
                one, p = source[base + offsets[row, k] :], probabilities[row, k]
                if p > 0 and is_plain:
                    for i in range(length):
                        out[i] += p * one[i]
                elif p > 0:
                    for i in range(length):
                        out[i] += p * one[np.uint64(places[i])]
        written += length
        axis = len(loops) - 1
        while axis >= 0 and counters[axis] == loops[axis, 0] - 1:
            base -= counters[axis] * loops[axis, 1]
            row -= counters[axis] * loops[axis, 2]
            counters[axis] = 0
            axis -= 1
        if axis >= 0:
            counters[axis] += 1
            base += loops[axis, 1]
            row += loops[axis, 2]
