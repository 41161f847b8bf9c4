"""How far a map is from the homomorphism equations: ε_R = F R' − R, and ε_T = F T'_a − T_a F."""

from dataclasses import dataclass

import numpy as np

from abstraction import InputError
from abstraction.runtime import Bools, Floats
from softhom.maps.soft_map import SoftMap
from softhom.programme.objective import residual_sizes

EXACT = 1e-6
"""The largest residual of a map that counts as exact, in L1 or as a share of the reward scale."""


@dataclass(frozen=True)
class Residuals:
    """For each pair of the target, (S, A), and 0 where it is illegal.

    `rewards` is |ε_R|. `transitions` is the L1 norm of ε_T, with the end of an episode as one more state. `surplus`
    marks the illegal pairs that the map's source states offer, whose value the target cannot earn.
    """

    rewards: Floats
    transitions: Floats
    surplus: Bools

    @classmethod
    def of(cls, soft_map: SoftMap) -> "Residuals":
        target, source, matrix = checked_map(soft_map).target, soft_map.adapted_source, soft_map.sparse
        surplus = (matrix @ source.available > EXACT) & ~target.available
        return cls(*residual_sizes(target, source, matrix), surplus)

    def broken(self, reward_scale: float, tolerance: float = EXACT) -> Bools:
        """Returns the pairs at which the map is no homomorphism."""
        return (self.rewards > tolerance * reward_scale) | (self.transitions > tolerance) | self.surplus

    def one_step_error(self, discount: float, values: Floats, ends: bool) -> float:
        """Returns δ = max|ε_R| + γ·max‖ε_T‖₁·span(values)/2, which bounds |ε_R + γ ε_T·values|."""
        distance = float(self.transitions.max())
        span = float(np.ptp(np.append(values, 0) if ends else values)) if distance else 0.0
        return float(self.rewards.max()) + discount * distance * span / 2


def checked_map(soft_map: object) -> SoftMap:
    if not isinstance(soft_map, SoftMap):
        raise InputError(f"Give a SoftMap, not a {type(soft_map).__name__}; SoftMap(target, source, matrix) makes one.")
    return soft_map


def can_end(soft_map: SoftMap) -> bool:
    return bool(soft_map.target.ends.any() or soft_map.adapted_source.ends.any())
