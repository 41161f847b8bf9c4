"""The loss of a policy: bounded from Bellman residuals, or measured."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abstraction.planning.bellman import backup
from abstraction.planning.solution import Solution
from abstraction.planning.solving import evaluate, precise
from abstraction.result import Result
from abstraction.tabular.mdp import MDP


def residual_bound(extremes: Sequence[tuple[float, float]], discount: float, horizon: int | None, ends: bool) -> float:
    """The certificate from (max(TV − V), min(T_πV − V)): one pair, or one for each of 1 to H steps to go."""
    spans = [max(high, 0) - min(low, 0) if ends else high - low for high, low in extremes]
    if horizon is None:
        return spans[0] / (1 - discount) if discount < 1 else np.inf
    return float(sum(discount ** (horizon - step) * span for step, span in enumerate(spans, 1)))


def loss_bound(mdp: MDP, result: Result) -> float:
    """The Bellman certificate of a result's values and policy."""
    if mdp.horizon is None and mdp.discount == 1:
        return true_loss(mdp, result)[0]
    extremes, later = [], np.zeros(mdp.n_states) if mdp.horizon else result.v
    for step in range(1, (mdp.horizon or 1) + 1):
        stage, q = result.at(step), backup(mdp, later)
        extremes.append(((q.max(axis=1) - stage.v).max(), (q[np.arange(len(q)), stage.policy] - stage.v).min()))
        later = stage.v
    return float(residual_bound(extremes, mdp.discount, mdp.horizon, bool(mdp.ends.any())))


def true_loss(mdp: MDP, policy: Any, best: Solution | None = None) -> tuple[float, float]:
    """The largest V* − V^π, and its mean under the start distribution."""
    best = best or precise(mdp)
    gaps = np.maximum(best.v - evaluate(mdp, policy, 1e-10 * mdp.reward_scale).v, 0)
    return float(gaps.max()), float(mdp.start @ gaps)
