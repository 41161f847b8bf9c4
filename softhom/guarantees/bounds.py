"""Bounds on Q̂ − Q* and on the lifted policy's loss.

The target's Bellman residual of Q̂ is ε_R + γ ε_T·V' + γ P g, where g = F V' − max_a Q̂ ≥ 0 is what the map gains by
letting each source state choose its own action. So it lies between −δ and δ + γG, with δ as in `Residuals` and
G = max g. Residuals add up over the steps, with the discount. A look-ahead removes the first step's.

On an exact map δ = 0, and G is at most Sorg and Singh's K∞ = max_s (1 − max_x f_s(x))·(Q⁺(s) − Q⁻(s)), where Q⁺ and Q⁻
are the extremes of Q* over the support of f_s. Their K is the largest such figure over the m-step values.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from abstraction import TOLERANCE, backup
from abstraction.core import Stage
from abstraction.runtime import Bools, Floats, ShownAsTable, report
from softhom.guarantees.residuals import Residuals, can_end
from softhom.maps.soft_map import SoftMap

_MOST_STEPS = 2000  # Past this many m-step values, the rest are bounded and not computed.


@dataclass(frozen=True)
class Bounds(ShownAsTable):
    """What is proved about one map. At discount 1 without a horizon only `certificate` is finite.

    Far from an exact map the bounds are true but loose: they can exceed the values while the policy is nearly optimal.
    An exact map can still lift a suboptimal policy. A look-ahead multiplies the two residual bounds by γ.

    Attributes:
        certificate: The Bellman certificate of the policy, as in `.loss_bound`.
        residual_bound: A bound on the policy's loss from the map's residuals alone: (2δ + γG)/(1 − γ).
        q_error: The least and the most that `.q` − Q* can be, from the Bellman residual itself.
        residual_q_error: The same from δ and G, which is never tighter: −δ/(1 − γ) and (δ + γG)/(1 − γ).
        reward_residual: max|ε_R|.
        transition_residual: max‖ε_T‖₁.
        exact: Whether both are within 1e-6, and states have the legal actions of their images. The rest need that, and
            are None without it, since any deterministic map has K = 0, however bad.
        k: The paper's K.
        k_infinity: K at Q* alone; under a horizon, at its first step.
        k_bound: The paper's bound on Q̂ − Q*, K/(1 − γ).
        k_infinity_bound: The tighter γK∞/(1 − γ); under a horizon, each step adds its own K.
    """

    certificate: float
    residual_bound: float
    q_error: tuple[float, float]
    residual_q_error: tuple[float, float]
    reward_residual: float
    transition_residual: float
    exact: bool
    k: float | None = None
    k_infinity: float | None = None
    k_bound: float | None = None
    k_infinity_bound: float | None = None

    def to_frame(self) -> pd.DataFrame:
        """Returns the fields as one row."""
        return pd.DataFrame([asdict(self)])


def bounds(soft_map: SoftMap) -> Bounds:
    """Every bound that holds for this map, on the values and the policy that it really returns."""
    residuals, target = Residuals.of(soft_map), soft_map.target
    exact = not residuals.broken(target.reward_scale).any()
    if target.discount == 1 and target.horizon is None:
        measured = implied = (-np.inf, np.inf)
    else:
        measured, implied = _measured_range(soft_map), _implied_range(soft_map, residuals)
    return Bounds(
        soft_map.loss_bound,
        implied[1] - implied[0],
        measured,
        implied,
        float(residuals.rewards.max()),
        float(residuals.transitions.max()),
        exact,
        *(_paper_bounds(soft_map) if exact else ()),
    )


def _steps(soft_map: SoftMap) -> Iterator[tuple[int | None, float]]:
    """Each number of steps to go, and how much an error made there weighs at the first step."""
    discount, horizon = soft_map.target.discount, soft_map.target.horizon
    if horizon is None:
        yield None, 1 / (1 - discount) if discount < 1 else np.inf
    else:
        yield from ((steps, discount ** (horizon - steps)) for steps in range(1, horizon + 1))


def _later_values(soft_map: SoftMap, steps: int | None) -> tuple[Floats, Floats]:
    """The lifted values and the source's, one step later."""
    if steps == 1:
        return np.zeros(soft_map.target.n_states), np.zeros(soft_map.source.n_states)
    later = steps and steps - 1
    return soft_map.at(later).v, soft_map.source_solution.at(later).v


def _measured_range(soft_map: SoftMap) -> tuple[float, float]:
    target, low, high = soft_map.target, 0.0, 0.0
    for steps, weight in _steps(soft_map):
        backed_up = backup(target, _later_values(soft_map, steps)[0])
        errors = soft_map.at(steps).q[target.available] - backed_up[target.available]
        if target.ends.any():
            errors = np.append(errors, 0)
        low, high = low + weight * errors.min(), high + weight * errors.max()
    return float(low), float(high)


def _implied_range(soft_map: SoftMap, residuals: Residuals) -> tuple[float, float]:
    plain, discount, ends = soft_map.with_look_ahead(False), soft_map.target.discount, can_end(soft_map)
    # The source's values are not quite a fixed point, and an action that counts as tied is not quite the best.
    slack = 2 * soft_map.source_solution.error_bound + TOLERANCE * max(
        soft_map.target.reward_scale, soft_map.adapted_source.reward_scale
    )
    low, high = 0.0, 0.0
    for steps, weight in _steps(soft_map):
        lifted, values = _later_values(plain, steps)
        delta = residuals.one_step_error(discount, values, ends)
        gain = max(float((plain.sparse @ values - lifted).max()), 0)
        share = weight - (soft_map.look_ahead and steps == soft_map.target.horizon)
        low, high = low - share * delta - weight * slack, high + share * (delta + discount * gain) + weight * slack
    return low, high


def _paper_bounds(soft_map: SoftMap) -> tuple[float, float, float, float]:
    """K, K∞ and the bound from each."""
    source, solution, discount = soft_map.adapted_source, soft_map.source_solution, soft_map.target.discount
    softness = 1 - soft_map.sparse.max(axis=1).toarray()
    soft = softness > 0
    states, images = soft_map.sparse[np.flatnonzero(soft)].nonzero()
    firsts = np.flatnonzero(np.diff(states, prepend=-1))

    def k_at(q: Floats) -> float:
        if not soft.any():
            return 0.0
        most = np.maximum.reduceat(q.max(axis=1)[images], firsts)
        least = np.minimum.reduceat(np.min(q, axis=1, where=source.available, initial=np.inf)[images], firsts)
        return float((softness[soft] * (most - least)).max())

    k_infinity = k_at(solution.q)
    if source.horizon is not None:
        each, weights = np.transpose([(k_at(solution.at(steps).q), weight) for steps, weight in _steps(soft_map)])
        return float(each.max()), k_infinity, float(each.max() * weights.sum()), float(each[:-1] @ weights[:-1])

    k, values = k_infinity, np.zeros(source.n_states)
    for step in range(_MOST_STEPS):
        report("Bounding the map", step)
        q = backup(source, values)
        k, values = max(k, k_at(q)), q.max(axis=1)
        # A backup never moves away from Q*, so no later K is above this.
        ceiling = k_infinity + 2 * softness.max() * _distance(q, solution.at(), source.available) if soft.any() else 0
        if ceiling <= k + 2 * solution.error_bound + TOLERANCE * source.reward_scale:
            break
    else:
        k = float(ceiling)
    if discount == 1:
        return k, k_infinity, np.inf, np.inf
    return k, k_infinity, k / (1 - discount), discount * k_infinity / (1 - discount)


def _distance(q: Floats, best: Stage, legal: Bools) -> float:
    return float(np.abs(q[legal] - best.q[legal]).max())
