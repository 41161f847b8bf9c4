"""Interpolation among a model's states, which stand at the points of a lattice with an axis per feature."""

from collections.abc import Sequence
from math import prod

import numpy as np
import scipy.sparse as sp

from abstraction.runtime import Floats, Ints, kernel, limits

_HOLE = 1e-9  # A point without a state lends this much weight to the nearest, in case all its neighbours are holes.


class Lattice:
    """The state at each combination of codes. Of several states with the same codes, the first stands for all."""

    def __init__(self, codes: Ints, sizes: Sequence[int]) -> None:
        limits.STATES.enforce(prod(sizes), "A table of all combinations of the source's features")
        self.n_states, self._sizes = codes.shape[1], np.array(sizes, np.int64)
        self._strides = np.array([prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)
        self._states = np.full(prod(sizes), -1, np.int32)
        self._states[(self._strides @ codes)[::-1]] = np.arange(self.n_states)[::-1]
        holes = self._states < 0
        self._weights = np.where(holes, _HOLE, 1.0)
        if holes.any():
            from scipy.ndimage import distance_transform_edt

            nearest = distance_transform_edt(holes.reshape(sizes), return_distances=False, return_indices=True)
            self._states = self._states[self._strides @ np.reshape(nearest, (len(sizes), -1))]

    def weights(self, positions: Floats) -> sp.csr_array:
        """Returns the multilinear weights on the states, a row for each column of fractional codes (features, n)."""
        n_points = positions.shape[1]
        room = n_points << int((positions != np.floor(positions)).any(axis=1).sum())
        limits.TRANSITIONS.enforce(room, "Interpolating among so many features")
        starts, states, weights = np.zeros(n_points + 1, np.int32), np.empty(room, np.int32), np.empty(room)
        _corners(np.ascontiguousarray(positions), self._strides, self._states, self._weights, starts, states, weights)
        return sp.csr_array((weights[: starts[-1]], states[: starts[-1]], starts), shape=(n_points, self.n_states))

    def nearest(self, positions: Floats) -> Ints:
        """Returns the state that is nearest to each column of fractional codes (features, n)."""
        return np.asarray(self._states[self._strides @ np.rint(positions).astype(np.int64)])

    def agreed(self, choices: Ints, positions: Sequence[Floats], codes: Ints) -> Ints:
        """Returns for each point the choice that all the states around it share, or −1.

        Along each feature, a point lies at the entry of that feature's `positions` that its code gives.
        """
        shared = choices[self._states].reshape(self._sizes)
        offsets = np.zeros((len(positions), max(map(len, positions), default=0)), np.int64)
        for axis, places in enumerate(positions):
            below = places.astype(np.int64)
            if (below != places).any():
                along = shared.swapaxes(0, axis)
                along[:-1] = np.where(along[:-1] == along[1:], along[:-1], -1)
            offsets[axis, : len(below)] = below * self._strides[axis]
        return _looked_up(shared.ravel(), offsets, np.ascontiguousarray(codes))


@kernel
def _looked_up(table: Ints, offsets: Ints, codes: Ints) -> Ints:
    """For each column of codes, the entry at the sum of their offsets."""
    found = np.zeros(codes.shape[1], np.int64)
    for axis in range(len(codes)):
        offset, own = offsets[axis], codes[axis]
        for point in range(len(found)):
            found[point] += offset[np.uint64(own[point])]
    for point in range(len(found)):
        found[point] = table[np.uint64(found[point])]
    return found


@kernel
def _corners(
    positions: Floats, strides: Ints, owners: Ints, presence: Floats, starts: Ints, states: Ints, weights: Floats
) -> None:
    """Each feature that lies between two codes doubles a point's corners."""
    one, begin = np.uint64(1), np.uint64(0)
    for point in range(positions.shape[1]):
        base, count = 0, one
        states[begin], weights[begin] = 0, 1.0
        for axis in range(len(strides)):
            below = int(positions[axis, point])
            share = positions[axis, point] - below
            base += below * strides[axis]
            if share > 0:
                for old in range(begin, begin + count):
                    states[old + count], weights[old + count] = states[old] + strides[axis], weights[old] * share
                    weights[old] *= 1 - share
                count += count
        total = 0.0
        for entry in range(begin, begin + count):
            cell = np.uint64(base + states[entry])
            states[entry] = owners[cell]
            weights[entry] *= presence[cell]
            total += weights[entry]
        if abs(total - 1) > 1e-14:
            for entry in range(begin, begin + count):
                weights[entry] /= total
        begin += count
        starts[point + 1] = begin
