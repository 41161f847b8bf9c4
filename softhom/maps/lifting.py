"""From the source's values to the target's: Q̂ = F Q', and the policy that is greedy in it."""

import numpy as np

from abstraction import MDP, TOLERANCE
from abstraction.core import Stage
from abstraction.runtime import Floats, add_work


def lifted_q(target: MDP, matrix: Floats, source_stage: Stage) -> Floats:
    """F Q', with −inf where the target's action is illegal or the map leans on a source pair that is worth −inf."""
    hopeless = np.isneginf(source_stage.q)
    q = matrix @ np.where(hopeless, 0, source_stage.q)
    if hopeless.any():
        q[matrix @ hopeless > 0] = -np.inf
    q[~target.available] = -np.inf
    add_work(backups=q.size)
    return q


def greedy(target: MDP, q: Floats, matrix: Floats, source_stage: Stage) -> Stage:
    """The best action of each state. Ties follow the source's policy, which at discount 1 avoids idle loops."""
    v = q.max(axis=1)
    # Discounting makes values tiny far from a reward, so there a tie is judged at their own scale.
    scale = np.minimum(np.abs(v), target.reward_scale) if target.discount < 1 else target.reward_scale
    tied = (q >= (v - TOLERANCE * scale)[:, None]) & target.available
    votes = matrix @ (source_stage.policy[:, None] == np.arange(target.n_actions))
    return Stage(v, q, np.where(tied, votes, -1).argmax(axis=1))
