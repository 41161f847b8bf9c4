import itertools
import json
import pickle

import numpy as np
import pytest

import gata
from abstraction import FactoredMDP, InputError, Term, abstract, check, project
from domains import load
from tests.gata.models import deterministic, loops, loss, tangled

PAPER = {
    "model": {"X", "Y", "Color", "Counter"},
    "q_pi": {"X", "Y", "Color", "Counter"},
    "q_star": {"X", "Y", "Color"},
    "a_star": {"X", "Y"},
    "pi_star": {"X"},
}
TWO_BITS = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}
NEEDS_X = loops(TWO_BITS, [[1, 0], [1, 0], [0, 1], [0, 1]])
NEEDS_Y = loops(TWO_BITS, [[1, 0], [0, 1], [1, 0], [0, 1]])


@pytest.mark.parametrize("scheme", PAPER)
@pytest.mark.parametrize("tabular", [False, True])
def test_the_papers_feature_sets(scheme, tabular):
    sources = [load(f"color-counter:d={d}") for d in (2, 3)]
    assert (
        set(gata.fit([source.listed() if tabular else source for source in sources], scheme).features) == PAPER[scheme]
    )


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star"])
def test_a_source_too_large_to_list_gives_the_same_features(scheme):
    assert set(gata.fit([load("color-counter:d=100000")], scheme).features) == PAPER[scheme]


def test_a_hundred_distractors_on_sources_and_target():
    learned = gata.fit([load(f"gridworld:size={size},distractors=100") for size in (3, 4)], "a_star")
    plan = learned.solve(load("gridworld:size=5,distractors=100"))
    assert (plan.features, plan.added, plan.n_states) == (("x", "y"), (), 25)
    plain = load("gridworld:size=5")
    assert loss(plain, learned.solve(plain)) < 1e-6
    assert plan.start_value == pytest.approx(learned.solve(plain).start_value, abs=1e-5)


@pytest.mark.parametrize("scheme", [*PAPER, "homomorphism"])
def test_the_features_determine_the_blocks_with_none_to_spare(scheme):
    for seed in range(5):
        mdp = tangled(seed, horizon=3 if seed % 2 else None)
        table, kept = mdp.features.assign(block=abstract(mdp, scheme).labels, one=0), gata.fit(mdp, scheme).features

        def enough(names, table=table):
            return table.groupby(["one", *names])["block"].nunique().max() == 1

        assert enough(kept)
        assert not any(enough(set(kept) - {name}) for name in kept)


def test_of_two_features_that_go_together_the_one_already_wanted_stays():
    twins = loops({"x": [0, 1], "y": [0, 1]}, [[1, 0], [0, 1]])
    assert len(gata.fit([twins]).features) == 1
    assert gata.fit([NEEDS_X, twins]).features == ("x",)
    assert gata.fit([NEEDS_Y, twins]).features == ("y",)


def test_the_kept_features_need_not_be_a_bisimulation():
    states = {"f": [0, 0, 1, 2], "g": [0, 1, 0, 0]}
    mdp = deterministic(states, [[2, 2], [3, 3], [2, 2], [3, 3]], [[0, 0], [0, 0], [1, 0], [1, 0]])
    assert gata.fit(mdp, "model").features == ("f",)
    assert not check(mdp, project(mdp, ["f"]).labels, "model")
    assert gata.fit(mdp, "model").solve(mdp).added == ()


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star", "structure"])
def test_a_feature_that_only_ends_the_episode_is_relevant(scheme):
    mdp = deterministic({"x": [0, 1]}, [[0, None], [None, None]], [[1, 5], [1, 5]])
    assert gata.fit(mdp, scheme).solve(mdp, repair=False).features == ("x",)


def test_the_structure_of_a_table_is_that_of_its_rules():
    learned = gata.fit(scheme="structure")
    for spec in ["color-counter:d=3", "gridworld:size=3,distractors=2", "planted:irrelevant=2"]:
        assert learned.features_of(load(spec).listed()) == load(spec).structure()


def test_votes_in_place_of_the_union():
    sources = [NEEDS_X, NEEDS_Y, NEEDS_X]
    assert gata.fit(sources).features == ("x", "y")
    assert gata.fit(iter(sources), votes=2).to_frame().to_numpy().tolist() == [["x", 2, True], ["y", 1, False]]


def lamps(n, paying):
    names = [f"lamp{i}" for i in range(n)]
    features = {name: [0, 1] for name in [*names, "noise"]}
    rewards = [Term([names[paying]], {0: -1, 1: 1}, actions=["go"])]
    return FactoredMDP(features, ["go", "wait"], [], rewards, 0.9, groups=dict.fromkeys(names, "lamp"))


def test_a_group_is_kept_whole_and_matched_by_its_name():
    learned = gata.fit([lamps(2, paying=0)])
    assert learned.features == ("lamp",)
    plan = learned.solve(lamps(3, paying=2))
    assert (plan.features, plan.added) == (("lamp0", "lamp1", "lamp2"), ())
    assert learned.features_of(lamps(2, paying=1).listed()) == ("lamp0", "lamp1")


@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "pi_star"])
def test_epsilon_drops_a_small_effect(scheme):
    mdp = loops(TWO_BITS, [[1, 0.999, 0], [0.999, 1, 0], [0, 0, 1], [0, 0, 1]], discount=0.5)
    assert gata.fit(mdp, scheme, epsilon=1e-4).features == ("x", "y")
    learned = gata.fit(mdp, scheme, epsilon=0.01)
    assert learned.features == ("x",)
    assert check(mdp, learned.project(mdp).labels, scheme, 0.01)


def test_small_effects_that_add_up_past_epsilon_are_not_all_dropped():
    mdp = loops(TWO_BITS, [[0], [0.6], [0.6], [1.2]], discount=0)
    assert len(gata.fit(mdp, "q_star", epsilon=1).features) == 1


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", ["q_star", "a_star", "pi_star"])
def test_learning_the_sources_finds_the_papers_feature_sets(scheme):
    learned = gata.fit([load("color-counter:d=3")], scheme, learn=gata.Learning(steps=100_000))
    assert set(learned.features) == PAPER[scheme]


@pytest.mark.compiled
def test_noise_in_learning_does_not_pass_for_relevance():
    source = load("gridworld:size=3,distractors=2").listed()
    for seed in range(3):
        assert gata.fit(source, learn=gata.Learning(steps=200_000, seed=seed)).features == ("x", "y")


@pytest.mark.parametrize(
    ("scheme", "tree"), [*itertools.product(["q_star", "pi_star"], [False, True]), ("structure", False)]
)
def test_what_is_learned_survives_json_and_pickle(scheme, tree):
    named = loops(
        {"x": [(0, 1), (0, 1), (2, 3), (2, 3)], "y": np.array([1, 2, 1, 2])}, [[1, 0], [1, 0], [0, 1], [2, 0]]
    )
    learned = gata.fit([named, lamps(2, 0)], scheme, tree=tree)
    assert gata.from_dict(json.loads(json.dumps(learned.to_dict()))) == learned == pickle.loads(pickle.dumps(learned))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gata.fit([NEEDS_X], "qstar"), "Did you mean 'q_star'"),
        (lambda: gata.fit([]), "0 sources"),
        (lambda: gata.fit("color-counter"), "not a model"),
        (lambda: gata.fit([NEEDS_X], votes=2), "at least 2"),
        (lambda: gata.fit([NEEDS_X], "q_pi", epsilon=0.1), "does not take `epsilon`"),
        (lambda: gata.fit([NEEDS_X], "model", learn=True), "does not take `learn`"),
        (lambda: gata.fit([NEEDS_X], learn=1000), "gata.Learning"),
        (lambda: gata.fit([NEEDS_X] * 2, tree=True, votes=2), "leave out `votes`"),
        (lambda: gata.Learning(runs=1), "at least 2"),
        (lambda: gata.fit(NEEDS_X).solve("target"), "not a model"),
        (lambda: gata.fit(NEEDS_X).solve(NEEDS_X, repair=False, max_loss=1), "when to stop repairing"),
        (lambda: gata.from_dict({"scheme": "q_star"}), "not the fields"),
        (lambda: gata.from_dict({"scheme": "q_star", "features": [], "tree": [{"feature": "x"}]}), "later nodes"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
