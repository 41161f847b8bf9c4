import numpy as np

from abstraction import MDP, learning_cost


def test_a_policy_that_hardly_ever_ends_does_not_stop_the_measuring():
    # Every step costs 1. Drifting climbs with .1 and falls back with .9, so from the bottom it takes about 9^39 steps.
    size, place = 40, np.arange(40)
    moves, ends = np.zeros((size, 2, size)), np.zeros((size, 2))
    moves[place, 0, np.maximum(place - 1, 0)] = 0.9
    moves[place[:-1], :, place[1:]] = [0.1, 1]
    ends[-1] = [0.1, 1]
    mdp = MDP(moves, -np.ones((size, 2)), 1, ends=ends, start=0)
    cost = learning_cost(mdp, budget=1)
    assert cost.reached_budget
    assert cost.start_loss > 1e12
