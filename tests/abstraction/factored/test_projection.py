import pickle

import numpy as np
import pytest

from abstraction import (
    FactoredMDP,
    InputError,
    Rule,
    SizeLimitError,
    Term,
    abstract,
    counting,
    planning,
    project,
    solve,
)
from tests.abstraction.factored.models import assert_same_table, color_counter, noisy_corridor, random_model, ring


def lifted(model, features):
    projection = project(model, features)
    return projection.lift(solve(projection.mdp, 1e-10))


@pytest.mark.parametrize("seed", range(48))
def test_projection_and_certificate_agree_with_the_tabular_route(seed):
    model = random_model(seed, **({"horizon": 3, "discount": 0.9} if seed % 3 == 0 else {}))
    rng, mdp = np.random.default_rng(seed), model.listed()
    features = [name for name in model.feature_names if rng.random() < 0.55]
    ours, theirs = project(model, features), project(mdp, features)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    assert_same_table(ours.mdp.listed(), theirs.mdp)

    best = solve(ours.mdp, 1e-10)
    policy, expected = ours.lift(best), theirs.lift(best)
    assert policy.loss_bound == pytest.approx(expected.loss_bound, abs=1e-8)
    assert planning.true_loss(mdp, policy)[0] <= policy.loss_bound + 1e-8
    assert policy.start_value == pytest.approx(expected.start_value)
    np.testing.assert_array_equal(policy.act(mdp.features), expected.policy)
    np.testing.assert_array_equal(policy.q, expected.q)

    while policy.loss_bound > 1e-7:
        features.append(policy.suspects[0])
        policy = lifted(model, features)
    assert planning.true_loss(mdp, policy)[0] <= 1e-7


def test_the_section_5_world_is_certified_at_four_trillion_states():
    model = color_counter(10**6)
    policy = lifted(model, ["Y", "X"])
    assert policy.loss_bound < 1e-8
    assert policy.abstract_result.v[0] == pytest.approx(42.6316, abs=1e-4)
    assert policy.act({"X": 1, "Y": 1, "Color": 999_999, "Counter": 5}).tolist() == [1]
    with pytest.raises(SizeLimitError):
        _ = policy.policy
    assert pickle.loads(pickle.dumps(policy)).act({"X": 1, "Y": 1}).tolist() == [1]


def test_repair_names_the_feature_that_explains_the_loss():
    policy = lifted(color_counter(5), ["X"])
    assert policy.loss_bound >= 7.3684
    assert policy.suspects == ("Y", "Color")


def test_features_outside_the_scopes_cost_nothing():
    counts = []
    for n_coins in (1, 100):
        with counting() as work:
            assert lifted(noisy_corridor(n_coins), []).suspects == ("x",)
            assert lifted(noisy_corridor(n_coins), ["x"]).loss_bound < 1e-8
        counts.append(work.backups)
    assert counts[0] == counts[1] > 0


def test_a_chain_of_reward_terms_is_bounded_by_elimination():
    names = [f"b{i}" for i in range(80)]
    differ = [Term(names[i : i + 2], lambda one, other: one != other) for i in range(79)]
    model = FactoredMDP(dict.fromkeys(names, (0, 1)), ["wait"], [], differ, 0.5)
    assert lifted(model, []).loss_bound == pytest.approx(79 / 0.5)


def test_the_maximum_over_actions_does_not_hide_a_feature():
    pays = [Term([], 0.6, "a"), Term("g", lambda g: g == 0, "b"), Term("g", lambda g: g == 1, "c")]
    policy = lifted(FactoredMDP({"g": [0, 1]}, ["a", "b", "c"], [], pays, 0.9), [])
    assert policy.loss_bound == pytest.approx(4)
    assert policy.suspects == ("g",)


def test_a_feature_that_only_ends_the_episode_is_structure():
    pays, ends = [Term([], 1, "stay"), Term([], 5, "cash")], [Term("x", lambda x: x, "stay"), Term([], 1, "cash")]
    model = FactoredMDP({"x": [0, 1], "y": [0, 1]}, ["stay", "cash"], [], pays, 0.9, ends=ends)
    assert model.structure() == lifted(model, []).suspects == ("x",)


def test_legality_comes_first():
    legal = [Term(["side", "idle"], lambda side, idle, s=s: side == s, s) for s in ("left", "right")]
    model = FactoredMDP({"idle": [0, 1], "side": ["left", "right"]}, ["left", "right"], [], [], 0.9, available=legal)
    assert project(model, []).blocking_features() == ("side",)
    assert project(model, ["side"]).blocking_features() == ()


def test_an_average_past_the_limit_blocks():
    model = color_counter(10**6)
    assert project(model, ["Color"]).blocking_features() == ("Counter",)
    with pytest.raises(SizeLimitError, match="Keep more features"):
        _ = project(model, ["Color"]).mdp


def test_at_discount_1_the_loss_is_measured():
    stop = [Term("s", lambda s: s == 1, "b")]
    features = {"s": [0, 1], "unused": range(10**9)}
    policy = lifted(FactoredMDP(features, ["a", "b"], [Rule("s", [], 1, "a")], stop, 1, ends=stop), [])
    assert policy.loss_bound == pytest.approx(1)
    assert policy.suspects == ("s",)
    bits = {f"b{i}": [0, 1] for i in range(40)}
    large = policy.model.replace(features=features | bits, rewards=[*stop, *(Term(bit, 0) for bit in bits)])
    assert lifted(large, []).loss_bound == np.inf


def test_a_contracted_solution_is_lifted_and_certified():
    model = ring(4, discount=0.5)
    for features in (model.feature_names, ["m0", "m1", "m2"]):
        projection = project(model, features)
        policy = projection.lift(solve(projection.mdp, 1e-4, method="contract"))
        assert policy.loss_bound == pytest.approx(planning.loss_bound(model.listed(), policy), abs=1e-4)


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star", "homomorphism"])
def test_schemes_run_on_the_structure_alone(scheme):
    small = noisy_corridor(2)
    ours, theirs = abstract(small, scheme), abstract(small.listed(), scheme)
    assert ours.to_frame().equals(theirs.to_frame())
    assert_same_table(ours.mdp, theirs.mdp)

    large = abstract(noisy_corridor(100), scheme)
    assert large.n_states == theirs.n_states
    assert large.lift(planning.solve(large.mdp)).act({"x": 2}).tolist() == [1]


@pytest.mark.parametrize("seed", range(8))
def test_only_reachable_states_are_labelled(seed):
    model = random_model(seed, reachable_only=True)
    for features in (model.structure(), ["f1"]):
        ours, theirs = project(model, features), project(model.listed(), features)
        assert ours.n_states == theirs.n_states
        assert len(set(zip(ours.labels, theirs.labels, strict=True))) == ours.n_states
    structure = abstract(model, "structure")
    np.testing.assert_allclose(structure.lift(solve(structure.mdp)).v, solve(model).v, atol=2e-6)


def test_a_result_of_another_model_is_not_lifted():
    model = color_counter(2)
    with pytest.raises(InputError, match=r"solve\(abstraction\.mdp"):
        project(model, ["X"]).lift(solve(project(model, ["Y"]).mdp))


def test_the_bound_is_for_the_actions_that_the_lifted_policy_takes():
    model = FactoredMDP({"idle": [0, 1]}, ["rest", "work"], [], [Term([], 1, "work")], 0.5)
    projection = project(model, [])
    policy = projection.lift(planning.evaluate(projection.mdp.listed(), [[0.6, 0.4]]))
    assert policy.policy.tolist() == [0, 0]
    assert policy.loss_bound == pytest.approx(2)
