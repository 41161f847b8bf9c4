"""Numbers of blocks that are known from elsewhere."""

import pytest

import domains
from abstraction import abstract, check, minimal_features, solve, true_loss

pytestmark = pytest.mark.compiled


@pytest.mark.parametrize(
    ("spec", "scheme", "n_blocks"),
    [
        ("gym:Taxi-v4", "model", 500),
        ("gym:Taxi-v4", "q_star", 301),
        ("gym:Taxi-v4", "homomorphism", 468),
        ("gym:FrozenLake-v1", "model", 12),
        ("upworld:rows=10,columns=4", "q_star", 10),
    ],
)
def test_blocks_and_no_loss(spec, scheme, n_blocks):
    mdp = domains.load(spec, discount=0.95).listed()
    phi = abstract(mdp, scheme)
    assert phi.n_states == n_blocks
    assert check(mdp, phi, scheme)
    assert true_loss(mdp, phi.lift(solve(phi.mdp)))[0] < 1e-9


@pytest.mark.parametrize("spec", ["gym:Taxi-v4", "gym:FrozenLake-v1", "gym:CliffWalking-v1"])
def test_q_pi_at_discount_one_is_the_model_partition(spec):
    mdp = domains.load(spec, discount=1)
    assert abstract(mdp, "q_pi").labels.tolist() == abstract(mdp, "model").labels.tolist()


def test_frozen_lake_at_discount_one_loses_everything_under_q_star():
    phi = abstract(domains.load("gym:FrozenLake-v1,is_slippery=false", discount=1), "q_star")
    assert phi.n_states == 7
    assert phi.lift(solve(phi.mdp)).loss_bound == pytest.approx(1)


@pytest.mark.parametrize(
    ("scheme", "features", "loss"),
    [
        ("model", ("X", "Y", "Color", "Counter"), 0),
        ("q_pi", ("X", "Y", "Color", "Counter"), 0),
        ("q_star", ("X", "Y", "Color"), 0),
        ("a_star", ("X", "Y"), 0),
        ("pi_star", ("X",), 7.3684),
    ],
)
def test_the_papers_world(scheme, features, loss):
    mdp = domains.load("color-counter:d=4").listed()
    phi = abstract(mdp, scheme)
    assert minimal_features(mdp, phi.labels) == features
    assert true_loss(mdp, phi.lift(solve(phi.mdp)))[0] == pytest.approx(loss, abs=1e-4)
