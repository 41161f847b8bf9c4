import pickle

import gymnasium
import minigrid  # noqa: F401 (It registers the environments.)
import numpy as np
import pytest

import domains
import gata
from abstraction import InputError, evaluate, solve

pytestmark = pytest.mark.compiled


def steps_to_success(policy, name, seed, most=200):
    env = gymnasium.make(name)
    env.reset(seed=seed)
    for steps in range(1, most):
        _, reward, ended, _, _ = env.step(policy.act(domains.state_of(env))[0])
        if ended:
            return steps if reward > 0 else None
    return None


@pytest.mark.parametrize(
    "name", ["DoorKey-5x5", "LavaGapS5", "SimpleCrossingS9N1", "KeyCorridorS3R1", "GoToDoor-5x5", "RedBlueDoors-6x6"]
)
def test_the_optimal_policy_succeeds_in_the_real_environment_when_the_model_says(name):
    best = solve(domains.load(f"gym:MiniGrid-{name}-v0,seed=3", discount=0.9))
    assert best.start_value == pytest.approx(0.9 ** (steps_to_success(best, f"MiniGrid-{name}-v0", 3) - 1), abs=1e-6)


@pytest.mark.parametrize("name", ["DoorKey-6x6", "ObstructedMaze-1Dlhb", "UnlockPickup", "Fetch-5x5-N2"])
def test_sampled_steps_follow_the_real_environment(name):
    model, env = domains.load(f"gym:MiniGrid-{name}-v0,seed=1"), gymnasium.make(f"MiniGrid-{name}-v0")
    env.reset(seed=1)
    for action in np.random.default_rng(0).choice(6, 400, p=[0.2, 0.2, 0.3, 0.1, 0.1, 0.1]):
        step = model.step(domains.state_of(env), action)
        _, reward, ended, truncated, _ = env.step(action)
        assert (step.rewards[0], step.ended[0]) == (reward > 0, ended)
        assert step.states.iloc[0].to_dict() == domains.state_of(env)
        if ended or truncated:
            env.reset(seed=1)


def test_the_id_alone_is_a_family_with_a_layout_per_seed():
    family = pickle.loads(pickle.dumps(domains.family("gym:MiniGrid-DoorKey-16x16-v0")))
    env = gymnasium.make("MiniGrid-DoorKey-16x16-v0")
    for seed in (0, 7):
        env.reset(seed=seed)
        assert family(seed).sample_start().iloc[0].to_dict() == domains.state_of(env)
    assert family.name(7) == "gym:MiniGrid-DoorKey-16x16-v0:seed=7"
    assert {"carrying", "key_x", "door_state", "goal_y"} < set(family(0).feature_names)


def test_moving_obstacles_make_an_estimate():
    model = domains.load("gym:MiniGrid-Dynamic-Obstacles-5x5-v0,n_obstacles=1")
    with pytest.warns(UserWarning, match="random"):
        best = solve(model)
    low, high = evaluate(model, best, episodes=300).interval
    assert low - 0.02 < best.start_value < high + 0.02


def room(size, clip):
    model = domains.load(f"gym:MiniGrid-Empty-{size}x{size}-v0")
    return model.with_features(lambda f: {f"d{axis}": np.minimum(f[f"goal_{axis}"] - f[axis], clip) for axis in "xy"})


@pytest.mark.parametrize("clip", [1, 100])
def test_the_goals_offset_carries_over_and_a_meaningless_source_does_not(clip):
    sources, target = [room(5, clip), room(6, clip)], room(16, clip)
    policy = gata.fit(sources, "pi_star", tree=True).solve(target, repair=False)
    assert set(policy.features) == {"direction", "dx", "dy"}
    assert steps_to_success(policy, "MiniGrid-Empty-16x16-v0", 0) == 27
    rng, tables = np.random.default_rng(0), [source.listed() for source in sources]
    junk = [mdp.replace(rewards=rng.permutation(mdp.rewards.ravel()).reshape(mdp.rewards.shape)) for mdp in tables]
    control = gata.fit(junk, "pi_star", tree=True).solve(target, repair=False)
    assert steps_to_success(control, "MiniGrid-Empty-16x16-v0", 0) is None


def test_what_cannot_be_modelled_is_refused():
    with pytest.raises(InputError, match="outside the grid"):
        domains.load("gym:BabyAI-GoToRedBall-v0")
    with pytest.raises(InputError, match="call reset"):
        domains.state_of(gymnasium.make("MiniGrid-Empty-5x5-v0"))
    with pytest.raises(InputError, match="no MiniGrid environment"):
        domains.state_of(gymnasium.make("FrozenLake-v1"))
