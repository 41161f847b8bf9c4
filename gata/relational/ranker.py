"""Scores for choices from their features, by a small neural network. An action's score is the sum of its choices'.

Training minimises log(1 + Σ regret(a)·exp score(a) / Σ exp score(optimal a)), the softmax-margin loss of Gimpel and
Smith, 2010, so that near ties cost little. A network carries a trend past the sources' range, which trees cannot.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads `special` on first use, which spares every other command.
from numpy.typing import NDArray

from abstraction.runtime import Floats

Numbers = NDArray[np.float32]

_UNITS = 16
_STEPS = 600
_BATCH = 128  # States, or fewer if they have more than `_BATCH_CHOICES` choices in all.
_BATCH_CHOICES = 2500
_RATE = 0.03
_DECAY = 1e-3


class Lesson(NamedTuple):
    """Examples that have the same actions.

    Attributes:
        table: The features, (states, choices, features).
        actions: The choices that each action takes, (actions, choices).
        regrets: What each action loses, (states, actions), in units of the usual loss; inf where it is illegal.
        weights: How much each state counts.
    """

    table: Numbers
    actions: Numbers
    regrets: Floats
    weights: Floats

    def gradient(self, rows: Any, scores: Numbers) -> Numbers:
        """Returns the loss's gradient for these states' scores, (states, choices, networks)."""
        regrets, totals = self.regrets[rows, :, None], self.actions @ scores
        costs = np.log(np.where(regrets > 0, regrets, 1))
        wanted = scipy.special.softmax(np.where(regrets > 0, -np.inf, totals), axis=1)
        feared = scipy.special.softmax(np.where(regrets < np.inf, totals + costs, -np.inf), axis=1)
        return np.asarray(self.actions.T @ (feared - wanted), np.float32)


class Ranker(NamedTuple):
    """score = tanh(x @ inner + biases) @ outer + x @ direct + constant, where x is clipped to `low` and `high`."""

    low: Floats
    high: Floats
    inner: Floats
    biases: Floats
    outer: Floats
    direct: Floats
    constant: Floats

    def scores(self, table: Numbers) -> Floats:
        """Returns the score of each choice, from features in the last axis."""
        inputs = _clipped(table, self.low, self.high).reshape(table.shape[0] * table.shape[1], len(self.low))
        scores = np.tanh(inputs @ self.inner + self.biases) @ self.outer + inputs @ self.direct + self.constant
        return np.asarray(scores.reshape(table.shape[:2]))

    def reordered(self, order: list[int]) -> "Ranker":
        """Returns the ranker for the same features in another order."""
        return self._replace(**{name: getattr(self, name)[order] for name in ("low", "high", "inner", "direct")})

    def regret(self, lessons: list[Lesson]) -> float:
        """Returns what is lost on average when actions are drawn by the softmax of their scores."""
        total = 0.0
        for table, actions, regrets, weights in lessons:
            drawn = scipy.special.softmax(
                np.where(legal := regrets < np.inf, self.scores(table) @ actions.T, -np.inf), axis=1
            )
            total += weights @ (drawn * np.where(legal, regrets, 0)).sum(axis=1)
        return total


def train(
    lessons: list[Lesson], rng: np.random.Generator, n_networks: int, penalties: Floats | None = None
) -> tuple[Ranker, Floats]:
    """Returns the mean of some networks, and the size of each feature's weights, which its penalty pushes to 0.

    The optimiser is Adam (Kingma and Ba, 2015), and the penalty is the group lasso (Yuan and Lin, 2006).
    """
    low, high, mean, scale = _ranges(lessons)
    tables = [(_clipped(lesson.table, low, high) - mean) / scale for lesson in lessons]
    size, width = len(low), n_networks * _UNITS
    start = [rng.normal(0, size**-0.5, (size, width)), np.zeros((size, n_networks))]
    start += [rng.normal(0, _UNITS**-0.5, (n_networks, _UNITS)), np.zeros(width), np.zeros(n_networks)]
    inner, direct, outer, biases, constant = weights = [part.astype(np.float32) for part in start]
    moments = [np.zeros((2, *part.shape), np.float32) for part in weights]
    shares = np.array([lesson.weights.sum() for lesson in lessons])
    batch = min(_BATCH, _BATCH_CHOICES // max(table.shape[1] for table in tables))
    counts = np.maximum(batch * shares / shares.sum(), 4).astype(int)
    draws = [
        rng.choice(len(lesson.weights), (_STEPS, count), p=lesson.weights / share)
        for lesson, count, share in zip(lessons, counts, shares, strict=True)
    ]
    for step in range(_STEPS):
        gradients = [_DECAY * part * (number < 3) * (penalties is None) for number, part in enumerate(weights)]
        for lesson, table, drawn in zip(lessons, tables, draws, strict=True):
            inputs = table[drawn[step]].reshape(-1, size)
            hidden = np.tanh(inputs @ inner + biases).reshape(-1, n_networks, _UNITS)
            scores = np.einsum("rnu,nu->rn", hidden, outer) + inputs @ direct + constant
            by_state = lesson.gradient(drawn[step], scores.reshape(drawn.shape[1], -1, n_networks))
            slopes = by_state.reshape(-1, n_networks) / int(counts.sum())
            inward = (slopes[:, :, None] * outer * (1 - hidden**2)).reshape(-1, width)
            found = inputs.T @ inward, inputs.T @ slopes, np.einsum("rnu,rn->nu", hidden, slopes)
            for gradient, part in zip(gradients, (*found, inward.sum(axis=0), slopes.sum(axis=0)), strict=True):
                gradient += part
        sizes = np.sqrt((inner**2).sum(axis=1) + (direct**2).sum(axis=1) + 1e-6)
        for gradient, part in zip(gradients, (inner, direct) if penalties is not None else (), strict=False):
            gradient += (penalties / sizes)[:, None] * part
        rate = _RATE * (1 - step / _STEPS) * (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
        for part, gradient, (first, second) in zip(weights, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            part -= rate * first / (np.sqrt(second) + 1e-8)
    raw, linear = inner / scale[:, None], direct.mean(axis=1) / scale  # For features as they come.
    parts = raw, biases - mean @ raw, outer.ravel() / n_networks, linear, constant.mean() - mean @ linear
    return Ranker(*(np.asarray(part, float) for part in (low, high, *parts))), sizes


def _ranges(lessons: list[Lesson]) -> tuple[NDArray[Any], ...]:
    """For each feature: the bounds to clip it to, and then its mean and standard deviation."""
    rows = np.concatenate([lesson.table.reshape(-1, lesson.table.shape[2]) for lesson in lessons])
    finite = np.isfinite(rows)
    low, high = rows.min(axis=0, where=finite, initial=np.inf), rows.max(axis=0, where=finite, initial=-np.inf)
    low, high = np.where(low <= high, low, 0), np.where(low <= high, high, 0)
    margin = np.where(high > low, high - low, 1)  # A trend is followed this far past the sources' range.
    rows = _clipped(rows, low - margin, high + margin)
    deviation = rows.std(axis=0, dtype=float).astype(np.float32)
    return (
        low - margin,
        high + margin,
        rows.mean(axis=0, dtype=float).astype(np.float32),
        np.where(deviation > 0, deviation, 1),
    )


def _clipped(table: Numbers, low: Any, high: Any) -> Any:
    return np.fmin(np.fmax(table, low), high)  # Unlike np.clip, it leaves no NaN.
