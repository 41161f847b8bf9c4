"""The part of a log's reward that no action can influence.

A feature is exogenous if neither its next value nor that of an ancestor depends on the action. If the ends depend on
nothing else, and the mean reward is g(exogenous features) + h(the others, action), then g changes no decision
(Dietterich, Trimponias and Chen, 2018). The sum is fitted by least squares, and tested against a mean for each cell.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import count_blocks, first_members
from abstraction.core import TOLERANCE
from abstraction.learning.estimation.independence import FEW_STEPS, Strata, jointly, ranks
from abstraction.learning.estimation.relevance import ENDS, LEGALITY, LEVEL, REWARDS, Names, Relevance
from abstraction.runtime import Floats, Ints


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
    from scipy.special import chdtrc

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
        # The cells' variances may differ, so the χ² is matched by its moments (Satterthwaite, 1946).
        misfit = (np.bincount(cells, weights * errors) ** 2 / sizes).sum()
        variances = np.bincount(cells, weights * errors**2) / sizes
        variances *= weights.sum() / (weights.sum() - len(sizes) + freedom)
        scale = (variances**2).sum() / variances.sum()
        if chdtrc(freedom / len(sizes) * variances.sum() / scale, misfit / scale) < LEVEL / 50:
            return None
    return np.asarray(fitted[first] - np.average(fitted[first], weights=weights))
