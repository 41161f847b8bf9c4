"""The maps that `fit` chooses among. Each comes from residuals of the homomorphism equations, and none from a value
of the target.

The least-squares optimum fails where the models differ in size: far from a reward, a nearly uniform row leaves the
least residual, and it points nowhere. A slower source covers more of the target before it runs out of states.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abstraction import MDP
from abstraction.runtime import Floats
from softhom.fitting.actions import Matching, bisimilar_matchings, matched, refit_mixture
from softhom.maps.adaptation import Adaptation, one_hot
from softhom.maps.soft_map import SoftMap
from softhom.programme.descent import ROUNDING, descend
from softhom.programme.discrete import bisimilar_map
from softhom.programme.objective import Objective

PACES = (1.0, 0.5, 0.25, 0.125, 0.0625, 0.03125)
MIXED_PACES = (0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625)

_ITERATIONS = 40
_EXACT_ITERATIONS = 3000


def reward_units(target: MDP, source: MDP) -> list[Adaptation]:
    """The source's rewards stretched to the target's range; and also as they are, if an exact map might need that."""
    as_is = Adaptation(one_hot([source.n_actions] * target.n_actions, source))
    ours, theirs = target.rewards[target.available], source.rewards[source.available]
    if _has_free_origin(target, source):
        factor = float(np.ptp(ours) / np.ptp(theirs))
        shift = float(ours.min() - factor * theirs.min())
    else:
        factor, shift = target.reward_scale / source.reward_scale, 0.0
    if abs(factor - 1) < 1e-12 and abs(shift) < 1e-12 * target.reward_scale:
        return [as_is]
    stretched, slack = replace(as_is, reward_factor=factor, reward_shift=shift), 1e-9 * target.reward_scale
    covered = theirs.min() - slack <= ours.min() and ours.max() <= theirs.max() + slack
    return [stretched, as_is] if covered and factor > 1e-3 else [stretched]


def reward_span(target: MDP, source: MDP) -> float:
    """The size of the target's rewards. Residuals and values are compared in this unit, so that theirs is no matter."""
    return float(np.ptp(target.rewards[target.available])) if _has_free_origin(target, source) else target.reward_scale


def _has_free_origin(target: MDP, source: MDP) -> bool:
    """Whether both have a range of rewards that a shift leaves as good as it was. An episode's end pins 0."""
    return all(
        not mdp.ends.any() and np.ptp(mdp.rewards[mdp.available]) > 1e-9 * mdp.reward_scale for mdp in (target, source)
    ) and (target.discount < 1 or target.horizon is not None)


def bisimilar_maps(target: MDP, source: MDP, unit: Adaptation, weight: float) -> list[SoftMap]:
    """A map onto bisimilar states under any matching of the actions, if there is one. Its lifted values are optimal."""
    for matching in bisimilar_matchings(target, source, unit):
        adaptation = replace(unit, mixture=one_hot(matching, source))
        if (matrix := bisimilar_map(target, adaptation.restate(source))) is not None:
            found = SoftMap(target, source, matrix, adaptation, False, weight, "bisimilar")
            # It leaves a residual where the source itself has bisimilar states, and another map may leave none.
            exact = found.objective <= ROUNDING * target.n_states
            return [found] if exact else [*exact_maps(target, source, unit, weight, matching), found]
    return []


def exact_maps(target: MDP, source: MDP, unit: Adaptation, weight: float, matching: Matching) -> Iterator[SoftMap]:
    """The exact soft map, if there is one. The duality gap soon shows when there is none."""
    adaptation = matched(target, source, unit, matching)
    objective = Objective.of_rewards(target, adaptation.restate(source), weight)
    found = descend(objective, objective.uniform(), _EXACT_ITERATIONS, tol=0.999)
    if found.value <= 1e3 * ROUNDING * target.n_states:
        matrix = descend(objective, found.matrix, _EXACT_ITERATIONS).matrix
        yield SoftMap(target, source, matrix, adaptation, False, weight, "exact")


def slowed_maps(target: MDP, source: MDP, unit: Adaptation, weight: float, matching: Matching) -> Iterator[SoftMap]:
    """A map at each pace, each starting from the one before. From the middle pace, a mixture is fitted as well."""
    paired = matched(target, source, unit, matching)
    matrices: dict[float, Floats] = {}
    matrix = None
    for pace in PACES:
        adaptation = replace(paired, pace=pace)
        objective = Objective.of_rewards(target, adaptation.restate(source), weight)
        matrix = descend(objective, objective.uniform() if matrix is None else matrix, _ITERATIONS).matrix
        matrices[pace] = matrix
        yield SoftMap(target, source, matrix, adaptation, False, weight, "slowed" if pace < 1 else "unchanged")
    adaptation, matrix = paired, matrices[MIXED_PACES[0]]
    for pace in MIXED_PACES:
        adaptation = refit_mixture(target, source, replace(adaptation, pace=pace), weight, matrix)
        matrix = descend(Objective.of_rewards(target, adaptation.restate(source), weight), matrix, _ITERATIONS).matrix
        yield SoftMap(target, source, matrix, adaptation, False, weight, "mixed")
