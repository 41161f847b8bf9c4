import random

import gymnasium
import numpy as np
import pytest

import domains
from abstraction import InputError, solve

BY_NUMBER = (lambda env: env.unwrapped.s, lambda env, state: setattr(env.unwrapped, "s", state))


class Corridor:
    """Pays 1 on leaving the right end. `stumble` says whether a step fails, and `hidden` makes a second visit pay."""

    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, stumble=lambda: False, hidden=False):
        self.stumble, self.hidden = stumble, hidden

    def reset(self, seed=None):
        self.place, self.visited, self.over = np.zeros(1, int), False, False

    def step(self, action):
        assert not self.over
        if not self.stumble():
            self.place[0] = max(0, self.place[0] + (1 if action == 6 else -1))
        self.over = self.place[0] == 4
        reward, self.visited = float(self.over or (self.hidden and self.visited)), self.place[0] == 3
        return None, reward, self.over, False, {}

    def get(self):
        return {"place": int(self.place[0])}

    def set(self, state):
        self.place = np.array([state["place"]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "options"), [("CliffWalking-v1", {}), ("FrozenLake-v1", {"is_slippery": False})])
def test_a_deterministic_environment_gives_the_values_of_its_own_table(name, options):
    found = domains.from_simulator(gymnasium.make(name, **options), *BY_NUMBER, samples=5)
    exact = solve(domains.from_gymnasium(name, **options))
    assert solve(found).v == pytest.approx(exact.v[found.features["state"]], abs=1e-5)


def test_a_random_environment_is_estimated_and_says_so():
    with pytest.warns(UserWarning, match="random, so the model estimates its steps from 1,000 samples"):
        found = domains.from_simulator(gymnasium.make("FrozenLake-v1"), *BY_NUMBER, samples=1000)
    assert solve(found).start_value == pytest.approx(0.180472, abs=0.03)


@pytest.mark.parametrize("draw", [random.random, np.random.default_rng(0).random], ids=["global", "out of sight"])
def test_randomness_is_noticed_wherever_it_comes_from(draw):
    random.seed(0)
    env = Corridor(lambda: draw() < 0.4)
    with pytest.warns(UserWarning, match="random"):
        found = domains.from_simulator(env, env.get, env.set, 0.5, samples=2000)
    assert solve(found).start_value == pytest.approx(2 * (0.3 / 0.8) ** 4, rel=0.15)


def test_a_rare_draw_is_noticed_before_it_ever_shows():
    random.seed(0)
    env = Corridor(lambda: random.random() < 0.005)
    with pytest.warns(UserWarning, match="random"):
        domains.from_simulator(env, env.get, env.set)


def test_states_may_be_dicts_or_arrays_that_the_environment_changes_in_place():
    env = Corridor()
    by_dict = domains.from_simulator(env, env.get, env.set, 0.5, actions=["left", "right"])
    by_array = domains.from_simulator(env, lambda e: e.place, lambda e, s: setattr(e, "place", s), 0.5, features=["at"])
    assert (by_dict.feature_names, by_array.feature_names, by_array.actions) == (("place",), ("at",), (5, 6))
    assert [solve(mdp).start_value for mdp in (by_dict, by_array)] == pytest.approx([0.125, 0.125])


def test_a_state_that_leaves_something_out_is_refused():
    env = Corridor(hidden=True)
    with pytest.raises(InputError, match="cover all that the environment remembers"):
        domains.from_simulator(env, env.get, env.set)


def test_bad_arguments_name_the_remedy():
    with pytest.raises(InputError, match="Discrete actions"):
        domains.from_simulator(gymnasium.make("Pendulum-v1"), *BY_NUMBER)
    with pytest.raises(InputError, match=r"`set_state` must be a function of \(env, state\)"):
        domains.from_simulator(gymnasium.make("FrozenLake-v1"), BY_NUMBER[0], None)


def test_a_result_acts_in_the_live_simulator():
    env = gymnasium.make("CliffWalking-v1")
    best = solve(domains.from_simulator(env, *BY_NUMBER, discount=1))
    steps = [env.step(best.act(domains.state_of(env))[0]) for _ in range(13)]
    assert [step[1:3] for step in steps] == [(-1, False)] * 12 + [(-1, True)]


def test_a_state_that_is_not_restored_is_refused():
    with pytest.raises(InputError, match="make them agree"):
        domains.from_simulator(gymnasium.make("FrozenLake-v1"), BY_NUMBER[0], lambda env, state: None)
