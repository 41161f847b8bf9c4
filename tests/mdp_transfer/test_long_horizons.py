"""The work done in Python must not grow with the horizon, however a result is wrapped, lifted or moved."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gata
from abstraction import MDP, FactoredMDP, InputError, Policy, Rule, Term, evaluate, solve, true_loss
from abstraction.core import Result
from mdp_transfer import compare, measuring


def ring(horizon, step_back=0, n_coins=22, discount=1):
    """Three places, of which one pays, and coins that pay too. If no action stays in place, the values never settle."""
    coins = [f"c{i}" for i in range(n_coins)]
    rules = [
        Rule("x", ["x"], lambda x: (x + 1) % 3, actions="on"),
        Rule("x", ["x"], lambda x: (x - step_back) % 3, actions="back"),
        *(Rule(coin, [coin], lambda c: [(c, 0.75), (1 - c, 0.25)]) for coin in coins),
    ]
    rewards = [Term(["x"], lambda x: x == 2), *(Term([coin], lambda c: 1.0 * c) for coin in coins)]
    features = {"x": range(3)} | {coin: [0, 1] for coin in coins}
    return FactoredMDP(features, ["on", "back"], rules, rewards, discount, horizon=horizon)


@pytest.fixture
def few_stages(monkeypatch):
    """Fails as soon as single stages have been asked for 3,000 times."""
    checked, calls = Result._checked_steps, iter(range(3000))

    def counted(self, steps_to_go):
        assert next(calls, None) is not None, "The stages are asked for one at a time."
        return checked(self, steps_to_go)

    monkeypatch.setattr(Result, "_checked_steps", counted)


@pytest.mark.parametrize(("horizon", "step_back"), [(10**9, 0), (5000, 1)])
def test_compare_asks_for_few_stages(few_stages, horizon, step_back):
    rows = compare(ring(horizon, step_back)).set_index("scheme")
    assert rows.loss["structure"] == 0


@pytest.mark.parametrize("as_table", [False, True])
def test_a_plan_is_repaired_and_evaluated_from_few_stages(few_stages, as_table):
    model = ring(10**6, n_coins=0).listed() if as_table else ring(10**6)
    plan = gata.LearnedFeatures("model", ()).solve(model)
    assert plan.features == ("x",)
    assert evaluate(model, plan).start_value == pytest.approx(solve(model).start_value, abs=1e-3)


@pytest.mark.parametrize("discount", [0, 0.9, 1])
@pytest.mark.parametrize("kept", [[], ["x"], ["c0"]])
def test_the_certificate_from_settled_stages_is_that_from_all(monkeypatch, discount, kept):
    model = ring(400, n_coins=1, discount=discount)
    phi = model.project(kept)
    best = solve(phi.mdp)
    assert best._settled(400, ends=False)[0] < 400
    bound = phi.lift(best).loss_bound
    assert bound >= true_loss(model.listed(), phi.lift(best))[0]
    monkeypatch.setattr(Result, "_settled", lambda self, horizon, ends: (horizon, 0.0))
    assert bound == pytest.approx(phi.lift(best).loss_bound, abs=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_a_moved_policy_keeps_every_stage(seed):
    rng = np.random.default_rng(seed)
    mdp = MDP(np.eye(8)[rng.integers(8, size=(8, 2))], rng.random((8, 2)), 1, horizon=60)
    best, other = solve(mdp), mdp.replace(rewards=rng.random((8, 2)), horizon=50)
    moved = pickle.loads(pickle.dumps(best.on(other)))
    assert moved.steady_from == min(best.steady_from, 50)
    assert_array_equal(moved._actions_over(range(1, 51)), [best.policy_at(steps) for steps in range(1, 51)])
    assert_allclose(moved.v, Policy(other, best.act, staged=True).v)


def test_a_policy_is_not_moved_past_its_horizon():
    with pytest.raises(InputError, match="past the horizon"):
        _ = solve(ring(50, n_coins=0)).on(ring(60, n_coins=0)).start_value


def test_classes_with_the_same_blocks_share_a_plan(monkeypatch):
    measured = []
    monkeypatch.setattr(measuring, "true_loss", lambda *given: measured.append(given) or true_loss(*given))
    twins = MDP(np.eye(3)[[[2], [2], [0]]], [[1], [1], [0]], 1, horizon=9)
    rows = compare(twins, ["model", "q_star", "a_star", "pi_star"])
    assert (rows.states.tolist(), rows.loss.tolist(), len(measured)) == ([3, 2, 2, 2, 1], [0] * 5, 2)
