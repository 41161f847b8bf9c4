"""Models large or slow enough to call on each method, checked by their residuals or by linear programming."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import spsolve

from abstraction import MDP, InputError, counting, evaluate, precise, solve, watching
from abstraction.planning.ties import value_tolerance
from abstraction.runtime import threads
from benchmarks import textbook
from benchmarks.models import shuffled
from tests.abstraction.planning.oracles import from_successors, programmed_optimum, slippery


def scattered(n_states, discount, width=3, clusters=1):
    """Random moves, which leave their cluster of states only rarely."""
    rng, size = np.random.default_rng(0), n_states // clusters
    successors = rng.integers(0, size, (n_states, 3, width)) + (np.arange(n_states) // size * size)[:, None, None]
    probabilities = rng.dirichlet(np.ones(width), (n_states, 3))
    if clusters > 1:
        successors[..., 0], probabilities = rng.integers(0, n_states, (n_states, 3)), [1e-4, 0.5, 0.5 - 1e-4]
    return from_successors(successors, probabilities, rng.random((n_states, 3)), discount)


def goal_grid(size, discount):
    return slippery(size, np.arange(size**2) // (size**2 - 1.0), discount, final=[size**2 - 1])


def ring(n_states, discount):
    successors = (np.arange(n_states)[:, None, None] + [[1], [2]]) % n_states
    return from_successors(successors, 1.0, np.random.default_rng(0).random((n_states, 2)), discount)


@pytest.mark.parametrize("mdp", [scattered(110, 0.95), goal_grid(11, 0.99), ring(110, 0.999)], ids=repr)
def test_against_linear_programming(mdp):
    best = solve(mdp)
    assert_allclose(best.v, programmed_optimum(mdp), rtol=0, atol=best.error_bound + 1e-8)


@pytest.mark.compiled
@pytest.mark.parametrize("discount", [0.9, 0.9999])
@pytest.mark.parametrize(
    "make",
    [
        lambda discount: scattered(3000, discount),
        lambda discount: scattered(3000, discount, width=1),
        lambda discount: scattered(300, discount, width=200),
        lambda discount: scattered(3000, discount, clusters=6),
        lambda discount: goal_grid(60, discount),
        lambda discount: slippery(40, np.random.default_rng(0).random(1600), discount),
        lambda discount: ring(1000, discount),
    ],
)
def test_slow_chains_take_few_backups_and_the_bound_holds(make, discount):
    mdp = make(discount)
    with counting() as work:
        best = solve(mdp)
    assert work.backups < 3000 * mdp.rewards.size  # Value iteration needs 230,000 sweeps at the higher discount.
    tight = precise(mdp)
    residuals = (mdp.rewards + discount * (mdp.transitions @ tight.v).reshape(mdp.rewards.shape)).max(1) - tight.v
    assert np.abs(residuals).max() <= 1e-14 * tight.v.max() + 1e-10 * (1 - discount)
    assert 10 * tight.error_bound <= value_tolerance(mdp, tight) < 2e-7
    assert np.abs(best.v - tight.v).max() <= best.error_bound + tight.error_bound
    assert best.error_bound <= 1e-6
    assert_allclose(evaluate(mdp, best).v, tight.v, rtol=0, atol=2e-6)


@pytest.mark.compiled
def test_rare_ends_cost_no_more_than_a_discount():
    mdp = scattered(5000, 0.9999)
    leaking = MDP(0.9999 * mdp.transitions, mdp.rewards, 0.9999, ends=np.full((5000, 3), 1e-4))
    with counting() as work:
        v = solve(leaking).v
    assert work.backups < 80 * mdp.rewards.size
    assert_allclose(v, solve(mdp.replace(discount=0.9999**2)).v, rtol=0, atol=2e-6)


@pytest.mark.compiled
def test_a_deterministic_model_takes_few_sweeps():
    mdp = scattered(20_000, 0.9999, width=1)
    with counting() as work:
        solve(mdp)
    assert work.backups < 100 * mdp.rewards.size


@pytest.mark.compiled
def test_a_prize_that_ends_a_long_chain_takes_no_round_for_each_state():
    successors = np.clip(np.arange(5000)[:, None, None] + [[-1, 0], [1, 0]], 0, 4999)
    mdp = from_successors(successors, [0.8, 0.2], np.repeat(np.arange(5000)[:, None] // 4999, 2, 1), 0.999, [4999])
    with counting() as work:
        best = solve(mdp)
    assert work.backups < 60 * mdp.rewards.size
    assert_allclose(best.v, (0.7992 / 0.8002) ** np.arange(5000)[::-1], atol=1e-6)
    assert precise(mdp).policy[:-1].all()


@pytest.mark.compiled
def test_copies_that_never_meet_are_solved_almost_as_fast_as_one():
    core, order = scattered(5000, 0.999, width=5), np.random.default_rng(0).permutation(10_000)
    moves = sp.block_diag([core.transitions] * 2, format="csr")[(3 * order[:, None] + np.arange(3)).ravel()][:, order]
    with counting() as one:
        values = solve(core).v
    with counting() as two:
        assert_allclose(
            solve(MDP(moves, np.tile(core.rewards, (2, 1))[order], 0.999)).v, values[order % 5000], atol=2e-6
        )
    assert two.backups < 6 * one.backups


@pytest.mark.compiled
def test_values_cross_a_large_grid_in_a_few_sweeps():
    mdp, reports = goal_grid(200, 0.999), []
    with counting() as work, watching(lambda *report: reports.append(report)):
        solve(mdp)
    assert work.backups < 60 * mdp.rewards.size
    assert reports


@pytest.mark.compiled
@pytest.mark.parametrize(("ahead", "sweeps"), [(1, 12), (0.8, 60)])
def test_costs_cross_a_shuffled_grid_in_a_few_sweeps(ahead, sweeps):
    """The exit is in the middle, so no move along the first layers changes their values."""
    grid = slippery(200, -np.ones(200**2), 0.999, ahead=ahead)
    staying = sp.diags_array(1.0 * (np.arange(200**2) != 200 * 60 + 70))
    moves = grid.transitions @ staying
    mdp = shuffled(MDP(moves, grid.rewards, 0.999, ends=(1 - moves.sum(axis=1)).clip(0).reshape(-1, 4).round(9)))
    with counting() as work:
        best = solve(mdp, 1e-6)
    assert work.backups < sweeps * mdp.rewards.size
    assert_allclose((mdp.rewards + 0.999 * (mdp.transitions @ best.v).reshape(-1, 4)).max(axis=1), best.v, atol=2e-9)


@pytest.mark.compiled
def test_a_shuffled_ring_on_which_staying_pays_at_first_takes_few_sweeps():
    states = np.arange(5000)
    rewards = np.column_stack([states == 0, np.full(5000, 0.5 / 5000)])
    mdp = from_successors(np.column_stack([np.roll(states, -1), states])[..., None], 1.0, rewards, 0.99999)
    with counting() as work:
        best = solve(shuffled(mdp))
    assert best.v.max() == pytest.approx(1 / (1 - 0.99999**5000))
    assert work.backups < 200 * rewards.size


@pytest.mark.compiled
def test_a_shortest_path_takes_few_sweeps():
    mdp = slippery(200, -1 - np.random.default_rng(0).random(200**2), 1, final=[0])
    with counting() as work:
        solve(mdp)
    assert work.backups < 70 * mdp.rewards.size


@pytest.mark.compiled
@pytest.mark.parametrize("mdp", [scattered(5000, 0.95), goal_grid(70, 0.99), ring(5000, 0.999)], ids=repr)
def test_results_do_not_depend_on_the_threads(mdp, monkeypatch):
    results = []
    monkeypatch.setattr(threads, "_SMALLEST_PIECE", 1000)
    for count in "1", "3":
        monkeypatch.setenv("MDP_TRANSFER_THREADS", count)
        results.append(solve(mdp))
    assert_array_equal(results[0].q, results[1].q)
    monkeypatch.setenv("MDP_TRANSFER_THREADS", "many")
    with pytest.raises(InputError, match="MDP_TRANSFER_THREADS"):
        solve(mdp)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("make", "sweeps"),
    [
        (lambda: textbook.seat_pricing(200, 30), 5),
        (lambda: textbook.inventory(300, 60), 15),
        (lambda: textbook.engine_replacement(3000), 120),
        (lambda: textbook.mountain_car(100), 40),
        (lambda: shuffled(textbook.two_classes(60)), 150),
    ],
)
def test_textbook_models_take_few_sweeps_and_agree_with_policy_iteration(make, sweeps):
    mdp = make()
    with counting() as work:
        best = solve(mdp, 1e-6)
    assert work.backups < sweeps * mdp.rewards.size
    assert_allclose(best.v, solve(mdp, 1e-6, method="policy_iteration").v, rtol=0, atol=2e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["gauss_seidel", "topological"])
def test_endless_sweeps_in_place_come_back_to_python_where_they_can_be_interrupted(method):
    reports = []

    def interrupt(*report):
        reports.append(report)
        if len(reports) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watching(lambda task, *_: task == "Solving" and interrupt()):
        solve(scattered(200, 1 - 1e-10), method=method)


def test_states_that_can_earn_nothing_are_worth_exactly_nothing():
    mdp = slippery(11, np.arange(121) // 120.0, 0.999)
    moves = sp.block_diag([mdp.transitions] * 2, format="csr")
    assert not solve(MDP(moves, np.vstack([mdp.rewards, 0 * mdp.rewards]), 0.999), 1e-6).v[121:].any()


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(30))
def test_many_ties_at_a_discount_near_1_do_not_make_policies_cycle(seed):
    rng, states = np.random.default_rng(seed), np.arange(2000)[:, None, None]
    successors = np.clip(states + rng.integers(-2, 3, size=(2000, 2, 2)), 0, 1999)
    probabilities = rng.dirichlet([1, 1], (2000, 2))
    mdp = from_successors(successors, probabilities, rng.integers(2, size=(2000, 2)).astype(float), 0.99999)
    with counting() as work:
        assert solve(mdp).error_bound <= 1e-6
    assert work.backups < 2000 * mdp.rewards.size


@pytest.mark.compiled
@pytest.mark.parametrize("n_actions", [1, 30])
@pytest.mark.parametrize("seed", range(20))
def test_a_discount_within_1e_7_of_1_is_solved_where_all_steps_cost_the_same_or_wildly_differ(seed, n_actions):
    rng, states = np.random.default_rng(seed), np.arange(2000)[:, None, None]
    successors = np.clip(states + rng.integers(-2, 3, size=(2000, n_actions, 3)), 0, 1999)
    rewards = -np.ones((2000, 30)) if n_actions > 1 else np.exp(8 * rng.normal(size=(2000, 1)))
    mdp = from_successors(successors, rng.dirichlet([1, 1, 1], (2000, n_actions)), rewards, 1 - 1e-7)
    best = solve(mdp)
    rows = np.arange(2000) * n_actions + best.policy
    exact = spsolve(sp.eye_array(2000, format="csr") - mdp.discount * mdp.transitions[rows], rewards.ravel()[rows])
    assert_allclose(best.v, exact, rtol=1e-5)


@pytest.mark.compiled
def test_a_model_whose_actions_are_mostly_illegal_equals_its_compact_form():
    rng, size = np.random.default_rng(0), 3000
    compact = scattered(size, 0.95, width=2)
    places = np.sort(rng.permuted(np.tile(np.arange(40), (size, 1)), axis=1)[:, :3]) + 40 * np.arange(size)[:, None]
    spread = sp.csr_array((np.ones(3 * size), (places.ravel(), np.arange(3 * size))), shape=(40 * size, 3 * size))
    rewards, legal = ((spread @ values).reshape(size, 40) for values in (compact.rewards.ravel(), np.ones(3 * size)))
    found, wanted = solve(MDP(spread @ compact.transitions, rewards, 0.95, available=legal > 0)), solve(compact)
    assert_allclose(found.q.ravel()[places], wanted.q, rtol=0, atol=2e-6)
    assert (found.q[legal == 0] == -np.inf).all()
    assert_array_equal(found.policy, places[np.arange(size), wanted.policy] % 40)
