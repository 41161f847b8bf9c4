import numpy as np

from abstraction import MDP
from abstraction.tabular import without_repeated_actions

STAY, SWAP = np.eye(2), np.eye(2)[::-1]


def test_only_identical_actions_are_dropped():
    moves = np.stack([SWAP, STAY, SWAP, STAY], axis=1)
    mdp = MDP(moves, [[1, 0, 1, 0], [2, 0, 2, 3]], 0.9, actions=list("abcd"))
    fewer = without_repeated_actions(mdp)
    assert fewer.actions == ("a", "b", "d")
    assert (fewer.transitions.toarray() == moves[:, [0, 1, 3]].reshape(6, 2)).all()


def test_a_difference_that_sums_hide_is_kept():
    mdp = MDP(np.stack([STAY, STAY], axis=1), [[1, 1], [1e-30, 2e-30]], 0.9)
    assert without_repeated_actions(mdp) is mdp
