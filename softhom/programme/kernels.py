"""The compiled passes of an iteration: the target's side of the gradient, the step, its curvature, and the gap."""

import numpy as np
from numpy.typing import NDArray

from abstraction.runtime import Bools, Floats, kernel


@kernel
def subtract_target(
    starts: NDArray[np.uint32],
    successors: NDArray[np.uint32],
    probabilities: Floats,
    legal: Bools,
    outputs: Floats,
    counted: Bools,
    first: int,
    matrix: Floats,
    errors: Floats,
    gradient: Floats,
) -> None:
    """Turn rows of F [T'_1 … T'_A O'], from state `first` on, into residuals E, and subtract Tᵀ E from `gradient`."""
    n_actions, width = np.uint64(legal.shape[1]), np.uint64(matrix.shape[1])  # Unsigned, so no index can wrap round.
    for row in range(errors.shape[0]):
        state = np.uint64(first + row)
        for action in range(n_actions):
            pair, block = state * n_actions + np.uint64(action), np.uint64(action) * width
            if not legal[state, action]:
                for x in range(block, block + width):
                    errors[row, x] = 0.0
            begin, end = starts[pair], starts[pair + np.uint64(1)]
            for entry in range(begin, end):
                probability, successor = probabilities[entry], successors[entry]
                for x in range(width):
                    errors[row, block + x] -= probability * matrix[successor, x]
            for entry in range(begin, end):
                probability, successor = probabilities[entry], successors[entry]
                for x in range(width):
                    gradient[successor, x] -= probability * errors[row, block + x]
        block = n_actions * width
        for k in range(np.uint64(outputs.shape[1])):
            errors[row, block + k] = (errors[row, block + k] - outputs[state, k]) * counted[state, k]


@kernel
def projected_step(
    matrix: Floats, gradient: Floats, preconditioner: Floats, steep: Floats, length: float, moved: Floats
) -> None:
    """Write the next iterate to `moved`. Each row steps in the metric diag(1/preconditioner) + steep·steepᵀ.

    The second term adds a multiplier, `pull`, which must equal steep·(moved − matrix). Its error is increasing and
    piecewise linear, so Newton's method finds it, within a bracket. `steep` may be empty.
    """
    width, noise = matrix.shape[1], 1e-15 * np.abs(steep).sum()
    for s in range(matrix.shape[0]):
        pull, low, high = 0.0, -np.inf, np.inf
        if len(steep):  # Start from the answer for the present support.
            both, spread = _moments(preconditioner[s], matrix[s], matrix[s], steep, gradient[s])
            pull = -length * both / (1 + spread)
        for _ in range(60):
            for x in range(width):
                moved[s, x] = matrix[s, x] - length * preconditioner[s, x] * gradient[s, x]
            for x in range(len(steep)):
                moved[s, x] -= pull * preconditioner[s, x] * steep[x]
            _project(s, matrix, preconditioner, moved)
            if not len(steep):
                break
            error = pull
            for x in range(width):
                error -= steep[x] * (moved[s, x] - matrix[s, x])
            if abs(error) <= 1e-6 * abs(pull) + noise:
                break
            change = error / (1 + _moments(preconditioner[s], moved[s], moved[s], steep, steep)[1])
            low, high = (pull, high) if error < 0 else (low, pull)
            pull = pull - change if low < pull - change < high else (low + high) / 2
            if not np.isfinite(pull):
                break


@kernel
def _project(s: int, matrix: Floats, preconditioner: Floats, moved: Floats) -> None:
    """Project a row of `moved` on the simplex, as max(moved − level·preconditioner, 0).

    Any subset of entries gives a level that is not too high, so Newton's method starts from the present support, which
    is nearly always the right one. From there the level only rises, so entries can be clipped in place.
    """
    mass, slope = -1.0, 0.0
    for x in range(matrix.shape[1]):
        inside = matrix[s, x] > 0.0
        mass += moved[s, x] * inside
        slope += preconditioner[s, x] * inside
    for _ in range(matrix.shape[1] + 1):
        rise, mass, slope = mass / slope, -1.0, 0.0
        for x in range(matrix.shape[1]):
            entry = max(moved[s, x] - rise * preconditioner[s, x], 0.0)
            moved[s, x] = entry
            mass += entry
            slope += preconditioner[s, x] * (entry > 0.0)
        if mass < 1e-15:
            break


@kernel
def _moments(weights: Floats, one: Floats, other: Floats, steep: Floats, y: Floats) -> tuple[float, float]:
    """The weighted sums of y·steep and steep², about their means, over the support of two rows."""
    total, mean, mean_y, both, spread = 0.0, 0.0, 0.0, 0.0, 0.0
    for x in range(len(weights)):
        weight = weights[x] * (one[x] + other[x] > 0.0)
        total += weight
        mean += weight * steep[x]
        mean_y += weight * y[x]
        both += weight * y[x] * steep[x]
        spread += weight * steep[x] * steep[x]
    return both - mean * mean_y / total, max(spread - mean**2 / total, 0.0)


@kernel
def secant_products(
    matrix: Floats, gradient: Floats, moved: Floats, moved_gradient: Floats, preconditioner: Floats, steep: Floats
) -> tuple[float, float, float]:
    """For a step d that changed the gradient by y: d·d, d·y and y·y, in the metric of the steps.

    Only the part of y along the simplex's face counts, since no step follows the rest.
    """
    step_step, step_change, change_change = 0.0, 0.0, 0.0
    changes = np.empty(matrix.shape[1])
    for s in range(matrix.shape[0]):
        size, bend, squares, total, slope = 0.0, 0.0, 0.0, 0.0, 0.0
        for x in range(matrix.shape[1]):
            step, change = moved[s, x] - matrix[s, x], moved_gradient[s, x] - gradient[s, x]
            free = preconditioner[s, x] * (matrix[s, x] + moved[s, x] > 0.0)
            size += step * step / (preconditioner[s, x] + 1e-300)  # A barred entry takes no step.
            bend += step * change
            squares += free * change * change
            total += free * change
            slope += free
        if len(steep):
            along = 0.0
            for x in range(len(steep)):
                along += steep[x] * (moved[s, x] - matrix[s, x])
                changes[x] = moved_gradient[s, x] - gradient[s, x]
            both, spread = _moments(preconditioner[s], matrix[s], moved[s], steep, changes)
            size, squares = size + along**2, squares - both**2 / (1 + spread)
        step_step += size
        step_change += bend
        change_change += squares - total * total / slope
    return step_step, step_change, change_change


@kernel
def frank_wolfe_gap(matrix: Floats, gradient: Floats, preconditioner: Floats) -> float:
    """How far the objective's tangent falls from `matrix` to the best deterministic map."""
    gap = 0.0
    for s in range(matrix.shape[0]):
        least = np.inf
        for x in range(matrix.shape[1]):
            if preconditioner[s, x] > 0.0:
                least = min(least, gradient[s, x])
        for x in range(matrix.shape[1]):
            gap += matrix[s, x] * (gradient[s, x] - least)
    return gap
