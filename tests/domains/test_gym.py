import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv

import domains
import softhom
from abstraction import InputError, abstract, evaluate, solve, true_loss


@pytest.mark.parametrize(
    ("spec", "discount", "value"),
    [
        ("gym:Taxi-v4", 0.95, 1.729930),
        ("gym:Taxi-v4", 1, 7.93),
        ("gym:FrozenLake-v1", 0.95, 0.180472),
        ("gym:FrozenLake-v1", 1, 14 / 17),
        ("gym:CliffWalking-v1", 1, -13),
    ],
)
def test_known_start_values_are_earned(spec, discount, value):
    mdp = domains.load(spec, discount)
    best = solve(mdp)
    assert best.start_value == pytest.approx(value, abs=2e-6)
    assert evaluate(mdp, best.policy).start_value == pytest.approx(value, abs=2e-6)


@pytest.mark.parametrize(
    ("name", "scheme", "blocks"),
    [
        ("Taxi-v4", "model", 500),
        ("Taxi-v4", "q_star", 301),
        ("Taxi-v4", "homomorphism", 468),
        ("FrozenLake-v1", "model", 12),
    ],
)
def test_known_numbers_of_blocks(name, scheme, blocks):
    assert abstract(domains.load(f"gym:{name}"), scheme).n_states == blocks


@pytest.mark.parametrize("spec", ["gym:FrozenLake-v1,is_slippery=false", "gym:FrozenLake-v1:is_slippery=False"])
def test_q_star_loses_everything_on_the_undiscounted_lake_without_slipping(spec):
    mdp = domains.load(spec, discount=1)
    phi = abstract(mdp, "q_star")
    assert phi.n_states == 7
    assert true_loss(mdp, phi.lift(solve(phi.mdp)))[0] == pytest.approx(1)


def test_taxis_destination_matters_only_with_the_passenger_aboard():
    q = solve(domains.load("gym:Taxi-v4")).q.reshape(25, 5, 4, 6)
    optimal = q > q.max(axis=-1, keepdims=True) - 1e-4
    shared = optimal.all(axis=2).any(axis=-1)
    assert (shared[:, :4].sum(), shared[:, 4].sum()) == (100, 4)


def test_features_name_gymnasiums_states():
    taxi = gymnasium.make("Taxi-v4").unwrapped
    state = {"row": 3, "column": 1, "passenger": 2, "destination": 0}
    assert domains.load("gym:Taxi-v4").state_numbers(state) == [taxi.encode(3, 1, 2, 0)]
    cliff = domains.load("gym:CliffWalking-v1")
    assert cliff.features[cliff.start > 0].to_dict("records") == [{"row": 3, "column": 0}]


def test_options_may_be_lists():
    mdp = domains.load("gym:FrozenLake-v1,desc=['SFG','FHF'],reward_schedule=(5,0,0),is_slippery=false")
    assert mdp.features.max().tolist() == [1, 2]
    assert solve(mdp).start_value == pytest.approx(5 * 0.95)


def test_an_environment_object_is_read_unless_a_wrapper_may_change_it():
    env = gymnasium.make("FrozenLake-v1")
    assert np.array_equal(domains.from_gymnasium(env).ends, domains.load("gym:FrozenLake-v1").ends)
    with pytest.raises(InputError, match="TransformReward"):
        domains.from_gymnasium(gymnasium.wrappers.TransformReward(env, lambda reward: -reward))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gym:Taxi-v4,fickle_passenger=true", "does not describe its behaviour"),
        ("gym:CartPole-v1", "no transition table"),
        ("gym:Taxy-v4", "Taxi"),
        ("gym:Taxi-v2", "Taxi-v[34]"),
        ("gym:FrozenLake-v1,slippery=false", "slippery"),
        ("gym:FrozenLake-v1,is_slippery=no", "true or false"),
        ("gym:FrozenLake-v1,map_name=5x5", "5x5"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(spec, message):
    with pytest.raises(InputError, match=message):
        domains.load(spec)


class Chain(gymnasium.Env):
    """Two steps to a reward of 8, with states and actions numbered from `first`."""

    def __init__(self, first=0, starts=(0,), toll=0):
        self.observation_space = gymnasium.spaces.Discrete(3, start=first)
        self.action_space, self.first, self.starts, self.toll = (
            gymnasium.spaces.Discrete(1, start=first),
            first,
            starts,
            toll,
        )
        outcomes = [(1, first + 1, 0, False), (1, first + 2, 8, True), (1, first + 2, 0, True)]
        self.P = {first + state: {first: [outcome]} for state, outcome in enumerate(outcomes)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = self.first + self.starts[int(self.np_random.random() * len(self.starts))]
        return self.s, {}

    def step(self, action):
        _, self.s, reward, ended = self.P[self.s][action][0]
        return self.s, reward - self.toll, ended, False, {}


@pytest.mark.parametrize("first", [0, 1, -5])
def test_an_own_environment_starts_where_it_resets(first):
    env = Chain(first)
    mdp = domains.from_gymnasium(env, 0.25)
    assert (solve(mdp).start_value, mdp.actions) == (pytest.approx(2), (first,))
    assert mdp.features["state"].tolist() == [first, first + 1, first + 2]
    assert not hasattr(env, "s")
    assert solve(softhom.learn_source(env, 0.25, samples=100)).start_value == pytest.approx(2)


def test_a_random_reset_gives_its_distribution():
    assert domains.load(Chain(starts=(0, 1))).start.tolist() == [0.5, 0.5, 0]
    assert domains.load(Chain(starts=(0, 1, 1, 1))).start == pytest.approx([0.25, 0.75, 0], abs=0.01)


def test_an_overridden_reset_counts_for_more_than_the_inherited_distribution():
    class Late(FrozenLakeEnv):
        def reset(self, **options):
            self.s = 14
            return self.s, {}

    assert domains.from_gymnasium(Late()).start[14] == 1


def test_a_step_that_leaves_the_table_is_refused():
    class Tolled(FrozenLakeEnv):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward - (state == 14), *rest

    class Stuck(Chain):
        step = None

    class Unlucky(gymnasium.Env):
        __init__, reset = Chain.__init__, lambda self, seed=None: (0, {})

        def step(self, action):
            return 0, 0, False, False, {}

    patched = FrozenLakeEnv()
    patched.step = lambda action: None
    for env in (Tolled(), Stuck(), patched):
        with pytest.raises(InputError, match=r"overrides `step`.*from_simulator"):
            domains.from_gymnasium(env)
    for env in (Chain(toll=1), Unlucky()):
        with pytest.raises(InputError, match="does not keep to its table"):
            domains.from_gymnasium(env)


def test_a_random_step_that_keeps_to_the_table_is_read():
    lake = FrozenLakeEnv()
    methods = {
        "reset": lambda self, seed=None: (setattr(self, "s", 0) or 0, {}),
        "step": lambda self, a: FrozenLakeEnv.step(self, a),
    }
    own = type("Lake", (gymnasium.Env,), methods)()
    vars(own).update(vars(lake), _np_random=np.random.default_rng(0))
    assert solve(domains.from_gymnasium(own)).start_value == pytest.approx(0.180472, abs=2e-6)


def test_a_bare_table_is_read():
    lake = FrozenLakeEnv()
    assert solve(domains.load(lake.P)).v == pytest.approx(solve(domains.from_gymnasium(lake)).v)
    named = {(0, 0): {"go": [(1, (0, 1), 0, False)]}, (0, 1): {"exit": [(1, (9, 9), 8, True)]}, (9, 9): {}}
    mdp = domains.from_gymnasium(named, 0.25)
    assert (mdp.actions, mdp.feature_names, solve(mdp).v) == (("go", "exit"), ("x0", "x1"), pytest.approx([2, 8, 0]))
    with pytest.raises(InputError, match="not in its space"):
        domains.load({0: {0: [(1, 1, 0, False)]}})


def test_a_wrapper_with_a_table_of_its_own_is_read():
    class Hands(gymnasium.ObservationWrapper):
        """As bettermdptools wraps Blackjack: numbered observations, and a table as a property."""

        observation_space = gymnasium.spaces.Discrete(2)
        P = property(lambda self: {hand: {0: [(1, -1, hand, True)], 1: [(1, -1, -1, True)]} for hand in (0, 1)})

        def observation(self, observation):
            return int(observation[0] > 21)

    mdp = domains.from_gymnasium(gymnasium.wrappers.TimeLimit(Hands(gymnasium.make("Blackjack-v1")), 9))
    assert (mdp.start.tolist(), mdp.rewards.tolist()) == ([1, 0], [[0, -1], [1, -1]])


def test_a_time_limit_that_is_asked_for_is_the_horizon():
    assert [domains.load(f"gym:FrozenLake-v1{option}").horizon for option in ("", ",max_episode_steps=7")] == [None, 7]
