"""What the counts leave open: a plan that is wary of seldom-seen pairs, and other models that the steps allow."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from abstraction.blocks import count_blocks, first_members
from abstraction.core import TOLERANCE, Result, Solution, Tabulated
from abstraction.learning.estimation.estimate import Estimate
from abstraction.learning.estimation.independence import jointly, ranks
from abstraction.learning.estimation.relevance import LEVEL
from abstraction.learning.estimation.table import counted_table
from abstraction.runtime import Floats, UnboundedValueError, report
from abstraction.tabular import MDP, Outcomes

N_DRAWS = 99
"""The range of this many draws holds a further one with probability 98%. That leaves room for a policy's having been
chosen on the same steps, which flatters it."""


class Intervals(NamedTuple):
    """95% intervals for what a policy earns from the start, and for what it loses there."""

    start_value: tuple[float, float]
    start_loss: tuple[float, float]


def standard_errors(estimate: Estimate, best: Solution) -> Floats:
    """Returns the standard error of each pair's backup of these values, (S, A), as if an untried pair was tried once.

    A pair's variance is shrunk towards the mean of all pairs' by one imagined step, so one lucky step is no certainty.
    """
    steps, counts, finite = estimate.steps, estimate.counts.ravel(), np.isfinite(best.v)
    values = np.where(finite, best.v, best.v[finite].min(initial=0))
    returns = steps.rewards + estimate.discount * np.where(steps.ended, 0, values[steps.successors])
    pairs, tries = steps.states * estimate.n_actions + steps.actions, np.maximum(counts, 1)
    means = np.bincount(pairs, steps.probabilities * returns, len(counts)) / tries
    squares = np.bincount(pairs, steps.probabilities * (returns - means[pairs]) ** 2, len(counts))
    usual = (squares[counts > 1] / (counts[counts > 1] - 1)).mean() if (counts > 1).any() else 0.0
    return np.asarray(np.sqrt(squares + usual) / tries).reshape(estimate.counts.shape)


def cautious_policy(estimate: Estimate, tol: float | None = None) -> Solution:
    """Returns the policy that is best by lower confidence bounds, with its values in the estimate's own table.

    A pair pays for as much of its standard error as it would lose with the count of a typical step's pair, so that
    well-known pairs pay nothing, and ending early saves nothing (after Rashidinejad et al., VI-LCB, 2021).
    """
    table, counts = estimate.mdp, estimate.counts
    best, ordered = table.solve(tol), np.sort(counts.ravel())
    typical = ordered[ordered.cumsum().searchsorted(estimate.n_steps / 2)]
    errors = standard_errors(estimate, best) * np.maximum(1 - np.sqrt(counts / typical), 0) * (counts > 0)
    if errors.max() <= best.error_bound:
        return best
    wary = table.replace(rewards=table.rewards + NormalDist().inv_cdf(LEVEL / estimate.n_actions) * errors)
    return table.evaluate(fixed(wary.solve(tol)), tol)


def fixed(policy: Result) -> Result:
    """Returns a result's actions alone, for any table with its states."""
    stages = [policy.policy_at(steps + 1) for steps in range(policy.model.horizon or 1)]
    return Tabulated(policy.model, np.array(stages))


def plausible_tables(estimate: Estimate) -> Iterator[MDP]:
    """Returns `N_DRAWS` tables from the Bayesian bootstrap of the start and each pair's steps (Rubin, 1981).

    Each pair may also have an outcome that it has not shown, borrowed from a random step with its action. That weighs
    as much as new outcomes were common in the log. An untried pair gets only that, if chance can explain its absence.
    """
    rng, steps, counts = np.random.default_rng(0), estimate.steps, estimate.counts
    kinds = jointly(steps.states, steps.actions, steps.successors, ranks(steps.ended), ranks(steps.rewards))
    steps = steps.take(first_members(kinds))._replace(
        probabilities=np.bincount(kinds, steps.probabilities).astype(float)
    )
    novelty = min(1, (count_blocks(kinds) - np.count_nonzero(counts) + 1) / (np.log(counts[counts > 0]).sum() + 1))
    shares = counts.sum(axis=0) / estimate.n_steps
    is_open = (counts > 0) | ((1 - shares) ** counts.sum(axis=1, keepdims=True) > LEVEL / counts.size)
    states, actions = np.nonzero(is_open & (shares > 0))
    steps = steps.take(np.argsort(steps.actions, kind="stable"))
    totals, before = steps.probabilities.cumsum(), np.cumsum(counts.sum(axis=0)) - counts.sum(axis=0)
    for done in range(N_DRAWS):
        report("Drawing plausible models", done, N_DRAWS)
        places = before[actions] + rng.integers(counts.sum(axis=0)[actions])
        unseen = steps.take(totals.searchsorted(places, "right"))
        drawn = Outcomes.joined(steps, unseen._replace(states=states, probabilities=np.full(len(states), novelty)))
        weights = rng.gamma(drawn.probabilities)
        # Outcomes too rare to matter would only slow the solver down.
        is_needed = (weights > 1e-6) | (np.arange(len(weights)) < len(steps.states))
        is_needed[len(steps.states) :] |= counts[states, actions] == 0
        start = rng.gamma(estimate.start * estimate.n_episodes) if estimate.n_episodes else estimate.start
        drawn = drawn._replace(probabilities=weights + 1e-12).take(is_needed)
        yield counted_table(replace(estimate, steps=drawn, start=start / start.sum()), untried_are_legal=True)


def drawn_values(estimate: Estimate, policies: Sequence[Result]) -> Floats:
    """Returns, for each plausible table, the best value from the start and then that of each policy of its states."""
    own, rows = [fixed(policy) for policy in policies], []

    def value(table: MDP, policy: Result | None) -> float:
        try:
            return (table.solve() if policy is None else table.evaluate(policy)).start_value
        except UnboundedValueError:  # At discount 1, a borrowed outcome may close a loop.
            return np.inf if policy is None else -np.inf

    for table in plausible_tables(estimate):
        rows.append([value(table, policy) for policy in (None, *own)])
    return np.array(rows)


def intervals(estimate: Estimate, policies: Sequence[Result]) -> list[Intervals]:
    """Returns the intervals of each policy, over the plausible tables and the estimate's own.

    Each drawn table has a best policy that exploits its noise, so the least loss is judged against a fixed rival.
    """
    rivals, lenient = [estimate.mdp.solve(), *policies], counted_table(estimate, untried_are_legal=True)
    counted = [lenient.evaluate(fixed(policy)).start_value for policy in (rivals[0], *rivals)]
    best, rival, *values = np.vstack([drawn_values(estimate, rivals), counted]).T

    def gaps(better: Floats, earned: Floats) -> Floats:
        is_apart = (better > earned) & ~np.isclose(better, earned, rtol=TOLERANCE, atol=0)
        return np.subtract(better, earned, out=np.zeros(len(better)), where=is_apart)

    return [
        Intervals((float(own.min()), float(own.max())), (float(gaps(rival, own).min()), float(gaps(best, own).max())))
        for own in values
    ]
