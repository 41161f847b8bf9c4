"""From the source's values to the target's: Q̂ = F Q', and the policy that is greedy in it."""

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, TOLERANCE
from abstraction.core import Stage
from abstraction.runtime import Bools, Floats, Ints, add_work, kernel


def lifted_q(matrix: sp.csr_array, source_stage: Stage, legal: Bools) -> Floats:
    """Returns F Q', with −inf where the action is illegal or the map leans on a source pair that is worth −inf."""
    q: Floats = matrix @ source_stage.q
    if not legal.all():
        q[~legal] = -np.inf
    add_work(backups=q.size)
    return q


def greedy(q: Floats, legal: Bools, matrix: sp.csr_array, source: MDP, source_stage: Stage, scale: float) -> Stage:
    """Returns the best action of each state. Ties follow the source's policy, which at discount 1 avoids idle loops."""
    v, policy = np.empty(len(q)), np.empty(len(q), np.int64)
    rows = matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False), matrix.data
    votes = np.array(source_stage.policy, np.int64), _abstains(source)
    _choose(q, np.array(legal, order="C"), *rows, *votes, scale, v, policy)
    return Stage(v, q, policy)


def sure_choices(source: MDP, source_stage: Stage) -> Ints:
    """Returns each source state's action if `greedy` takes it in any mixture of states that share it, and else −1."""
    q, policy = source_stage.q, source_stage.policy
    is_best = q[np.arange(len(q)), policy] == np.asfortranarray(q).max(axis=1)
    return np.where(is_best & ((policy == 0) | ~_abstains(source)), policy, -1)  # With no votes, action 0 wins.


def _abstains(source: MDP) -> Bools:
    """A state in which every action ends the episode has no vote."""
    return np.asarray(source.ends @ np.ones(source.n_actions) == source.n_actions)


@kernel
def _choose(
    q: Floats,
    legal: Bools,
    starts: Ints,
    images: Ints,
    weights: Floats,
    source_policy: Ints,
    abstains: Bools,
    scale: float,
    v: Floats,
    policy: Ints,
) -> None:
    votes = np.empty(q.shape[1])
    for state in range(len(q)):
        best, second, chosen = -np.inf, -np.inf, 0
        for action in range(q.shape[1]):
            value = q[state, action]
            chosen = action if value > best else chosen
            best, second = max(best, value), max(second, min(best, value))
        floor = best - TOLERANCE * min(abs(best), scale)  # Far from a reward, all values are tiny.
        if second >= floor:
            for action in range(q.shape[1]):
                votes[action] = 0.0 if legal[state, action] and q[state, action] >= floor else -2.0
            for entry in range(starts[state], starts[state + 1]):
                votes[source_policy[images[entry]]] += 0.0 if abstains[images[entry]] else weights[entry]
            chosen = int(votes.argmax())
        v[state], policy[state] = best, chosen
