"""Dead features and search from the start, against the enumerated ground model."""

import pickle
from itertools import product

import numpy as np
import pytest

from abstraction import (
    FactoredMDP,
    InputError,
    Policy,
    Rule,
    SizeLimitError,
    Term,
    abstract,
    check,
    evaluate,
    precise,
    solve,
    true_loss,
)
from abstraction.factored import solving
from abstraction.factored.liveness import analysis, diagrams


def drawn(seed, **changes):
    """A pointer that mostly rises, and three features that each matter only at some of its values."""
    rng = np.random.default_rng(seed)
    features = {"at": range(4), "a": [False, True], "b": ["x", "y", "z"], "c": range(-1, 1)}
    others = ["a", "b", "c"]

    def table(entry, *fixed):
        parents = ["at", *dict.fromkeys([*fixed, rng.choice(others).item()])]
        usual = {at: entry(at) for at in range(4)}
        reads = rng.random(4) < 0.3
        keys = product(*[features[name] for name in parents])
        return parents, {key: entry(key[0]) if reads[key[0]] else usual[key[0]] for key in keys}

    def either(values):
        one, other = (values[place] for place in rng.integers(len(values), size=2))
        return [(one, 0.25), (other, 0.75)]

    rules = [Rule("at", *table(lambda at: either(range(max(0, at - (seed % 4 == 0)), 4))), [act]) for act in "lr"]
    rules.append(Rule(("a", "c"), *table(lambda _: either(list(product(features["a"], features["c"]))), "a"), ["l"]))
    rules.append(Rule("b", ["b"], {"x": "y", "y": "z", "z": "x"}, ["r"] if seed % 2 else None))
    parts = {
        "discount": [0.9, 1.0, 0.5][seed % 3],
        "horizon": [None, 5, 3][seed % 3],
        "available": [Term(*table(lambda _: rng.random() < 0.7), ["r"])],
        "ends": [Term(*table(lambda _: rng.choice([0, 0, 0.5, 1])), None if seed % 5 else ["l"])],
        "start": {"at": 0},
        "reachable_only": True,
    }
    rewards = [Term(*table(lambda _: rng.integers(-3, 3)), [act]) for act in "lr"]
    return FactoredMDP(features, ["l", "r"], rules, rewards, **parts | changes)


def road(length, **changes):
    """Each cell may hold a coin, which can be taken only there. Coins behind the car are dead."""
    coins = [f"coin{i}" for i in range(length)]
    rules = [Rule("at", "at", lambda at: [(np.minimum(at + 1, length), 0.5), (at, 0.5)], "go")]
    rules += [Rule(c, ["at", c], lambda at, coin, i=i: coin & (at != i), "take") for i, c in enumerate(coins)]
    pays = [Term(["at", c], lambda at, coin, i=i: (at == i) & coin, "take") for i, c in enumerate(coins)]
    features = {"at": range(length + 1)} | dict.fromkeys(coins, (False, True))
    parts = {"discount": 0.9, "start": {"at": 0} | dict.fromkeys(coins, True), "reachable_only": True}
    return FactoredMDP(features, ["go", "take"], rules, pays, **parts | changes)


def road_value(length):
    next_coin = 0.9 * 0.45 / 0.55
    return (1 - next_coin**length) / (1 - next_coin)


@pytest.mark.parametrize(("steps", "rows"), [(32, 2**14), (1, 2**14), (2, 12)])
def test_the_blocks_are_a_bisimulation(monkeypatch, steps, rows):
    monkeypatch.setattr(analysis, "STEPS", steps)
    monkeypatch.setattr(diagrams, "_MOST_ROWS", rows)
    n_merging = 0
    for seed in range(24):
        model = drawn(seed)
        exact, ground = model.reduced(), model.listed()
        assert check(ground, exact.labels, "model")
        lifted, best = exact.lift_solution(solve(exact.mdp)), solve(ground)
        assert lifted.start_value == pytest.approx(best.start_value, abs=1e-5)
        np.testing.assert_allclose(lifted.q, best.q, atol=1e-5)
        assert lifted.act(model.states()).tolist() == lifted.policy.tolist()
        n_merging += exact.features is None
    assert n_merging > 12


@pytest.mark.parametrize("seed", range(12))
def test_a_search_is_optimal_wherever_it_is_asked(monkeypatch, seed):
    monkeypatch.setattr(analysis, "STEPS", 2)
    model = drawn(seed, reachable_only=seed % 2)
    found, best = solve(model, method="search"), solve(model.listed())
    assert found.start_value == pytest.approx(best.start_value, abs=found.error_bound + best.error_bound)
    np.testing.assert_allclose(found.v, best.v, atol=1e-5)
    np.testing.assert_allclose(found.at(2).q, best.at(2).q, atol=1e-5)
    assert true_loss(model.listed(), found)[0] < 1e-5


@pytest.mark.compiled
def test_every_verb_works_where_the_ground_states_are_too_many(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", "10000")
    model = road(40)
    best = pickle.loads(pickle.dumps(solve(model)))
    model, state = best.model, {"at": 20} | {f"coin{i}": i >= 20 or i % 3 == 0 for i in range(40)}
    assert model.reduced().n_states == 81
    assert best.start_value == pytest.approx(road_value(40))
    assert best.act(state).tolist() == [1]
    assert best.action_values(state).max() == pytest.approx(road_value(20))
    assert evaluate(model, best).start_value == pytest.approx(road_value(40))
    phi = abstract(model, "q_star", solution=precise(model))
    assert phi.blocks(state) == phi.blocks(state | {"coin0": False})
    assert true_loss(model, phi.lift(solve(phi.mdp))) == (0, 0)
    with pytest.raises(InputError, match="no state with at=20"):
        best.act(state | {"coin30": False})
    with pytest.raises(SizeLimitError):
        best.v  # noqa: B018


def test_a_feature_that_the_policy_reads_stays_live(monkeypatch):
    monkeypatch.setattr(solving, "SMALL_TABLE", 1)
    model = road(4, start={"at": 0})
    policy = Policy(model, lambda s: np.where(s["coin0"] & (s["at"] == 2), "take", "go"), ["at", "coin0"])
    assert model.reduced().n_states < model.reduced(["coin0"]).n_states < model.n_listed
    np.testing.assert_allclose(evaluate(model, policy).v, evaluate(model.listed(), policy).v, atol=1e-5)


def test_a_solution_over_other_blocks_can_be_shared(monkeypatch):
    monkeypatch.setattr(solving, "SMALL_TABLE", 1)
    model = road(4)
    labels = abstract(model, "q_star", solution=solve(model)).labels
    assert labels.tolist() == abstract(model.listed(), "q_star").labels.tolist()


def test_a_dead_feature_does_not_hide_an_invalid_reward():
    model = road(2)
    fault = Term(["at", "coin0"], lambda at, coin: 0 / ((at < 2) | coin))
    with pytest.raises(InputError, match="is nan"):
        model.replace(rewards=[*model.arguments["rewards"], fault]).reduced()


@pytest.mark.compiled
def test_solve_falls_back_on_search():
    model = road(40, reachable_only=False)
    best = pickle.loads(pickle.dumps(solve(model)))
    assert best.start_value == pytest.approx(road_value(40))
    # No episode meets this state, so it takes a search of its own.
    state = {"at": 30} | {f"coin{i}": i == 39 for i in range(40)}
    assert best.action_values(state).max() == pytest.approx((0.45 / 0.55) ** 9)
    with pytest.raises(SizeLimitError):
        best.policy  # noqa: B018


def test_a_search_at_discount_one():
    walk = Rule("n", "n", lambda n: [(np.minimum(n + 1, 5), 0.5), (n, 0.5)], "walk")
    parts = {"ends": [Term("n", lambda n: n == 5)], "start": {"n": 0}}
    model = FactoredMDP({"n": range(6)}, ["wait", "walk"], [walk], [Term("n", lambda n: -1.0 * (n < 5))], 1, **parts)
    assert solve(model, method="search").start_value == pytest.approx(-10)


def test_a_search_is_refused_with_its_cause(monkeypatch):
    with pytest.raises(SizeLimitError, match="start states"):
        solve(road(40, start={}), method="search")
    with pytest.raises(SizeLimitError, match="finite bound"):
        solve(road(3, discount=1), method="search")
    monkeypatch.setenv("MDP_TRANSFER_MAX_SEARCH_WORK", "1e6")
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_SEARCH_WORK"):
        solve(road(3), method="search")


def test_a_result_of_a_search_is_evaluated_where_no_table_fits(monkeypatch):
    model = road(12)
    best = solve(model, method="search")
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", "20")
    assert evaluate(model, best).start_value == pytest.approx(road_value(12))
    assert true_loss(model, best) == (0, 0)
    for other, policy in (model.replace(discount=0.5), best), (model, Policy(model, lambda states: "go")):
        with pytest.raises(SizeLimitError):
            evaluate(other, policy)
