import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from abstraction import InputError
from domains.cat_and_mouse import ENV_ID, average_reward, chase


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make(ENV_ID).unwrapped)


def test_the_environment_pays_what_the_long_evaluation_does():
    env = gymnasium.make(ENV_ID)
    offset, rewards = env.reset(seed=0)[0], []
    for _ in range(3000):
        offset, reward, *_ = env.step(chase(offset))
        rewards.append(reward)
        assert np.abs(offset).max() <= 9.25
    assert np.mean(rewards) == pytest.approx(average_reward(chase, 10_000), abs=0.015)


@pytest.mark.compiled
def test_the_baselines_match_an_independent_implementation():
    assert average_reward(chase) == pytest.approx(0.1616, rel=0.03)
    assert average_reward(None) == pytest.approx(0.0081, rel=0.06)


def test_bad_actions_are_refused():
    env = gymnasium.make(ENV_ID).unwrapped
    env.reset()
    with pytest.raises(InputError, match="action is 4"):
        env.step(4)
    with pytest.raises(InputError, match="action -1"):
        average_reward(lambda offsets: np.full(len(offsets), -1), 100)
