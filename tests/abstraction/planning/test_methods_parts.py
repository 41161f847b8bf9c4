"""The parts from which the methods are built, each against SciPy or dense algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components, shortest_path

from abstraction import MDP, counting
from abstraction.planning.methods import gauss_seidel as in_place
from abstraction.planning.methods.components import attractor, components, layers
from abstraction.planning.methods.elimination import factored
from abstraction.planning.methods.evaluation import _anderson, approached, policy_values
from abstraction.planning.methods.sweep import sweep
from abstraction.planning.methods.table import table_of
from tests.abstraction.planning.oracles import from_successors, programmed_optimum, slippery


def sparse_model(seed, size=120, width=1, n_actions=2, discount=0.99):
    rng = np.random.default_rng(seed)
    successors = rng.integers(size, size=(size, n_actions, width))
    rewards = rng.normal(size=(size, n_actions))
    return from_successors(successors, 1 / width, rewards, discount, rng.integers(size, size=size // 4))


def links(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1).any(axis=1)


def exact_values(chain):
    return np.linalg.solve(np.eye(chain.n_states) - chain.discount * chain.moves().toarray(), chain.rewards)


@pytest.mark.parametrize("postorder", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_components_are_strong_and_in_topological_order(seed, postorder):
    mdp = sparse_model(seed)
    labels = components(table_of(mdp), postorder=postorder).labels()
    theirs = connected_components(links(mdp), connection="strong")[1]
    assert_array_equal(labels[:, None] == labels, theirs[:, None] == theirs)
    states, successors = np.nonzero(links(mdp))
    assert (labels[successors] <= labels[states]).all()


@pytest.mark.parametrize("seed", range(5))
def test_layers_are_distances_to_the_nearest_goal(seed):
    mdp = sparse_model(seed)
    order, bounds = layers(table_of(mdp), np.arange(mdp.n_states) < 3)
    distances = shortest_path(links(mdp), unweighted=True)[:, :3].min(axis=1)
    assert sorted(order) == list(range(mdp.n_states))
    found = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    assert_array_equal(found, np.minimum(distances[order], len(bounds) - 2))


@pytest.mark.parametrize("seed", range(5))
def test_an_attractor_is_the_least_set_that_meets_its_needs(seed):
    rng = np.random.default_rng(seed)
    graph, needs = sp.csr_array(rng.random((60, 60)) < 0.08), rng.integers(4, size=60)
    wanted = needs == 0
    for _ in range(60):
        wanted = graph @ wanted.astype(int) >= needs
    found = attractor(graph.indptr.astype(np.uint32), graph.indices.astype(np.uint32), needs).reached()
    assert_array_equal(found, wanted)
    assert (needs == 0).sum() < found.sum() < 60


def test_a_collapsed_table_has_the_kept_rows_and_one_to_rest():
    table, rng = table_of(sparse_model(0, size=12, width=3)), np.random.default_rng(0)
    labels, kept = np.arange(12) % 4, rng.random(24) < 0.7
    merged, origins = table.collapsed(labels, kept, np.arange(12) == 5)
    copied = origins >= 0
    assert sorted(origins[copied]) == np.flatnonzero(kept).tolist()
    assert_array_equal(merged.owners(), np.where(copied, labels[origins // 2], 1))
    assert_allclose(merged.moves().toarray(), (table.moves() @ np.eye(4)[labels])[origins] * copied[:, None])
    assert_array_equal(merged.rewards, np.where(copied, table.rewards[origins], 0))
    assert_array_equal(merged.ends, np.where(copied, table.ends[origins], 1))


@pytest.mark.parametrize("discount", [0.9, 1])
def test_sweeps_in_place_reach_the_optimum(discount):
    mdp = slippery(6, -1 - np.random.default_rng(0).random(36), discount, final=[0])
    table, (u, v, w) = table_of(mdp), np.full((3, 36), -100.0)
    assert in_place.gauss_seidel(table, u, components(table), 1e-10, 1000, follow=5) <= 1e-10
    assert in_place.gauss_seidel(table, v, components(table), 1e-10, 1000) <= 1e-10
    in_place.backward_sweep(table, w, layers(table, np.arange(36) == 0), 1e-10)
    assert_allclose([u, v, w], [programmed_optimum(mdp)] * 3, atol=1e-6)


def test_sweeps_of_the_greedy_policy_save_full_sweeps():
    mdp = slippery(6, -1 - np.random.default_rng(0).random(36), 0.99, final=[0])
    table, (v, w), best = table_of(mdp), np.full((2, 36), -200.0), programmed_optimum(mdp)
    in_place.gauss_seidel(table, v, components(table), 0.0, 6)
    in_place.gauss_seidel(table, w, components(table), 0.0, 6, follow=10)
    assert (w <= best + 1e-7).all()
    assert (best - w).max() < (best - v).max() / 100


@pytest.mark.parametrize("steps", [[1, 0], [1, -1], [1, 2, 3]])
def test_cycles_and_bands_are_factored_exactly(steps):
    successors = (np.arange(200)[:, None, None] + steps) % 200
    chain = table_of(from_successors(successors, 1 / len(steps), np.cos(np.arange(200.0))[:, None], 0.9999))
    assert_allclose(factored(chain, 10_000)(chain.rewards.copy()), exact_values(chain), atol=1e-9)


@pytest.mark.parametrize("effort", [1, 4, 32])
def test_incomplete_factors_stay_in_their_memory_and_underestimate(effort):
    chain = table_of(sparse_model(0, width=30, n_actions=1)).paying(np.ones(120))
    rough = factored(chain, effort)(np.ones(120))
    assert (rough >= 1).all()
    assert (rough <= exact_values(chain) + 1e-12).all()


@pytest.mark.parametrize("discount", [0.9999, 1])
@pytest.mark.parametrize(("size", "width"), [(30, 3), (150, 1), (150, 3), (150, 40)])
def test_policy_values_solve_the_equations(size, width, discount):
    moves = sparse_model(1, size, width)
    ends = 1 - 0.999 * (1 - moves.ends)
    table = table_of(MDP(0.999 * moves.transitions, moves.rewards, discount, ends=ends))
    rows = (2 * np.arange(size) + np.arange(size) % 2).astype(np.uint32)
    with counting() as work:
        v = policy_values(table.following(rows), np.zeros(size), 1e-12)
    matrix = np.eye(size) - discount * table.moves().toarray()[rows]
    assert_allclose(v, np.linalg.solve(matrix, table.rewards[rows]), atol=1e-8)
    assert work.backups < 200 * size


@pytest.mark.parametrize("discount", [0.9, 0.99999])
def test_accelerated_sweeps_solve_a_mixing_chain_in_few_steps_at_any_discount(discount):
    rng = np.random.default_rng(0)
    chain = table_of(from_successors(rng.integers(120, size=(120, 1, 5)), 0.2, rng.random((120, 1)), discount))
    with counting() as work:
        v, needed = approached(chain, np.ones(120), 1e-9, 0)
    assert needed == 0
    assert_allclose(v, exact_values(chain), rtol=1e-8)
    assert work.backups < 60 * 120


def test_sweeps_that_stall_say_so():
    steps = np.clip(np.arange(300)[:, None, None] + [-1, 1], 0, 299)
    chain = table_of(from_successors(steps, 0.5, np.linspace(0, 1, 300)[:, None], 0.99999))
    assert not approached(chain, np.ones(300), 1e-9, 0)[1]
    assert_allclose(approached(chain, np.ones(300), 1e-9, 32)[0], exact_values(chain), rtol=1e-8)


def test_the_search_for_components_gives_up_only_at_a_large_one():
    successors = np.where(np.arange(60) % 20 == 19, np.arange(60) - 19, np.arange(60) + 1)
    table = table_of(from_successors(successors[:, None, None], 1.0, np.zeros((60, 1)), 0.9))
    assert components(table, most=20).bounds.tolist() == [0, 20, 40, 60]
    assert components(table, most=19).bounds.tolist() == [0, 60]


def test_gains_that_are_each_within_a_tie_do_not_add_up():
    table = table_of(MDP(sp.csr_array(np.ones((10, 1))), [np.arange(10.0)], 0.5))
    assert sweep(table, np.zeros(1), tie=1.5).rows[0] == 8


@pytest.mark.parametrize(("pause", "is_met"), [(10, True), (30, False)])
def test_a_long_iteration_outlasts_a_pause_but_not_a_stall(pause, is_met):
    digits = iter(np.cumsum([0.25] * 40 + [0] * pause + [0.25] * 40))
    _, error = _anderson(lambda x: (x, np.zeros(1), 10 ** -next(digits)), 1, 1e-12, 3, 8)
    assert (error <= 1e-12) == is_met
