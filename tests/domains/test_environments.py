import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import domains
import gata
from abstraction import MDP, InputError, SizeLimitError, abstract, project, solve

ILLEGAL_FIRST = MDP([[[0], [0]]], [[0, -1]], 1, available=[[False, True]], ends=[[0, 1]])
NOISY_GRID = "gridworld:size=3,distractors=100"

ENVIRONMENTS = {
    "tabular": lambda: domains.as_env(domains.load("gym:FrozenLake-v1", horizon=5)),
    "illegal actions": lambda: domains.as_env(ILLEGAL_FIRST),
    "factored": lambda: domains.as_env(domains.load(NOISY_GRID)),
    "abstract": lambda: domains.as_env(abstract(domains.load("upworld"), "q_star")),
    "projected": lambda: domains.as_env(project(domains.load(NOISY_GRID), ["x", "y"])),
    "no features": lambda: domains.as_env(project(domains.load(NOISY_GRID), [])),
    "wrapped": lambda: domains.abstract_observations(domains.as_env(domains.load(NOISY_GRID)), ["x"]),
}


def episode_return(env, policy, **reset):
    (observation, _), total, over = env.reset(**reset), 0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy[observation])
        total, over = total + reward, terminated or truncated
    return total


@pytest.mark.parametrize("kind", ENVIRONMENTS)
@pytest.mark.filterwarnings("error", "ignore:.*different from the unwrapped")
def test_gymnasiums_checker_passes(kind):
    check_env(ENVIRONMENTS[kind]())


@pytest.mark.parametrize("tabular", [True, False])
def test_steps_follow_the_table(tabular):
    model = domains.load("gridworld:size=3,distractors=1,at_goal=end")
    mdp, state, east, n = model.listed(), {"x": 0, "y": 1, "noise1": 0}, 2, 400
    env = domains.as_env(mdp if tabular else model)
    (number,), counts = mdp.state_numbers(state), np.zeros(mdp.n_states + 1)
    env.reset(seed=0)
    for _ in range(n):
        env.reset(options={"state": state})
        seen, reward, terminated, _, _ = env.step(east)
        counts[-1 if terminated else seen if tabular else np.ravel_multi_index(seen, (3, 3, 2))] += 1
    chances = np.append(mdp.transitions[[number * 4 + east]].toarray(), mdp.ends[number, east])
    assert reward == mdp.rewards[number, east]
    assert (np.abs(counts - n * chances) <= 4 * np.sqrt(n * chances * (1 - chances))).all()


def test_episodes_start_where_the_model_does_and_the_horizon_truncates():
    env = domains.as_env(domains.load("theorem2-source", horizon=1))
    starts = [env.reset(seed=seed)[0] for seed in range(200)]
    assert set(starts) == {0, 3}
    assert starts.count(0) == pytest.approx(120, abs=25)
    _, _, terminated, truncated, info = env.step(0)
    assert (terminated, truncated, info["steps_to_go"]) == (False, True, 0)


def test_an_illegal_action_is_no_free_self_loop():
    env = domains.as_env(ILLEGAL_FIRST)
    assert env.reset()[1]["action_mask"].tolist() == [0, 1]
    _, reward, terminated, _, info = env.step(0)
    assert (reward, terminated, info["action_taken"]) == (-1, True, 1)
    with pytest.raises(InputError, match="no action -1"):
        env.step(-1)


@pytest.mark.parametrize("scheme", ["q_star", "homomorphism"])
def test_the_abstract_policy_drives_gymnasiums_own_taxi(scheme):
    mdp = domains.load("gym:Taxi-v4")
    phi = abstract(mdp, scheme)
    plain = gymnasium.make("Taxi-v4")
    wrapped = domains.abstract_observations(plain, phi)
    assert wrapped.observation_space.n == phi.n_states
    abstract_policy, best_policy = solve(phi.mdp).policy, solve(mdp).policy
    for seed in range(20):
        assert episode_return(wrapped, abstract_policy, seed=seed) == episode_return(plain, best_policy, seed=seed)


def test_a_homomorphism_translates_the_actions():
    phi = abstract(domains.load("gridworld:size=3,slip=0,at_goal=end"), "homomorphism")
    env = domains.abstract_observations(domains.as_env(phi.ground.replace(horizon=2)), phi)
    assert phi.n_states == 3
    assert [episode_return(env, solve(phi.mdp).policy, options={"state": state}) for state in range(9)] == [1] * 9


def test_learned_features_apply_to_a_target_that_cannot_be_listed():
    learned = gata.fit([domains.load("color-counter:d=2")], "a_star")
    env = domains.abstract_observations(domains.as_env(domains.load("color-counter:d=1000000")), learned)
    assert env.observation_space == gymnasium.spaces.Discrete(4)
    assert env.reset(options={"state": {"X": 1, "Y": 0, "Color": 5, "Counter": 999_999}})[0] == 2


def test_a_partition_of_the_listed_states_applies_to_the_factored_environment():
    model = domains.load("upworld")
    phi = abstract(model.listed(), "q_star")
    env = domains.abstract_observations(domains.as_env(model), phi)
    assert [env.reset(options={"state": state})[0] for state in range(40)] == phi.labels.tolist()


def test_features_can_be_observed_one_by_one():
    env = domains.abstract_observations(gymnasium.make("Taxi-v4"), ["row", "passenger"], by_feature=True)
    row, _, passenger, _ = env.unwrapped.decode(env.unwrapped.reset(seed=1)[0])
    assert env.reset(seed=1)[0].tolist() == [row, passenger]
    model = domains.load(NOISY_GRID)
    with pytest.raises(SizeLimitError, match="by_feature"):
        domains.abstract_observations(domains.as_env(model), model.feature_names)
    assert (
        domains.abstract_observations(domains.as_env(model), model.feature_names, by_feature=True).reset()[0].size
        == 102
    )


@pytest.mark.parametrize(
    "make", [lambda: gymnasium.make("FrozenLake-v1"), lambda: domains.as_env(domains.load("nchain"))]
)
def test_an_abstraction_of_another_model_is_refused(make):
    with pytest.raises(InputError, match="abstract the"):
        domains.abstract_observations(make(), abstract(domains.load("upworld"), "q_star"))


def test_a_model_is_not_an_environment():
    with pytest.raises(InputError, match="as_env"):
        domains.abstract_observations(ILLEGAL_FIRST, abstract(ILLEGAL_FIRST, "model"))
