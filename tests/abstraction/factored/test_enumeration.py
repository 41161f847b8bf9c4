import numpy as np
import pytest

from abstraction import FactoredMDP, Rule, SizeLimitError, Term
from abstraction.factored.enumeration import batch, moves, scouting, tables
from abstraction.factored.enumeration.keys import KeyIndex
from tests.abstraction.factored.models import assert_same_table, brute_force, color_counter, random_model, ring


@pytest.mark.parametrize("seed", range(25))
def test_listing_agrees_with_brute_force(seed):
    model = random_model(seed)
    expected = brute_force(model)
    assert_same_table(model.listed(), expected)

    moves = expected.transitions.toarray().reshape(expected.n_states, -1, expected.n_states)
    seen = expected.start > 0
    for _ in range(expected.n_states):
        seen = seen | moves[seen].any(axis=(0, 1))
    reduced = expected.replace(
        transitions=moves[seen][:, :, seen],
        **{name: getattr(expected, name)[seen] for name in ("rewards", "features", "available", "ends", "start")},
    )
    assert_same_table(model.reachable(), reduced)
    assert model.replace(reachable_only=True).states().equals(model.reachable().features)


def test_a_token_among_130_bits_with_a_rule_that_reads_them_all():
    names = [f"b{i}" for i in range(130)]
    model = FactoredMDP(
        dict.fromkeys(names, (False, True)),
        ["jump"],
        [Rule(names, names, lambda *bits: [(bits[-13:] + bits[:-13], 0.5), (bits, 0.5)])],
        [Term(names, lambda *bits: np.argmax(bits, axis=0))],
        0.5,
        start={name: name == "b0" for name in names},
        reachable_only=True,
    )
    mdp = model.listed()
    assert model.n_states == 2**130
    assert mdp.rewards.ravel().tolist() == list(range(117, -1, -13))
    np.testing.assert_array_equal(mdp.transitions.toarray(), (np.eye(10) + np.roll(np.eye(10), -1, axis=1)) / 2)


@pytest.mark.compiled
def test_many_batches_and_a_growing_index():
    model = color_counter(100).replace(start={"X": 0, "Y": 0, "Color": 0, "Counter": 0})
    assert (model.listed().transitions != model.reachable().transitions).nnz == 0
    state = model.listed().state_numbers({"X": 1, "Y": 1, "Color": 90, "Counter": 20})[0]
    assert model.listed().transitions[[4 * state + 3]].indices.tolist() == [3 * 10**4 + 1120]


def test_listing_is_refused_past_a_limit_that_the_message_names(monkeypatch):
    with pytest.raises(SizeLimitError, match=r"4,000,000,000,000 states.*MDP_TRANSFER_MAX_STATES"):
        color_counter(10**6).listed()
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_TRANSITIONS"):
        ring(20).listed()
    with pytest.raises(SizeLimitError, match="can still be sampled"):
        ring(50, start={f"m{i}": 1 for i in range(50)}).reachable()
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", "15")
    with pytest.raises(SizeLimitError):
        color_counter(2).listed()


@pytest.mark.parametrize("valid_everywhere", [True, False])
def test_a_long_chain(valid_everywhere):
    count = Rule("n", "n", lambda n: (n + 2) % 260 if valid_everywhere else np.where(n % 2, (n + 2) % 260, -1))
    mdp = FactoredMDP({"n": range(260)}, ["up"], [count], [], 0.9, start={"n": 5}, reachable_only=True).listed()
    assert mdp.features["n"].tolist() == list(range(1, 260, 2))
    assert mdp.transitions.indices.tolist() == [*range(1, 130), 0]
    assert mdp.start[2] == 1


@pytest.mark.compiled
def test_a_hopeless_search_is_refused_early():
    names = [f"b{i}" for i in range(60)]
    flips = [Rule(name, name, lambda bit: 1 - bit, name) for name in names]
    model = FactoredMDP(dict.fromkeys(names, (0, 1)), names, flips, [], 0.9, start=dict.fromkeys(names, 0))
    with pytest.raises(SizeLimitError, match=r"found so far|At the rate"):
        model.reachable()


@pytest.mark.parametrize("limit", [1500, 5000])
def test_extrapolating_refuses_early_what_is_past_the_limit(monkeypatch, limit):
    # Of 8,192 combinations, 4,096 are reachable.
    names = [f"b{i}" for i in range(13)]
    flips = [Rule(name, name, lambda bit: 1 - bit, name) for name in names[1:]]
    model = FactoredMDP(dict.fromkeys(names, (0, 1)), names, flips, [], 0.9, start=dict.fromkeys(names, 0))
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", str(limit))
    monkeypatch.setattr(tables, "_EXTRAPOLATE_AFTER", 3000)
    if limit > 4096:
        assert model.reachable().n_states == 4096
    else:
        with pytest.raises(SizeLimitError, match="At the rate"):
            model.reachable()
        monkeypatch.delenv("MDP_TRANSFER_MAX_STATES")
        assert model.reachable().n_states == 4096


@pytest.mark.parametrize("seed", range(8))
def test_rules_evaluated_for_each_batch_and_short_stretches_give_the_same_table(monkeypatch, seed):
    monkeypatch.setattr(moves, "_MOST_ROWS", 2 * (seed % 4))
    monkeypatch.setattr(batch, "_TRANSITIONS_AT_ONCE", 3)
    model = random_model(seed)
    assert_same_table(model.listed(), brute_force(model))


@pytest.mark.parametrize("seed", range(8))
def test_a_scout_that_never_gives_up_rises_to_the_size_of_the_table(monkeypatch, seed):
    monkeypatch.setattr(scouting, "_LEAST_GAIN", 0)
    model = random_model(seed)
    layout, table = batch.Layout(model), model.reachable()
    seeds = layout.packing.pack(model.start.support(model.space.everything)[0])
    bounds = np.array(list(scouting.lower_bounds(layout, KeyIndex(len(layout.packing.words)), seeds)))
    assert (np.diff(bounds, axis=0) >= 0).all()
    assert bounds[-1].tolist() == [table.n_states, table.transitions.nnz]
