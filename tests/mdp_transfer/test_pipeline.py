import pickle

import numpy as np
import pytest

import domains
from abstraction import InputError, evaluate, solve
from mdp_transfer import transfer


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
def test_the_source_whose_policy_earns_most_is_chosen():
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


def test_no_sources_is_an_error():
    with pytest.raises(InputError, match="no sources"):
        transfer([], domains.load("counter:bits=3"))
