import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose

import domains
from abstraction import evaluate, solve


@pytest.mark.parametrize(
    ("name", "discount", "start_value"),
    [
        pytest.param("Taxi-v4", 0.95, 1.729930, marks=pytest.mark.compiled),
        pytest.param("Taxi-v4", 1, 7.93, marks=pytest.mark.compiled),
        ("FrozenLake-v1", 0.95, 0.180472),
        ("FrozenLake-v1", 1, 14 / 17),
        ("FrozenLake8x8-v1", 1, 1),
        ("CliffWalking-v1", 1, -13),
    ],
)
def test_the_policy_earns_the_known_start_value(name, discount, start_value):
    mdp = domains.load(f"gym:{name}", discount=discount)
    best = solve(mdp)
    assert best.start_value == pytest.approx(start_value, abs=1e-6)
    assert evaluate(mdp, best).start_value == pytest.approx(start_value, abs=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", [2, 4])
def test_a_large_lake_with_plateaus_below_the_prize(seed):
    lake = domains.from_gymnasium("FrozenLake-v1", 1, desc=generate_random_map(50, 0.9, seed))
    best = solve(lake)
    assert best.error_bound <= 1e-6
    assert_allclose(best.v, solve(lake.replace(discount=1 - 1e-11)).v, atol=1e-5)
    assert_allclose(evaluate(lake, best).v, best.v, atol=1e-6)
