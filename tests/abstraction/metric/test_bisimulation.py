import numpy as np
import pytest
import scipy.sparse as sp

from abstraction import MDP, ConvergenceError, InputError, SizeLimitError, distances, solve
from abstraction.metric import pair_game
from abstraction.metric.bisimulation import Clusters
from tests.abstraction.metric.by_pot import distances_by_pot


def tied_model(seed, n=6, n_actions=2, discount=0.6, **others):
    """Chances in small whole ratios and rewards in halves, so that transport problems are degenerate."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(3, size=(n, n_actions, n + 1)) * (rng.random((n, n_actions, n + 1)) < 0.7)
    weights[..., 0] += weights.sum(axis=2) == 0
    chances = weights / weights.sum(axis=2, keepdims=True)
    rewards = rng.integers(-2, 3, (n, n_actions)) / 2
    return MDP(chances[..., :n], rewards, discount, ends=chances[..., n], **others)


def loops(rewards, discount, **others):
    rewards = np.reshape(rewards, (len(rewards), -1))
    return MDP(np.repeat(np.eye(len(rewards))[:, None], rewards.shape[1], axis=1), rewards, discount, **others)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("discount", "horizon"), [(0, None), (0.7, None), (1, 4), (0.3, 30)])
def test_agrees_with_pot(seed, discount, horizon):
    mdp = tied_model(seed, discount=discount, horizon=horizon)
    assert distances(mdp) == pytest.approx(distances_by_pot(mdp), abs=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-9])
def test_the_stated_accuracy_is_true(tol):
    mdp = tied_model(0, n=20, discount=0.8)
    assert np.abs(distances(mdp, tol=tol) - distances_by_pot(mdp, tol / 100)).max() <= tol


def test_plain_backups_finish_when_jumps_go_wrong(monkeypatch):
    monkeypatch.setattr(pair_game.PairGame, "_jump", lambda self, d, residual: 0 * d)
    assert distances(loops([0, 1], 0.5))[0, 1] == pytest.approx(2, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_loops_lie_apart_by_their_values_at_any_scale(scale):
    assert distances(loops([0, scale], 0.999))[0, 1] == pytest.approx(1000 * scale, rel=1e-9, abs=0)


@pytest.mark.parametrize("seed", range(4))
def test_with_illegal_actions_it_is_a_pseudometric_that_bounds_values(seed):
    legal = np.random.default_rng(seed).random((6, 3)) < 0.7
    legal[:, 0] |= ~legal.any(axis=1)
    mdp = tied_model(seed, n_actions=3, available=legal)
    d, v = distances(mdp), solve(mdp).v
    assert (np.abs(v[:, None] - v) <= d + 3e-6).all()
    assert (d[:, None, :] <= d[:, :, None] + d[None] + 3e-6).all()
    assert (d[(legal[:, None] != legal).any(axis=2)] >= mdp.reward_scale).all()


def test_two_models_are_matched_by_action_name():
    left, right = tied_model(0, actions=["a", "b"]), tied_model(1, n=4, actions=["a", "b"])
    union = MDP(
        sp.block_diag([left.transitions, right.transitions]),
        np.vstack([left.rewards, right.rewards]),
        left.discount,
        ends=np.vstack([left.ends, right.ends]),
    )
    moves = right.transitions.toarray().reshape(4, 2, 4)
    swapped = MDP(moves[:, ::-1], right.rewards[:, ::-1], 0.6, actions=["b", "a"], ends=right.ends[:, ::-1])
    assert distances(left, swapped) == pytest.approx(distances_by_pot(union)[:6, 6:], abs=1e-6)


def test_closeness_does_not_chain():
    assert len(set(Clusters(loops([0, 0.6, 1.2], 0)).labels(1))) == 2


@pytest.mark.parametrize("epsilon", [0.5, 2, 2.5, 3])
def test_blocks_lie_within_epsilon_and_none_can_merge(epsilon):
    mdp = tied_model(5, n=8)
    labels, d = Clusters(mdp).labels(epsilon), distances(mdp)
    for one in set(labels):
        for other in set(labels):
            members = np.isin(labels, [one, other])
            assert (d[members][:, members].max() <= epsilon + 1e-6) == (one == other)


def test_epsilon_zero_merges_bisimilar_states_with_equal_legal_actions():
    swap = MDP(np.array([[[0, 1, 0]], [[1, 0, 0]], [[0, 0, 1]]]), [[0.1 + 0.2], [0.3], [0.31]], 0.9)
    assert Clusters(swap).labels(0).tolist() == [0, 0, 1]
    assert Clusters(loops([[1, 1], [1, 1]], 0.5, available=[[True, True], [True, False]])).labels(99).tolist() == [0, 1]
    assert Clusters(loops([1], 0.5)).labels(0).tolist() == [0]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: distances(loops([0, 0], 1)), InputError, "discount 1"),
        (lambda: distances(loops([0], 0.5), loops([0], 0.6)), InputError, "discount=0.5"),
        (lambda: distances(loops([0], 0.5), loops([0], 0.5, actions=["x"])), InputError, "matched by name"),
        (lambda: distances(loops([0], 0.5), 1e-3), InputError, "tol by name"),
        (lambda: distances(loops([0], 0.5), tol=0), InputError, "positive"),
        (lambda: distances(loops([0, 1], 0.5), tol=1e-20), ConvergenceError, "Floating point"),
        (lambda: Clusters(loops([0], 0.5)).labels(-1), InputError, "Epsilon"),
        (lambda: distances(MDP(sp.eye_array(10**4), np.zeros((10**4, 1)), 0.5)), SizeLimitError, "pairs of states"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()
