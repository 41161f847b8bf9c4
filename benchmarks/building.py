"""The parts from which the solver's benchmark models are built, as arrays by state, action and outcome."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import stats

from abstraction import MDP
from benchmarks import models


def from_outcomes(successors: Any, probabilities: Any, rewards: Any, discount: float, legal: Any = True) -> MDP:
    """A model from `successors[state, action, outcome]`, where −1 ends the episode. The arguments broadcast."""
    successors, probabilities, _ = np.broadcast_arrays(successors, probabilities, np.asarray(rewards)[..., None])
    shape = successors.shape[:2]
    legal = np.broadcast_to(legal, shape)
    kept = (successors >= 0) & (probabilities > 0) & legal[..., None]
    starts = np.append(0, kept.sum(axis=2).cumsum())
    moves = sp.csr_array((probabilities[kept], successors[kept], starts), shape=(legal.size, shape[0]))
    ends = np.minimum((probabilities * (successors < 0)).sum(axis=2), 1) * legal
    return MDP(moves, np.where(legal, rewards, 0.0), discount, available=legal, ends=ends)


def coordinates(*sizes: int) -> Any:
    """Each state's coordinates, shaped to broadcast against actions and outcomes."""
    return np.indices(sizes).reshape(len(sizes), -1, 1, 1)


def per_action(values: Any) -> Any:
    return np.asarray(values)[None, :, None]


def truncated(distribution: Any, count: int) -> Any:
    """The probabilities of 0 to count − 1, with the tail added to the last."""
    return np.append(distribution.pmf(np.arange(count - 1)), distribution.sf(count - 2))


def interpolated(point: list[Any], size: int) -> tuple[Any, Any]:
    """The grid points round each point of the unit cube, in any dimension, and their weights."""
    corners, weights = 0, 1.0
    for axis, upper in zip(point, np.indices([2] * len(point)).reshape(len(point), -1), strict=True):
        place = np.clip(axis, 0, 1) * (size - 1)
        below = np.minimum(place.astype(int), size - 2)
        corners, weights = corners * size + below + upper, weights * np.abs(1 - upper - (place - below))
    return corners, weights


def tauchen(count: int, persistence: float, noise: float) -> tuple[Any, Any]:
    """The levels and the transition matrix of a discretised AR(1) process."""
    levels = np.linspace(-3, 3, count) * noise / np.sqrt(1 - persistence**2)
    edges = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    return levels, np.diff(stats.norm.cdf(edges, persistence * levels[:, None], noise))


def slippery_moves(floor: Any, probabilities: Any) -> tuple[Any, Any, Any]:
    """The cells, and the successors and probabilities of going ahead, to either side, or back."""
    cells, moved = models.compass_moves(floor)
    return cells, moved[:, [[0, 2, 3, 1], [1, 2, 3, 0], [2, 0, 1, 3], [3, 0, 1, 2]]], np.array(probabilities)


def jointly(first: Any, second: Any) -> Any:
    """The probabilities of each pair of independent outcomes, with the second varying faster."""
    both = np.asarray(first)[..., :, None] * np.asarray(second)[..., None, :]
    return both.reshape(*both.shape[:-2], -1)


def independent(*parts: tuple[Any, Any, int]) -> tuple[Any, Any]:
    """The successors and probabilities of independent coordinates, each given as (next values, chances, size)."""
    after, probabilities = np.zeros(1, int), np.ones(1)
    for part in parts:
        values, chances = np.broadcast_arrays(*part[:2])
        after = after[..., None] * part[2] + values[..., None, :]
        probabilities = probabilities[..., None] * chances[..., None, :]
        after, probabilities = (both.reshape(*both.shape[:-2], -1) for both in (after, probabilities))
    return after, probabilities


def between_points(points: Any, size: int, chances: Any = 1.0) -> tuple[Any, Any, int]:
    """A coordinate that shares the chance of each point of the unit interval between the grid points beside it."""
    place = np.clip(points, 0, 1) * (size - 1)
    below = np.minimum(place.astype(int), size - 2)
    return np.dstack([below, below + 1]), np.dstack([(below + 1 - place) * chances, (place - below) * chances]), size


def random_step(level: Any, size: int, rate: float) -> tuple[Any, Any, int]:
    """A coordinate that steps down or up, each with the given chance."""
    return np.clip(level + np.arange(-1, 2), 0, size - 1), [rate, 1 - 2 * rate, rate], size


def action_pairs(first: Any, second: Any) -> Any:
    """The two parts of each action, when any of the first choices goes with any of the second."""
    return [per_action(part.ravel()) for part in np.meshgrid(first, second, indexing="ij")]


def gauss_hermite(count: int) -> tuple[Any, Any]:
    """Gauss-Hermite points and probabilities for a standard normal shock."""
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    return points, weights / weights.sum()
