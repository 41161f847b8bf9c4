"""One Bellman backup."""

import numpy as np

from abstraction.runtime.arrays import Floats
from abstraction.runtime.work import add_work
from abstraction.tabular.mdp import MDP


def backup(mdp: MDP, v: Floats) -> Floats:
    """R + γPv for each state and action, (S, A); −inf where the action is illegal."""
    add_work(backups=mdp.rewards.size)
    q = mdp.rewards + mdp.discount * (mdp.transitions @ v).reshape(mdp.rewards.shape)
    return np.where(mdp.available, q, -np.inf)
