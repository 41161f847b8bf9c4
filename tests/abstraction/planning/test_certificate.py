import numpy as np
import pytest

from abstraction import loss_bound, solve, true_loss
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
