import json
import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import domains
from abstraction import MDP, InputError, evaluate, solve
from benchmarks.docking import Docking, docking_score
from benchmarks.soft_maps import meaningless
from domains.cat_and_mouse import CatAndMouse, average_reward, chase
from softhom import LearnedMap, OnlineLearner, collect, learn, learn_source
from softhom.experience.objective import Objective, SourceTables, softmax
from tests.abstraction.learning.worlds import tangled


@pytest.fixture(scope="module")
def grid():
    return domains.load("gridworld:size=10")


@pytest.fixture(scope="module")
def small_grid():
    return domains.load("gridworld:size=3")


@pytest.fixture(scope="module")
def steps():
    return collect(CatAndMouse(), 600, seed=1)


def columns(steps):
    return steps.observations, steps.actions, steps.rewards, steps.next_observations, steps.terminated


def fed(learner, steps):
    for step in zip(*columns(steps), strict=True):
        learner.update(*step)
    return learner.map


def counter_steps(size=16):
    states, actions = np.divmod(np.arange(2 * size), 2)
    return states, actions, 1.0 * (states % 4 == 0), (states + 1 - 2 * actions) % size


def counter(size):
    _, _, rewards, arrivals = counter_steps(size)
    return MDP(np.eye(size)[arrivals].reshape(size, 2, size), rewards.reshape(size, 2), 0.9)


@pytest.mark.parametrize("has_ends", [True, False])
def test_gradients_match_finite_differences(has_ends, small_grid):
    source, rng = tangled(0) if has_ends else small_grid, np.random.default_rng(0)
    samples = rng.integers(8, size=40), rng.integers(2, size=40), rng.random(40), rng.integers(-1, 8, size=40)
    objective = Objective(SourceTables(source), rng.normal(size=(8, 3)), *samples, reward_weight=3)
    weights = rng.normal(size=(source.n_states, 3))
    numeric = approx_fprime(weights.ravel(), lambda flat: objective(flat.reshape(weights.shape))[0], 1e-7)
    assert objective(weights)[1].ravel() == pytest.approx(numeric, abs=1e-6)


def test_the_error_of_one_step_is_the_papers():
    source, weights = counter(4), np.random.default_rng(0).normal(size=(4, 2))
    here, there = (np.exp(weights) / np.exp(weights).sum(axis=0)).T
    step = [np.array([entry]) for entry in (0, 0, 0.25, 1)]
    error = Objective(SourceTables(source), np.eye(2), *step, reward_weight=2)(weights)[0]
    assert error == pytest.approx(((np.roll(here, 1) - there) ** 2).sum() + 2 * (here[0] - 0.25) ** 2)


def test_the_plain_online_update_is_one_gradient_step():
    learner = OnlineLearner(counter(4), step_size=0.1, batch_size=2, warm_up=2, memory=0, reward_weight=1)
    learner.update(0, 0, 1.0, 1)
    learner.update(1, 0, 0.0, 0)
    samples = [np.array(column) for column in ([0, 1], [0, 0], [1.0, 0], [1, 0])]
    tables = SourceTables(counter(4))
    expected = -0.1 * Objective(tables, np.eye(2), *samples, reward_weight=4)(np.zeros((4, 2)))[1] / 2
    assert learner.map.matrix([0, 1]) == pytest.approx(softmax(expected, np.eye(2), tables.usable).T)


def test_a_tabular_map_finds_the_exact_homomorphism():
    states, actions, rewards, arrivals = counter_steps()
    f = learn((states, actions, 70 * rewards - 5, arrivals), counter(4))
    assert f.matrix(np.arange(16)) == pytest.approx(np.eye(4)[np.arange(16) % 4], abs=0.02)
    assert evaluate(counter(16), f(np.arange(16))).v == pytest.approx(solve(counter(16)).v, abs=1e-5)
    assert f.matrix(99)[0] == pytest.approx(0.25)
    assert len(f.to_frame()) == 16


@pytest.mark.compiled
def test_the_defaults_learn_to_chase(grid):
    reward = average_reward(learn(CatAndMouse(), grid, samples=2000), 20_000)
    assert reward >= 0.9 * average_reward(chase, 20_000)


@pytest.mark.compiled
def test_the_online_update_learns_to_chase(grid):
    f = fed(OnlineLearner(grid, memory=0), collect(CatAndMouse(), 30_000))
    assert average_reward(f, 20_000) >= 0.85 * average_reward(chase, 20_000)  # One run; the benchmark has the median.


@pytest.mark.compiled
def test_the_same_defaults_learn_a_task_with_other_units(grid):
    steps = collect(Docking(), 2000, seed=100)
    assert docking_score(learn(steps, grid)) >= 0.8
    assert docking_score(fed(OnlineLearner(grid), steps)) >= 0.8


def test_units_do_not_matter(steps, small_grid):
    before, actions, rewards, after, _ = columns(steps)
    plain = learn(steps, small_grid, iterations=5)
    other = learn(
        (before * [1e4, 1e-3] + 9, actions, rewards * 1e6 - 3, after * [1e4, 1e-3] + 9), small_grid, iterations=5
    )
    assert other.matrix(before * [1e4, 1e-3] + 9) == pytest.approx(plain.matrix(before), abs=1e-6)


def test_a_table_with_names_gives_the_same_map_as_arrays(steps, small_grid):
    frame = steps.to_frame().drop(columns="terminated").rename(columns=str.title)
    frame["Action"] = np.array(small_grid.actions)[steps.actions]
    f = learn(frame, small_grid, iterations=5)
    assert f.weights == pytest.approx(learn(columns(steps), small_grid, iterations=5).weights)
    assert f(frame).tolist() == [f(observation) for observation in steps.observations]
    assert f({"Observation1": 2, "Observation0": -3}) == f([-3, 2])


@pytest.mark.parametrize("features", [None, "tabular", np.tanh])
def test_a_map_is_rebuilt_from_plain_parts(steps, small_grid, features):
    f = learn(steps, small_grid, features=features, iterations=3)
    arrays, fields = f.to_parts()
    assert all(array.dtype != object for array in arrays.values())
    rebuilt = LearnedMap.from_parts(arrays, json.loads(json.dumps(fields)), features if callable(features) else None)
    for twin in (rebuilt, pickle.loads(pickle.dumps(f))):
        assert np.array_equal(twin.values(steps.observations), f.values(steps.observations))


def test_an_online_tabular_map_takes_in_new_observations():
    learner = OnlineLearner(counter(4), warm_up=4, batch_size=8, memory=0)
    for _ in range(60):
        for step in zip(*counter_steps(), strict=True):
            learner.update(*step)
    assert learner.map.matrix(np.arange(16)).argmax(axis=1).tolist() == [0, 1, 2, 3] * 4


def test_a_source_is_learned_from_an_environment():
    source = learn_source(gymnasium.make("FrozenLake-v1", desc=["SFG"], is_slippery=False), 0.5, samples=300)
    assert solve(source).v == pytest.approx([0.5, 1])


def test_bad_experience(steps, small_grid):
    before, actions, rewards, after, _ = columns(steps)
    for experience, message in [
        (gymnasium.make("CartPole-v1"), "2 actions and the source 4"),
        (gymnasium.make("Pendulum-v1"), "Discrete actions"),
        ((before, actions, 0 * rewards, after), "nothing shows the goal"),
        ((before, actions + 1, rewards, after), "action 4"),
        ((before * np.nan, actions, rewards, after), "not finite"),
        ((before, actions, rewards, after[:, :1]), "make them agree"),
        (steps.to_frame().drop(columns="reward"), "action, reward"),
        ("steps.csv", "is a str"),
    ]:
        with pytest.raises(InputError, match=message):
            learn(experience, small_grid)
    with pytest.raises(InputError, match="feed more"):
        _ = OnlineLearner(small_grid).map


def test_a_done_column_is_not_silently_ignored():
    steps = pd.DataFrame({"x": [0, 1] * 4, "action": 0, "reward": [0, 1] * 4, "next_x": 1, "Done": [False, True] * 4})
    with pytest.raises(InputError, match=r"'Done'.*Rename it to terminated"):
        learn_source(steps)
    assert learn_source(steps.rename(columns={"Done": "terminated"})).ends.tolist() == [[0], [1]]


@pytest.mark.compiled
def test_a_meaningless_source_teaches_nothing():
    source, steps = domains.load("gridworld:size=10"), collect(CatAndMouse(), 2000, 0)
    sources = [source, *(meaningless(source, seed) for seed in range(5))]
    real, *controls = (average_reward(learn(steps, one), 5000) / average_reward(chase, 5000) for one in sources)
    assert np.median(controls) <= 0.3 < 0.85 <= real


def test_a_count_of_samples_is_not_ignored():
    with pytest.raises(InputError, match="`samples` is for an environment"):
        learn(collect(CatAndMouse(), 100, 0), domains.load("gridworld:size=3"), samples=50)
