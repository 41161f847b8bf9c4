"""Each named method gives the right answer, and takes the steps that the textbook says."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from abstraction import InputError, counting, evaluate, solve
from abstraction.planning.methods.discounted import METHODS
from abstraction.planning.methods.progress import Progress
from tests.abstraction.planning.oracles import (
    exact_error,
    from_successors,
    programmed_optimum,
    rational_optimum,
    slippery,
    small_model,
)
from tests.mdp_transfer.running import rows

NAMED = sorted(set(METHODS) - {"auto"})
GRID = slippery(11, np.random.default_rng(0).random(121), 0.8, final=[60])


def q_values(mdp, v):
    return mdp.rewards + mdp.discount * (mdp.transitions @ v).reshape(mdp.rewards.shape)


def policy_parts(mdp, v):
    chosen = np.arange(mdp.n_states) * mdp.n_actions + q_values(mdp, v).argmax(axis=1)
    return mdp.rewards.ravel()[chosen], mdp.discount * mdp.transitions.toarray()[chosen]


@pytest.fixture
def iterates(monkeypatch):
    """The values that a method proposes on the grid, from a start without ties."""
    seen, measure = [], Progress.measure
    monkeypatch.setattr(Progress, "measure", lambda self, v: (seen.append(v.copy()), measure(self, v)))

    def run(method):
        solve(GRID, 1e-9, initial=np.random.default_rng(1).random(121), method=method)
        assert len(seen) > 3
        return pairwise(seen[:4])

    return run


@pytest.mark.parametrize("method", NAMED)
def test_the_bound_holds_against_rational_arithmetic(method):
    for seed in range(25):
        mdp = small_model(seed, [0, 0.5, 0.9][seed % 3])
        best = solve(mdp, method=method)
        assert exact_error(best.v, rational_optimum(mdp)) <= best.error_bound <= 1e-6


@pytest.mark.parametrize("method", NAMED)
def test_solving_and_evaluating_agree_with_linear_programming(method):
    best = solve(GRID, method=method)
    assert_allclose([best.v, evaluate(GRID, best, method=method).v], [programmed_optimum(GRID)] * 2, atol=2e-6)


def test_value_iteration_backs_up_once_a_round(iterates):
    for before, after in iterates("value_iteration"):
        assert_allclose(after, q_values(GRID, before).max(axis=1))


def test_policy_iteration_evaluates_each_greedy_policy(iterates):
    for before, after in iterates("policy_iteration"):
        rewards, moves = policy_parts(GRID, before)
        assert_allclose(after, np.linalg.solve(np.eye(121) - moves, rewards))


def test_modified_policy_iteration_sweeps_each_greedy_policy(iterates):
    for v, after in iterates("modified_policy_iteration"):
        rewards, moves = policy_parts(GRID, v)
        distances = [np.abs((v := rewards + moves @ v) - after).max() for _ in range(101)]
        assert np.argmin(distances) > 0
        assert min(distances) < 1e-12


def test_the_order_of_the_states_matters_to_gauss_seidel_and_not_to_the_topological_method():
    def sweeps(method, order):
        successors = np.empty(60, int)
        successors[order] = np.roll(order, 1)
        with counting() as work:
            solve(from_successors(successors[:, None, None], 1.0, np.ones((60, 1)), 0.99, [order[0]]), method=method)
        return work.backups / 60

    plain, shuffled = np.arange(60), np.random.default_rng(0).permutation(60)
    assert sweeps("topological", plain) == sweeps("topological", shuffled) == 3  # Two are the first and last check.
    assert sweeps("gauss_seidel", plain) == 4 < sweeps("gauss_seidel", shuffled) < sweeps("value_iteration", plain)


@pytest.mark.parametrize("method", NAMED)
def test_evaluate_uses_the_method(method, monkeypatch):
    calls, real = [], METHODS[method]
    monkeypatch.setitem(METHODS, method, lambda *arguments: (calls.append(1), real(*arguments))[1])
    evaluate(GRID, np.zeros(121, int), method=method)
    assert calls


def test_the_command_passes_the_method_on():
    line = "solve gym:FrozenLake-v1 --discount 0.95 --method "
    exact, iterated = (rows(line + method)[0] for method in ("policy_iteration", "value_iteration"))
    assert exact["start_value"] == pytest.approx(iterated["start_value"], abs=1e-6)
    assert exact["error_bound"] < 1e-12 < 1e-9 < iterated["error_bound"]


@pytest.mark.parametrize("method", [name for name in NAMED if name != "value_iteration"])
def test_a_method_that_cannot_apply_is_refused(method):
    with pytest.raises(InputError, match=f"{method}.*has a horizon of 5.*auto"):
        solve(GRID.replace(horizon=5), method=method)
    with pytest.raises(InputError, match="horizon"):
        evaluate(GRID.replace(horizon=5), np.zeros(121, int), method=method)
