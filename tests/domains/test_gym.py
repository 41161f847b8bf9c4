import gymnasium
import numpy as np
import pytest

import domains
from abstraction import InputError, abstract, evaluate, solve, true_loss


@pytest.mark.parametrize(
    ("spec", "discount", "value"),
    [
        ("gym:Taxi-v4", 0.95, 1.729930),
        ("gym:Taxi-v4", 1, 7.93),
        ("gym:FrozenLake-v1", 0.95, 0.180472),
        ("gym:FrozenLake-v1", 1, 14 / 17),
        ("gym:CliffWalking-v1", 1, -13),
    ],
)
def test_known_start_values_are_earned(spec, discount, value):
    mdp = domains.load(spec, discount)
    best = solve(mdp)
    assert best.start_value == pytest.approx(value, abs=2e-6)
    assert evaluate(mdp, best.policy).start_value == pytest.approx(value, abs=2e-6)


@pytest.mark.parametrize(
    ("name", "scheme", "blocks"),
    [
        ("Taxi-v4", "model", 500),
        ("Taxi-v4", "q_star", 301),
        ("Taxi-v4", "homomorphism", 468),
        ("FrozenLake-v1", "model", 12),
    ],
)
def test_known_numbers_of_blocks(name, scheme, blocks):
    assert abstract(domains.load(f"gym:{name}"), scheme).n_states == blocks


@pytest.mark.parametrize("spec", ["gym:FrozenLake-v1,is_slippery=false", "gym:FrozenLake-v1:is_slippery=False"])
def test_q_star_loses_everything_on_the_undiscounted_lake_without_slipping(spec):
    mdp = domains.load(spec, discount=1)
    phi = abstract(mdp, "q_star")
    assert phi.n_states == 7
    assert true_loss(mdp, phi.lift(solve(phi.mdp)))[0] == pytest.approx(1)


def test_taxis_destination_matters_only_with_the_passenger_aboard():
    q = solve(domains.load("gym:Taxi-v4")).q.reshape(25, 5, 4, 6)
    optimal = q > q.max(axis=-1, keepdims=True) - 1e-4
    shared = optimal.all(axis=2).any(axis=-1)
    assert (shared[:, :4].sum(), shared[:, 4].sum()) == (100, 4)


def test_features_name_gymnasiums_states():
    taxi = gymnasium.make("Taxi-v4").unwrapped
    state = {"row": 3, "column": 1, "passenger": 2, "destination": 0}
    assert domains.load("gym:Taxi-v4").state_numbers(state) == [taxi.encode(3, 1, 2, 0)]
    cliff = domains.load("gym:CliffWalking-v1")
    assert cliff.features[cliff.start > 0].to_dict("records") == [{"row": 3, "column": 0}]


def test_options_may_be_lists():
    mdp = domains.load("gym:FrozenLake-v1,desc=['SFG','FHF'],reward_schedule=(5,0,0),is_slippery=false")
    assert mdp.features.max().tolist() == [1, 2]
    assert solve(mdp).start_value == pytest.approx(5 * 0.95)


def test_an_environment_object_is_read_unless_a_wrapper_may_change_it():
    env = gymnasium.make("FrozenLake-v1")
    assert np.array_equal(domains.from_gymnasium(env).ends, domains.load("gym:FrozenLake-v1").ends)
    with pytest.raises(InputError, match="TransformReward"):
        domains.from_gymnasium(gymnasium.wrappers.TransformReward(env, lambda reward: -reward))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gym:Taxi-v4,fickle_passenger=true", "does not describe its behaviour"),
        ("gym:CartPole-v1", "no transition table"),
        ("gym:Taxy-v4", "Taxi"),
        ("gym:Taxi-v3", "Taxi-v4"),
        ("gym:FrozenLake-v1,slippery=false", "slippery"),
        ("gym:FrozenLake-v1,is_slippery=no", "true or false"),
        ("gym:FrozenLake-v1,map_name=5x5", "5x5"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(spec, message):
    with pytest.raises(InputError, match=message):
        domains.load(spec)
