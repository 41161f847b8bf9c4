"""Choose epsilon by its outcome: a loss that may not be passed, or a number of blocks.

Neither size nor loss is monotone in epsilon, so each search tries a ladder of values, narrows in on the most promising
step, and returns the best partition that it met. That is the best found, and not always the best possible.
"""

import hashlib
import math
from typing import TYPE_CHECKING

from abstraction.planning import solve, true_loss
from abstraction.runtime import ConvergenceError, InputError, UnboundedValueError, report
from abstraction.schemes.problem import Problem
from abstraction.tabular import Abstraction

if TYPE_CHECKING:
    from abstraction.schemes.scheme import Scheme

_UNSOLVABLE = (UnboundedValueError, ConvergenceError)  # At discount 1, merging can close an end component that pays.
_HALVINGS = 6
_COARSER_TRIES = 8


def smallest_within_loss(problem: Problem, scheme: "Scheme", max_loss: float, from_start: bool) -> Abstraction:
    """The partition with fewest blocks found for which `lift(solve(abstraction.mdp)).loss_bound <= max_loss`."""
    status = "ok"
    while True:
        if found := _search_by_loss(problem, scheme, max_loss, from_start, status):
            return found
        # Below the solver's own error nothing is certified, but an exact partition may still lose nothing.
        exact = scheme.partition(problem, status=status)
        if scheme.finer is None or exact.epsilon_bound == 0:
            reason = "exact, since max_loss is below the solver's error"
            if exact.guarantee is None or (exact.epsilon_bound is None and problem.mdp.residuals_certify):
                reason = "max_loss is not met: no partition of this scheme was certified"
            return scheme.partition(problem, status=reason)
        status, scheme = "a finer class, since none of the one asked for was certified", scheme.finer


def best_within_size(problem: Problem, scheme: "Scheme", max_states: int, from_start: bool) -> Abstraction:
    """The partition with the least true loss found, among those with at most `max_states` blocks."""
    exact = scheme.partition(problem)
    fitting = [exact] if exact.n_states <= max_states else []
    if fitting and exact.epsilon_bound == 0:
        return exact
    low, high = scheme.epsilon_range(problem)
    coarsest = scheme.partition(problem, high)
    if coarsest.n_states > max_states:
        raise InputError(
            f"The scheme {scheme.name!r} keeps {coarsest.n_states:,} blocks at any epsilon, since their legal actions "
            f"differ; give a max_states of at least {coarsest.n_states}."
        )
    fitting.append(coarsest)
    while high > 1.01 * low:
        report("Choosing epsilon")
        tried = scheme.partition(problem, math.sqrt(low) * math.sqrt(high))
        if tried.n_states <= max_states:
            fitting.append(tried)
            high = tried.epsilon
        else:
            low = tried.epsilon
    # A somewhat larger epsilon often cuts in luckier places.
    coarser = (scheme.partition(problem, high * 1.25**step) for step in range(1, _COARSER_TRIES + 1))
    fitting += [tried for tried in coarser if tried.n_states <= max_states]
    distinct = {_fingerprint(tried): tried for tried in sorted(fitting, key=lambda tried: -tried.epsilon)}
    return min(
        distinct.values(), key=lambda tried: (*_true_loss(problem, tried)[:: -1 if from_start else 1], tried.n_states)
    )


def _search_by_loss(
    problem: Problem, scheme: "Scheme", max_loss: float, from_start: bool, status: str
) -> Abstraction | None:
    smallest: Abstraction | None = None
    verdicts: dict[bytes, bool] = {}

    def passes(epsilon: float) -> bool:
        nonlocal smallest
        report("Choosing epsilon")
        tried = scheme.partition(problem, epsilon, status)
        if (key := _fingerprint(tried)) not in verdicts:
            verdicts[key] = (_true_loss(problem, tried)[1] if from_start else _certificate(tried)) <= max_loss
        if verdicts[key] and (smallest is None or (tried.n_states, epsilon) < (smallest.n_states, smallest.epsilon)):
            smallest = tried
        return verdicts[key]

    least, top = scheme.epsilon_range(problem)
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


def _certificate(tried: Abstraction) -> float:
    try:
        return tried.lift(solve(tried.mdp)).loss_bound
    except _UNSOLVABLE:
        return math.inf


def _true_loss(problem: Problem, tried: Abstraction) -> tuple[float, float]:
    try:
        return true_loss(tried.ground, tried.lift(solve(tried.mdp)), problem.best)
    except _UNSOLVABLE:
        return math.inf, math.inf
