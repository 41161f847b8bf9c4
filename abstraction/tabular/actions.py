"""Actions that repeat another in every state, as most joint actions of some RDDL instances do."""

import numpy as np

from abstraction.tabular.mdp import MDP


def without_repeated_actions(mdp: MDP) -> MDP:
    """Returns the table with just the first of each set of identical actions. That changes no value and no class."""
    weights = np.random.default_rng(0).random(mdp.n_states)
    arrays = mdp.rewards, mdp.available, mdp.ends
    columns = *arrays, (mdp.transitions @ weights).reshape(mdp.rewards.shape)
    sums = [(column * weights[:, None]).sum(axis=0) for column in columns]
    _, firsts, which = np.unique(sums, axis=1, return_index=True, return_inverse=True)
    if len(firsts) == mdp.n_actions:
        return mdp
    rows, like, kept = np.arange(mdp.rewards.size).reshape(mdp.rewards.shape), firsts[which], np.sort(firsts)
    # Equal sums only suggest equal actions.
    if any((array != array[:, like]).any() for array in arrays):
        return mdp
    if (mdp.transitions - mdp.transitions[rows[:, like].ravel()]).count_nonzero():
        return mdp
    rewards, available, ends = mdp.rewards[:, kept], mdp.available[:, kept], mdp.ends[:, kept]
    moves, actions = mdp.transitions[rows[:, kept].ravel()], tuple(mdp.actions[action] for action in kept)
    return MDP.trusted(moves, rewards, mdp.discount, mdp.features, actions, available, ends, mdp.start, mdp.horizon)
