"""What planning in an approximate abstraction can lose, known before any planning is done.

With n = Σ γ^k over the steps of an episode (1/(1 − γ) without a horizon), the optimal policy of the abstract MDP loses
at most:

    q_star, metric   2εn²
    model            2εn(1 + γρn/2), where ρ is the range of the rewards, with 0 among them if episodes can end
    a_star           (1 + 2γ)εn²/w, where w is the least share that any state has of its block's weight

pi_star has no bound, and no scheme has one at discount 1 without a horizon.
"""

import numpy as np

from abstraction.partitions.blocks.quotient import shares
from abstraction.runtime.arrays import Floats, Ints
from abstraction.tabular.mdp import MDP


def epsilon_bound(mdp: MDP, scheme: str | None, epsilon: float, labels: Ints, weights: Floats | None) -> float | None:
    """The scheme's bound on the loss, beyond the tolerance of equality, or None if it has none."""
    discount, horizon = mdp.discount, mdp.horizon
    if scheme in (None, "pi_star") or (discount == 1 and horizon is None):
        return None
    if epsilon == 0:
        return 0.0
    if horizon is None:
        steps = 1 / (1 - discount)
    else:
        steps = horizon if discount == 1 else (1 - discount**horizon) / (1 - discount)
    if scheme == "model":
        rewards = np.append(mdp.rewards[mdp.available], [0.0] if mdp.ends.any() else [])
        return 2 * epsilon * steps * (1 + discount * float(np.ptp(rewards)) * steps / 2)
    if scheme == "a_star":
        least = float(shares(mdp, labels, weights).min())
        return (1 + 2 * discount) * epsilon * steps**2 / least if least else None
    return 2 * epsilon * steps**2
