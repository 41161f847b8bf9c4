import numpy as np
import pytest

import gata
from abstraction import check
from domains import load
from tests.gata.models import deterministic, loops, loss, tangled


def shop(n_prices, closed_pays=0):
    """The price matters only while the shop is open."""
    is_open, price = np.indices((2, n_prices)).reshape(2, -1)
    states = {"shop": np.where(is_open, "open", "closed"), "price": price}
    return loops(
        states,
        np.column_stack([np.where(is_open, 1.5 - price, closed_pays * price - 0.5), 0 * price]),
        actions=["buy", "wait"],
    )


@pytest.mark.compiled
def test_on_taxi_the_destination_is_ignored_while_the_passenger_waits():
    taxi = load("gym:Taxi-v4", discount=0.95)
    learned = gata.fit([taxi], "pi_star", tree=True)
    waiting = taxi.features.query("passenger < 4")
    for _, _, rows in learned.tree.route(waiting):
        assert (waiting.iloc[rows].groupby(["row", "column", "passenger"]).size() == 4).all()
    assert not any("destination" in rule for rule in str(learned).splitlines() if "passenger not in" not in rule)
    plan = learned.solve(taxi, repair=False)
    assert loss(taxi, plan) - 1e-9 <= plan.loss_bound <= 1e-6
    assert plan.start_value == pytest.approx(1.729930, abs=1e-6)


def test_a_tree_prints_as_rules_and_carries_over_to_a_wider_range():
    learned = gata.fit([shop(3), shop(4)], "q_star", tree=True)
    assert str(learned) == "if shop = closed: keep nothing\nif shop ≠ closed: keep price"
    plan = learned.solve(shop(20))
    assert (plan.n_states, plan.added) == (21, ())
    assert str(gata.fit(shop(4), "pi_star", tree=True)).splitlines() == [
        "if shop = closed: take wait",
        "if shop ≠ closed and price ≤ 1: take buy",
        "if shop ≠ closed and price > 1: take wait",
    ]


def test_repair_adds_a_feature_only_to_the_leaf_that_needs_it():
    day, is_open, price = np.indices((2, 2, 3)).reshape(3, -1)
    rewards = np.column_stack([np.where(is_open, 1.5 - price, day - 0.5), 0 * price])
    target = loops({"day": day, "shop": np.where(is_open, "open", "closed"), "price": price}, rewards)
    plan = gata.fit(shop(3), tree=True).solve(target)
    assert plan.tree.to_frame()["then"].tolist() == ["keep day", "keep price"]
    assert (plan.added, plan.n_states) == (("day",), 5)


def test_a_pi_star_tree_is_optimal_where_planning_on_its_features_is_not():
    learned, target = gata.fit(load("color-counter:d=2"), "pi_star", tree=True), load("color-counter:d=3")
    plan = learned.solve(target, repair=False)
    assert (plan.features, plan.n_states) == (("X",), 2)
    assert loss(target, plan) - 1e-9 <= plan.loss_bound <= 1e-6


def test_a_pi_star_leaf_is_split_only_where_an_action_improves_on_it():
    learned, target = gata.fit(shop(4), "pi_star", tree=True), shop(4, closed_pays=0.2)
    assert learned.solve(target, repair=False).loss_bound >= 1 - 1e-9
    assert learned.solve(target, max_loss=3).tree == learned.tree
    plan = learned.solve(target)
    assert str(plan.tree).splitlines()[2:] == str(learned).splitlines()[1:]
    assert (plan.added, plan.n_states) == (("price",), 4)
    assert loss(target, plan) < 1e-9


def test_a_pi_star_tree_under_a_horizon_reads_the_steps_to_go():
    mdp = deterministic({"s": [0]}, [[0, None]], [[1, 5]], discount=1, horizon=3, actions=["loop", "end"])
    learned = gata.fit(mdp, "pi_star", tree=True)
    assert str(learned) == "if steps to go ≤ 1: take end\nif steps to go > 1: take loop"
    assert learned.solve(mdp.replace(horizon=5), repair=False).start_value == 9


def test_at_discount_one_a_tree_of_tied_actions_is_led_out_of_its_loop():
    mdp = deterministic({"s": [0, 1]}, [[1, 0], [1, None]], [[0, 0], [0, 1]], discount=1)
    assert gata.fit(mdp, "pi_star", tree=True).solve(mdp).policy.tolist() == [0, 1]


def test_a_factored_target_is_listed_without_its_distractors():
    learned = gata.fit(load("gridworld:size=3,distractors=100"), "pi_star", tree=True)
    plan = learned.solve(load("gridworld:size=4,distractors=100"))
    plain = learned.solve(load("gridworld:size=4"))
    assert np.array_equal(plan.act(plain.model.listed().features), plain.policy)
    assert plan.loss_bound <= 1e-6


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star"])
@pytest.mark.parametrize(("horizon", "epsilon"), [(None, 0), (2, 0), (None, 0.5)])
def test_a_tree_fits_its_sources_and_is_repaired_for_any_target(scheme, horizon, epsilon):
    for seed in range(3):
        source, other, target = (tangled(3 * seed + i, horizon=horizon) for i in range(3))
        learned = gata.fit([source, other], scheme, tree=True, epsilon=epsilon)
        if scheme in ("q_star", "a_star"):
            assert check(other, learned.project(other).labels, scheme, epsilon)
        paper, repaired = learned.solve(target, repair=False), learned.solve(target)
        assert loss(target, paper) <= paper.loss_bound + 1e-9
        assert loss(target, repaired) - 1e-9 <= repaired.loss_bound <= 1e-6


def test_the_printed_rules_select_the_states_that_the_tree_does():
    grid = load("gridworld:size=5").listed()
    tree = gata.fit([load("gridworld:size=4"), grid], "pi_star", tree=True).tree
    selected = []
    for when in tree.to_frame()["when"]:
        for sign, code in {" = ": " == ", "≤": "<=", "≠": "!=", "{": "[", "}": "]"}.items():
            when = when.replace(sign, code)
        selected.append(grid.features.query(when).index.tolist())
    assert [rows for rows in selected if rows] == [rows.tolist() for _, _, rows in tree.route(grid.features)]
