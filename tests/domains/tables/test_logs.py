from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import pytest

import domains
from abstraction import InputError, solve

MOVES = "state,action,next_state,reward,terminated"
STEPS = "episode,observation,action,reward,terminated"


def value(table, discount=0.5, **options):
    return solve(domains.read_log(table, discount, **options), 1e-9).start_value


@pytest.mark.parametrize(
    "text",
    [
        f"episode,{MOVES} | 1,a,go,b,0,false | 2,a,go,b,0,false | 1,b,go,,4,true | 2,b,go,,4,true",
        f"{MOVES} | b,go,,4,true | b,go,,4,true | a,go,b,0,false | a,go,b,0,false",
        "step,state,action,next_state,reward | 1,b,go,c,4 | 0,a,go,b,0 | 2,c,go,c,0 | 0,a,go,b,0",
        f"{MOVES},start | b,go,,4,true,false | a,go,b,0,false,true",
        f"{STEPS} | 1,a,go,0,false | 1,b,go,4,true",
        f"{STEPS} | 1,a,go,0,false | 2,a,go,0,false | 2,b,go,4,true | 1,b,go,4,true",
        f"{STEPS} | 1,a,go,0,false | 1,b,go,4,true | 1,c,,,",
        f"{STEPS} | 1,a,go,0,false | 1,b,go,4,false | 1,c,,,true",
        f"{STEPS} | 1,a,go,0,false | 1,b,go,4,true | 2,a,go,0,false | 3,a,go,0,false | 3,b,go,4,true",
        f"t,{STEPS} | 1,1,b,go,4,true | 0,2,a,go,0,false | 0,1,a,go,0,false | 1,2,b,go,4,true",
        f"seed,{STEPS} | 1,1,a,go,0,false | 2,1,a,go,0,false | 1,1,b,go,4,true | 2,1,b,go,4,true",
        f"step,{STEPS} | 0,1,a,go,0,false | 1,1,b,go,4,true | 0,2,a,go,0,false | 1,2,b,go,9,false | 5,2,c,go,0,true",
        "obs,action,reward,terminal,timeout | a,go,0,0,1 | a,go,0,0,0 | b,go,4,1,0 | a,go,0,0,0 | b,go,4,1,0",
        "step,obs_0,obs_1,action,reward,terminal,epsilon | 0,0,7,go,0,0,0.9 | 1,1,7,go,4,1,0.8 | 0,0,7,go,0,0,0.7",
        "observation,action,reward,discount,is_first,is_last,is_terminal | "
        "a,0,0,1,1,0,0 | b,0,4,0,0,0,0 | c,0,0,0,0,1,1",
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_log_starts_where_its_episodes_began(saved, text, as_frame):
    assert value(pd.read_csv(saved(text)) if as_frame else saved(text)) == pytest.approx(2)


@pytest.mark.parametrize(
    "text",
    [
        f"{MOVES},truncated | home,road,town,-3,true,false | home,swamp,bog,-2,false,true",
        f"{MOVES} | home,road,,-3,true | home,swamp,bog,-1,false | bog,wade,fen,0,false",
        f"{MOVES},truncated | home,road,,-3,true,false | home,swamp,,-2,false,true",
        f"{STEPS} | 1,home,road,-3,true | 2,home,swamp,-1,false | 2,bog,wade,0,false",
    ],
)
@pytest.mark.parametrize(("discount", "horizon"), [(1, None), (1, 9), (0.9, None)])
def test_where_a_log_stops_there_is_no_free_exit(saved, text, discount, horizon):
    estimate = domains.read_log(saved(text), discount, horizon=horizon)
    best = solve(estimate)
    assert (best.start_value, estimate.actions[best.act({"state": "home", "observation": "home"})[0]]) == (
        pytest.approx(-3),
        "road",
    )


@pytest.mark.parametrize(
    ("text", "ended", "cut"),
    [
        ("s,a,sp,r | a,go,goal,-1 | a,go,goal,-1", -1, -2),
        ("episode,s,a,r | 1,a,go,1 | 1,a,go,1", 4 / 3, 2),
    ],
)
def test_a_log_without_flags_is_asked_how_it_stops(saved, text, ended, cut):
    with pytest.raises(InputError, match="stops=terminated"):
        domains.read_log(saved(text))
    assert [value("table.csv", stops=stops) for stops in ("terminated", "truncated")] == pytest.approx([ended, cut])


@pytest.mark.parametrize("text", ["s,a,sp,r,done | a,go,a,1,0 | a,go,a,1,1", "s,a,r,done | a,go,1,0 | a,go,1,1"])
def test_done_alone_is_read_once_the_user_says_what_it_means(saved, text):
    with pytest.raises(InputError, match=r"--column terminated=done.*--column truncated=done"):
        domains.read_log(saved(text))
    assert [value("table.csv", columns={role: "done"}) for role in ("terminated", "truncated")] == pytest.approx(
        [4 / 3, 2]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{STEPS} | 1,b,go,4,true | 1,a,go,0,false", "row 2.*has later rows"),
        ("t,s,a,r,terminal | 0,a,go,0,0 | 0,a,go,0,0 | 1,b,go,4,1 | 1,b,go,4,1", "two rows have this step"),
        ("episode,x,y,action,reward,terminated | 1,0,0,go,1,true", "--column state=x,y"),
        ("id,s,a,r,terminal | 7,a,go,0,0 | 8,a,go,0,0 | 7,b,go,4,1 | 8,b,go,4,1", "--column episode=id"),
        ("episode,state,mood,action,reward,terminated | 1,0,0,go,1,true", "--column state=state,mood"),
    ],
)
def test_steps_whose_order_or_state_is_unclear_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        domains.read_log(saved(text))


def timed_log(name, n_episodes, reward, seed=0):
    """Episodes of three steps in one state."""
    rng, times = np.random.default_rng(seed), np.tile(range(3), n_episodes)
    rewards = reward(times, rng)
    return pd.DataFrame(
        {name: times, "state": "a", "action": "go", "next_state": "a", "reward": rewards, "truncated": times == 2}
    )


@pytest.mark.parametrize(
    "log",
    [
        timed_log("t", 1, lambda t, rng: t),
        timed_log("step", 2, lambda t, rng: t),
        timed_log("time", 200, lambda t, rng: t + rng.normal(size=len(t))),
        timed_log("t", 100, lambda t, rng: np.arange(len(t))).assign(t=range(300)),
        timed_log("task_id", 200, lambda t, rng: rng.binomial(1, 0.2 + 0.3 * t)),
        timed_log("t", 100, lambda t, rng: 1).rename(columns={"truncated": "terminated"}),
    ],
)
def test_a_column_that_matters_is_not_dropped(saved, log):
    for table in (log, saved(log.to_csv(index=False))):
        with pytest.raises(InputError, match=f"depend on it.*--column state=state,{log.columns[0]}"):
            domains.read_log(table)


def test_time_becomes_a_feature_or_is_averaged_over_as_the_user_says(saved):
    log = timed_log("t", 2, lambda t, rng: 4 * t)
    for table in (log, saved(log.to_csv(index=False))):
        assert value(table, columns={"state": ["state", "t"]}) == pytest.approx(0 + 4 / 2 + 8 / 4)
        assert value(table, columns={"step": "t"}) == pytest.approx(8)


def test_a_single_episode_whose_last_step_pays_more_raises_the_question(saved):
    with pytest.raises(InputError, match="column 't'"):
        domains.load(saved("t,state,action,next_state,reward,terminated | 0,a,go,a,0,false | 1,a,go,a,5,true"))


@pytest.mark.parametrize("seed", range(20))
def test_a_time_that_does_not_matter_is_left_out(seed):
    noise = [lambda t, rng: rng.standard_cauchy(len(t)), lambda t, rng: rng.random(len(t)) < 0.01][seed % 2]
    assert domains.read_log(timed_log("t", 20 + 30 * seed, noise, seed)).feature_names == ("state",)


@pytest.fixture(scope="module")
def episodes():
    """Random episodes on the slippery lake as Minari holds them, many of them cut off by a time limit."""
    env, rng, found = gymnasium.make("FrozenLake-v1", max_episode_steps=6), np.random.default_rng(0), []
    for seed in range(1500):
        seen, steps = [env.reset(seed=seed)[0]], []
        while not steps or not any(steps[-1][2:]):
            observation, *outcome, _ = env.step(action := int(rng.integers(4)))
            seen.append(observation)
            steps.append((action, *outcome))
        names = ("actions", "rewards", "terminations", "truncations")
        found.append(
            SimpleNamespace(
                observations=np.array(seen), **dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True))
            )
        )
    return found


def test_the_arrays_of_minari_and_d3rlpy_give_the_steps_that_were_taken(episodes):
    def counted(estimate):
        states = estimate.mdp.features.iloc[:, 0].to_numpy()
        rows = np.c_[states[estimate.steps.states], estimate.steps.actions, states[estimate.steps.successors]]
        assert estimate.mdp.start[0] == 1
        return sorted(map(tuple, np.c_[rows, estimate.steps.ended].tolist()))

    def taken(with_cuts):
        return sorted(
            (e.observations[i], e.actions[i], e.observations[i + (not e.terminations[i])], e.terminations[i])
            for e in episodes
            for i in range(len(e.actions))
            if with_cuts or e.terminations[i] or not e.truncations[i]
        )

    minari = SimpleNamespace(iterate_episodes=lambda: iter(episodes))
    for source in (minari, episodes, [vars(episode) for episode in episodes]):
        assert counted(domains.read_log(source)) == taken(with_cuts=True)
    d3rlpy = [
        SimpleNamespace(
            observations=e.observations[:-1, None].astype("f4"),
            actions=e.actions[:, None],
            rewards=e.rewards[:, None],
            terminated=bool(e.terminations[-1]),
        )
        for e in episodes
    ]
    flat = {
        "observations": np.concatenate([e.observations[:-1] for e in episodes]),
        **{name: np.concatenate([vars(e)[name] for e in episodes]) for name in ("actions", "rewards")},
        "terminals": np.concatenate([e.terminations for e in episodes]).astype(float),
        "timeouts": np.concatenate([e.truncations for e in episodes]),
    }
    times = {"t": np.concatenate([range(len(e.actions)) for e in episodes])}
    shuffled = pd.DataFrame(flat | times).assign(episode=np.cumsum(times["t"] == 0)).sample(frac=1, random_state=0)
    for source in (SimpleNamespace(episodes=d3rlpy), flat, flat | times, shuffled):
        assert counted(domains.read_log(source)) == taken(with_cuts=False)


@pytest.mark.parametrize(
    ("observations", "features"),
    [
        (np.array([[0, 5], [1, 5], [2, 5]]), ("observation0", "observation1")),
        ({"x": np.arange(3), "goal": {"y": np.ones(3)}}, ("x", "goal_y")),
        ((np.arange(3), np.ones(3)), ("observation0", "observation1")),
    ],
)
def test_the_parts_of_observations_are_features(observations, features):
    steps = {"observations": observations, "actions": [0, 0], "rewards": [0, 4], "terminations": [False, True]}
    assert (domains.load(steps).feature_names, value([steps])) == (features, pytest.approx(2))
    with pytest.raises(InputError, match="lengths"):
        domains.read_log(steps | {"actions": [0]})


def test_arrays_that_numpy_saved_are_read_but_never_unpickled(tmp_path):
    steps = {"observations": [0, 1], "actions": [0, 0], "rewards": [0, 4], "terminals": [0, 1]}
    np.savez(tmp_path / "steps.npz", **steps)
    assert solve(domains.load(tmp_path / "steps.npz", 0.5)).start_value == pytest.approx(2)
    np.savez(tmp_path / "steps.npz", **steps | {"observations": np.array([{}, {}])})
    with pytest.raises(InputError, match="cannot be read"):
        domains.load(tmp_path / "steps.npz")
