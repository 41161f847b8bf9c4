import numpy as np
import pytest

import domains
import softhom
from abstraction import MDP, ConvergenceError, InputError, SizeLimitError, solve
from benchmarks.models import chain, counter
from softhom.programme import descent, iterates
from softhom.programme import objective as programme
from tests.softhom.pairs import objective, random_mdp, soft_pair, with_actions


@pytest.mark.parametrize(
    ("options", "weight"),
    [({}, 1), ({"ends": True}, 1), ({"illegal": True}, 1), ({"ends": True, "illegal": True}, 7.5), ({}, 0)],
)
def test_agrees_with_cvxpy(options, weight):
    target, source = random_mdp(7, 1, 3, **options), random_mdp(4, 2, 3, **options)
    ours = softhom.least_squares(target, source, reward_weight=weight)
    theirs = softhom.least_squares(target, source, reward_weight=weight, solver="clarabel")
    reference = objective(target, source, theirs.matrix, weight)
    assert ours.objective == pytest.approx(objective(target, source, ours.matrix, weight), rel=1e-12)
    assert ours.objective == pytest.approx(reference, rel=1e-6)
    assert 0 <= ours.gap <= 1.01e-6 * ours.objective


def test_gap_bounds_the_distance_to_the_optimum_when_stopped_early():
    target, source = random_mdp(9, 3), random_mdp(5, 4)
    rough, best = (softhom.least_squares(target, source, tol=tol) for tol in (0.5, 1e-9))
    assert 1e-6 < rough.objective - best.objective <= rough.gap


@pytest.mark.compiled
@pytest.mark.parametrize("scale", [1e-6, 1, 300])
def test_converges_whatever_the_conditioning(scale):
    for seed in range(10):
        target, source = (random_mdp(size, seed + size, 3) for size in (12, 6))
        found = softhom.least_squares(*(mdp.replace(rewards=scale * mdp.rewards) for mdp in (target, source)), tol=1e-8)
        assert found.gap <= 1.1e-8 * found.objective


def test_sparse_source_and_several_chunks_give_the_same_gradient(monkeypatch):
    monkeypatch.setattr(programme, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(programme, "_DENSE_SHARE", 2)
    target, source = random_mdp(70, 5, illegal=True), random_mdp(3, 6)
    rng = np.random.default_rng(0)
    matrix, other = rng.dirichlet(np.ones(3), (2, 70))
    gradient = np.empty(matrix.shape)
    value = programme.Objective.of_rewards(target, source, 2.0)(matrix, gradient)
    ahead, behind = (objective(target, source, matrix + sign * (other - matrix), 2.0) for sign in (1, -1))
    assert value == pytest.approx(objective(target, source, matrix, 2.0))
    assert 2 * np.vdot(gradient, other - matrix) == pytest.approx((ahead - behind) / 2)


@pytest.mark.parametrize("bits", [5, pytest.param(16, marks=pytest.mark.compiled)])
def test_counter_maps_to_its_low_bits(bits):
    found = softhom.least_squares(counter(bits), counter(3))
    assert np.array_equal(found.matrix, np.eye(8)[np.arange(2**bits) % 8])
    assert found.objective < 1e-20
    assert found.loss_bound < 1e-6


def test_descent_alone_finds_the_counter():
    matrix = descent.minimise(programme.Objective.of_rewards(counter(4), counter(3), 1.0), 1e-6)
    assert np.allclose(matrix, np.eye(8)[np.arange(16) % 8], atol=1e-6)


def test_a_step_that_is_far_too_long_is_cut_back(monkeypatch):
    monkeypatch.setattr(iterates, "_FIRST_LENGTH", 1e3)
    target, source = random_mdp(7, 1), random_mdp(4, 2)
    sums = programme.Objective.of_rewards(target, source, 1.0)
    start = descent.minimise(sums, 0.1)
    found = descent.descend(sums, start, 1)
    assert found.value == pytest.approx(objective(target, source, found.matrix, 1.0), rel=1e-10)
    assert found.value < objective(target, source, start, 1.0)


@pytest.mark.compiled
def test_the_jittered_counter_takes_few_iterations():
    sums = programme.Objective.of_rewards(counter(10, jitter=0.05), counter(3), 1.0)
    assert descent.descend(sums, sums.uniform(), 100).converged


@pytest.mark.compiled
def test_momentum_finishes_ill_conditioned_problems():
    target, source = random_mdp(20, 0), random_mdp(11, 50)
    sums = programme.Objective.of_rewards(target.replace(rewards=source.rewards[np.arange(20) % 11]), source, 1e4)
    assert descent.descend(sums, sums.uniform(), 25_000).converged  # Spectral steps alone need over 40,000.


def test_momentum_alone_reaches_the_same_optimum(monkeypatch):
    target, source = random_mdp(7, 1, illegal=True), random_mdp(4, 2, illegal=True)
    best = softhom.least_squares(target, source).objective
    monkeypatch.setattr(descent, "_SPECTRAL_ITERATIONS", 0)
    assert softhom.least_squares(target, source).objective == pytest.approx(best, rel=1e-6)


def test_a_counter_that_saturates_has_no_exact_map():
    wrapping = counter(3)
    found = softhom.least_squares(
        chain(16).replace(rewards=counter(4).rewards, actions=wrapping.actions[::-1]), wrapping
    )
    assert found.objective - found.gap > 0.01


def test_theorem_2_pair():
    target, source = domains.load("theorem2-target"), domains.load("theorem2-source")
    found = softhom.least_squares(target, source)
    entries = found.map_frame().set_index(["state", "source_state"])["probability"]
    assert entries[[("A", "E"), ("A", "H"), ("B", "F"), ("B", "I")]].tolist() == pytest.approx([0.6, 0.4] * 2, abs=1e-5)
    assert found.q[found.target.state_numbers({"state": "A"})[0], 0] == pytest.approx(0.8, abs=1e-5)
    assert found.loss_bound < 1e-6


def test_actions_are_matched_by_name():
    target, source, matrix = soft_pair(0)
    found = softhom.least_squares(target.replace(actions=["a", "b"]), with_actions(source, [1, 0], ["b", "a"]))
    assert np.allclose(found.matrix, matrix, atol=1e-5)
    with pytest.raises(InputError, match=r"target alone has \['b'\].*source alone has \['c'\]"):
        softhom.least_squares(target.replace(actions=["a", "b"]), source.replace(actions=["a", "c"]))


def test_source_is_solved_at_the_targets_discount_and_horizon():
    target = counter(4).replace(discount=1, horizon=5)
    found, best = softhom.least_squares(target, counter(3)), solve(target)
    for steps in range(1, 6):
        assert np.allclose(found.at(steps).q, best.at(steps).q)


def test_illegal_pairs():
    target, source = random_mdp(8, 7, 3, illegal=True), random_mdp(5, 8, 3, illegal=True)
    found = softhom.least_squares(target, source)
    lacking = (target.available[:, None] & ~source.available).any(axis=2)
    assert lacking.any()
    assert not found.matrix[lacking].any()
    assert np.array_equal(np.isfinite(found.q), target.available)
    assert target.available[np.arange(8), found.policy].all()
    with pytest.raises(InputError, match="No source state offers"):
        softhom.least_squares(target, source.replace(available=np.eye(3)[[0] * 5]))


def test_ties_at_discount_1_do_not_idle():
    moves = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 0]]])
    mdp = MDP(moves, [[0, 0], [0, 1]], 1, ends=[[0, 0], [0, 1]])
    found = softhom.least_squares(mdp, mdp)
    assert found.policy.tolist() == [1, 1]
    assert found.value == pytest.approx(1)


def test_own_constraints():
    target, source = random_mdp(6, 1), random_mdp(3, 2)
    free = softhom.least_squares(target, source)
    unlikely = int(free.matrix[0].argmin())
    pinned = softhom.least_squares(target, source, constraints=lambda matrix: [matrix[0, unlikely] == 1])
    assert pinned.matrix[0, unlikely] == pytest.approx(1, abs=1e-6)
    assert pinned.objective > free.objective + 1e-3
    with pytest.raises(InputError, match="No map meets"):
        softhom.least_squares(target, source, constraints=lambda matrix: [matrix[0] >= 0.5])


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"tol": 0.1, "solver": "scs"},
        {"reward_weight": -1},
        {"solver": "none"},
        {"constraints": [1]},
        {"constraints": lambda _: [True]},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        softhom.least_squares(random_mdp(3, 0), random_mdp(2, 1), **options)


def test_never_returns_quietly(monkeypatch):
    monkeypatch.setattr(descent, "MAX_ITERATIONS", 2)
    with pytest.raises(ConvergenceError, match="gap"):
        softhom.least_squares(random_mdp(6, 0), random_mdp(4, 1))


@pytest.mark.parametrize("verb", [softhom.least_squares, lambda *pair: softhom.fit(*pair).matrix])
def test_size_limit(monkeypatch, verb):
    monkeypatch.setenv("MDP_TRANSFER_MAX_MAP_ENTRIES", "100")
    with pytest.raises(SizeLimitError, match="128 map entries"):
        verb(counter(4), counter(3))


@pytest.mark.parametrize(("scale", "shift"), [(1e6, 0), (1e9, 0), (1, 1e6), (1e4, -1e9)])
def test_constraints_with_large_rewards(scale, shift):
    plain = random_mdp(6, 1), random_mdp(3, 2)
    target, source = (mdp.replace(rewards=scale * mdp.rewards + shift) for mdp in plain)
    pin = {"constraints": lambda matrix: [matrix[0, 1] >= 0.5]}
    found = softhom.least_squares(target, source, **pin)
    weight = min(scale**2, 1e4)  # Any feasible map bounds the optimum, and this one is nearly optimal.
    rival = softhom.least_squares(*plain, reward_weight=weight, **pin).matrix
    assert found.matrix[0, 1] >= 0.5 - 1e-6
    assert objective(*plain, found.matrix, scale**2) <= 1.0001 * objective(*plain, rival, scale**2)
    with pytest.raises(InputError, match="No map meets"):
        softhom.least_squares(target, source, constraints=lambda matrix: [matrix[0] >= 0.5])


def test_transitions_still_decide_where_large_rewards_are_matched():
    target, source = (mdp.replace(rewards=1e6 * mdp.rewards) for mdp in (counter(4), counter(3)))
    found = softhom.least_squares(target, source, constraints=lambda matrix: [matrix[0, 1] == 0])
    assert found.matrix.argmax(axis=1).tolist() == [state % 8 for state in range(16)]


@pytest.mark.parametrize("scale", [30, pytest.param(1e4, marks=pytest.mark.compiled)])
def test_large_rewards_of_states_cost_few_iterations(scale):
    pair = random_mdp(7, 1, illegal=True), random_mdp(5, 2)
    target, source = (mdp.replace(rewards=scale * mdp.rewards[:, [0, 0]]) for mdp in pair)
    sums = programme.Objective.of_rewards(target, source, 1.0)
    found = descent.descend(sums, sums.uniform(), 300)
    assert found.converged
    assert found.value <= (1 + 1e-6) * softhom.least_squares(target, source, solver="clarabel").objective
