import itertools

import numpy as np
import pytest

import domains
import softhom
from abstraction import MDP, InputError, solve
from benchmarks.models import counter
from softhom import SoftMap
from tests.softhom.pairs import dense, random_mdp, soft_pair

SLACK = 1e-5


@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("noise", [0, 0.02, 1])
@pytest.mark.parametrize("options", [{}, {"ends": True}, {"horizon": 4}, {"horizon": 3, "discount": 1, "ends": True}])
def test_bounds_hold_on_exact_perturbed_and_arbitrary_maps(options, noise, look_ahead):
    target, source, matrix = soft_pair(len(options), n_actions=3, **options)
    rng = np.random.default_rng(0)
    if noise == 1:
        target = target.replace(available=np.c_[np.ones(6), rng.random((6, 2)) < 0.6])
    matrix = (1 - noise) * matrix + noise * rng.dirichlet(np.ones(3), 6)
    found, best = SoftMap(target, source, matrix, look_ahead=look_ahead), solve(target)
    proved = softhom.bounds(found)
    errors, loss = found.q[target.available] - best.q[target.available], (best.v - found.evaluation.v).max()
    chain = [proved.residual_q_error[0], proved.q_error[0], errors.min(), errors.max(), proved.q_error[1]]
    assert (np.diff([*chain, proved.residual_q_error[1]]) >= -SLACK).all()
    assert loss <= min(proved.certificate, proved.residual_bound) + SLACK
    assert proved.exact == (noise == 0) == (proved.k is not None)
    if proved.exact:
        assert -SLACK <= errors.min() <= errors.max() <= proved.k_infinity_bound + SLACK <= proved.k_bound + SLACK


def test_the_bound_from_k_infinity_is_attained():
    source = MDP(np.repeat(np.eye(2)[:, None], 2, axis=1), np.eye(2), 0.9)
    found = SoftMap(MDP(np.ones((1, 2, 1)), [[0.5, 0.5]], 0.9), source, [[0.5, 0.5]])
    proved = softhom.bounds(found)
    assert found.q[0].tolist() == pytest.approx([9.5, 9.5])
    assert (proved.k, proved.k_infinity, proved.k_bound, proved.k_infinity_bound) == pytest.approx((0.5, 0.5, 5, 4.5))
    assert proved.residual_q_error == pytest.approx((0, 4.5), abs=1e-6)
    assert proved.q_error == pytest.approx((4.5, 4.5))


def test_k_covers_the_early_steps():
    # The two source states pay 2 then 0, and 0 then 4: equal at Q*, and 2 apart with one step to go.
    moves, ends = np.zeros((4, 1, 4)), [[0], [0], [1], [1]]
    moves[[0, 1], 0, [2, 3]] = 1
    source = MDP(moves, [[2], [0], [0], [4]], 0.5, ends=ends)
    target = MDP([[[0, 0.5, 0.5]], [[0, 0, 0]], [[0, 0, 0]]], [[1], [0], [4]], 0.5, ends=ends[1:])
    proved = softhom.bounds(SoftMap(target, source, [[0.5, 0.5, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]))
    assert (proved.k, proved.k_infinity) == pytest.approx((1, 0), abs=1e-7)


def test_a_bad_deterministic_map_is_not_given_a_k_of_0():
    proved = softhom.bounds(SoftMap(counter(4), counter(3), np.eye(8)[[0] * 16]))
    assert (proved.exact, proved.k) == (False, None)


def test_a_source_with_more_legal_actions_is_not_exact():
    source = random_mdp(3, 0)
    target = source.replace(available=[[1, 1], [1, 0], [1, 1]])
    found = SoftMap(target, source, np.eye(3))
    assert not softhom.bounds(found).exact
    assert "legal only in the source" in softhom.rounded(found).witness


def test_only_the_certificate_is_finite_at_discount_1():
    proved = softhom.bounds(softhom.least_squares(domains.load("theorem2-target"), domains.load("theorem2-source")))
    assert proved.exact
    assert proved.certificate < 1e-6
    assert proved.residual_bound == proved.k_bound == np.inf


@pytest.mark.parametrize("noise", [0, 0.1])
def test_open_loop_values(noise):
    target, source, matrix = soft_pair(5, ends=True)
    found = SoftMap(target, source, (1 - noise) * matrix + noise / 3)
    for sequence in itertools.product([0, 1], repeat=3):
        true = np.zeros(6)
        for action in reversed(sequence):
            true = target.rewards[:, action] + 0.9 * dense(target)[:, action] @ true
        values, error_bound = softhom.open_loop_values(found, sequence)
        assert np.abs(values - true).max() <= error_bound + 1e-12
        assert (error_bound < 1e-12) == (noise == 0)


def test_open_loop_sequences_that_cannot_be_followed():
    mdp = MDP([[[0, 1], [0, 1]], [[1, 0], [0, 0]]], np.ones((2, 2)), 0.5, available=[[1, 1], [1, 0]], horizon=2)
    found = SoftMap(mdp, mdp, np.eye(2))
    assert softhom.open_loop_values(found, [0, 1]).values.tolist() == [-np.inf, 1.5]
    for actions in ([0, 0, 0], ["left"], "left"):
        with pytest.raises(InputError):
            softhom.open_loop_values(found, actions)


def test_rounding_recovers_a_homomorphism():
    rounding = softhom.rounded(SoftMap(counter(4), counter(3), 0.6 * np.eye(8)[np.arange(16) % 8] + 0.05))
    assert rounding
    assert rounding.labels.tolist() == [*range(8)] * 2
    assert rounding.map.loss_bound < 1e-6


def test_theorem_2_has_no_discrete_map_to_round_to():
    rounding = softhom.rounded(softhom.least_squares(domains.load("theorem2-target"), domains.load("theorem2-source")))
    assert not rounding
    assert "state=B" in rounding.witness
    assert "0.2 in reward" in rounding.witness
