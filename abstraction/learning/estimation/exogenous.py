"""The part of a log's reward that no action can influence.

A feature is exogenous if neither its next value nor that of an ancestor depends on the action. If the ends depend on
nothing else, and the mean reward is g(exogenous features) + h(the others, action), then g changes no decision
(Dietterich, Trimponias and Chen, 2018). The sum is fitted by least squares, and tested against a mean for each cell,
both by its errors and by their ranks, which a few huge rewards cannot swamp.

The sum is accepted only if every action was tried at each value of the exogenous features, and the log would have shown
an interaction a quarter the size of either part.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import count_blocks, first_members
from abstraction.core import TOLERANCE
from abstraction.learning.estimation.independence import FEW_STEPS, Strata, jointly, ranks, usual_size
from abstraction.learning.estimation.relevance import ENDS, LEGALITY, LEVEL, REWARDS, Names, Relevance
from abstraction.runtime import Floats, Ints

_FIT_LEVEL = LEVEL / 50
_SMALL = 0.25


def exogenous_reward(relevance: Relevance) -> tuple[Names, Names, Floats] | None:
    """Returns the features that only g reads, those on which its value depends, and g in each step; or else None."""
    steps = relevance.steps
    if relevance.is_too_poor or 0 < steps.probabilities @ steps.ended < FEW_STEPS:  # Too few to tell what ends them.
        return None
    rewarding, ending = tuple(relevance.parents(REWARDS)), tuple(relevance.parents(ENDS))
    free = {name for name in relevance.structure() if not relevance.is_controlled(name)}
    outside = [name for name in rewarding if free.issuperset(relevance.ancestors([name]))]
    if not outside or not free.issuperset(relevance.ancestors(ending)):
        return None
    nothing = np.zeros(len(steps.states), np.int64)
    ends = Strata(jointly(nothing, *map(relevance.now.__getitem__, ending)), ranks(steps.ended), steps.probabilities)
    if ends.evidence(steps.actions[ends.rows]) > -np.log(LEVEL):  # The agent decides how long it collects g.
        return None
    exogenous = jointly(*map(relevance.now.__getitem__, outside))
    if count_blocks(jointly(exogenous, steps.actions)) < count_blocks(exogenous) * count_blocks(ranks(steps.actions)):
        return None  # An action that was never tried at some value may pay anything there.
    needed = relevance.ancestors([*ending, *relevance.parents(LEGALITY), *set(rewarding).difference(outside)])
    dropped: Names = ()
    part = None
    for name in (name for name in outside if name not in needed):
        others = relevance.strata(other for other in rewarding if other not in (*dropped, name))
        if (found := _additive_part(exogenous, others, steps.rewards, steps.probabilities)) is not None:
            dropped, part = (*dropped, name), found
    return None if part is None else (dropped, relevance.ancestors([*outside, *ending]), part)


def _additive_part(first: Ints, second: Ints, rewards: Floats, weights: Floats) -> Floats | None:
    """g in each step, with mean 0, if the mean reward is g(first) + h(second) as far as the steps can show."""
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import lsmr

    cells, n_first = jointly(first, second), count_blocks(first)
    sizes, members = np.bincount(cells, weights), first_members(cells)
    terms = np.column_stack([first[members], n_first + second[members]]).ravel()
    design = sp.csr_array((np.repeat(np.sqrt(sizes), 2), terms, np.arange(0, len(terms) + 1, 2)))
    freedom = len(sizes) - design.shape[1] + connected_components(design.T @ design, directed=False)[0]
    if freedom < count_blocks(second) / 2:  # A sum would fit nearly any rewards.
        return None
    rewards = rewards - np.average(rewards, weights=weights)
    scales = 1 / np.sqrt(np.bincount(terms, np.repeat(sizes, 2)))
    totals = np.bincount(cells, weights * rewards) / np.sqrt(sizes)
    fitted = scales * lsmr(design @ sp.diags_array(scales), totals, atol=1e-14, btol=1e-14, maxiter=10_000)[0]
    errors = rewards - fitted[first] - fitted[n_first + second]
    if np.abs(errors).max() > TOLERANCE * np.abs(rewards).max():
        if (rewards == rewards[members][cells]).all():  # There is no noise to blame.
            return None
        # Finding no interaction counts only if one would have shown that is small beside both terms of the sum.
        misfit, allowed = _misfit(cells, errors, weights, freedom)
        least = min(float(np.cov(term, aweights=weights, ddof=0)) for term in (fitted[first], fitted[n_first + second]))
        if not misfit <= allowed <= _SMALL**2 * least or _ranks_interact(first, second, errors, weights):
            return None
    return np.asarray(fitted[first] - np.average(fitted[first], weights=weights))


def _misfit(cells: Ints, errors: Floats, weights: Floats, freedom: int) -> tuple[float, float]:
    """The mean square of the cells' mean errors, and the most that noise explains."""
    from scipy.special import chdtri

    sizes = np.bincount(cells, weights)
    means = np.bincount(cells, weights * errors) / sizes
    squares = np.bincount(cells, weights * (errors - means[cells]) ** 2)
    variances = np.where(sizes > 1, squares / np.maximum(sizes - 1, 1), squares.sum() / (sizes - 1).sum())
    # The cells' variances may differ, so the χ² is matched by its moments (Satterthwaite, 1946).
    scale = (variances**2).sum() / variances.sum()
    allowed = scale * chdtri(freedom / len(sizes) * variances.sum() / scale, _FIT_LEVEL)
    return float(sizes @ means**2 / sizes.sum()), float(allowed / sizes.sum())


def _ranks_interact(first: Ints, second: Ints, errors: Floats, weights: Floats) -> bool:
    """Whether the errors' ranks depend on each term given the other. Noise whose shape one term sets does not."""
    values = ranks(np.round(2 * errors / usual_size(errors)))  # The fit's own error must not break ties.
    tests = ((Strata(given, values, weights), column) for given, column in ((first, second), (second, first)))
    return all(strata.evidence(column[strata.rows]) > -np.log(_FIT_LEVEL) for strata, column in tests)
