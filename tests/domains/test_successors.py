from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import domains
from abstraction import InputError, SizeLimitError, solve


def gamble(money, stake):
    if stake <= min(money, 4 - money):
        yield 0.5, money + stake, money + stake == 4, money + stake == 4
        yield 0.5, money - stake, 0, money == stake


def test_a_fair_game_is_won_in_proportion_to_the_money():
    mdp = domains.from_successors(gamble, 2, [1, 2], discount=1)
    assert mdp.features["state"].tolist() == [2, 3, 1]
    assert mdp.available.tolist() == [[True, True], [True, False], [True, False]]
    assert np.allclose(solve(mdp).v, [0.5, 0.75, 0.25], atol=1e-5)


@pytest.mark.parametrize(("start", "chances"), [([1, 3], [0.5, 0.5, 0]), ({3: 0.25, 1: 0.75}, [0.25, 0.75, 0])])
def test_several_start_states(start, chances):
    assert domains.from_successors(gamble, start, [1]).start.tolist() == chances


@dataclass(frozen=True)
class Frozen:
    place: int
    holding: object


@pytest.mark.parametrize(
    ("make", "features"),
    [(Frozen, None), (namedtuple("Named", "place holding"), None), (lambda *parts: parts, ["place", "holding"])],
)
def test_the_parts_of_a_state_are_its_features(make, features):
    outcomes = [(1, make(1, "key"), 0), (0, make(9, "never"), 0)]
    mdp = domains.from_successors(lambda state, action: outcomes, make(0, None), ["go"], features=features)
    assert mdp.features.to_dict("list") == {"place": [0, 1], "holding": ["None", "key"]}


def test_a_long_chain_is_explored_in_order():
    mdp = domains.from_successors(lambda n, action: [(1, n + 1, n, n == 24_999)], 0, ["go"])
    assert np.array_equal(mdp.rewards.ravel(), np.arange(25_000))
    assert np.array_equal(mdp.transitions.indices, np.arange(1, 25_000))


def test_endless_states_are_refused(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_EXPLORED_STATES", "100")
    with pytest.raises(SizeLimitError, match="finitely many"):
        domains.from_successors(lambda n, action: [(1, n + 1, 0)], 0, ["go"])


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(1, "s")], "Action 'go' in state 's' gave"),
        ((1, "s", 0), "return a list"),
        (7, "return a list"),
        ([(1, ["s"], 0)], "hashable"),
        ([(0.7, "s", 0), (0.7, "s", 0)], "state=s.* sum to 1.4"),
        ([(1.5, "s", 0), (-0.5, "s", 0)], "state=s.* -0.5"),
        (None, "state 's' has no legal action"),
    ],
)
def test_a_bad_outcome_is_reported_with_its_state(outcomes, message):
    with pytest.raises(InputError, match=message):
        domains.from_successors(lambda state, action: outcomes, "s", ["go"])


@pytest.mark.parametrize(
    ("start", "actions", "message"),
    [(0, 2, "list every action"), (([0], 1), [0], "not hashable"), (0, [0], "state 1 has no legal action.*True")],
)
def test_mistakes_in_the_arguments(start, actions, message):
    with pytest.raises(InputError, match=message):
        domains.from_successors(lambda state, _: [(1, 1, 0)] if state == 0 else [], start, actions)
