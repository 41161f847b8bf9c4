"""The limit of Q-learning through an abstraction under a fixed behaviour policy, computed without sampling.

It is the optimum of the abstract MDP that weights each state of a block, action by action, by the long-run frequency
of that state and action. Under a horizon the frequencies are those of each stage. A pair that is never tried keeps the
value 0, as it does in a run.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.core import Model
from abstraction.learning.behaviour import (
    action_probabilities,
    chain,
    is_trapped,
    restart_probability,
    state_frequencies,
)
from abstraction.learning.blocks import TabularBlocks, tabular_blocks
from abstraction.learning.results import BlockResult
from abstraction.planning import backup, precise
from abstraction.runtime import Floats, InputError, limits
from abstraction.tabular import MDP


def fixed_point(
    model: Model, through: Any = None, behaviour: Any = "uniform", *, restart: float | None = None
) -> BlockResult:
    """Returns the values to which `q_learning` converges with these arguments, and their greedy policy."""
    blocks = tabular_blocks(model, through)
    mdp, probabilities = blocks.mdp, action_probabilities(blocks, behaviour)
    restart = restart_probability(mdp, probabilities, restart)
    if mdp.horizon:
        q = _staged_limit(blocks, probabilities)
        return BlockResult(blocks, q, q.argmax(axis=2))
    if restart == 0 and is_trapped(mdp, probabilities):
        raise InputError("This behaviour can be trapped, so the limit depends on the run; give a restart above 0.")
    best = precise(_experienced(blocks, state_frequencies(mdp, probabilities, restart)[:, None] * probabilities))
    return BlockResult(blocks, best.q[None], best.policy[None])


def _weights(blocks: TabularBlocks, frequencies: Floats) -> Floats:
    """w(s | block, a), (S, A); 0 throughout a block that never tries the action."""
    totals = blocks.sums(frequencies)[blocks.labels]
    return np.asarray(frequencies / np.where(totals > 0, totals, 1))


def _experienced(blocks: TabularBlocks, frequencies: Floats) -> MDP:
    """The abstract MDP that a learner meets."""
    mdp, weights = blocks.mdp, _weights(blocks, frequencies)
    n_blocks, n_actions = blocks.legal.shape
    states, actions = np.nonzero(weights)
    places = (blocks.labels[states] * n_actions + actions, states * n_actions + actions)
    mixing = sp.csr_array((weights[states, actions], places), shape=(blocks.legal.size, weights.size))
    everyone = np.arange(mdp.n_states)
    merging = sp.csr_array((np.ones(mdp.n_states), (everyone, blocks.labels)), shape=(mdp.n_states, n_blocks))
    ends = np.where(blocks.sums(weights) > 0, np.minimum(blocks.sums(weights * mdp.ends), 1), 1)
    rewards = blocks.sums(weights * mdp.rewards)
    return MDP(mixing @ mdp.transitions @ merging, rewards, mdp.discount, available=blocks.legal, ends=ends)


def _staged_limit(blocks: TabularBlocks, probabilities: Floats) -> Floats:
    mdp, q = blocks.mdp, np.zeros(blocks.shape)
    limits.CELLS.enforce(len(q) * mdp.n_states, "The fixed point under this horizon")
    inflow, frequencies = chain(mdp, probabilities).T, [mdp.start]
    while len(frequencies) < len(q):
        frequencies.append(inflow @ frequencies[-1])
    later = np.zeros(mdp.n_states)
    for stage in range(len(q)):
        weights = _weights(blocks, frequencies.pop()[:, None] * probabilities)
        q[stage] = np.where(blocks.legal, blocks.sums(weights * np.where(weights > 0, backup(mdp, later), 0)), -np.inf)
        later = q[stage].max(axis=1)[blocks.labels]
    return q
