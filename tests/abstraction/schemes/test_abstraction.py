import pickle

import numpy as np
import pandas as pd
import pytest

from abstraction import (
    MDP,
    Abstraction,
    InputError,
    abstract,
    check,
    evaluate,
    minimal_features,
    precise,
    project,
    solve,
)
from tests.abstraction.schemes.oracle import dense, deterministic, loops, tied_model


@pytest.fixture
def coin():
    """The reward depends on x, and y is a free coin."""
    features = pd.DataFrame({"x": ["poor", "poor", "rich", "rich"], "y": [0, 1, 0, 1]})
    stay = np.kron(np.eye(2), np.full((2, 2), 0.5))
    rewards = [[0, 0], [0, 0], [1, 1], [1, 1]]
    return MDP(np.stack([stay, stay[::-1]], axis=1), rewards, 0.5, features, ["stay", "move"])


def test_members_and_policy_go_by_name(coin):
    phi = abstract(coin, "model")
    assert phi.to_frame().groupby("block").x.unique().map(list).tolist() == [["poor"], ["rich"]]
    assert phi.lift(solve(phi.mdp)).to_frame().action.tolist() == ["move", "move", "stay", "stay"]
    assert minimal_features(coin, phi.labels) == ("x",)


def test_a_witness_uses_the_users_names(coin):
    assert check(coin, coin.features.y, "model").witness == (
        "One block holds state 0 (x=poor, y=0) and state 2 (x=rich, y=0), "
        "but the reward of action 'stay' is 0 in the first and 1 in the second."
    )
    assert "state 0 (x=poor, y=0) takes 'move'" in check(coin, ["all"] * 4, "pi_star").witness
    assert check(coin, coin.features.x, "model").witness is None


def test_a_projection_finer_than_the_bisimulation_need_not_be_one():
    features = pd.DataFrame({"f": [0, 0, 1, 2], "g": [0, 1, 0, 0]})
    mdp = deterministic([[2, 2], [3, 3], [2, 2], [3, 3]], [[0, 0], [0, 0], [1, 0], [1, 0]], 0.5, features=features)
    phi = project(mdp, minimal_features(mdp, abstract(mdp, "model").labels))
    assert phi.features == phi.mdp.feature_names == ("f",)
    assert check(mdp, phi, "q_star")
    assert "enters the block of state 2 (f=1, g=0) with probability 1" in check(mdp, phi, "model").witness


def test_features_that_stand_in_for_each_other_are_not_both_dropped():
    mdp = loops([[0], [1]], features={"a": [0, 1], "b": [0, 1]})
    assert minimal_features(mdp, [0, 1]) == ("a",)
    assert minimal_features(mdp, [0, 1], prefer=["b", "unheard of"]) == ("b",)
    assert minimal_features(mdp, [0, 0]) == ()
    assert project(mdp, []).mdp.n_states == 1


@pytest.mark.parametrize("seed", range(5))
def test_minimal_features_suffice_and_none_is_spare(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(3, size=(14, 6)), columns=list("abcdef")).drop_duplicates()
    labels = (table.a + table.d).to_numpy() % 3
    kept = minimal_features(loops(np.zeros((len(table), 1)), features=table), labels)

    def suffice(names):
        return len(table[names].assign(label=labels).drop_duplicates()) == len(table[names].drop_duplicates())

    assert suffice(list(kept))
    assert not any(suffice([name for name in kept if name != spare]) for spare in kept)


@pytest.mark.parametrize("shape", [(6,), (6, 3)])
def test_the_abstract_mdp_is_the_weighted_average(shape):
    mdp, labels = tied_model(12, n_states=6, n_actions=3), np.array([1, 0, 1, 2, 0, 1])
    weights = np.random.default_rng(0).random(shape)
    small = Abstraction(mdp, labels, weights).mdp
    assert not small.available.all()
    for block, action in np.ndindex(3, 3):
        members = labels == block
        assert small.available[block, action] == mdp.available[members, action].all()
        shares = (weights if len(shape) == 1 else weights[:, action]) * members
        shares *= small.available[block, action] / shares.sum()
        assert small.rewards[block, action] == pytest.approx(shares @ mdp.rewards[:, action])
        assert small.ends[block, action] == pytest.approx(shares @ mdp.ends[:, action])
        assert dense(small)[block, action] == pytest.approx(shares @ dense(mdp)[:, action] @ np.eye(3)[labels])
    assert small.start == pytest.approx([2 / 6, 3 / 6, 1 / 6])


def test_a_block_without_weight_is_uniform():
    small = Abstraction(loops([[0], [2], [4], [8]]), [0, 0, 1, 1], [0, 5, 0, 0]).mdp
    assert small.rewards.ravel().tolist() == [2, 6]


def test_labels_that_only_renumber_the_states():
    phi = Abstraction(deterministic([[1], [2], [2]], [[1], [2], [3]], 0.5), [2, 0, 1])
    assert phi.lift(solve(phi.mdp)).v == pytest.approx([3.5, 5, 6])


def test_lifting_keeps_every_stage():
    mdp = MDP(np.stack([np.eye(2), np.zeros((2, 2))], axis=1), [[1, 5]] * 2, 1, ends=[[0, 1]] * 2, horizon=3)
    phi = abstract(mdp, "q_star")
    lifted = phi.lift(solve(phi.mdp))
    assert [lifted.at(steps).policy.tolist() for steps in (3, 1)] == [[0, 0], [1, 1]]
    assert evaluate(mdp, lifted).v == pytest.approx([7, 7])


def test_a_users_function_is_a_scheme_but_earns_no_guarantee(coin):
    def model(mdp):
        return list(zip(mdp.features.y, mdp.features.y, strict=True))

    phi = abstract(coin, model)
    assert (phi.scheme, phi.labels.tolist(), phi.epsilon_bound) == ("model", [0, 1, 0, 1], None)
    assert phi.mdp.rewards == pytest.approx(np.full((2, 2), 0.5))


def test_abstractions_are_immutable_and_picklable(coin):
    phi = abstract(coin, "homomorphism")
    lifted = pickle.loads(pickle.dumps(phi.lift(solve(phi.mdp))))
    assert repr(lifted.abstraction) == "Abstraction(4 states in 2 blocks, scheme='homomorphism')"
    assert lifted.policy.tolist() == [1, 1, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        lifted.abstraction.labels[0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        phi.status = "changed"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: abstract(mdp, "qstar"), "Did you mean 'q_star'"),
        (lambda mdp: abstract("gym:Taxi-v4", "model"), "a str, not a model"),
        (lambda mdp: abstract(mdp, "q_pi", epsilon=0.1), "exact only"),
        (lambda mdp: abstract(mdp, "model", epsilon=float("nan")), "`epsilon` is nan"),
        (lambda mdp: abstract(mdp, "model", epsilon=1, max_states=2), "only one"),
        (lambda mdp: abstract(mdp, "model", max_states=0), "at least 1"),
        (lambda mdp: abstract(mdp, "model", weights=[1, 1, -1, 1]), r"x=rich, y=0\) -1"),
        (lambda mdp: abstract(mdp, "q_star", solution=precise(mdp.replace(discount=0.1))), "not a solution of this"),
        (lambda mdp: check(mdp, [0, 1], "model"), "each of the 4 states"),
        (lambda mdp: check(mdp, [0, 1, None, 1], "model"), "State 2 has no label"),
        (lambda mdp: project(mdp, ["z"]), "Unknown feature 'z'"),
        (lambda mdp: project(mdp, ["x"]).lift(solve(mdp)), r"give solve\(abstraction.mdp\)"),
        (lambda mdp: project(mdp.replace(available=np.eye(2)[[0, 1, 0, 1]]), ["x"]).mdp, "No action is legal"),
    ],
)
def test_bad_input_is_named(coin, call, message):
    with pytest.raises(InputError, match=message):
        call(coin)
