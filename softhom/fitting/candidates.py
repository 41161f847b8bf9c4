"""The maps that `fit` uses for tables without shared features."""

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse as sp

from abstraction import MDP
from softhom.fitting.actions import bisimilar_matchings, matched
from softhom.maps.adaptation import Adaptation, Matching, Rewards, one_hot
from softhom.maps.soft_map import SoftMap
from softhom.programme import discrete
from softhom.programme.descent import ROUNDING, descend
from softhom.programme.objective import Objective

_ITERATIONS = 40
_EXACT_ITERATIONS = 3000


def reward_weight(target: MDP, source: MDP) -> float:
    """Returns the weight under which the target's rewards have size 1, so that their unit is no matter."""
    ours = Rewards.of(target)
    return (ours.high - ours.low if ours.shift_freely(Rewards.of(source), target) else ours.scale) ** -2


def bisimilar_map(target: MDP, source: MDP, unit: Adaptation, by_name: bool) -> SoftMap | None:
    """Returns a map onto bisimilar states, whose lifted values are optimal. Actions go `by_name` or anyhow."""
    for matching in islice(bisimilar_matchings(target, source, unit), 1 if by_name else None):
        adaptation = replace(unit, mixture=one_hot(matching, source))
        if (matrix := discrete.bisimilar_map(target, adaptation.restate(source))) is not None:
            return SoftMap(target, source, matrix, adaptation, False, reward_weight(target, source), "bisimilar")
    return None


def exact_map(target: MDP, source: MDP, unit: Adaptation, matching: Matching) -> SoftMap | None:
    """Returns the exact soft map, if there is one. The duality gap soon shows when there is none."""
    adaptation, weight = matched(target, source, unit, matching), reward_weight(target, source)
    objective = Objective.of_rewards(target, adaptation.restate(source), weight)
    found = descend(objective, objective.uniform(), _EXACT_ITERATIONS, tol=0.999)
    if found.value > 1e3 * ROUNDING * target.n_states:
        return None
    matrix = descend(objective, found.matrix, _EXACT_ITERATIONS).matrix
    return SoftMap(target, source, matrix, adaptation, False, weight, "exact")


def slowed_map(target: MDP, source: MDP, unit: Adaptation, matching: Matching) -> SoftMap:
    """Returns a least-squares map onto the source, slowed by about how much longer the target takes to cross.

    At its own pace a small source runs out of states: far from a reward, a nearly uniform row then leaves the least
    residual, and it points nowhere. The pace is halved in turn, and each fit starts from the one before.
    """
    paired, weight = matched(target, source, unit, matching), reward_weight(target, source)
    # Crossing time grows with depth where moves are directed, and with its square where they diffuse.
    slowest, matrix = min(_depth(source) / _depth(target), 1.0) ** 1.5, None
    for pace in np.geomspace(1, slowest, 1 + int(np.ceil(-np.log2(slowest)))).tolist():
        adaptation = replace(paired, pace=pace)
        objective = Objective.of_rewards(target, adaptation.restate(source), weight)
        matrix = descend(objective, objective.uniform() if matrix is None else matrix, _ITERATIONS).matrix
    return SoftMap(target, source, np.asarray(matrix), adaptation, False, weight, "least squares")


def _depth(mdp: MDP) -> float:
    """The most steps that a state needs to reach one that pays best, if it can."""
    from scipy.sparse.csgraph import dijkstra

    moves = mdp.transitions.tocoo()
    backwards = sp.csr_array((moves.data, (moves.col, moves.row // mdp.n_actions)), shape=(mdp.n_states,) * 2)
    best = np.max(mdp.rewards, axis=1, where=mdp.available, initial=-np.inf)
    steps = dijkstra(backwards, indices=np.flatnonzero(best == best.max()), unweighted=True, min_only=True)
    return float(steps[np.isfinite(steps)].max()) + 1
