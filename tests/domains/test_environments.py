import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import domains
import gata
from abstraction import MDP, FactoredMDP, InputError, Rule, SizeLimitError, Term, abstract, project, solve

ILLEGAL_FIRST = MDP([[[0], [0]]], [[0, -1]], 1, available=[[False, True]], ends=[[0, 1]])
LAKE = domains.load("gym:FrozenLake-v1")
NOISY_GRID = "gridworld:size=3,distractors=100"

ENVIRONMENTS = {
    "tabular": lambda: domains.as_env(domains.load("gym:FrozenLake-v1", horizon=5)),
    "illegal actions": lambda: domains.as_env(ILLEGAL_FIRST),
    "factored": lambda: domains.as_env(domains.load(NOISY_GRID)),
    "abstract": lambda: domains.as_env(abstract(domains.load("upworld"), "q_star")),
    "projected": lambda: domains.as_env(project(domains.load(NOISY_GRID), ["x", "y"])),
    "no features": lambda: domains.as_env(project(domains.load(NOISY_GRID), [])),
    "wrapped": lambda: domains.abstract_observations(domains.as_env(domains.load(NOISY_GRID)), ["x"]),
    "derived": lambda: domains.abstract_observations(domains.as_env(with_gap()), ["gap"], by_feature=True),
    "minigrid": lambda: domains.as_env(domains.load("gym:MiniGrid-DoorKey-5x5-v0")),
    "homomorphism": lambda: domains.abstract_observations(domains.as_env(LAKE), abstract(LAKE, "homomorphism")),
}


def with_gap():
    return domains.load(NOISY_GRID).with_features(lambda f: {"gap": f["x"] - f["y"]})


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


@pytest.mark.parametrize("kind", ENVIRONMENTS)
def test_a_pickled_environment_goes_on_as_the_original_does(kind):
    env = ENVIRONMENTS[kind]()
    env.reset(seed=0)
    copy = pickle.loads(pickle.dumps(env))
    assert copy.action_masks().tolist() == env.reset(seed=0)[1]["action_mask"].tolist()
    np.testing.assert_equal([copy.step(1) for _ in range(3)], [env.step(1) for _ in range(3)])


def line(**final):
    """Two steps that pay 0 and then 1 lead to x = 2, while a coin is tossed for ever."""
    rules = [Rule("x", "x", lambda x: np.minimum(x + 1, 2)), Rule("coin", [], {0: 0.5, 1: 0.5})]
    parts = {"rewards": [Term("x", lambda x: x == 1)], "discount": 0.9, "start": {"x": 0}, "horizon": 9}
    return FactoredMDP({"x": range(3), "coin": range(2)}, ["go"], rules, **parts | final)


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (line(), 2),
        (line(ends=[Term("x", lambda x: x == 2)]), 2),
        (line(ends=[Term("x", lambda x: x == 2)]).listed(), 2),
        (line().project(["x"]).mdp.listed(), 2),
        (line().with_features(lambda f: {"far": f["x"] > 0}), 2),
        (line(ends=[Term("x", lambda x: x == 2)], rewards=[Term("x", lambda x: x == 2)]), 3),
        (line(rewards=[Term("x", lambda x: x == 2)]).listed(), None),
    ],
)
def test_the_step_into_a_terminal_state_terminates_unless_more_can_be_earned(model, steps):
    env = domains.as_env(model)
    env.reset(seed=0)
    assert next((step for step in range(1, 10) if env.step(0)[2]), None) == steps


def test_tuple_observations_are_features():
    plain = gymnasium.make("Blackjack-v1")
    (total, _, ace), _ = plain.reset(seed=3)
    assert domains.abstract_observations(plain, ["x0", "x2"]).reset(seed=3)[0] == 2 * total + ace


class Corridor(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(
        place=gymnasium.spaces.Discrete(4, start=1),
        lamps=gymnasium.spaces.MultiDiscrete([2, 2]),
        picture=gymnasium.spaces.Box(0, 1),
    )

    def reset(self, *, seed=None, options=None):
        self.place = 1
        return self.step(0)[0], {}

    def step(self, action):
        self.place += action
        seen = {"place": self.place, "lamps": np.array([0, 1]), "picture": np.zeros(1, np.float32)}
        return seen, float(self.place == 4), self.place == 4, False, {}


def test_dict_observations_are_features_even_where_the_model_lacks_the_last_state():
    mdp = domains.from_simulator(Corridor(), lambda env: {"place": env.place}, lambda env, s: vars(env).update(s))
    phi = abstract(mdp, "q_star")
    assert episode_return(domains.abstract_observations(Corridor(), phi), solve(phi.mdp).policy) == 1
    env = domains.abstract_observations(Corridor(), ["place", "lamps1"], by_feature=True)
    assert env.reset()[0].tolist() == [0, 1]


@pytest.mark.parametrize("scheme", ["q_star", "homomorphism"])
def test_the_abstract_policy_drives_a_live_minigrid(scheme):
    model = domains.load("gym:MiniGrid-DoorKey-5x5-v0,seed=3")
    phi = abstract(model.with_features(lambda f: {"dx": f["door_x"] - f["x"]}), scheme)
    env = domains.abstract_observations(gymnasium.make("MiniGrid-DoorKey-5x5-v0"), phi)
    assert episode_return(env, solve(phi.mdp).policy, seed=3) > 0.9


def test_kept_features_serve_every_layout_of_a_live_minigrid():
    env = gymnasium.make("minigrid:MiniGrid-DoorKey-8x8-v0")
    seen = domains.abstract_observations(env, ["x", "y"])
    for seed in range(5):
        assert seen.reset(seed=seed)[0] == np.dot(env.unwrapped.agent_pos, [8, 1])
