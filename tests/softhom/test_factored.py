import json
import pickle

import numpy as np
import pytest

import domains
import softhom
from abstraction import MDP, FactoredMDP, InputError, Rule, Term, evaluate, learning_cost, solve
from benchmarks.models import room
from benchmarks.soft_maps import control, corridor, drawn_grid_pairs, meaningless, resolutions, scorer
from mdp_transfer import plots
from softhom.factored.alignment import _best_matches
from tests.softhom.pairs import dense, with_actions

compiled = pytest.mark.compiled
WORLDS = [("mountain-car", 80, 40), ("pendulum", 61, 31), ("savings", 200, 25), ("tandem-queue", 50, 15)]


def shop(size, order=("shut", "open"), **options):
    """Stock sells while the shop is open. A full shelf cannot be restocked, and the radio does not matter."""
    return FactoredMDP(
        {"stock": range(size), "door": order, "radio": [0, 1]},
        ["restock", "toggle", "sell"],
        [
            Rule("stock", "stock", lambda stock: np.minimum(stock + 1, size - 1), "restock"),
            Rule("stock", ["stock", "door"], lambda stock, door: stock - (stock > 0) * (door == "open"), "sell"),
            Rule("door", "door", lambda door: np.where(door == "open", "shut", "open"), "toggle"),
            Rule("radio", [], {0: 0.5, 1: 0.5}),
        ],
        [Term(["stock", "door"], lambda stock, door: 1.0 * (stock > 0) * (door == "open"), "sell")],
        0.9,
        available=[Term("stock", lambda stock: stock < size - 1, "restock")],
        **options,
    )


@compiled
@pytest.mark.parametrize("world", [*WORLDS, ("four-rooms", 19, 7)], ids=lambda world: world[0])
def test_the_source_makes_the_policy(world):
    target, source = resolutions(*world)
    score = scorer(target)
    assert score(softhom.fit(target, source)) >= (0.9 if world[0] == "four-rooms" else 0.99)
    assert control(target, source, score) <= 0.3


@compiled
def test_goals_are_aligned():
    for target, source in drawn_grid_pairs(6, seed=5).values():
        assert scorer(target)(softhom.fit(target, source)) >= 0.97


@compiled
@pytest.mark.parametrize(("sizes", "discount"), [((50, 10), 0.95), ((40, 20), 0.9), ((60, 8), 0.9)])
def test_a_longer_queue_is_compressed_away_from_the_sources_edges(sizes, discount):
    target, source = resolutions("tandem-queue", *sizes, discount=discount)
    assert scorer(target)(softhom.fit(target, source)) >= 0.97


@compiled
def test_a_near_small_reward_is_weighed_against_a_far_large_one_at_the_targets_distances():
    target, source = corridor(200).listed(), corridor(10).listed()
    found, score = softhom.fit(target, source), scorer(target)
    assert found.adaptation.pace == pytest.approx(9 / 199)
    assert score(found) >= 0.99
    assert control(target, source, score) <= 0.3


@compiled
def test_a_state_that_maps_almost_wholly_to_the_goal_still_walks_to_it():
    size = 10**9
    assert softhom.fit(corridor(size), corridor(200)).act({"x": [2, size - 3]}).tolist() == [0, 1]


@compiled
def test_one_task_at_two_resolutions_is_interpolated_linearly():
    found = softhom.fit(*(domains.load(f"savings:resolution={n}") for n in (61, 21)))
    assert np.allclose(found.matrix, np.maximum(1 - np.abs(np.arange(61)[:, None] / 3 - np.arange(21)), 0))
    knots = found.axis_frame()
    assert np.allclose(knots["position"], knots["value"] / 3)


@compiled
def test_a_single_goal_is_found_in_rules_that_are_never_enumerated(monkeypatch):
    target = domains.load("gridworld:size=300,goal_x=41,goal_y=257,distractors=30")
    source = domains.load("gridworld:size=7")
    monkeypatch.setattr(FactoredMDP, "listed", None)
    monkeypatch.setattr(FactoredMDP, "listed_codes", None)
    actions = softhom.fit(target, source).act({"x": [40, 42, 41, 41, 299], "y": [257, 257, 256, 258, 250]})
    assert [target.actions[action] for action in actions] == ["east", "west", "north", "south", "west"]


@compiled
@pytest.mark.parametrize(("order", "names"), [([2, 0, 3, 1], None), ([3, 2, 1, 0, 0], list("abcde"))])
def test_actions_are_matched_by_their_moves(order, names):
    target = with_actions(room(20, 14, (3, 9), 0.2), order, names)
    found = softhom.fit(target, room(6, 6, (2, 2), 0.3))
    assert (found.method, found.adaptation.mixture.argmax(axis=1).tolist()) == ("factored", order)
    assert scorer(target)(found) >= 0.97


@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("make", [lambda m: softhom.fit(m, shop(4, ("open", "shut"))), lambda m: softhom.coarsen(m, 8)])
def test_it_is_the_soft_map_of_its_own_matrix(make, look_ahead, horizon):
    target = shop(12, horizon=horizon)
    found = make(target).with_look_ahead(look_ahead)
    plain = softhom.SoftMap(target, found.source, found.matrix, found.adaptation, look_ahead)
    entries, states = found.map_frame(), target.states()
    assert isinstance(found, softhom.FactoredMap)
    assert entries["door"].equals(entries["source_door"])
    for steps in (1, None):
        assert np.allclose(found.at(steps).q, plain.at(steps).q)
        assert np.allclose(found.action_values(states, steps), plain.at(steps).q)
        assert found.act(states, steps).tolist() == found.policy_at(steps).tolist() == plain.policy_at(steps).tolist()
    assert target.legal(states)[np.arange(len(states)), found.policy].all()
    assert (solve(target).v - found.evaluation.v).max() <= min(found.loss_bound, softhom.bounds(found).residual_bound)


def test_rebuilt_on_another_form_of_the_target():
    found = softhom.fit(shop(12), shop(4))
    arrays, fields = found.to_parts()
    other = shop(12, ("open", "shut"))
    rebuilt = softhom.SoftMap.from_parts(other, found.source, arrays, json.loads(json.dumps(fields)))
    for copy in (rebuilt, pickle.loads(pickle.dumps(found))):
        assert np.array_equal(copy.action_values(other.states()), found.action_values(other.states()))
        assert copy.residual == found.residual == found.with_look_ahead(True).residual
    with pytest.raises(InputError, match="does not fit"):
        softhom.SoftMap.from_parts(shop(13), found.source, arrays, fields)


@compiled
def test_the_residual_of_a_large_map_tells_a_source_from_a_meaningless_one():
    target, source = resolutions("mountain-car", 60, 20)
    copy = pickle.loads(pickle.dumps(softhom.fit(target, source)))
    assert copy.residual < 0.05
    assert softhom.fit(target, meaningless(source, 0)).residual > 0.3


def test_shared_values_that_give_an_exact_map_are_kept():
    found = softhom.fit(domains.load("counter:bits=6"), domains.load("counter:bits=3"))
    assert (found.method, found.matrix.argmax(axis=1).tolist()) == ("factored", [state % 8 for state in range(64)])
    assert found.residual < 1e-9


def test_the_best_matches_against_brute_force():
    def best(gains):
        if not gains.size:
            return 0
        return max(best(gains[1:]), best(gains[:, 1:]), gains[0, 0] + best(gains[1:, 1:]))

    for gains in np.random.default_rng(0).normal(size=(30, 4, 5)):
        rows, columns = np.array(_best_matches(gains), int).reshape(-1, 2)[::-1].T
        assert (np.diff([rows, columns]) > 0).all()
        assert gains[rows, columns].sum() == pytest.approx(best(gains))


@compiled
@pytest.mark.parametrize("world", ["mountain-car", "pendulum"])
def test_a_25th_of_the_states_is_enough(world, monkeypatch):
    (target,) = resolutions(world, 120)
    with monkeypatch.context() as patch:
        for verb in ("solve", "precise", "evaluate", "backup"):
            patch.setattr(MDP, verb, None)
        found = softhom.coarsen(target, max_states=576)
    assert found.source.n_states == 576
    assert scorer(target)(found) >= 0.98


@pytest.mark.parametrize("form", [lambda model: model, lambda model: model.listed()])
def test_the_coarse_model_takes_the_targets_steps_from_its_knots(form):
    table = domains.load("mountain-car:resolution=12").listed()
    found = softhom.coarsen(form(domains.load("mountain-car:resolution=12")), 30)
    knots = table.state_numbers(found.source.features)
    assert np.allclose(dense(found.source), dense(table)[knots] @ found.matrix)
    assert np.array_equal(found.source.ends, table.ends[knots])
    assert np.allclose(found.matrix @ found.source.features.to_numpy(), table.features)


@compiled
def test_coarsening_keeps_a_single_goal():
    target = room(60, 45, (13, 31), 0.2)
    assert scorer(target)(softhom.coarsen(target, 100)) >= 0.97


@compiled
@pytest.mark.parametrize(("size", "most", "discount"), [(35, 68, 0.95), (26, 104, 0.99)])
def test_coarsening_leads_through_doors(size, most, discount):
    (target,) = resolutions("four-rooms", size, discount=discount)
    assert scorer(target)(softhom.coarsen(target, most)) >= 0.95


@pytest.mark.parametrize("most", [1, 2, 7, 1000])
@pytest.mark.parametrize("spec", ["coffee", "four-rooms:size=7", "theorem2-source", "random", "counter:bits=4"])
def test_coarsening_any_model_keeps_to_its_size(spec, most):
    model = domains.load(spec, discount=0.9)
    found = softhom.coarsen(model, most)
    loss = (solve(model).v - evaluate(model, found).v).max()
    assert found.source.n_states <= most
    assert loss <= min(found.loss_bound, np.inf if most < model.n_states else 0) + 1e-5


@compiled
def test_a_lifted_start_saves_q_learning_steps_and_a_meaningless_one_does_not():
    target, source = resolutions("gridworld", 15, 5)
    starts = None, softhom.fit(target, source), softhom.fit(target, meaningless(source, 0))
    cold, warm, junk = (learning_cost(target, initial=start) for start in starts)
    assert 5 * warm.steps <= cold.steps <= 2 * junk.steps
    assert not junk.reached_budget


def test_a_map_too_large_for_a_matrix_is_drawn_by_feature():
    ax = plots.soft_map(softhom.coarsen(domains.load("savings:resolution=1000000000"), 11))
    assert np.allclose(ax.lines[0].get_xydata(), np.linspace([0, 0], [1, 10], 11))


@compiled
@pytest.mark.parametrize("world", [("mountain-car", 50, 12), ("four-rooms", 25, 7), ("tandem-queue", 40, 8)])
def test_the_policy_is_the_same_whether_or_not_every_states_values_are_worked_out(world):
    target, source = resolutions(*world)
    for found in (softhom.fit(target, source), softhom.coarsen(target, 60)):
        at_random = evaluate(found.adapted_source, np.random.default_rng(0).integers(2, size=found.source.n_states))
        for lifted in (found, found.lifting(at_random)):
            assert np.array_equal(lifted.policy, lifted.act(target.states()))
