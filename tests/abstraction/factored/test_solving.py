import pickle

import numpy as np
import pytest

from abstraction import (
    ConvergenceError,
    FactoredMDP,
    InputError,
    Rule,
    SizeLimitError,
    Term,
    counting,
    evaluate,
    planning,
    project,
    solve,
    true_loss,
    watching,
)
from abstraction.factored.planning import contraction, schedule
from abstraction.factored.planning.results import ContractedSolution
from abstraction.planning.solving import TabularSolution
from tests.abstraction.factored.models import color_counter, noisy_corridor, random_model, ring


def assert_within_bound(ours, exact):
    for steps in range(1, (ours.model.horizon or 1) + 1):
        for part in ("v", "q"):
            found, wanted = getattr(ours.at(steps), part), getattr(exact.at(steps), part)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=ours.error_bound + 1e-10)


@pytest.mark.parametrize("seed", range(24))
def test_contraction_agrees_with_the_table_within_its_bound(seed):
    options = [{"discount": 0.6}, {"horizon": 3, "discount": 1}, {"discount": 0.6, "reachable_only": True}][seed % 3]
    model = random_model(seed, **options)
    mdp, tol = model.listed(), 1e-2
    exact, ours = planning.solve(mdp, 1e-11), solve(model, tol, method="contract")
    assert ours.error_bound <= tol
    assert_within_bound(ours, exact)
    assert ours.start_value == pytest.approx(exact.start_value, abs=tol)
    assert planning.true_loss(mdp, ours)[0] <= ours.error_bound + 1e-10
    np.testing.assert_array_equal(ours.act(mdp.features), ours.policy)

    mixed = mdp.available / mdp.available.sum(axis=1, keepdims=True)
    for policy in (mixed, exact, evaluate(model, mixed, 1, method="contract")):
        assert_within_bound(evaluate(model, policy, tol, method="contract"), planning.evaluate(mdp, policy, 1e-11))


@pytest.mark.parametrize("seed", range(12))
def test_slices_and_short_runs_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(schedule, "LARGEST_ARRAY", 1)
    monkeypatch.setattr(contraction, "_SHORT_RUN", 2)
    monkeypatch.setattr(contraction, "_LONG_RUN", 3)
    model = random_model(seed, horizon=2) if seed else ring(5, horizon=2)
    assert seed or schedule.Schedule(model, model.space.everything).sliced
    assert_within_bound(solve(model, method="contract"), planning.solve(model.listed(), 1e-11))


def test_rules_with_few_outcomes_among_many_values_are_taken_together():
    turn = [Rule("x", ["x", "y"], lambda x, y: [((x + y) % 40, 0.5), (y, 0.5)]), Rule("y", ["x", "y"], lambda x, y: x)]
    model = FactoredMDP({"x": range(40), "y": range(40)}, ["go"], turn, [Term("x", lambda x: x)], 1, horizon=2)
    assert schedule.Schedule(model, (0, 1)).peak == 1600
    x, y = np.divmod(np.arange(1600), 40)
    np.testing.assert_allclose(solve(model, method="contract").v, x + ((x + y) % 40 + y) / 2)


@pytest.mark.compiled
def test_a_dense_model_is_contracted_and_a_sparse_one_listed():
    model, tasks = ring(9), []
    with counting() as work, watching(lambda task, done, total: tasks.append(task)):
        best = solve(model, 1e-6)
    assert isinstance(best, ContractedSolution)
    assert work.backups == len(tasks) * 512 * 10
    assert_within_bound(best, planning.solve(model.listed(), 1e-10))
    assert isinstance(solve(color_counter(30)), TabularSolution)
    assert pickle.loads(pickle.dumps(best)).to_frame().equals(best.to_frame())


def test_reachable_states_need_no_table(monkeypatch):
    model = ring(4, horizon=2, reachable_only=True, start=dict.fromkeys(["m0", "m1", "m2", "m3"], 1))
    expected = planning.solve(model.replace().listed())
    monkeypatch.setenv("MDP_TRANSFER_MAX_TRANSITIONS", "100")
    best = solve(model)
    assert isinstance(best, ContractedSolution)
    np.testing.assert_allclose(best.v, expected.v)


def test_a_model_too_large_is_solved_and_evaluated_on_its_structure():
    model = noisy_corridor(100)
    best = solve(model)
    assert best.start_value == pytest.approx(0.9**4 / 0.1, abs=1e-6)
    assert best.act({"x": [0, 3]}).tolist() == [1, 1]
    blind = project(model, [])
    assert evaluate(model, blind.lift(solve(blind.mdp))).start_value == pytest.approx(0, abs=1e-6)
    with pytest.raises(SizeLimitError):
        _ = best.v
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_STATES"):
        solve(color_counter(10**6))


def test_what_contraction_cannot_do_is_an_error():
    model = ring(2, discount=0.5, available=[Term("m0", lambda up: up == 0, "m0")])
    with pytest.raises(ConvergenceError):
        solve(model, 1e-300, method="contract")
    with pytest.raises(InputError, match="discount 1"):
        solve(model.replace(discount=1), method="contract")
    with pytest.raises(InputError, match="'m0', which is illegal where m0=1"):
        evaluate(model, ["m0"] * 4, method="contract")
    with pytest.raises(InputError, match="no legal action where m0=1"):
        solve(model.replace(available=[Term("m0", lambda up: up == 0)]), method="contract")


@pytest.mark.compiled
def test_true_loss_on_every_route():
    model = ring(8, discount=0.7)
    half = project(model, model.feature_names[:4])
    policy = half.lift(solve(half.mdp))
    assert true_loss(model, policy) == pytest.approx(planning.true_loss(model.listed(), policy), abs=1e-5)
    assert true_loss(model, policy)[0] > 0.1
    blind = project(noisy_corridor(100), [])
    assert true_loss(blind.ground, blind.lift(solve(blind.mdp))) == pytest.approx((9, 10 * 0.9**4))
