"""The two compiled passes of an iteration: the target's side of the gradient, and the projected step."""

import numpy as np
from numpy.typing import NDArray

from abstraction.runtime.arrays import Bools, Floats
from abstraction.runtime.compiled import kernel


@kernel
def subtract_target(
    starts: NDArray[np.uint32],
    successors: NDArray[np.uint32],
    chances: Floats,
    legal: Bools,
    outputs: Floats,
    counted: Bools,
    first: int,
    matrix: Floats,
    errors: Floats,
    gradient: Floats,
) -> None:
    """Turn rows of F [T'_1 … T'_A O'], from state `first` on, into residuals E, and subtract Tᵀ E from `gradient`."""
    n_actions, width = legal.shape[1], matrix.shape[1]
    for row in range(errors.shape[0]):
        state = np.uint64(first + row)
        for action in range(n_actions):
            error = errors[row, action * width :]
            if not legal[state, action]:
                for x in range(width):
                    error[x] = 0.0
            pair = state * np.uint64(n_actions) + np.uint64(action)
            begin, end = starts[pair], starts[pair + np.uint64(1)]
            for entry in range(begin, end):
                chance, successor = chances[entry], successors[entry]
                for x in range(width):
                    error[x] -= chance * matrix[successor, x]
            for entry in range(begin, end):
                chance, successor = chances[entry], successors[entry]
                for x in range(width):
                    gradient[successor, x] -= chance * error[x]
        misses = errors[row, n_actions * width :]
        for k in range(outputs.shape[1]):
            misses[k] = (misses[k] - outputs[state, k]) * counted[state, k]


@kernel
def projected_step(
    matrix: Floats,
    gradient: Floats,
    earlier: Floats,
    earlier_gradient: Floats,
    ease: Floats,
    momentum: float,
    length: float,
    moved: Floats,
) -> None:
    """Overwrite `earlier` with the next iterate. `ease` scales each entry's step, and is 0 where it is barred.

    A row's projection on the simplex is max(moved − level·ease, 0). Any subset of entries gives a level that is not
    too high, so Newton's method starts from the present support, which is nearly always the right one.
    """
    n_rows, width = matrix.shape
    for s in range(n_rows):
        for x in range(width):
            slope = gradient[s, x] + momentum * (gradient[s, x] - earlier_gradient[s, x])
            moved[x] = matrix[s, x] + momentum * (matrix[s, x] - earlier[s, x]) - length * ease[s, x] * slope
        mass, give = -1.0, 0.0
        for x in range(width):
            inside = matrix[s, x] > 0.0
            mass += moved[x] * inside
            give += ease[s, x] * inside
        level = mass / give
        for _ in range(width):
            mass, give = -1.0, 0.0
            for x in range(width):
                inside = moved[x] > level * ease[s, x]
                mass += moved[x] * inside
                give += ease[s, x] * inside
            if not mass / give > level:
                break
            level = mass / give
        for x in range(width):
            earlier[s, x] = max(moved[x] - level * ease[s, x], 0.0)


@kernel
def frank_wolfe_gap(matrix: Floats, gradient: Floats, ease: Floats) -> float:
    """How far the objective's tangent falls from `matrix` to the best deterministic map."""
    gap = 0.0
    for s in range(matrix.shape[0]):
        least = np.inf
        for x in range(matrix.shape[1]):
            if ease[s, x] > 0.0:
                least = min(least, gradient[s, x])
        for x in range(matrix.shape[1]):
            gap += matrix[s, x] * (gradient[s, x] - least)
    return gap
