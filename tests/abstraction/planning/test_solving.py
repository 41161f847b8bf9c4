import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from abstraction import MDP, ConvergenceError, InputError, backup, counting, evaluate, precise, solve
from abstraction.planning.ties import value_tolerance
from tests.abstraction.planning.oracles import (
    deterministic,
    exact_error,
    policies,
    rational_optimum,
    rational_values,
    small_model,
)

TWO_STATES = MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[2], [0]], 0.99)


@pytest.mark.parametrize(
    ("mdp", "values"),
    [
        (TWO_STATES, [100 + 1 / 0.505, 100 - 1 / 0.505]),
        (deterministic([[(0, 1)]], 0.999), [1000]),
        (deterministic([[(1, 3)], [(0, 3)]], 0.5), [6, 6]),
        (deterministic([[(None, -1)], [(None, 0), (0, 0)]], 0.9), [-1, 0]),
        (deterministic([[(0, 1), (0, 2)]], 0), [2]),
    ],
)
def test_known_values(mdp, values):
    assert_allclose(solve(mdp).v, values, atol=1e-9)


@pytest.mark.parametrize("discount", [0, 0.5, 0.99, 0.9999, 1 - 1e-9])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_error_bounds_hold_in_exact_arithmetic(discount, scale):
    for seed in range(6):
        mdp = small_model(seed, discount, pays=scale * np.array([-2.1, -1, 0, 0.3, 1]))
        best, truth = solve(mdp), rational_optimum(mdp)
        assert best.error_bound <= max(1e-6 * min(scale, 1), 1e-14 * np.abs(best.v).max())
        assert exact_error(best.v, truth) <= best.error_bound
        assert max(truth - rational_values(mdp, best.policy)) <= best.error_bound
        assert_allclose(best.q, backup(mdp, truth.astype(float)), rtol=1e-14, atol=best.error_bound)
        policy = np.array(next(policies(mdp)))
        earned = evaluate(mdp, policy)
        assert exact_error(earned.v, rational_values(mdp, policy)) <= earned.error_bound


def test_a_tolerance_is_met_or_refused():
    mdp = TWO_STATES.replace(discount=0.9999)
    best = solve(mdp, 1e-10)
    assert exact_error(best.v, rational_optimum(mdp)) <= best.error_bound <= 1e-10
    with pytest.raises(ConvergenceError, match="larger `tol`"):
        solve(mdp, 1e-15)


@pytest.mark.parametrize("tol", [0, -1, np.nan, np.inf, "small", True])
def test_bad_tolerances(tol):
    with pytest.raises(InputError, match="positive number"):
        solve(TWO_STATES, tol)


def test_rewards_that_would_overflow_are_refused():
    with pytest.raises(InputError, match="overflow"):
        solve(deterministic([[(0, 1e308)]], 0.9))


@pytest.mark.parametrize("changes", [{}, {"discount": 1}, {"horizon": 3}])
@pytest.mark.parametrize("pays", [(0.3, 0.1 + 0.2), (0.1 + 0.2, 0.3)])
def test_round_off_breaks_no_tie(pays, changes):
    mdp = deterministic([[(None, pay) for pay in pays]], 0.9).replace(**changes)
    best = precise(mdp)
    assert np.ptp(best.q) <= value_tolerance(mdp, best)
    assert best.policy[0] == solve(mdp).policy[0] == 0


def test_the_loss_bound_of_a_precise_solution_covers_near_ties_that_add_up():
    """Far from the exit, going left for ever ties with going right, and loses what reaching the exit would save."""
    best = precise(deterministic([[(max(s - 1, 0), -1), (s + 1 if s < 59 else None, -1)] for s in range(60)], 0.5))
    furthest = np.flatnonzero(best.policy == 0).max()
    assert 0.5 ** (60 - furthest) / (1 - 0.5) <= best.loss_bound < 1e-9


@pytest.mark.parametrize(("gap", "more"), [(1e-3, 5e-14), (1e-6, 7e-11), (1e-9, 1e-7)])
def test_the_loss_bound_of_a_precise_solution_covers_a_difference_below_the_last_digit(gap, more):
    best = precise(deterministic([[(0, 1), (0, 1 + more)]], 1 - gap))
    assert best.policy[0] == 0
    assert more / gap <= best.loss_bound < 100 * more / gap


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_value_tolerance_follows_the_rewards_but_not_a_penalty(scale):
    mdp = deterministic([[(0, scale * (1 - 1e-6)), (0, scale), (0, -1e15 * scale)]], 0.9)
    best = precise(mdp)
    assert 10 * best.error_bound <= value_tolerance(mdp, best) == pytest.approx(1e-9 * scale, rel=1e-6, abs=0)
    assert best.policy[0] == 1


def test_every_form_of_a_policy_gives_the_same_values():
    mdp = deterministic([[(1, 0), (0, 1)], [(1, 2), (0, 3)]], 0.9, actions=["up", ("down", 1)])
    first = evaluate(mdp, [0, 1])
    assert_allclose(first.v, [2.7 / 0.19, 3 / 0.19])
    for policy in ["up", ("down", 1)], np.eye(2), first, first.to_frame()["action"], np.array([0.0, 1.0]):
        assert_allclose(evaluate(mdp, policy).v, first.v)


@pytest.mark.parametrize("changes", [{}, {"discount": 1}, {"horizon": 80}])
def test_a_stochastic_policy_stays_stochastic_in_its_result(changes):
    mdp = deterministic([[(0, 1), (None, 5)]], 0.9).replace(**changes)
    earned = evaluate(mdp, [[0.75, 0.25]])
    assert earned.v[0] == pytest.approx(2 / (1 - 0.75 * mdp.discount))
    assert_array_equal(evaluate(mdp, earned).v, earned.v)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ([0], "shape"),
        ([0, 2], "numbered from 0 to 1"),
        ([0, -1], "numbered from 0 to 1"),
        ([0, 1], "'b' in state 1, where it is illegal"),
        (["a", "c"], "Unknown action 'c'"),
        ([[1, 0], [0.5, 0.5]], "illegal"),
        ([[0.7, 0.7], [1, 0]], "sum to 1"),
        ([[np.nan, 1], [1, 0]], "sum to 1"),
        ([[1, 0], [1]], "rectangular"),
        ([0, [1, 0]], "rectangular"),
        (["a", [1]], "not an array of numbers"),
        ([0, np.nan], "Unknown action nan"),
        ([0, 0.5], "Unknown action 0.5"),
    ],
)
def test_bad_policies(policy, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(deterministic([[(1, 0), (0, 1)], [(0, 2)]], 0.9, actions=["a", "b"]), policy)


@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_warm_start_changes_only_the_work(discount):
    mdp = deterministic([[(s, -1), (s + 1, -2)] for s in range(4)] + [[(None, 30)]], discount)
    with counting() as cold:
        best = solve(mdp)
    with counting() as warm:
        solve(mdp, initial=best.v)
    assert 0 < warm.backups <= cold.backups - (discount < 1)
    for initial in np.full(5, 1e3), np.full(5, 1e300), np.full(5, -np.inf):
        assert_allclose(solve(mdp, initial=initial).v, best.v)
    with pytest.raises(InputError, match="state 0 the value nan"):
        solve(mdp, initial=np.full(5, np.nan))


def test_backup_carries_minus_infinity():
    mdp = deterministic([[(0, 1), (1, 1)], [(0, 2)]], 0.5)
    assert_array_equal(backup(mdp, [4, -np.inf]), [[3, -np.inf], [4, -np.inf]])


@pytest.mark.parametrize("horizon", [None, 5])
def test_solutions_are_immutable_and_picklable(horizon):
    best = solve(TWO_STATES.replace(horizon=horizon))
    copy = pickle.loads(pickle.dumps(best))
    assert_array_equal(copy.at(2).q, best.at(2).q)
    assert repr(copy).startswith("Solution(2 states, start_value=")
    assert not best.v.flags.writeable
    assert not copy.v.flags.writeable
