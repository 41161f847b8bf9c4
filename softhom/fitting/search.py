"""The best map that we can find."""

import numpy as np

from abstraction.model import Model
from softhom.adaptation import Adaptation
from softhom.programme.descent import descend
from softhom.programme.objective import Objective
from softhom.soft_map import SoftMap, listed_pair


def fit(target: Model, source: Model) -> SoftMap:
    """Fit a map at each of several paces of the source, and keep the one whose policy is worth most."""
    target, source = listed_pair(target, source)
    mixture, weight = Adaptation.by_name(target, source).mixture, target.reward_scale**-2
    maps = []
    for pace in 0.6 ** np.arange(6):
        adaptation = Adaptation(mixture, pace)
        objective = Objective.of_rewards(target, adaptation.apply(target, source), weight)
        matrix = descend(objective, objective.uniform(), 1e-6, 200).matrix
        maps += [SoftMap(target, source, matrix, adaptation, ahead, weight) for ahead in (False, True)]
    return max(maps, key=lambda found: found.value)
