import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest

import softhom
from abstraction import InputError, abstract, estimate_model, evaluate, solve


def test_shares_means_and_ends():
    mdp = estimate_model([0] * 4, [0] * 4, [-1, -9, 0, 0], [0, 0, np.nan, 7], [0, 0, 1, 1], discount=0.9).mdp
    assert (mdp.transitions[0, 0], mdp.ends[0, 0], mdp.rewards[0, 0]) == (0.5, 0.5, -2.5)


def test_unseen_pairs_are_reported_and_never_taken():
    estimate = estimate_model([0], [0], [-1], [1], discount=0.9, action_names=["a", "b"])
    assert estimate.unseen.to_numpy().tolist() == [[0, "b"], [1, "a"], [1, "b"]]
    assert estimate.to_frame()["count"].tolist() == [1, 0, 0, 0]
    assert solve(estimate.mdp).v == pytest.approx([-10, -10])
    assert not estimate.mdp.available[:, 1].any()


def test_an_estimate_is_a_model_that_keeps_its_counts():
    estimate = estimate_model([0, 1, 1], [0, 0, 0], [0, 3, 5], [1, 0, 0], [0, 1, 1], discount=0.9, start=0)
    changed = pickle.loads(
        pickle.dumps(estimate.replace(discount=0.5).with_features(lambda f: {"far": f["state"] > 0}))
    )
    assert (changed.counts.tolist(), changed.steps.rewards.tolist()) == ([[1], [2]], [0, 3, 5])
    assert evaluate(changed, solve(changed)).start_value == pytest.approx(2)
    assert abstract(changed, "q_star").n_states == 2
    with pytest.raises(InputError, match="come from its counts"):
        estimate.replace(rewards=[[0], [0]])


@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (1, 5)])
def test_a_step_that_is_sometimes_cut_off_is_no_cheap_exit(discount, horizon):
    # The road costs 3. The swamp costs 2, and once of twice the log stops in a state of which it says no more.
    steps = [0, 0, 0], [0, 1, 1], [-3, -2, -2], [0, 0, 1], [1, 1, 0]
    best = solve(estimate_model(*steps, truncated=[0, 0, 1], discount=discount, horizon=horizon))
    assert (best.start_value, best.policy[0]) == (pytest.approx(-3), 0)


def test_a_reward_before_a_cut_counts_and_none_is_made_up_after_it():
    assert solve(estimate_model([0], [0], [5], [1], discount=0.9)).start_value == pytest.approx(5)


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_start_is_where_episodes_began_in_any_order(seed, labelled):
    rng, rows = np.random.default_rng(seed), []
    firsts = rng.integers(3, size=30)
    for episode, state in enumerate(firsts):
        for left in range(rng.integers(6), -1, -1):
            arrival, ends = rng.integers(6), left == 0 and rng.random() < 0.5
            rows.append((state, rng.integers(2), 0, arrival, ends, left == 0 and not ends, episode))
            state = arrival
    *steps, truncated, episodes = rng.permutation(rows).T
    estimate = estimate_model(*steps, truncated=truncated, episodes=episodes if labelled else None, discount=0.9)
    assert estimate.mdp.start == pytest.approx(np.bincount(firsts, minlength=6) / 30)


def test_labelled_episodes_may_stop_unmarked_even_where_they_began():
    estimate = estimate_model([0, 2, 1, 1], [0] * 4, [0] * 4, [1, 1, 0, 2], episodes=list("abba"), discount=0.9)
    assert estimate.mdp.start.tolist() == [0.5, 0, 0.5]
    assert estimate_model([1, 0], [0, 0], [0, 0], [0, 1], episodes=[7, 7], discount=0.9).mdp.start.tolist() == [0, 1]


def test_a_deterministic_table_is_not_taken_for_episodes():
    # Left and right in a corridor whose right end is the exit. The rows balance as if an episode began beside it.
    steps = [0, 0, 1, 1, 2, 2], [1, 0] * 3, [-1] * 6, [1, 0, 2, 0, 0, 1], [0, 0, 0, 0, 1, 0]
    assert estimate_model(*steps, discount=0.9).mdp.start == pytest.approx([1 / 3] * 3)


def test_counts_stand_for_repeated_rows():
    mdp = estimate_model([0] * 3, [0, 0, 1], [4, 0, -9], [0] * 3, [1, 0, 0], counts=[1, 3, 0], discount=0.9).mdp
    assert (mdp.ends.tolist(), mdp.rewards.tolist(), mdp.available.tolist()) == ([[0.25, 0]], [[1, 0]], [[True, False]])


def test_a_learned_source_starts_where_its_environment_resets():
    lake = gymnasium.make("FrozenLake-v1", desc=["FSFG"], is_slippery=False, max_episode_steps=3)
    steps = softhom.collect(lake, 2000)
    for experience in (lake, steps.to_frame().sample(frac=1, random_state=0)):
        assert softhom.learn_source(experience, 0.5, samples=2000).start == pytest.approx([0, 1, 0], abs=0.002)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([0, 1], [0], [1], [0]), "states has shape"),
        (([0.5], [0], [1], [0]), "state 0.5"),
        (([0], [0], [np.nan], [0]), "reward of step 0"),
        (([0], [0], [1], [0], ["no"]), "terminated"),
        (([10**12], [0], [1], [0]), "past the limit"),
        (([], [], [], []), "at least one step"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises(InputError, match=message):
        estimate_model(*columns, discount=0.9)


def test_a_learned_source_does_not_drop_a_time_that_matters():
    steps = pd.DataFrame({"t": [0, 1] * 4, "x": 0, "action": 0, "reward": [0, 5] * 4, "next_x": 0})
    with pytest.raises(InputError, match="depend on the column 't'"):
        softhom.learn_source(steps)
    assert softhom.learn_source(steps.assign(t=[0, 0, 1, 1] * 2)).rewards.item() == 2.5
