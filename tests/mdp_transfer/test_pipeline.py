import pickle

import numpy as np
import pytest

import domains
import gata
import softhom
from abstraction import MDP, InputError, Policy, abstract, evaluate, solve
from benchmarks.soft_maps import meaningless, resolutions, scorer
from mdp_transfer import compare, transfer


@pytest.mark.compiled
def test_gridworlds_with_distractors_transfer_with_true_losses():
    target = domains.load("gridworld:size=7,distractors=3")
    result = transfer([domains.load(f"gridworld:size={size},distractors=2") for size in (3, 5)], target)
    gaps = solve(target).v - evaluate(target, result.policy).v
    stages = result.stages.set_index("stage")
    assert result.features == ("x", "y")
    assert stages.loc[["reduce target", "gata with repair", "ground"], "states"].tolist() == [49, 49, 392]
    assert stages.loc["soft map", "loss"] == pytest.approx(gaps.max(), abs=1e-5)
    assert gaps.max() <= result.loss_bound + 1e-5
    assert gaps.max() < 0.05 * solve(target).v.mean()
    assert np.array_equal(pickle.loads(pickle.dumps(result)).policy, result.policy)


@pytest.mark.compiled
def test_the_source_with_the_least_residual_is_chosen():
    source = domains.load("counter:bits=3")
    result = transfer([source.replace(rewards=0 * source.rewards), source], domains.load("counter:bits=6"))
    assert result.source == 1
    assert result.loss_bound < 1e-4


@pytest.mark.compiled
def test_a_target_too_large_to_list_gets_a_policy_and_a_bound():
    result = transfer([domains.load("color-counter:d=3")], domains.load("color-counter:d=1000000"), "a_star")
    action = result.act({"X": 0, "Y": 1, "Color": 999_999, "Counter": 5})[0]
    assert result.model.actions[action] == "Right"
    assert result.loss_bound < 1e-5
    assert "MDP_TRANSFER_MAX_" in result.stages.set_index("stage").loc["ground", "status"]


def test_features_learned_earlier_need_sources_only_for_a_soft_map():
    learned, target = gata.fit([domains.load("color-counter:d=3")], "a_star"), domains.load("color-counter:d=9")
    assert transfer([], target, method="gata", learned=learned).start_value == pytest.approx(solve(target).start_value)
    with pytest.raises(InputError, match="no sources to map onto"):
        transfer([], target, learned=learned)


def test_no_sources_is_an_error():
    with pytest.raises(InputError, match="no sources"):
        transfer([], domains.load("counter:bits=3"))


@pytest.mark.compiled
def test_a_source_is_chosen_without_evaluating_in_the_target(monkeypatch):
    target, good = resolutions("pendulum", 60, 21)
    with monkeypatch.context() as patch:
        patch.setattr(MDP, "evaluate", None)
        result = transfer([meaningless(good, 0), good, meaningless(good, 1)], target)
    assert result.source == 1
    assert scorer(target)(result) > 0.98


@pytest.mark.compiled
def test_a_trillion_relevant_states_are_never_enumerated():
    target = domains.load("pendulum:resolution=1000000,distractors=30", horizon=150)
    result = transfer([domains.load("pendulum:distractors=2")], target)
    assert result.features == ("angle", "velocity")
    earned, idle = (evaluate(target, one, episodes=20).start_value for one in (result, Policy(target, lambda _: 1)))
    assert earned > 0.4 * idle  # Both are costs.
    assert result.loss_bound == np.inf
    assert "MDP_TRANSFER_MAX_" in result.stages.set_index("stage").loc["gata with repair", "status"]


@pytest.mark.compiled
def test_compare_shows_soft_beside_hard_at_equal_size():
    target = domains.load("pendulum:resolution=50")
    table = compare(target, ["soft", "q_star"], max_states=400)
    row = table[table["scheme"] == "soft"].set_index("states").loc[400]
    assert row["start_loss"] == pytest.approx(solve(target).start_value - softhom.coarsen(target, 400).start_value)
    assert 0 < row["loss"] <= row["loss_bound"]
    assert abstract(target, "soft", 0.25).n_states == 25
    assert abstract(target, "soft", max_loss=1e-3).n_states == 2500
