import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from abstraction import (
    MDP,
    Abstraction,
    InputError,
    SizeLimitError,
    abstract,
    check,
    counting,
    evaluate,
    solve,
    true_loss,
)
from abstraction.planning import horizon
from abstraction.runtime import watching
from mdp_transfer import compare
from tests.abstraction.planning.oracles import deterministic, induced, side_by_side, small_model

SWAPPING = [[(1, 1), (0, 0.4)], [(0, 0), (1, 0.3)]]


def test_no_stationary_policy_earns_the_optimum():
    mdp = deterministic([[(0, 1), (None, 5)]], horizon=3)
    best = solve(mdp)
    assert [best.at(steps).policy[0] for steps in (3, 2, 1)] == [0, 0, 1]
    assert [evaluate(mdp, policy).v[0] for policy in (best, [0], [1])] == [7, 3, 5]


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_every_stage_against_plain_induction(discount):
    for seed in range(10):
        mdp = small_model(seed, discount, horizon=70)
        best = solve(mdp)
        other = solve(mdp.replace(rewards=-mdp.rewards))
        for result, stages in (
            (best, induced(mdp)),
            (evaluate(mdp, other), induced(mdp, lambda h, o=other: o.at(h).policy)),
        ):
            assert result.error_bound < 1e-9
            for steps in 1, 2, 9, 69, 70:
                assert_allclose(result.at(steps).q, stages[steps - 1], rtol=1e-14, atol=result.error_bound)
        assert true_loss(mdp, best) == (0, 0)


def test_stages_that_settle_cost_nothing_more():
    mdp = MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[2], [0]], 1, horizon=10**9)
    with counting() as work:
        best = solve(mdp)
        assert true_loss(mdp, best) == (0, 0)
    assert work.backups < 1000
    assert_allclose(best.at(10**6).v, [10**6 + 2, 10**6 - 2], rtol=0, atol=best.error_bound)
    assert best.error_bound < 1e-12 * best.v.max()


@pytest.mark.parametrize("entries", [1, 16])
def test_checkpoints_give_the_same_stages_in_little_memory(monkeypatch, entries):
    mdp = deterministic(SWAPPING, horizon=2000)
    monkeypatch.setattr(horizon, "_RUN_ENTRIES", entries)
    whole = len(pickle.dumps(solve(mdp)))
    monkeypatch.setattr(horizon, "_KEPT_CELLS", 0)
    best, stages = solve(mdp), induced(mdp)
    assert len(pickle.dumps(best)) < whole / 8
    for steps in [*range(2000, 1900, -1), *range(1, 100), 777]:
        assert_allclose(best.at(steps).q, stages[steps - 1])


def test_stages_that_never_settle_have_a_limit(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_STAGES", "50")
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_STAGES"):
        solve(deterministic(SWAPPING, horizon=10**12))


def test_a_policy_must_cover_the_horizon():
    with pytest.raises(InputError, match="horizon of 3"):
        evaluate(deterministic(SWAPPING, horizon=4), solve(deterministic(SWAPPING, horizon=3)))


@pytest.mark.compiled
def test_stages_that_show_no_sign_of_settling_are_refused_early():
    with counting() as work, pytest.raises(SizeLimitError, match="keep changing"):
        solve(deterministic(SWAPPING, horizon=10**9))
    assert work.backups < 200_000


@pytest.mark.parametrize("discount", [0.9, 1])
@pytest.mark.parametrize("ends", [0, 0.25])
def test_a_certificate_takes_settled_stages_together(discount, ends):
    moves = np.array([[[0.8, 0.2], [1, 0]], [[0, 1], [1, 0]]]) * (1 - ends)
    mdp = MDP(moves, [[10, -5], [2, -5]], discount, ends=np.full((2, 2), ends), horizon=10**9)
    with counting() as work:
        table = compare(mdp)
        merged = Abstraction(mdp, [0, 0])
        plan = merged.lift(solve(merged.mdp))
        assert true_loss(mdp, plan)[0] <= plan.loss_bound < np.inf
    assert work.backups < 100_000
    assert (table["loss_bound"][table["states"] == 2] < 1e-12 * 10**9).all()


@pytest.mark.compiled
def test_a_periodic_model_takes_its_stages_in_few_calls():
    mdp, calls = deterministic([[(1, 5), (1, 10)], [(0, -1), (0, 2)]], horizon=10**5), []
    with watching(lambda *call: calls.append(call)):
        table = compare(mdp)
    assert len(calls) < 2000
    assert table["states"].tolist() == [2, 2, 2, 2, 2, 1, 2]
    assert (table["loss"] == 0).all()
    assert_allclose(solve(mdp).at(77_777).v, [6 * 77_776 + 10, 6 * 77_776 + 2])


@pytest.mark.parametrize("scheme", ["q_star", "a_star", "pi_star"])
def test_a_difference_in_the_middle_of_a_run_is_seen(scheme):
    """Two copies of a path, of which one has a prize that takes 43 steps to reach."""
    steps = [[(state + 1, -0.001), (None, 0.5)] for state in range(42)]
    mdp = side_by_side(*(deterministic([*steps, [(None, prize)] * 2], horizon=100) for prize in (1, 0)))
    found = abstract(mdp, scheme).labels
    assert found[0] != found[43]
    assert check(mdp, found, scheme)
    assert "with 43 steps to go" in check(mdp, [*range(43), 0, *range(43, 85)], scheme).witness


@pytest.mark.compiled
def test_a_plan_for_a_dense_model_is_followed_stage_by_stage_in_a_sparse_one():
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.ones(520), (520, 2)) / 100 + 0.99 * np.eye(520)[rng.integers(520, size=(520, 2))]
    dense = MDP(moves, rng.normal(size=(520, 2)), 1, horizon=40)
    sparse, plan = dense.replace(transitions=np.eye(520)[moves.argmax(axis=2)]), solve(dense)
    assert_allclose(evaluate(sparse, plan).q, induced(sparse, plan.policy_at)[-1])
