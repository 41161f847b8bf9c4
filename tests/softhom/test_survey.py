import numpy as np
import pandas as pd
import pytest

import domains
from abstraction import MDP
from benchmarks.models import room
from softhom.factored.survey import Survey
from tests.softhom.pairs import dense


@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.listed()])
def test_a_survey_has_the_moves_of_the_dense_form(form):
    model = domains.load("mountain-car:resolution=6")
    survey, table = Survey(form(model).probe(model.feature_names)), model.listed()
    for row, codes in enumerate(table.features.to_numpy().T):
        change = (codes - codes[:, None])[:, None]
        expected = [(dense(table) * part).sum(axis=2) for part in (change, abs(change), change <= 0, change >= 0)]
        assert np.allclose(survey.moves[row], expected)


def test_a_survey_skips_a_jump_to_anywhere():
    transitions = np.stack([np.roll(np.eye(600), 1, axis=1), np.full((600, 600), 1 / 600)], axis=1)
    moves = Survey(MDP(transitions, np.zeros((600, 2)), 0.9).probe(["state"])).moves[0]
    assert moves[1, :, 0].tolist() == [1] * 599 + [599]
    assert not moves[:, :, 1].any()


@pytest.mark.parametrize("numbers", [[5, 3, 4, 3], [-1, 0, -2, 1], [0, 3, 1, 3], [-(2**63), 2**63 - 1, 0, 0], [7] * 4])
def test_codes_count_a_features_values_in_order(numbers):
    probe = MDP(np.eye(4)[:, None], np.zeros((4, 1)), 0.9, pd.DataFrame({"x": numbers, "y": range(4)})).probe(["x"])
    assert list(probe.values[0]) == sorted(set(numbers))
    assert probe.values[0][probe.codes()[0]].tolist() == numbers


@pytest.mark.compiled
def test_a_sample_has_the_rewards_and_ends_of_the_whole_table():
    table = room(90, 70, (13, 31), 0.2)
    ends = np.zeros(table.rewards.shape)
    ends[4321, 2] = 0.5
    table = table.replace(transitions=table.transitions.multiply(1 - ends.reshape(-1, 1)), ends=ends)
    survey = Survey(table.probe(table.feature_names))
    assert len(survey.rewards) < table.n_states / 3
    for row, name in enumerate(table.feature_names):
        values = table.features[name].to_numpy()
        slices, profile = [values == value for value in np.unique(values)], survey.profile(row)
        assert profile.best.tolist() == [table.rewards[own].max() for own in slices]
        assert np.array_equal(profile.payoffs[:, -4:], [ends[own].max(axis=0) for own in slices])


@pytest.mark.compiled
@pytest.mark.parametrize("share", [0, 0.03, 1])
def test_a_sample_has_the_first_best_and_last_worst_state_of_each_slice_however_few_pay_unusually(share):
    rng, table = np.random.default_rng(0), room(90, 70, (13, 31), 0.2)
    rewards = np.where(rng.random(table.rewards.shape) < share, rng.integers(-3, 2, table.rewards.shape), -1.0)
    sample = set(table.replace(rewards=rewards).probe(table.feature_names).sample())
    for name in table.feature_names:
        for states in table.features.groupby(name).indices.values():
            assert {*states[rewards[states].argmax(axis=0)]} <= sample
            assert {*states[::-1][rewards[states[::-1]].argmin(axis=0)]} <= sample
