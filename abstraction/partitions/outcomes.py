"""Choose epsilon by its outcome: a loss that may not be passed, or a number of blocks.

Neither size nor loss is monotone in epsilon, so each search tries a ladder of values, narrows in on the most promising
step, and returns the best partition that it met. That is the best found, and not always the best possible.
"""

import hashlib
import math

import numpy as np

from abstraction.model import TOLERANCE
from abstraction.partitions.abstraction import Abstraction
from abstraction.partitions.bisimulation.model import reward_width
from abstraction.partitions.classes.optimal import stages
from abstraction.partitions.schemes import Partitioner
from abstraction.planning import solve, true_loss
from abstraction.runtime.errors import ConvergenceError, InputError, UnboundedValueError
from abstraction.runtime.progress import report

_FINER = {"pi_star": "a_star", "a_star": "q_star", "q_star": "model"}
_UNSOLVABLE = (UnboundedValueError, ConvergenceError)  # At discount 1, merging states can close a loop that pays.
_HALVINGS = 6
_COARSER_TRIES = 8


def smallest_within_loss(partitioner: Partitioner, scheme: str, max_loss: float) -> Abstraction:
    """The partition with fewest blocks found for which `lift(solve(abstraction.mdp)).loss_bound <= max_loss`."""
    status = "ok"
    while True:
        if found := _search_by_loss(partitioner, scheme, max_loss, status):
            return found
        # Below the solver's own error nothing is certified, but an exact partition may still lose nothing.
        exact = partitioner.partition(scheme, status=status)
        if scheme not in _FINER or (scheme != "pi_star" and exact.epsilon_bound == 0):
            return partitioner.partition(scheme, status="exact, since max_loss is below the solver's error")
        status, scheme = "a finer class, since none of the one asked for was certified", _FINER[scheme]


def best_within_size(partitioner: Partitioner, scheme: str, max_states: int) -> Abstraction:
    """The partition with the least true loss found, among those with at most `max_states` blocks."""
    exact = partitioner.partition(scheme)
    fitting = [exact] if exact.n_states <= max_states else []
    if fitting and exact.epsilon_bound == 0:
        return exact
    low, high = _epsilon_range(partitioner, scheme)
    coarsest = partitioner.partition(scheme, high)
    if coarsest.n_states > max_states:
        raise InputError(
            f"The scheme {scheme!r} keeps {coarsest.n_states:,} blocks at any epsilon, since their legal actions "
            f"differ; give a max_states of at least {coarsest.n_states}."
        )
    fitting.append(coarsest)
    while high > 1.01 * low:
        report("Choosing epsilon")
        tried = partitioner.partition(scheme, math.sqrt(low) * math.sqrt(high))
        if tried.n_states <= max_states:
            fitting.append(tried)
            high = tried.epsilon
        else:
            low = tried.epsilon
    # A somewhat larger epsilon often cuts in luckier places.
    coarser = (partitioner.partition(scheme, high * 1.25**step) for step in range(1, _COARSER_TRIES + 1))
    fitting += [tried for tried in coarser if tried.n_states <= max_states]
    distinct = {_fingerprint(tried): tried for tried in sorted(fitting, key=lambda tried: -tried.epsilon)}
    return min(distinct.values(), key=lambda tried: (*_true_loss(partitioner, tried), tried.n_states))


def _search_by_loss(partitioner: Partitioner, scheme: str, max_loss: float, status: str) -> Abstraction | None:
    smallest: Abstraction | None = None
    verdicts: dict[bytes, bool] = {}

    def passes(epsilon: float) -> bool:
        nonlocal smallest
        report("Choosing epsilon")
        tried = partitioner.partition(scheme, epsilon, status)
        if (key := _fingerprint(tried)) not in verdicts:
            verdicts[key] = _certificate(tried) <= max_loss
        if verdicts[key] and (smallest is None or (tried.n_states, epsilon) < (smallest.n_states, smallest.epsilon)):
            smallest = tried
        return verdicts[key]

    least, top = _epsilon_range(partitioner, scheme)
    low = top
    while low > least and not passes(low):
        low /= 4
    if least < low < top:
        high = 4 * low
        for _ in range(_HALVINGS):
            middle = math.sqrt(low) * math.sqrt(high)
            low, high = (middle, high) if passes(middle) else (low, middle)
    passes(0.0)
    return smallest


def _fingerprint(tried: Abstraction) -> bytes:
    return hashlib.sha256(tried.labels.tobytes()).digest()


def _epsilon_range(partitioner: Partitioner, scheme: str) -> tuple[float, float]:
    """An epsilon that is as good as 0, and one at which only the legal actions part states."""
    mdp = partitioner.mdp
    scale, least = mdp.reward_scale, reward_width(mdp)
    if scheme == "model":
        return min(least, TOLERANCE), 2 * max(scale, 1)
    if scheme == "metric":
        return least, 2 * scale * (mdp.horizon or 1 / max(1 - mdp.discount, TOLERANCE))
    spans = (np.ptp(np.append(stage.q[np.isfinite(stage.q)], 0)) for stage in stages(partitioner.best))
    return least, max(*map(float, spans), scale)


def _certificate(tried: Abstraction) -> float:
    try:
        return tried.lift(solve(tried.mdp)).loss_bound
    except _UNSOLVABLE:
        return math.inf


def _true_loss(partitioner: Partitioner, tried: Abstraction) -> tuple[float, float]:
    try:
        return true_loss(tried.ground, tried.lift(solve(tried.mdp)), partitioner.best)
    except _UNSOLVABLE:
        return math.inf, math.inf
