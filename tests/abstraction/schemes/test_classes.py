from itertools import combinations_with_replacement

import numpy as np
import pytest

from abstraction import FIVE_CLASSES, MDP, SizeLimitError, abstract, check, evaluate, precise, solve, true_loss
from benchmarks import models
from tests.abstraction.schemes.oracle import blocks_of, dense, deterministic, loops, refines, tied_model

SAFE = FIVE_CLASSES[:4]


def q_pi_example(**others):
    return deterministic([[0], [0], [2]], [[0], [1], [0.5]], 0.5, **others)


def test_q_pi_can_be_coarser_than_model():
    assert abstract(q_pi_example(), "model").n_states == 3
    assert abstract(q_pi_example(), "q_pi").labels.tolist() == [0, 1, 1]


def test_q_pi_is_not_fooled_by_its_first_policies(monkeypatch):
    """States 0 and 1 differ only if state 2 takes its bad action, which only the spanning list then tries."""
    monkeypatch.setattr("abstraction.schemes.classes.q_pi._RANDOM_POLICIES", 0)
    mdp = deterministic([[2, 2], [3, 3], [3, 3], [3, 3]], [[1, 1], [1, 1], [0, -1], [0, 0]], 0.5)
    assert abstract(mdp, "q_star").n_states == 3
    assert abstract(mdp, "q_pi").n_states == 4
    assert check(mdp, [0, 0, 1, 2], "q_pi").states == (0, 1)


def test_q_pi_cut_short_gives_the_model_partition(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_Q_PI_WORK", "1")
    phi = abstract(q_pi_example(), "q_pi")
    assert phi.n_states == 3
    assert "work limit" in phi.status
    assert "perhaps not the coarsest" in phi.status
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_Q_PI_WORK"):
        check(q_pi_example(), [0, 1, 1], "q_pi")


def test_q_pi_under_a_horizon_gives_the_model_partition():
    mdp = q_pi_example(horizon=4)
    phi = abstract(mdp, "q_pi")
    assert phi.n_states == 3
    assert "perhaps not the coarsest" in phi.status
    assert "1 step to go" in check(mdp, [0, 1, 1], "q_pi").witness


def test_pi_star_can_lose():
    mdp = deterministic([[1, 0], [1, 0]], [[0, 1], [2, 3]], 0.9)
    phi = abstract(mdp, "pi_star")
    lifted = phi.lift(solve(phi.mdp))
    assert (phi.n_states, phi.epsilon_bound) == (1, None)
    assert true_loss(mdp, lifted)[0] == pytest.approx(8)
    assert lifted.loss_bound >= 8


def test_actions_that_differ_by_rounding_are_both_optimal():
    assert abstract(loops([[0.1 + 0.2, 0.3], [0.3, 0.1 + 0.2]]), "pi_star").n_states == 1


def test_a_common_action_passes_the_check_though_abstract_splits():
    mdp = loops([[1, 1], [0, 1]])
    assert abstract(mdp, "a_star").n_states == 2
    assert check(mdp, [0, 0], "a_star")


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "metric"])
def test_closeness_does_not_chain(scheme):
    mdp = loops([[0], [0.6], [1.2]], discount=0)
    phi = abstract(mdp, scheme, epsilon=1)
    assert phi.n_states == 2
    assert check(mdp, phi, scheme, 1)
    assert check(mdp, [0, 0, 0], scheme, 1).states == (0, 2)


def test_twins_stay_together_beside_a_near_stranger():
    """In the first column the stranger's window ends between the twins; the second column shows that it is one."""
    mdp = loops([[0, 9], [0.99, 0], [1.01, 0]], discount=0)
    assert abstract(mdp, "q_star", epsilon=1).labels.tolist() == [0, 1, 1]


def test_the_q_star_bound():
    assert abstract(loops([[0], [1]], 0.9), "q_star", epsilon=0.5).epsilon_bound == pytest.approx(100)
    assert abstract(loops([[0], [1]], 1, horizon=3), "q_star", epsilon=0.5).epsilon_bound == pytest.approx(9)
    assert abstract(loops([[0], [0]], 1), "q_star").epsilon_bound is None


def test_at_discount_one_q_star_can_lose_and_the_bound_says_so():
    moves = np.array([[[0, 1], [1, 0]], [[0, 1], [0, 0]]])
    phi = abstract(MDP(moves, [[0, 0], [0, 1]], 1, ends=[[0, 0], [0, 1]]), "q_star")
    assert phi.n_states == 1
    assert phi.lift(solve(phi.mdp)).loss_bound == pytest.approx(1)


@pytest.mark.parametrize("scheme", [*FIVE_CLASSES, "homomorphism"])
@pytest.mark.parametrize("scale", [1e-12, 0.7, 1e12])
def test_neither_numbering_nor_scale_matters(scheme, scale):
    mdp = tied_model(3, n_states=12)
    old = np.random.default_rng(0).permutation(12)
    changed = models.shuffled(mdp.replace(rewards=mdp.rewards * scale), seed=0)
    assert blocks_of(abstract(changed, scheme).labels) == blocks_of(abstract(mdp, scheme).labels[old])


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", SAFE)
def test_values_that_decay_to_nothing_lose_nothing(scheme):
    for mdp in (models.chain(70).replace(discount=0.6), models.corner_grid(8).replace(discount=0.1)):
        phi = abstract(mdp, scheme)
        earned = evaluate(mdp, phi.lift(solve(phi.mdp, 1e-12)), 1e-12).v
        assert phi.n_states == abstract(mdp.replace(discount=0.9), scheme).n_states
        assert (solve(mdp, 1e-12).v - earned).max() <= 1e-9
        assert check(mdp, phi, scheme)


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", FIVE_CLASSES[2:])
def test_numbering_does_not_matter_where_values_fall_through_the_tolerance(scheme):
    mdp = models.corner_grid(60).replace(discount=0.8)
    old = np.random.default_rng(0).permutation(mdp.n_states)
    assert blocks_of(abstract(models.shuffled(mdp), scheme).labels) == blocks_of(abstract(mdp, scheme).labels[old])


def test_one_solve_serves_many_calls(monkeypatch):
    mdp = tied_model(1)
    best, wanted = precise(mdp), abstract(mdp, "q_star").labels
    worst = evaluate(mdp, precise(mdp.replace(rewards=-mdp.rewards)).policy, 1e-12)
    assert (abstract(mdp, "q_star", solution=worst).labels == wanted).all()
    monkeypatch.delattr("abstraction.schemes.problem.precise")
    assert (abstract(mdp, "q_star", solution=best).labels == wanted).all()
    assert check(mdp, wanted, "a_star", 0.1, solution=best)


@pytest.mark.parametrize("epsilon", [0, 0.004, 0.3])
def test_many_states_with_few_values_group_as_a_plain_walk_would(epsilon):
    rng = np.random.default_rng(0)
    values = rng.choice(np.append(rng.random(40), 0.5 + 1e-6 * np.arange(5)), 2000)
    wanted, lowest = np.zeros(2000, int), -np.inf
    for state in np.argsort(values):
        if values[state] > lowest + epsilon:
            lowest, block = values[state], state
        wanted[state] = block
    mdp = models.from_outcomes(np.zeros((2000, 1, 1)), 1.0, values[:, None], 0)
    assert blocks_of(abstract(mdp, "q_star", epsilon=epsilon).labels) == blocks_of(wanted)


@pytest.mark.parametrize("scheme", [*SAFE, "homomorphism"])
def test_a_huge_penalty_does_not_hide_small_rewards(scheme):
    phi = abstract(loops([[0.5, 0, -1e10], [0, 0.25, -1e10]]), scheme)
    assert phi.lift(solve(phi.mdp)).policy.tolist() == [0, 1]


def test_a_long_horizon_costs_only_the_stages_that_differ():
    assert abstract(loops([[1, 0], [1, 0], [1, 0.5]], 1, horizon=10**9), "q_star").labels.tolist() == [0, 0, 1]


def jittered(seed, discount, horizon):
    """Three copies of each state of a tied model, whose probabilities differ in the ninth or tenth digit."""
    rng, core = np.random.default_rng(seed), tied_model(seed, 3 + seed % 5, 2 + seed % 2)
    moves = np.dstack([np.tile(dense(core) / 3, (3, 1, 3)), np.tile(core.ends, (3, 1))])
    moves[..., -1] += 0.1 * (discount == 1 and horizon is None)
    moves += (moves > 0) * rng.uniform(-1, 1, moves.shape) * rng.choice([1e-10, 3e-10, 1e-9, 2e-9])
    moves /= np.maximum(moves.sum(axis=2, keepdims=True), 0.5)
    rewards, legal = np.tile(core.rewards, (3, 1)), np.tile(core.available, (3, 1))
    return MDP(moves[..., :-1], rewards, discount, available=legal, ends=moves[..., -1], horizon=horizon)


@pytest.mark.compiled
@pytest.mark.parametrize(("discount", "horizon"), [(0.5, None), (0.99, None), (1, None), (1, 40), (0.9, 8)])
def test_the_order_of_the_classes_survives_rounded_probabilities(discount, horizon):
    merged = 0
    for seed in range(40):
        mdp = jittered(seed, discount, horizon)
        best, found = precise(mdp), {scheme: abstract(mdp, scheme).labels for scheme in FIVE_CLASSES}
        merged += found["model"].max() + 1 < mdp.n_states
        for finer, coarser in combinations_with_replacement(FIVE_CLASSES, 2):
            assert refines(found[finer], found[coarser]), (seed, finer, coarser)
            assert check(mdp, found[finer], coarser, solution=best), (seed, finer, coarser)
    assert merged > 20


@pytest.mark.parametrize("scheme", FIVE_CLASSES[:4])
def test_rounding_that_adds_up_over_an_episode_parts_no_states_but_a_real_difference_does(scheme):
    stay = 0.99 + np.array([0, 5e-10, 2e-8])
    mdp = MDP(np.diag(stay)[:, None], np.ones((3, 1)), 1, ends=1 - stay[:, None])
    assert abstract(mdp, scheme).labels.tolist() == [0, 0, 1]
    assert check(mdp, [0, 0, 1], scheme)
    assert not check(mdp, [0, 0, 0], scheme)
