from itertools import product

import numpy as np
import pytest

import domains
from abstraction import MDP, ConvergenceError, evaluate, policy_search, project, solve, true_loss
from tests.abstraction.learning.worlds import pi_star_trap, tangled

LABELS = np.array([0, 1, 2, 1, 2, 1])


def test_search_finds_the_optimum_where_planning_fails():
    model = domains.load("color-counter:d=3")
    phi = project(model, ["X"])
    assert true_loss(model, phi.lift(solve(phi.mdp)))[0] == pytest.approx(7.3684, abs=1e-4)
    found = policy_search(model, ["X"])
    assert found.v == pytest.approx(solve(model).v, abs=1e-5)
    assert (found.loss_bound, found.gap) == (0, 0)
    assert policy_search(pi_star_trap(), [0, 0]).block_policy.tolist() == [0]


@pytest.mark.parametrize("seed", range(6))
def test_search_matches_brute_force(seed):
    mdp = tangled(seed, n_actions=3, discount=0.9)
    best = max(evaluate(mdp, np.array(choice)[LABELS]).start_value for choice in product([1, 2], range(3), range(3)))
    found, hurried = policy_search(mdp, LABELS), policy_search(mdp, LABELS, max_evaluations=1)
    assert (found.start_value, found.gap) == (pytest.approx(best, abs=1e-5), 0)
    assert np.array_equal(found.policy, found.block_policy[LABELS])
    assert hurried.start_value + hurried.gap >= best - 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_search_under_a_horizon_matches_brute_force(seed):
    mdp, states = tangled(seed, horizon=2), np.arange(6)
    moves, policies = mdp.transitions.toarray().reshape(6, 2, 6), [np.array([1, *p])[LABELS] for p in np.ndindex(2, 2)]
    best = max(
        mdp.start @ (mdp.rewards[states, first] + mdp.discount * moves[states, first] @ mdp.rewards[states, last])
        for first, last in product(policies, repeat=2)
    )
    assert policy_search(mdp, LABELS).start_value == pytest.approx(best)


def test_search_at_discount_one_avoids_endless_loops():
    # Either state would rather take its free exit, which for the other is a costly loop.
    moves, ends = np.zeros((2, 3, 2)), np.array([[1, 0, 1], [0, 1, 1]])
    moves[0, 1, 0] = moves[1, 0, 1] = 1
    found = policy_search(MDP(moves, [[0, -1, -5], [-1, 0, -5]], 1, ends=ends), [0, 0])
    assert (found.block_policy.tolist(), found.start_value, found.gap) == ([2], pytest.approx(-5), 0)


@pytest.mark.compiled
def test_a_candidate_that_hardly_ever_ends_is_passed_over():
    # Either action advances in every other state and slips back in the rest; "quit" costs 100 and ends.
    n, states = 30, np.arange(30)
    moves, ends = np.zeros((n, 3, n)), np.zeros((n, 3))
    for action in (0, 1):
        forward = np.where(states % 2 == action, 0.9, 0.01)
        moves[states[:-1], action, states[1:]] = forward[:-1]
        moves[states[:-1], action, np.maximum(states[:-1] - 1, 0)] = 1 - forward[:-1]
    ends[-1] = ends[:, 2] = 1
    mdp = MDP(moves, np.tile([-0.1, -0.1, -100], (n, 1)), 1, ends=ends, start=0)
    found = policy_search(mdp, np.zeros(n, int))
    assert found.block_policy.tolist() == [2]
    assert found.start_value == pytest.approx(-100)
    with pytest.raises(ConvergenceError, match="too long to end"):
        policy_search(mdp, np.zeros(n, int), max_evaluations=1)
