"""Rounding a soft map to a discrete one, and checking whether that is a homomorphism."""

from dataclasses import dataclass

import numpy as np

from abstraction import TOLERANCE
from abstraction.runtime import Ints, frozen
from softhom.guarantees.residuals import Residuals, checked_map
from softhom.maps.soft_map import SoftMap
from softhom.programme.discrete import deterministic


@dataclass(frozen=True, eq=False)
class Rounding:
    """A discrete map. It is true if it is a homomorphism, and then its lifted values are optimal.

    Attributes:
        map: The rounded map, with its own policy and bounds.
        labels: The source state of each target state, (S,).
        witness: A state and action at which it is no homomorphism, or None.
    """

    map: SoftMap
    labels: Ints
    witness: str | None

    def __bool__(self) -> bool:
        return self.witness is None

    def __repr__(self) -> str:
        return f"Rounding({self.witness or 'a homomorphism'})"


def rounded(soft_map: SoftMap) -> Rounding:
    """Returns the map of each state onto its likeliest source state, and whether that is a homomorphism."""
    labels, target = np.asarray(checked_map(soft_map).sparse.argmax(axis=1), np.int64), soft_map.target
    matrix = deterministic(labels, soft_map.source.n_states)
    options = soft_map.adaptation, soft_map.look_ahead, soft_map.reward_weight
    discrete = SoftMap(target, soft_map.source, matrix, *options, "rounded")
    residuals = Residuals.of(discrete)
    broken = residuals.broken(target.reward_scale, 2 * TOLERANCE)
    if not broken.any():
        return Rounding(discrete, frozen(labels), None)
    sizes = residuals.rewards / target.reward_scale + residuals.transitions + residuals.surplus
    state, action = divmod(int((sizes * broken).argmax()), target.n_actions)
    fault = (
        "is legal only in the source"
        if residuals.surplus[state, action]
        else f"differs by {residuals.rewards[state, action]:.3g} in reward and by "
        f"{residuals.transitions[state, action]:.3g} in where it leads (L1)"
    )
    witness = (
        f"{target.describe_state(state)} maps to the source's {soft_map.source.describe_state(int(labels[state]))}, "
        f"but action {target.actions[action]!r} {fault}"
    )
    return Rounding(discrete, frozen(labels), witness)
