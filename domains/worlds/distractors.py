"""Distractors: binary features that nothing else depends on.

They form a shift register. At each step noise1 is a fair coin, and each later one takes the value of the one before.
Every pattern occurs, yet a step has only two outcomes more, so the ground model stays as cheap as its size allows and
a speedup measured against it is not flattered.
"""

from itertools import pairwise

from abstraction import Rule
from domains.worlds.parameters import numbered_features

FAIR_COIN = {0: 0.5, 1: 0.5}


def distractor_parts(count: int) -> tuple[dict[str, list[int]], list[Rule]]:
    """The features and rules of `count` distractors."""
    names = numbered_features("noise", count, "distractors")
    tosses = [Rule(name, [], lambda: FAIR_COIN) for name in names[:1]]
    shifts = [Rule(later, [earlier], lambda bit: bit) for earlier, later in pairwise(names)]
    return {name: [0, 1] for name in names}, tosses + shifts
