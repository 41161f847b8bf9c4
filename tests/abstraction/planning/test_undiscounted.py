import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import domains
from abstraction import MDP, UnboundedValueError, counting, evaluate, precise, solve, true_loss
from abstraction.planning.methods.discounted import METHODS
from tests.abstraction.planning.oracles import (
    deterministic,
    exact_error,
    from_successors,
    policies,
    programmed_optimum,
    side_by_side,
    slippery,
    small_model,
    totals,
)


@pytest.mark.parametrize(
    ("mdp", "values"),
    [
        (MDP([[[0.5]]], [[-1]], 1, ends=[[0.5]]), [-2]),
        (deterministic([[(0, -1), (None, -5)]]), [-5]),
        (deterministic([[(0, -1e-20), (None, -5)]]), [-5]),
        (deterministic([[(0, 0), (None, -5)]]), [0]),
        (deterministic([[(1, 0), (0, 0)], [(1, 0), (None, 1)]]), [1, 1]),
        (deterministic([[(1, 2), (None, 0)], [(0, -3), (None, 0)]]), [2, 0]),
        (deterministic([[(1, 1), (None, 0)], [(0, -1), (None, 0)]]), [1, 0]),
        (deterministic([[(1, 0.1)], [(2, 0.2)], [(0, -0.3), (None, 7)]]), [7.3, 7.2, 7]),
        (deterministic([[(0, 0), (1, 1)], [(None, -3)]]), [0, -3]),
    ],
)
def test_the_policy_earns_the_known_value(mdp, values):
    best = solve(mdp)
    assert_allclose(best.v, values, atol=1e-12)
    assert_allclose(evaluate(mdp, best).v, values, atol=1e-12)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([[(0, 1)]], "state 0, an end component pays more"),
        ([[(0, 0)], [(1, 1e-9), (None, 5)]], "state 1, an end component pays more"),
        ([[(1, 3), (None, 0)], [(0, -2), (None, 0)]], "an end component pays more"),
        ([[(1, 0)], [(1, -1)]], "state 0, no policy ends"),
        ([[(None, 0)], [(2, 1)], [(1, -1)]], "no limit"),
        ([[(None, 0)], [(2, 2)], [(1, -1), (2, -1)]], "pays more"),
        ([[(1, 1), (None, -5)], [(0, -1), (None, -5)]], "no limit"),
    ],
)
def test_values_that_are_not_finite(steps, cause):
    with pytest.raises(UnboundedValueError, match=cause):
        solve(deterministic(steps))


def test_a_costly_loop_is_an_infinite_loss():
    mdp = deterministic([[(0, -1), (None, -5)], [(0, 0), (None, 1)], [(None, 2)]], start=2)
    earned = evaluate(mdp, [0, 0, 0])
    assert_array_equal(earned.q, [[-np.inf, -5], [-np.inf, 1], [2, -np.inf]])
    assert earned.start_value == 2
    assert true_loss(mdp, earned) == (np.inf, 0)


@pytest.mark.parametrize("size", [8, pytest.param(90_000, marks=pytest.mark.compiled)])
@pytest.mark.parametrize("steps", [[1], [-1, 1], [-1, 1, -200, 200]])
def test_the_mean_reward_of_a_chain_is_told_from_zero_under_any_shaping(size, steps):
    successors = (np.arange(size)[:, None, None] + steps) % size
    potential = np.random.default_rng(3).integers(-999, 1000, size) / 512
    shaping = potential[successors].mean(axis=2) - potential[:, None]

    def earned(mean):
        return evaluate(from_successors(successors, 1 / len(steps), shaping + mean, 1), np.zeros(size, int)).v

    for mean in 1e-5, 1e-10:
        assert (earned(-mean) == -np.inf).all()
        with pytest.raises(UnboundedValueError, match="pays more"):
            earned(mean)
    with pytest.raises(UnboundedValueError, match="by turns"):
        earned(0)


@pytest.mark.compiled
def test_a_named_method_that_never_meets_the_gaining_loop_still_ends():
    moves = np.array([[0, 16, 0, 0], [0, 0, 16, 0], [1, 0, 15, 0], [16, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 12]])
    more = np.array([[0, 0, 0, 16], [0, 4, 0, 4], [0, 0, 16, 0], [8, 0, 4, 4], [0, 8, 0, 8], [0, 4, 0, 8]])
    moves = np.vstack([moves, more]).reshape(4, 3, 4) / 16
    mdp = MDP(moves, [[1, 1, 1], [-1, 2, -2], [1, 0, 0], [2, 2, 0]], 1, ends=1 - moves.sum(axis=2))
    with pytest.raises(UnboundedValueError, match="pays more"):
        solve(mdp, method="gauss_seidel")


@pytest.mark.compiled
@pytest.mark.parametrize("length", [101, 110, 120, 130])
def test_a_policy_that_ends_after_a_billion_steps_is_evaluated(length):
    """A walk that drifts away from its prize, and is sure to win it all the same."""
    successors = np.clip(np.arange(length)[:, None, None] + [1, -1], 0, length - 1)
    mdp = from_successors(successors, [0.46, 0.54], np.arange(length)[:, None] // (length - 1), 1, [length - 1])
    earned = evaluate(mdp, np.zeros(length, int))
    assert abs(earned.v - 1).max() <= earned.error_bound <= 1e-6


def test_a_trap_that_costs_next_to_nothing_is_a_dead_end_beside_one_that_pays_at_times():
    steps = [[(0, -1e-20)] * 2, [(2, 1)] * 2, [(1, -2)] * 2, [(None, 3), (0, 9)]]
    assert_array_equal(solve(deterministic(steps)).v, [-np.inf, -np.inf, -np.inf, 3])


@pytest.mark.parametrize("pays", [(-1, 0), (-2, -1, 0, 0, 1), (-1, 0, 0, 0, 0, 0, 0, 2)])
@pytest.mark.compiled
def test_against_every_policy(pays):
    solved = 0
    for seed in range(50):
        mdp = small_model(seed, 1, pays)
        every = {policy: totals(mdp, policy) for policy in policies(mdp)}
        truth = np.nan_to_num(list(every.values()), nan=-np.inf, posinf=np.inf, neginf=-np.inf).max(axis=0)
        if any(np.isnan(values).any() for values in every.values()):
            continue
        policy, values = next(iter(every.items()))
        if values.max() < np.inf:
            assert_allclose(evaluate(mdp, np.array(policy)).v, values, atol=1e-9)
        if truth.max() in (-np.inf, np.inf):
            with pytest.raises(UnboundedValueError):
                solve(mdp)
            continue
        best, solved = solve(mdp), solved + 1
        assert_allclose(best.v, truth, rtol=0, atol=best.error_bound + 1e-14)
        assert_allclose(every[tuple(best.policy)], truth, atol=1e-9)
    assert solved >= 20


@pytest.mark.parametrize("length", [30, pytest.param(3000, marks=pytest.mark.compiled)])
def test_a_long_random_walk_has_a_true_bound(length):
    states = np.arange(length + 1)
    successors = np.clip(states[:, None, None] + [-1, 1], 0, length)
    costs = np.where(states % length, -1.0, 0)[:, None]
    best = solve(from_successors(successors, 0.5, costs, 1, final=[0, length]))
    assert exact_error(best.v, (-states * (length - states)).tolist()) <= best.error_bound <= 1e-6


@pytest.mark.compiled
def test_a_grid_of_costs_against_linear_programming():
    mdp = slippery(20, -np.random.default_rng(0).random(400), 1, final=[0, 207])
    assert_allclose(solve(mdp).v, programmed_optimum(mdp), atol=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(4))
def test_lakes_on_which_ties_abound(seed):
    holes = np.flatnonzero(np.random.default_rng(seed).random(255) < 0.08)
    mdp = slippery(16, np.arange(256) // 255.0, 1, final=[*holes, 255], ahead=1 / 3)
    best = solve(mdp)
    assert best.error_bound <= 1e-6
    assert_allclose(best.v, solve(mdp.replace(horizon=200_000)).v, atol=1e-5)
    assert true_loss(mdp, best) == (0, 0)


@pytest.mark.compiled
def test_a_lake_on_which_play_can_dawdle_for_ages():
    holes = np.flatnonzero(np.random.default_rng(0).random(899) < 0.1)
    mdp = slippery(30, np.arange(900) // 899.0, 1, final=[*holes, 899], ahead=1 / 3)
    best = solve(mdp)
    assert_allclose(best.v, solve(mdp.replace(discount=1 - 1e-11)).v, atol=1e-5)
    assert_allclose(evaluate(mdp, best).v, best.v, atol=1e-6)


@pytest.mark.compiled
def test_shaping_by_a_potential_shifts_the_values():
    mdp = slippery(12, np.arange(144) // 143.0, 1, final=[30, 77, 100, 143])
    potential = -np.random.default_rng(0).random(144)
    shaped = mdp.replace(rewards=mdp.rewards + (mdp.transitions @ potential).reshape(-1, 4) - potential[:, None])
    assert_allclose(solve(shaped).v, solve(mdp).v - potential, atol=1e-6)


@pytest.mark.parametrize("n_states", [60, pytest.param(120, marks=pytest.mark.compiled)])
def test_a_first_policy_that_takes_ages_to_end_is_left(n_states):
    states = np.arange(n_states)
    successors = np.clip(states[:, None, None] + [[1, -1], [1, -1]], 0, n_states - 1)
    forward = np.where(states[:, None] % 2 == [0, 1], 0.9, 0.01)
    mdp = from_successors(successors, np.dstack([forward, 1 - forward]), -np.ones((n_states, 2)), 1, [n_states - 1])
    assert_allclose(solve(mdp).v, solve(mdp.replace(horizon=1000)).v, atol=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("method", METHODS)
def test_every_method_at_discount_1(method):
    mdp = slippery(12, -np.random.default_rng(0).random(144), 1, final=[0, 77])
    assert_allclose(solve(mdp, method=method).v, programmed_optimum(mdp), atol=1e-6)
    assert_allclose(solve(deterministic([[(0, -1), (None, -5)], [(1, -1)]]), method=method).v, [-5, -np.inf])
    with pytest.raises(UnboundedValueError):
        solve(deterministic([[(1, 3), (None, 0)], [(0, -2), (None, 0)]]), method=method)


@pytest.mark.compiled
@pytest.mark.parametrize("pays", [(-1, 0), (-2, -1, 0, 0, 1), (-1e9, -3e8, 0.1)])
def test_sweeps_agree_with_the_graph_analysis(pays):
    """Beside a path that takes them past the size for dense equations, small models are swept first."""
    path = deterministic([[(state + 1, -1)] for state in range(110)] + [[(None, 0)]])
    for seed in range(80):
        mdp = small_model(seed, 1, pays)
        if mdp.n_actions > 1:
            moves, wide = path.transitions.toarray()[:, None], (1, mdp.n_actions)
            other = MDP(np.tile(moves, (*wide, 1)), np.tile(path.rewards, wide), 1, ends=np.tile(path.ends, wide))
            try:
                alone = solve(mdp)
            except UnboundedValueError as error:
                if "no policy ends" not in str(error):
                    with pytest.raises(UnboundedValueError):
                        solve(side_by_side(mdp, other))
                continue
            both = solve(side_by_side(mdp, other))
            margin = alone.error_bound + both.error_bound
            assert_allclose(both.q[: mdp.n_states], alone.q, rtol=1e-15, atol=margin)
            assert_allclose(totals(mdp, both.policy[: mdp.n_states]), alone.v, rtol=1e-12, atol=2 * margin)


@pytest.mark.compiled
def test_states_on_no_cycle_take_a_few_backups_in_any_order():
    rng, places = np.random.default_rng(0), np.arange(3000)
    names = rng.permutation(3000)
    later = np.minimum(places[:, None, None] + rng.integers(1, 9, (3000, 2, 3)), 2999)
    mdp = from_successors(names[later][names.argsort()], 1 / 3, rng.normal(size=(3000, 2)), 1, [names[-1]])
    with counting() as work:
        best = solve(mdp)
    assert work.backups <= 5 * mdp.rewards.size
    assert_allclose(best.v, programmed_optimum(mdp), atol=1e-6)


@pytest.mark.parametrize("cost", [1e-24, 1e-15, 1e-14, 1e-13, 1e-12, 1e-9])
def test_a_long_cycle_that_costs_next_to_nothing(cost):
    steps = [[(state + 1, 0), (None, -1)] for state in range(150)] + [[(0, -cost), (None, -1)]]
    best = solve(deterministic(steps))
    assert abs(best.v + 1).max() <= best.error_bound <= 1e-6
    assert_allclose(evaluate(best.model, best).v, -1)


@pytest.mark.compiled
def test_large_values_that_are_exact_take_no_policy_iteration(monkeypatch):
    monkeypatch.delattr("abstraction.planning.undiscounted.totals.policy_iteration")
    best = solve(deterministic([[(state + 1, -(2**12))] for state in range(499)] + [[(None, 0)]]))
    assert exact_error(best.v, (2**12 * np.arange(-499, 1)).tolist()) <= best.error_bound <= 1e-6


@pytest.mark.compiled
@pytest.mark.parametrize("faint", [False, True])
def test_a_wide_plateau_keeps_a_true_bound_and_the_small_values_beside_it(faint):
    """A walk on a ring that can leave only at one state, for a prize of 1."""
    states = np.arange(2501)
    successors = (states[:, None, None] + [[1, -1], [1, -1]]) % 2501
    ring = from_successors(successors, [[0.6, 0.4], [0.4, 0.6]], np.outer(states == 0, [1, 1]), 1, [0])
    prizes = [1e-20, 2e-20] if faint else [0.25, 0.5]
    best = solve(side_by_side(ring, deterministic([[(None, prizes[0]), (1, 0)], [(None, prizes[1])] * 2])))
    assert abs(best.v[:-2] - 1).max() <= best.error_bound <= 1e-6
    assert_allclose(best.v[-2:], prizes[1])
    assert_allclose(evaluate(best.model, best).v, best.v)


@pytest.mark.compiled
def test_rooms_without_a_cost_are_solved_precisely():
    best = precise(domains.load("four-rooms:size=101", discount=1).listed())
    assert abs(best.v[best.v > 0] - 1).max() <= best.error_bound <= 1e-10
