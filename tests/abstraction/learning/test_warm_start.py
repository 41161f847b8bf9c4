import numpy as np
import pytest

import domains
from abstraction import MDP, q_learning, solve


@pytest.mark.compiled
def test_noise_does_not_spoil_an_optimal_start_and_the_values_are_those_of_plain_q_learning():
    world = domains.load("gridworld:size=15").listed()
    best = solve(world)
    kept, plain = (q_learning(world, steps=30_000, initial=start) for start in (best, best.q))
    assert np.array_equal(kept.q, plain.q)
    assert kept.start_loss < 1e-5 < 0.01 * best.start_value < plain.start_loss


@pytest.mark.compiled
def test_a_start_for_another_goal_is_given_up():
    world, other = (domains.load(f"gridworld:size=7,goal_x={x}").listed() for x in (1, 5))
    learned = q_learning(world, steps=200_000, initial=solve(other))
    assert np.array_equal(learned.q[np.arange(world.n_states), learned.policy], learned.q.max(axis=1))
    assert learned.start_loss < 0.05 * solve(world).start_value


def test_a_start_that_circles_for_ever_is_given_up_although_its_value_ties():
    def world(waiting, leaving):
        return MDP([[[1], [0]]], [[waiting, leaving]], 1.0, ends=[[0, 1]])

    assert q_learning(world(0, 1), steps=200, initial=solve(world(0, -1))).start_value == 1


def test_a_run_that_is_resumed_step_by_step_keeps_few_snapshots():
    world = domains.load("gridworld:size=3").listed()
    learned = q_learning(world, steps=100, initial=solve(world))
    for _ in range(200):
        learned = learned.resume(1)
    assert len(learned._run.start.snapshots) <= 10
