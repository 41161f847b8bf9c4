"""Quick versions of benchmarks/logs.py, on other seeds."""

import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import domains
import gata
from abstraction import InputError, counting, estimate_environment, evaluate, solve
from benchmarks import logs_worlds as worlds
from benchmarks.logs_worlds import BLACKJACK, TAXI

slow = pytest.mark.compiled


def learned_from(steps, scheme="model", **options):
    return gata.fit([domains.read_log(steps, discount=0.95)], scheme, **options)


def verdicts(learned):
    return learned.to_frame().set_index("feature")["verdict"].to_dict()


@slow
@pytest.mark.parametrize("scheme", ["model", "q_star", "pi_star", "homomorphism"])
def test_taxi_loses_its_noise_and_plans_as_if_it_was_dropped_by_hand(scheme):
    steps = worlds.taxi_log(0)
    log, by_hand = domains.read_log(steps), domains.read_log(steps.filter(regex="^(?!.*(fresh|dri))"))
    plan = gata.fit([log], scheme).solve(log)
    assert (plan.features, plan.added) == (TAXI, ())
    assert plan.on(worlds.taxi()).start_value == pytest.approx(solve(by_hand).on(worlds.taxi()).start_value, rel=0.02)
    assert "mdp" not in vars(log)  # The ground table was never built.


@slow
@pytest.mark.parametrize(
    ("steps", "features"),
    [
        (lambda: worlds.blackjack_log(0, 10_000), BLACKJACK),
        (lambda: worlds.parity_log(0), ("bit0", "bit1")),
        (lambda: worlds.parity_log(0, n_junk=2, n_bits=3), ("bit0", "bit1", "bit2")),
        (lambda: worlds.windy_log(0, 20_000, n_junk=30), ("place", "wind", "season")),
        (lambda: worlds.exogenous_log(0, interaction=1.5), ("place", "weather", "season")),
        (lambda: worlds.scrambled(worlds.taxi_log(0, 5000)), ()),
    ],
)
def test_the_features_that_matter_are_kept_and_no_others(steps, features):
    assert learned_from(steps()).features == features


def test_repair_adds_what_was_missed_but_no_noise():
    log = domains.read_log(worlds.windy_log(1, 2000, n_junk=1))
    plan = gata.LearnedFeatures("model", ("place",)).solve(log)
    assert {"place", "wind"} <= set(plan.features) <= {"place", "wind", "season"}
    assert gata.LearnedFeatures("model", ("place",)).solve(log, repair=False).loss_bound > 1
    assert set(log.dependency_graph().edges) >= {("season", "wind"), ("wind", "place")}


def test_an_exogenous_reward_is_dropped_and_still_counts_in_the_value():
    steps = worlds.exogenous_log(0, 4000)
    log = domains.read_log(steps, start={"place": 3, "weather": 0, "season": 0, "junk": 0})
    learned = gata.fit([log], "model")
    assert list(verdicts(learned).values()) == ["relevant", "exogenous", "exogenous", "no effect seen"]
    plan = learned.solve(log)
    assert plan.features == ("place",)
    assert plan.start_value == pytest.approx(log.mdp.evaluate(plan).start_value, rel=0.03)


@slow
def test_a_reward_is_not_exogenous_if_the_agent_can_end_it_or_move_its_features():
    steps = worlds.exogenous_log(0)
    assert "weather" in learned_from(steps.assign(terminated=(steps["place"] == 0) & (steps["action"] == 0))).features
    pushed = steps["next_weather"].mask((steps["action"] == 1) & (steps.index % 5 == 0), 2)
    assert "weather" in learned_from(steps.assign(next_weather=pushed)).features


@slow
def test_a_feature_that_only_ties_two_next_values_together_is_kept():
    rng = np.random.default_rng(0)
    a, tie, junk, actions = rng.integers(2, size=(4, 3001))
    b = a ^ np.r_[0, tie[:-1]]
    steps = worlds.frame({"a": a, "b": b, "tie": tie, "junk": junk}, actions[1:], (a == b)[:-1] * actions[1:])
    assert learned_from(steps).features == ("a", "b", "tie")


def test_a_feature_that_only_makes_an_action_legal_is_kept():
    rng = np.random.default_rng(0)
    key, junk, drawn = rng.integers(2, size=(3, 401))
    actions = (key * drawn)[:-1]
    log = domains.read_log(worlds.frame({"key": key, "junk": junk}, actions, 1.0 * actions))
    assert gata.fit([log], "model").solve(log).act({"key": [0, 1]}).tolist() == [0, 1]


@slow
@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_scheme_narrows_the_features_where_the_counts_allow(spread):
    rng = np.random.default_rng(0)
    side, bonus, rare, actions = rng.integers(2, size=(4, 8001))
    rewards = (2 * (actions == side) - bonus * (actions != side))[:-1] + rng.normal(0, spread, 8000)
    steps = worlds.frame({"side": side, "bonus": bonus, "junk": rare}, actions[:-1], rewards)
    found = [learned_from(steps, scheme).features for scheme in ("model", "q_star", "a_star", "pi_star")]
    assert found == [("side", "bonus")] * 2 + [("side",)] * 2


def test_a_log_that_is_too_poor_keeps_its_features_and_says_so():
    rng = np.random.default_rng(0)
    x, y = rng.integers(20, size=(2, 301))
    learned = learned_from(worlds.frame({"x": x, "y": y}, 0, np.arange(300) == 7))
    assert verdicts(learned) == {"x": "too few to tell", "y": "too few to tell"}
    assert learned.features


def test_seldom_seen_pairs_do_not_lure_the_plan():
    log = domains.read_log(worlds.lure_log(1))
    assert solve(log).policy.all()
    assert not gata.fit([log], "model").solve(log).policy.any()


@slow
def test_the_intervals_hold_the_truth_and_shrink_with_the_steps():
    held, widths = np.zeros(2), []
    for seed, n_steps in enumerate([2000] * 9 + [50_000]):
        world, steps = worlds.drawn_log(seed, n_steps)
        log = domains.read_log(steps)
        plan = gata.fit([log], "model").solve(log)
        truths = (plan.interval, plan.on(world).start_value), (plan.loss_interval, plan.on(world).start_loss)
        held += [low <= truth <= high for (low, high), truth in truths]
        widths.append(np.ptp(plan.interval))
    assert held.min() >= 8
    assert widths[-1] < min(widths[:-1]) / 2
    assert "for the estimate only" in repr(pickle.loads(pickle.dumps(plan)))


@slow
@pytest.mark.parametrize("task", [{"discount": 1}, {"discount": 1, "horizon": 3}])
def test_an_undiscounted_log(task):
    log = domains.read_log(worlds.blackjack_log(1, 10_000), **task)
    plan = gata.fit([log]).solve(log)
    low, high = evaluate(log, plan, episodes=4000).interval
    assert plan.features == BLACKJACK
    assert low - 0.01 < plan.start_value < high + 0.01
    assert plan.interval[0] < plan.start_value < plan.interval[1]


@slow
@pytest.mark.parametrize("style", [None, {}, {"float_format": "%.4f", "sep": ";", "decimal": ","}])
def test_real_values_are_binned_and_the_plan_acts_on_them(tmp_path, style):
    rng = np.random.default_rng(0)
    (level, noise), actions = rng.normal(size=(2, 3001)), rng.integers(2, size=3000)
    steps = worlds.frame({"level": level, "noise": noise}, actions, actions * level[:-1])
    if style is not None:
        steps.to_csv(tmp_path / "log.csv", index=False, **style)
        steps = tmp_path / "log.csv"
    log = domains.read_log(steps)
    plan = gata.fit([log], "model").solve(log)
    assert (plan.features, plan.n_states) == (("level",), 7)
    assert plan.act({"level": [-99, -0.5, 0.5, 99]}).tolist() == [0, 0, 1, 1]
    assert domains.read_log(steps, bins={"level": 2, "noise": 3}).n_states == 6
    assert domains.read_log(steps, bins=0).n_states > 2900
    with pytest.raises(InputError, match="levle"):
        domains.read_log(steps, bins={"levle": 2})


def test_a_stray_word_among_real_values_is_named():
    level = np.linspace(-1, 1, 101).astype(str).astype(object)
    typeset = np.array([text.replace("-", "\N{MINUS SIGN}") for text in level])
    assert domains.read_log(worlds.frame({"level": typeset}, np.arange(100) % 2, 0.0)).n_states == 5
    level[3] = "n/a"
    with pytest.raises(InputError, match=r"'level'.*'n/a'"):
        domains.read_log(worlds.frame({"level": level}, np.arange(100) % 2, 0.0))


def test_the_table_of_a_deterministic_model_is_neither_binned_nor_tested():
    places = np.arange(200) / 7
    table = pd.DataFrame({"x": places.repeat(2), "action": [0, 1] * 200, "next_x": np.roll(places.repeat(2), 1)})
    table = table.assign(reward=np.arange(400) == 9, y=0, next_y=0).astype({"reward": float})
    assert (domains.load(table).n_steps, domains.read_log(table).structure()) == (0, ("x", "y"))
    assert domains.read_log(table).n_states == 200


@slow
def test_an_environment_is_a_source_and_its_steps_are_work():
    with counting() as work:
        learned = gata.fit([domains.as_env(domains.load("gridworld:size=3,distractors=3"))], "model", steps=3000)
    assert (learned.features, work.steps) == (("x", "y"), 3000)
    names = gata.fit(gymnasium.make("Blackjack-v1"), "model", steps=10_000).features
    assert names == ("observation0", "observation1", "observation2")
    assert "observation2" in gata.fit(gymnasium.make("CartPole-v1"), "model", steps=5000).features
    with pytest.raises(InputError, match="steps"):
        gata.fit([domains.load("gridworld")], steps=10)


@slow
def test_learning_is_faster_through_a_logs_features_but_not_through_a_scrambled_ones():
    target = domains.load("gridworld:size=3,distractors=6").listed()

    def row(change):
        def logs(seed):
            rng = np.random.default_rng(seed)
            states, actions = rng.integers(target.n_states, size=4000), rng.integers(4, size=4000)
            step = target.step(states, actions, rng)
            steps = pd.concat([target.states(states), target.states(step.states).add_prefix("next_")], axis=1)
            return domains.read_log(change(steps.assign(action=actions, reward=step.rewards, terminated=step.ended)))

        options = {"m": 1, "trials": 1, "schemes": ["model"], "learning": True, "budget": 2_000_000}
        return gata.speedup(logs, lambda _: target, **options).iloc[0]

    found = row(lambda steps: steps)
    assert found["work_speedup"] > 5
    assert found["discovery_work"] == 4000
    assert found["work_repaid_after"] == np.ceil(4000 / (found["ground_work"] - found["work"]))
    assert row(worlds.scrambled)["work_speedup"] == 0


def alarms(seed, penalty=1000):
    rng, n = np.random.default_rng(seed), 5000
    steps = pd.DataFrame({"x": rng.integers(2, size=n), "alarm": 1 * (rng.random(n) < 0.002)})
    steps["action"] = rng.integers(2, size=n)
    return steps.assign(reward=(steps.action == steps.x) - penalty * steps.alarm * steps.action + rng.normal(size=n))


def log_of(steps, *state, **options):
    return domains.read_log(steps, discount=0.9, columns={"state": list(state)}, stops="truncated", **options)


@slow
@pytest.mark.parametrize("penalty", [30, 1000, 1e6])
def test_a_rare_large_penalty_is_traced_and_hides_no_other_feature(penalty):
    for seed in range(10):
        log = log_of(alarms(seed, penalty), "x", "alarm")
        plan = gata.fit([log], "model").solve(log)
        actions = plan.act({"x": [0, 1, 0, 1], "alarm": [0, 0, 1, 1]}).tolist()
        assert plan.features == ("x", "alarm")
        if log.counts.all():
            assert actions == [0, 1, 0, 0]
        elif penalty <= 1000:  # Where the safe action was never tried it is illegal, so the penalty is forced.
            assert actions[:2] == [0, 1]


@slow
def test_huge_rewards_that_no_feature_explains_make_nothing_exogenous():
    for seed in range(10):
        steps = alarms(seed).assign(alarm=np.random.default_rng([seed, 1]).integers(2, size=5000))
        assert verdicts(gata.fit([log_of(steps, "x", "alarm")], "model"))["x"] == "relevant"


@slow
@pytest.mark.parametrize("noise", ["coin", "by weather", "by side"])
def test_an_exogenous_reward_is_found_under_noise_of_any_shape(noise):
    rng = np.random.default_rng(0)
    side, weather, action, coin = rng.integers(2, size=(4, 4000))
    errors = coin if noise == "coin" else rng.normal(0, 0.3 + (weather if noise == "by weather" else side))
    steps = pd.DataFrame({"side": side, "weather": weather, "action": action})
    log = log_of(steps.assign(reward=(action == side) + 3 * weather + errors), "side", "weather")
    assert gata.fit([log], "model").features == ("side",)


class Matching(gymnasium.Env):
    """The action pays if it equals the part of the observation that `pick` reads."""

    action_space = spaces.Discrete(2)

    def __init__(self, space, pick):
        self.observation_space, self.pick = space, pick

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.seen = self.observation_space.sample()
        return self.seen, {}

    def step(self, action):
        paid, self.seen = float(action == self.pick(self.seen)), self.observation_space.sample()
        return self.seen, paid, False, False, {}


@slow
@pytest.mark.parametrize(
    ("space", "pick"),
    [
        (spaces.Discrete(2), int),
        (spaces.MultiDiscrete([2]), lambda seen: seen[0]),
        (spaces.MultiDiscrete([[3, 3], [2, 3]]), lambda seen: seen[1, 0]),
        (spaces.MultiBinary(3), lambda seen: seen[1]),
        (spaces.Tuple([spaces.Discrete(3), spaces.MultiDiscrete([3, 2])]), lambda seen: seen[1][1]),
        (spaces.Dict(z=spaces.Discrete(3), a=spaces.MultiDiscrete([3, 2])), lambda seen: seen["a"][1]),
    ],
)
def test_an_agent_sees_the_features_that_were_learned_from_its_environment(space, pick):
    env = Matching(space, pick)
    wrapped = domains.abstract_observations(env, gata.fit([env], "model", steps=500))
    assert wrapped.observation_space == spaces.Discrete(2)
    assert all(wrapped.reset(seed=seed)[0] == pick(env.seen) for seed in range(10))


@slow
def test_learned_features_that_an_environment_cannot_show_are_refused():
    for learned in (gata.LearnedFeatures("model", ("colour",)), gata.fit([], "structure")):
        with pytest.raises(InputError, match="see nothing"):
            domains.abstract_observations(gymnasium.make("Blackjack-v1"), learned)
    env = Matching(spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1)), lambda seen: seen["a"] ^ (seen["b"][0] > 0.5))
    with pytest.raises(InputError, match="'b' is not discrete"):
        domains.abstract_observations(env, gata.fit([env], "model", steps=1000))


def prices(top, n=5000):
    rng = np.random.default_rng(0)
    steps = pd.DataFrame({"price": rng.integers(top, size=n), "action": rng.integers(2, size=n)})
    return steps.assign(reward=1.0 * (steps.action == (steps.price > top / 2)))


@slow
@pytest.mark.parametrize("top", [1000, 100_000])
@pytest.mark.parametrize(("bins", "n_states"), [(None, 16), (8, 8), ({"price": 6}, 6)])
def test_a_lone_column_of_many_whole_numbers_is_binned_under_its_own_name(top, bins, n_states):
    log, asked = log_of(prices(top), "price", bins=bins), np.arange(0, top, 7)
    assert log.n_states == n_states
    assert (gata.fit([log], "model").solve(log).act({"price": asked}) == (asked > top / 2)).mean() > 0.95


def test_whole_numbers_are_not_binned_by_default_if_they_number_states_or_are_well_counted():
    rng = np.random.default_rng(0)
    labels, arrivals = rng.choice(10**6, 2000, replace=False), rng.integers(2000, size=(2000, 2, 3))
    states, actions = rng.integers(2000, size=5000), rng.integers(2, size=5000)
    nexts = arrivals[states, actions, rng.integers(3, size=5000)]
    steps = pd.DataFrame({"node": labels[states], "next_node": labels[nexts], "action": actions, "reward": 1.0})
    assert domains.read_log(steps).n_states == len({*states, *nexts})
    assert domains.read_log(steps, bins=8).n_states == 8
    assert not log_of(prices(100_000).rename(columns={"price": "state"}), "state").bins
    assert [log_of(prices(100), "price", bins=bins).n_states for bins in (None, 8)] == [100, 8]


@slow
def test_an_environment_gives_a_plan_by_way_of_an_estimate():
    env = Matching(spaces.MultiDiscrete([3, 2]), lambda seen: seen[1])
    log = estimate_environment(env, 500)
    learned = gata.fit([log], "model")
    assert learned.solve(log).act({"observation1": [0, 1]}).tolist() == [0, 1]
    for refusing in (learned.solve, domains.read_log, solve):
        with pytest.raises(InputError, match="estimate_environment"):
            refusing(env)


@slow
def test_a_policys_table_gives_the_edges_of_its_bins():
    log, asked = log_of(prices(1000), "price", bins=5), np.arange(-5, 1005)
    for plan in (gata.fit([log], "model").solve(log), solve(log)):
        table = plan.to_frame()
        rows = pd.IntervalIndex.from_arrays(table["price_from"], table["price_below"], "left").get_indexer(asked)
        assert rows.tolist() == log.state_numbers({"price": asked}).tolist()
        assert table["action"][rows].tolist() == plan.act({"price": asked}).tolist()


@slow
def test_a_reward_that_never_varies_says_nothing_of_the_features():
    learned = gata.fit([gymnasium.make("MountainCar-v0")], "model", steps=2000)
    assert set(verdicts(learned).values()) == {"too few to tell"}
    assert learned.features == ("observation0", "observation1")
