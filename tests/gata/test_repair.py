import pickle

import numpy as np
import pytest

import gata
from abstraction import FactoredMDP, Rule, SizeLimitError, Term, UnboundedValueError, solve, true_loss
from domains import load
from tests.gata.models import deterministic, loops, loss, tangled

NOTHING = gata.LearnedFeatures("q_star", ())


def keeping(*features):
    return gata.LearnedFeatures("q_star", features)


def both_kinds(model):
    return model, model.listed()


@pytest.mark.compiled
@pytest.mark.parametrize(("scheme", "n_states"), [("q_star", 800), ("a_star", 4)])
def test_the_large_target_is_solved_optimally_from_small_sources(scheme, n_states):
    learned = gata.fit([load(f"color-counter:d={d}") for d in (2, 4)], scheme)
    for target in both_kinds(load("color-counter:d=200")):
        plan = learned.solve(target)
        assert (plan.n_states, plan.added) == (n_states, ())
        assert plan.loss_bound <= 1e-6
        assert plan.v[0] == pytest.approx(42.6316, abs=1e-4)
        assert np.array_equal(plan.policy, solve(target).policy)


def test_a_target_that_cannot_be_listed_is_certified_and_acted_in():
    target = load("color-counter:d=1000000")
    plan = keeping("X").solve(target)
    assert (plan.added, plan.n_states) == (("Y",), 4)
    assert plan.loss_bound <= 1e-6
    assert target.actions[plan.act({"X": 1, "Y": 1, "Color": 999_999, "Counter": 5})[0]] == "Up"
    with pytest.raises(SizeLimitError):
        plan.policy  # noqa: B018


def test_pi_star_loses_without_repair_and_gains_only_what_it_needs_with_it():
    for target in both_kinds(load("color-counter:d=3")):
        paper, repaired = keeping("X").solve(target, repair=False), keeping("X").solve(target)
        assert paper.loss_bound >= loss(target, paper) == pytest.approx(7.3684, abs=1e-4)
        assert (paper.added, repaired.added, repaired.features) == ((), ("Y",), ("X", "Y"))
        assert np.array_equal(pickle.loads(pickle.dumps(repaired)).policy, repaired.policy)


def test_the_maximum_over_actions_does_not_hide_a_feature():
    rewards = [
        Term([], 0.6, actions=[0]),
        Term(["g"], {0: 1, 1: 0}, actions=[1]),
        Term(["g"], {0: 0, 1: 1}, actions=[2]),
    ]
    for target in both_kinds(FactoredMDP({"noise": [0, 1], "g": [0, 1]}, range(3), [], rewards, 0.9)):
        assert NOTHING.solve(target).added == ("g",)


def test_features_that_act_only_together_are_found():
    bits = np.indices((2, 2, 2)).reshape(3, -1)
    target = loops(dict(zip("nab", bits, strict=True)), np.eye(2)[bits[1] ^ bits[2]])
    assert NOTHING.solve(target).features == ("a", "b")


def test_legality_is_repaired_even_without_repair():
    conditions = [Term(["key"], {0: True, 1: False}, actions=[0]), Term(["key"], {0: False, 1: True}, actions=[1])]
    model = FactoredMDP({"noise": [0, 1], "key": [0, 1]}, range(2), [], [Term([], 1.0)], 0.9, available=conditions)
    for target in both_kinds(model):
        assert NOTHING.project(target).features == NOTHING.solve(target, repair=False).added == ("key",)


@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (1, 4), (0.5, 2), (1, None)])
def test_the_bound_is_true_and_repair_ends_at_the_optimum(discount, horizon):
    for seed in range(8):
        target = tangled(seed, discount, horizon)
        paper, repaired = keeping("a", "z").solve(target, repair=False), keeping("a", "z").solve(target)
        assert loss(target, paper) <= paper.loss_bound + 1e-9
        assert loss(target, repaired) - 1e-9 <= repaired.loss_bound <= 1e-6
        assert set(repaired.features) == {"a", *repaired.added}


@pytest.mark.parametrize("horizon", [None, 3])
def test_the_factored_and_the_tabular_route_agree(horizon):
    for seed in range(3):
        target = load(f"planted:relevant=3,irrelevant=1,seed={seed}", discount=0.8, horizon=horizon)
        factored, tabular = (keeping("signal1").solve(model, repair=False) for model in both_kinds(target))
        assert factored.loss_bound == pytest.approx(tabular.loss_bound, abs=1e-5)
        for model in both_kinds(target):
            assert "noise1" not in (plan := NOTHING.solve(model)).features
            assert loss(target, plan) <= 1e-6


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_the_rewards_changes_nothing(scale):
    world = load("color-counter:d=3").listed()
    assert keeping("X").solve(world.replace(rewards=world.rewards * scale)).added == ("Y",)
    cancelling = loops({"g": [0, 1]}, np.array([[1, -1], [-1, 1]]) * scale)
    assert NOTHING.solve(cancelling).added == ("g",)


def test_at_discount_one_zero_residuals_are_not_trusted():
    target = deterministic({"s": [0, 1], "n": [0, 0]}, [[1, 0], [1, None]], [[0, 0], [0, 1]], discount=1)
    learned = gata.fit(target, "q_star")
    assert learned.features == ()
    assert learned.solve(target, repair=False).loss_bound == pytest.approx(1)
    assert (plan := learned.solve(target)).added == ("s",)
    assert plan.policy.tolist() == [0, 1]


def test_a_loop_that_only_the_reduced_target_has_is_repaired():
    target = deterministic({"s": [0, 1]}, [[1, None], [1, None]], [[1, 0], [0, -1]], discount=1)
    assert NOTHING.solve(target).v.tolist() == pytest.approx([1, 0])
    with pytest.raises(UnboundedValueError, match="lacks 's'"):
        NOTHING.solve(target, repair=False)
    with pytest.raises(UnboundedValueError):
        NOTHING.solve(loops({"s": [0, 1]}, [[1], [1]], discount=1))


def test_max_loss_stops_repair_early_and_takes_the_largest_effect_first():
    rewards = [Term(["slight"], {0: 0.01, 1: 0}, actions=["wait"]), Term(["grave"], {0: 1, 1: -1}, actions=["go"])]
    for target in both_kinds(FactoredMDP({"slight": [0, 1], "grave": [0, 1]}, ["go", "wait"], [], rewards, 0.9)):
        plan = NOTHING.solve(target, max_loss=0.5)
        assert plan.added == ("grave",)
        assert loss(target, plan) <= plan.loss_bound <= 0.5
        assert NOTHING.solve(target).added == ("grave", "slight")


def _coins(n, actions=None):
    names = [f"coin{i}" for i in range(n)]
    rules = [Rule("x", "x", lambda x: (x + 1) % 3, "go"), *(Rule(name, [], {0: 0.5, 1: 0.5}) for name in names)]
    rewards = [Term("x", lambda x: x == 2), *(Term(name, lambda heads: heads, actions) for name in names)]
    return FactoredMDP({"x": range(3)} | dict.fromkeys(names, (0, 1)), ["go", "stay"], rules, rewards, 0.9)


@pytest.mark.parametrize("scheme", ["q_star", "a_star", "pi_star"])
def test_coins_that_no_action_influences_are_never_planned_on(scheme):
    plan = gata.fit([_coins(2)], scheme).solve(_coins(40))
    assert (plan.n_states, plan.added, plan.status) == (3, (), "ok")
    assert plan.loss_bound < 1e-6
    assert plan.start_value == pytest.approx((8.1 + 9 + 10) / 3 + 40 * 0.5 / 0.1)


def test_at_a_limit_repair_hands_over_its_best_plan(monkeypatch):
    target = _coins(6, "stay")
    stopped = gata.LearnedFeatures("q_star", ("x",)).solve(target, max_states=12)
    assert stopped.n_states == 12
    assert "raise `max_states`" in stopped.status
    assert 0 < true_loss(target, stopped)[0] <= stopped.loss_bound
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", "30")
    assert "MDP_TRANSFER_MAX_STATES" in gata.LearnedFeatures("q_star", ("x",)).solve(target.replace()).status


@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.listed()])
def test_a_feature_that_matters_only_away_from_the_start_is_not_added_for_it(form):
    pay = [Term([], 1, "a"), Term(["far", "g"], lambda far, g: 3 * far * g, "b")]
    target = form(FactoredMDP({"far": (0, 1), "g": (0, 1)}, ["a", "b"], [], pay, 0.5, start={"far": 0}))
    learned = gata.LearnedFeatures("q_star", ("far",))
    assert learned.solve(target).added == ("g",)
    plan = learned.solve(target, from_start=True)
    assert (plan.added, plan.start_loss) == ((), 0)
    assert plan.loss_bound >= 2
