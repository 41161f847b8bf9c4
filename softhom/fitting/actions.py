"""Which of the source's actions each of the target's stands for: exactly, approximately, or as a mixture."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from abstraction import MDP, InputError
from abstraction.runtime import Floats, add_work
from softhom.maps.adaptation import Adaptation, Matching, named_matching, one_hot, with_stand_ins
from softhom.programme.descent import descend
from softhom.programme.discrete import bisimilar_images
from softhom.programme.objective import Objective, Quadratic, allowed_entries

_MOST_MATCHINGS = 24
_HEATS = ((4, 8), (12, 3), (24, 1))  # Iterations, and how many matchings go on.
_RANDOM_STARTS = 4
_CHUNK_CELLS = 2**18


def bisimilar_matchings(target: MDP, source: MDP, unit: Adaptation) -> Iterator[Matching]:
    """Returns matchings under which every target state is bisimilar to a source state, the likeliest first.

    States that are bisimilar stay so when actions are removed, so a matching is built an action at a time, and given up
    at the first action that fails.
    """
    tests = iter(range(4 * target.n_actions * (source.n_actions + 1)))  # Backtracking must not take for ever.

    def holds(matching: Matching) -> bool:
        part = Adaptation(one_hot(range(len(matching)), target)).restate(target)
        return bisimilar_images(part, replace(unit, mixture=one_hot(matching, source)).restate(source)) is not None

    def extend(matching: Matching) -> Iterator[Matching]:
        if len(matching) == target.n_actions:
            yield matching
            return
        for stand_in in sorted(range(source.n_actions + 1), key=lambda action: action in matching):
            if next(tests, None) is not None and holds((*matching, stand_in)):
                yield from extend((*matching, stand_in))

    if (named := named_matching(target, source)) is not None:
        yield named
    yield from extend(())


def closest_matching(target: MDP, source: MDP, unit: Adaptation, weight: float) -> Matching:
    """Returns the matching that leaves the least residual, by heats of short descents. The names win a near tie."""
    named = named_matching(target, source)
    if 0 < math.perm(source.n_actions, target.n_actions) <= _MOST_MATCHINGS:
        field = list(itertools.permutations(range(source.n_actions), target.n_actions))
    else:
        field = [_alternated(target, source, unit, weight, seed) for seed in range(_RANDOM_STARTS)]
        field += [named] if named else []
    runners: list[tuple[Matching, Floats | None]] = [(matching, None) for matching in dict.fromkeys(field)]
    for iterations, places in _HEATS:
        if len(runners) == 1:
            break
        results: list[tuple[float, Matching, Floats]] = []
        for matching, start in runners:
            adaptation = matched(target, source, unit, matching)
            objective = Objective.of_rewards(target, adaptation.restate(source), weight)
            found = descend(objective, objective.uniform() if start is None else start, iterations)
            results.append((found.value * (0.98 if matching == named else 1), matching, found.matrix))
            results = sorted(results, key=lambda result: result[0])[:places]
        runners = [(matching, matrix) for _, matching, matrix in results]
    return runners[0][0]


def matched(target: MDP, source: MDP, unit: Adaptation, matching: Matching) -> Adaptation:
    """Returns the adaptation for `matching`. If it leaves a target state no image, illegal actions get stand-ins."""
    adaptation = replace(unit, mixture=one_hot(matching, source))
    if source.available.all():
        return adaptation
    try:
        allowed_entries(target, adaptation.restate(source))
    except InputError:
        return with_stand_ins(adaptation)
    return adaptation


def refit_mixture(target: MDP, source: MDP, adaptation: Adaptation, weight: float, matrix: Floats) -> Adaptation:
    """Returns the mixture that leaves the least residual for this map. Under it, every action is legal everywhere."""
    each = with_stand_ins(replace(adaptation, mixture=np.eye(source.n_actions + 1))).restate(source)
    found = descend(_MixtureObjective(target, each, weight, matrix), adaptation.mixture, 100)
    fitted = replace(adaptation, mixture=found.matrix)
    return fitted if source.available.all() else with_stand_ins(fitted)


def _alternated(target: MDP, source: MDP, unit: Adaptation, weight: float, seed: int) -> Matching:
    """Fit the map and the mixture in turn from a random mixture, since a uniform one can be a saddle, and round."""
    from scipy.optimize import linear_sum_assignment

    mixture = np.random.default_rng(seed).dirichlet(np.full(source.n_actions + 1, 3.0), target.n_actions)
    adaptation, matrix = replace(unit, mixture=mixture), None
    for _ in range(8):
        objective = Objective.of_rewards(target, adaptation.restate(source), weight)
        matrix = descend(objective, objective.uniform() if matrix is None else matrix, 8).matrix
        adaptation = refit_mixture(target, source, adaptation, weight, matrix)
    # Actions that the assignment leaves over keep their favourite. At discount 1, staying could pay for ever.
    matching = adaptation.mixture[:, : source.n_actions + target.residuals_certify].argmax(axis=1)
    own, stand_ins = linear_sum_assignment(adaptation.mixture[:, :-1], maximize=True)
    matching[own] = stand_ins
    return tuple(matching.tolist())


class _MixtureObjective(Quadratic):
    """The objective as a function of the mixture M, for a fixed map: Σ_a M_a·G_a·M_a.

    G_a holds the inner products of the residuals that action a would leave with each stand-in alone.
    """

    def __init__(self, target: MDP, each: MDP, weight: float, matrix: Floats) -> None:
        n_source, n_stand_ins = each.rewards.shape
        moves = each.transitions.reshape((n_source, -1)).tocsr()
        self.products = np.zeros((target.n_actions, n_stand_ins, n_stand_ins))
        chunk = max(_CHUNK_CELLS // (n_source * n_stand_ins), 1)
        for first in range(0, target.n_states, chunk):
            rows = matrix[first : first + chunk]
            predicted = np.ascontiguousarray((rows @ moves).reshape(-1, n_stand_ins, n_source).transpose(1, 0, 2))
            paid = (rows @ each.rewards).T
            for action, products in enumerate(self.products):
                legal = np.flatnonzero(target.available[first : first + chunk, action])
                states = first + legal
                actual = target.transitions[states * target.n_actions + action] @ matrix
                errors = (predicted[:, legal] - actual).reshape(n_stand_ins, -1)
                misses = paid[:, legal] - target.rewards[states, action]
                products += errors @ errors.T + weight * (misses @ misses.T)
        add_work(backups=matrix.size * target.n_actions)

    def __call__(self, matrix: Floats, gradient: Floats) -> float:
        np.einsum("abc,ac->ab", self.products, matrix, out=gradient)
        return float(np.vdot(matrix, gradient))

    @cached_property
    def preconditioner(self) -> Floats:
        # Only curvature along the simplex counts, so what all the stand-ins share is taken out.
        along = np.trace(self.products, axis1=1, axis2=2) - self.products.mean(axis=1).sum(axis=1)
        preconditioner: Floats = np.ones(self.products.shape[:2]) / np.maximum(along, 1e-9)[:, None]
        return preconditioner
