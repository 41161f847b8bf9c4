import numpy as np
import pytest

from abstraction import InputError, abstract, check, solve, true_loss
from tests.abstraction.schemes.oracle import deterministic, loops


def clusters():
    """Three tight clusters of loops, each with its own best action."""
    return loops(np.repeat(np.eye(3), 4, axis=0) + np.random.default_rng(0).uniform(0, 0.01, (12, 3)))


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star", "metric"])
def test_a_small_loss_buys_the_clusters(scheme):
    mdp = clusters()
    phi = abstract(mdp, scheme, max_loss=0.05)
    assert phi.n_states == 3
    assert phi.lift(solve(phi.mdp)).loss_bound <= 0.05
    assert check(mdp, phi, scheme, phi.epsilon)


@pytest.mark.parametrize("scheme", ["model", "q_star", "pi_star"])
def test_three_states_are_spent_on_the_clusters(scheme):
    mdp = clusters()
    phi = abstract(mdp, scheme, max_states=3)
    assert phi.n_states == 3
    assert true_loss(mdp, phi.lift(solve(phi.mdp)))[0] < 1e-9


def test_the_extremes():
    assert abstract(clusters(), "q_star", max_loss=100).n_states == 1
    assert abstract(clusters(), "q_star", max_loss=0).n_states == 12
    assert abstract(clusters(), "q_star", max_states=1).n_states == 1
    assert abstract(clusters(), "q_star", max_states=100).epsilon == 0


def test_pi_star_gives_way_to_a_finer_class_when_it_loses_too_much():
    phi = abstract(deterministic([[1, 0], [1, 0]], [[0, 1], [2, 3]], 0.9), "pi_star", max_loss=1)
    assert (phi.n_states, phi.scheme) == (2, "a_star")
    assert "finer class" in phi.status


def test_legal_actions_can_put_a_size_out_of_reach():
    with pytest.raises(InputError, match="max_states of at least 2"):
        abstract(loops([[0, 0], [0, 0]], available=np.eye(2)), "q_star", max_states=1)
