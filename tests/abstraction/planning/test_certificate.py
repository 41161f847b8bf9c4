import numpy as np
import pytest

from abstraction import MDP, FactoredMDP, Term, evaluate, loss_bound, solve, true_loss
from abstraction.planning.certificate import residual_bound
from tests.abstraction.planning.oracles import deterministic, small_model


@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (0.9, 4), (1, 4)])
def test_the_certificate_covers_the_loss_of_a_plan_made_for_other_rewards(discount, horizon):
    losing = 0
    for seed in range(30):
        mdp = small_model(seed, discount, horizon=horizon)
        plan = solve(
            mdp.replace(rewards=mdp.rewards + np.random.default_rng(seed).normal(0, 4, size=mdp.rewards.shape))
        )
        loss, start_loss = true_loss(mdp, plan)
        assert 0 <= start_loss <= loss <= loss_bound(mdp, plan)
        assert loss_bound(mdp, solve(mdp)) < 1e-10
        losing += loss > 0
    assert losing >= 10


def test_the_certificate_can_be_attained():
    mdp = deterministic([[(0, 0), (0, 1)]], 0.9)
    plan = solve(mdp.replace(rewards=[[0, -1]]))
    assert loss_bound(mdp, plan) == pytest.approx(10)
    assert true_loss(mdp, plan) == pytest.approx((10, 10))


def test_the_end_is_a_state_with_no_residual():
    assert residual_bound([(3, 2)], 0.5, None, ends=False) == 2
    assert residual_bound([(3, 2)], 0.5, None, ends=True) == 6
    assert residual_bound([(4, 0), (1, 0)], 0.5, 2, ends=False) == 3
    assert residual_bound([(0, 0)], 1, None, ends=True) == np.inf


def test_without_a_discount_zero_residuals_hide_no_loss():
    mdp = deterministic([[(0, 0), (None, 1)]])
    assert loss_bound(mdp, solve(mdp.replace(rewards=[[0, -1]]))) == 1


@pytest.mark.parametrize("p", [1e-6, 1e-9, 1e-12, 3e-14])
@pytest.mark.parametrize("length", [1, 3])
def test_a_rare_end_is_not_lost_in_the_rounding_of_its_row(p, length):
    moves = np.roll(np.eye(length), 1, axis=1)[:, None] * (1 - p)
    mdp = MDP(moves, np.full((length, 1), p), 1, ends=np.full((length, 1), p))
    best = solve(mdp, 1e-3)
    assert abs(best.v - 1).max() <= best.error_bound
    for result in (solve(mdp), evaluate(mdp, [0] * length), evaluate(mdp, np.ones((length, 1)), 0.5)):
        assert abs(result.v - 1).max() <= result.error_bound


@pytest.mark.parametrize(("method", "discount"), [("auto", 0.9999), ("contract", 0.9)])
@pytest.mark.parametrize("for_all", [0, 1, 2, 3])
def test_reward_terms_that_cancel(method, discount, for_all):
    terms = [Term([], amount, ["b"]) for amount in (1e9, 5e-8, -1e9)] + [Term([], 1e-8, ["a"])]
    terms += [Term([], amount, None) for amount in [(), (1e9, -1e9), (3e7, 1e-9, -3e7, -1e-9), (1e-9, -1e-9)][for_all]]
    model = FactoredMDP({"x": range(2)}, ["a", "b"], [], terms, discount)
    best = solve(model, method=method)
    assert abs(best.start_value - 5e-8 / (1 - discount)) <= best.error_bound + 1e-15
    assert method == "contract" or best.error_bound < 1e-9
    assert model.step({"x": 0}, "b").rewards == pytest.approx(5e-8, rel=1e-9, abs=0)


def test_the_solution_of_another_model_is_not_believed():
    mdp = deterministic([[(0, 1), (0, 2)]], 0.5)
    assert true_loss(mdp, [0], solve(mdp.replace(rewards=[[1, 1]]))) == pytest.approx((2, 2))
