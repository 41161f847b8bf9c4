import numpy as np
import pytest

import domains
from benchmarks.models import room
from softhom.factored.survey import Survey
from tests.softhom.pairs import dense


@pytest.mark.parametrize("widest", [2, np.inf])
def test_a_tables_probe_reads_the_outcomes_of_its_dense_form(widest):
    table = domains.load("mountain-car:resolution=6").listed()
    probe, states = table.probe(table.feature_names), np.array([20, 3, 35, 3])
    pairs, codes, probabilities = probe.moves(states, [0, 1], widest)
    found, expected = np.zeros((4 * table.n_actions, 6, 6)), dense(table)[states].reshape(-1, 6, 6)
    found[pairs, *codes] = probabilities
    assert np.array_equal(found, expected * (np.count_nonzero(expected, axis=(1, 2), keepdims=True) <= widest))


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
