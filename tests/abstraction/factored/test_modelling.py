import pickle

import numpy as np
import pytest
import scipy.sparse as sp

from abstraction import FactoredMDP, InputError, Rule, Term, solve
from abstraction.factored.modelling import sparse
from tests.abstraction.factored.models import assert_same_table, color_counter, noisy_corridor, random_model

FEATURES = {"sky": ["sun", "rain"], "n": range(3)}


def model_with(*rules, rewards=(), **options):
    return FactoredMDP(FEATURES, ["go", "wait"], rules, rewards, 0.5, **options)


@pytest.mark.parametrize(
    "function",
    [
        lambda sky: [(sky, 0.9), ("rain", 0.1)],
        lambda sky: {"sun": 0.9 * (sky == "sun"), "rain": np.where(sky == "sun", 0.1, 1)},
        lambda sky: [(sky, 0.1)] * 9 + [("rain", 0.1), ("hail", 0)],
        {"sun": {"sun": 0.9, "rain": 0.1}, "rain": "rain"},
    ],
)
def test_every_form_of_a_rule_means_the_same(function):
    table = model_with(Rule("sky", "sky", function)).listed().transitions
    np.testing.assert_allclose(table.toarray()[::2], np.kron([[0.9, 0.1], [0, 1]], np.eye(3)))
    assert table.nnz == 18


def test_values_may_be_tuples_or_fractions():
    features = {"cell": [(0, 0), (0, 1)], "level": [0.5, 0.25]}
    rules = [Rule("cell", [], (0, 1)), Rule("level", "level", lambda level: 0.75 - level)]
    model = FactoredMDP(features, ["go"], rules, [], 0.5, start={"cell": (0, 1), "level": 0.25})
    assert model.listed().transitions.indices.tolist() == [3, 2, 3, 2]
    assert model.sample_start().to_dict("records") == [{"cell": (0, 1), "level": 0.25}]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Rule("n", "n", lambda n: n + 1, "go"), "action 'go' where n=2, the rule for 'n' gives the value 3"),
        (Rule("n", "n", lambda n: n / 2), "n=1, the rule for 'n' gives the value 0.5"),
        (Rule("sky", "n", "snow"), "the rule for 'sky' gives the value 'snow'"),
        (Rule("n", "sky", lambda sky: {0: 0.7, 1: 0.3 + 0.4 * (sky == "rain")}), "sky=rain.* sum to 1.4"),
        (Rule("n", [], {0: 1.5, 1: -0.5}), "probability -0.5"),
        (Rule("n", [], {0: np.nan}), "probability nan"),
        (Rule("n", "sky", {"sun": 1}), "sky=rain, the rule for 'n' has no entry"),
        (Rule("n", "n", lambda n: 1 if n else 0), "np.where"),
        (Rule("n", "n", lambda n: np.zeros(7, int)), "no value per row"),
        (Rule("n", "n", lambda n: [0, 1]), "next value, probability"),
        (Rule(("n", "sky"), "n", lambda n: n), "tuples of 2"),
        (Rule("n", "skye", 0), "Did you mean 'sky'"),
        (Rule("n", [], 0, "goo"), "Did you mean 'go'"),
        (Term([], 0), "list of Rule"),
    ],
)
def test_a_faulty_rule_is_named(rule, message):
    with pytest.raises(InputError, match=message):
        model_with(rule)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rewards": [Term("n", lambda n: 1 / n, "wait")]}, "'wait' where n=0, the `rewards` term .* is inf"),
        ({"ends": [Term("n", lambda n: n)]}, "n=2, the `ends` term .* is 2"),
        ({"available": [Term("n", lambda n: n / 2)]}, "True or False"),
        ({"available": [Term("n", lambda n: n < 2)]}, "no legal action where n=2"),
        ({"start": {"sky": "snow"}}, "no value 'snow'"),
        ({"start": {"n": {0: 0.5}}}, "sum to 1"),
        ({"groups": {"m": "count"}}, "Unknown feature 'm'"),
        ({"rules": [Rule("n", [], 0), Rule("n", [], 1)]}, "two rules write 'n'"),
        ({"rules": [Rule(("n", "sky"), [], (0, "sun")), Rule("n", [], 1, "go")]}, "override all"),
        ({"features": {"n": 3}}, "a list or a range"),
        ({"features": {"n": [1, 1]}}, "repeated"),
    ],
)
def test_other_faults_are_named(options, message):
    with pytest.raises(InputError, match=message):
        model_with().replace(**options).listed()


def test_a_rule_need_not_be_valid_where_it_is_illegal():
    model = model_with(
        Rule("n", "n", lambda n: n + 1, "go"),
        rewards=[Term("n", lambda n: 2 / (2 - n), "go")],
        available=[Term("n", lambda n: n < 2, "go")],
    )
    for method in ("list", "contract"):
        np.testing.assert_allclose(solve(model, method=method).v, [2, 2, 0] * 2, atol=1e-6)
    assert model.legal({"sky": "sun", "n": 2}).tolist() == [[False, True]]
    with pytest.raises(InputError, match="'go' is illegal where sky=sun, n=2"):
        model.step({"sky": "sun", "n": 2}, "go")


def test_a_huge_range_is_never_listed_and_is_checked_on_use():
    model = FactoredMDP({"n": range(10**15)}, ["up"], [Rule("n", "n", lambda n: n + 1)], [], 0.9)
    assert model.step({"n": 10**14}, "up").states["n"].tolist() == [10**14 + 1]
    with pytest.raises(InputError, match="n=999999999999999"):
        model.step({"n": 10**15 - 1}, "up")


@pytest.mark.parametrize("seed", range(6))
def test_samples_follow_the_table(seed):
    model, n = random_model(seed), 20_000
    mdp = model.listed()
    starts = mdp.state_numbers(model.sample_start(n, seed))
    np.testing.assert_allclose(np.bincount(starts, minlength=mdp.n_states) / n, mdp.start, atol=0.015)
    state = starts[0]
    action = np.flatnonzero(mdp.available[state])[-1]
    after, rewards, ended = model.step(np.full(n, state), action, seed)
    shares = np.bincount(mdp.state_numbers(after)[~ended], minlength=mdp.n_states) / n
    np.testing.assert_allclose(shares, mdp.transitions[[state * 3 + action]].toarray()[0], atol=0.015)
    np.testing.assert_allclose(rewards, mdp.rewards[state, action])


def test_the_dependency_graph():
    graph = color_counter(10**6).dependency_graph()
    assert graph.edges["Counter", "Color"]["actions"] == ["ColorUP"]
    assert len(graph.edges["Color", "Color"]["actions"]) == 4
    assert not graph.has_edge("Color", "Counter")
    assert [name for name, paid in graph.nodes(data="rewards") if paid] == ["X", "Y", "Color"]
    assert noisy_corridor(3).structure() == ("x",)


def test_models_with_lambdas_pickle_and_are_immutable():
    model = color_counter(3).replace(groups={"X": "place"})
    copy = pickle.loads(pickle.dumps(model))
    assert_same_table(copy.listed(), model.listed())
    assert copy.groups == {"X": "place"}
    with pytest.raises(AttributeError, match="replace"):
        model.discount = 0.5


def test_a_sparse_rule_with_one_very_wide_row(monkeypatch):
    monkeypatch.setattr(sparse, "_OUTCOMES_AT_ONCE", 3000)
    matrix = sp.lil_array(sp.eye_array(1100, k=1))
    matrix[-1] = 1 / 1100
    model = FactoredMDP({"n": range(1100)}, ["go"], [Rule("n", "n", matrix)], [], 0.5, start={"n": 1099})
    for mdp in (model.listed(), model.reachable()):
        assert abs(mdp.transitions - matrix).max() < 1e-15
    after = model.step([5, 1099] * 100, "go", seed=0).states["n"]
    assert set(after[::2]) == {6}
    assert after[1::2].nunique() > 80
    with pytest.raises(InputError, match=r"give \(1100, 1100\)"):
        model.replace(rules=[Rule("n", "n", matrix[1:])])
    with pytest.raises(InputError, match=r"n=0.* sum to 2"):
        model.replace(rules=[Rule("n", "n", 2 * matrix)])


@pytest.mark.parametrize("size", [3, 10**6])
@pytest.mark.parametrize("is_rule", [True, False])
@pytest.mark.parametrize(
    "function",
    [lambda n: np.random.default_rng(0).integers(3, size=len(n)), lambda n: max(n), lambda n: np.any([n > 0, n > 1])],
)
def test_a_function_that_draws_or_mixes_states_is_refused(size, is_rule, function):
    parts = ([Rule("n", "n", function)], []) if is_rule else ([], [Term("n", function)])
    with pytest.raises(InputError, match="different answers for one state"):
        FactoredMDP({"n": range(size)}, ["go"], *parts, 0.9)


def test_groups_must_be_a_dict():
    with pytest.raises(InputError, match="`groups` as a dict"):
        FactoredMDP(FEATURES, ["go"], [], [], 0.9, groups=["sky"])


def test_states_may_come_in_any_kind_of_column():
    model = FactoredMDP(FEATURES, ["go"], [], [], 0.9)
    states = model.states().iloc[[4, 0]]
    columns = {"sky": states["sky"].array, "n": states.set_index("n").index}
    assert model.codes(columns).tolist() == [[1, 0], [1, 0]]
    assert model.listed().state_numbers(columns).tolist() == [4, 0]
