"""What a factored model does in a batch of states: legal actions, rewards, ends and sampled steps."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from abstraction.factored.modelling.factors import Local, Piece
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import Bools, Floats, InputError, Ints

if TYPE_CHECKING:
    from abstraction.factored.modelling.network import Network

_Value = TypeVar("_Value")


def legal_actions(model: "Network", states: Codes) -> Bools:
    """Which actions are legal, (A, n)."""
    legal = np.ones((model.n_actions, states.shape[1]), bool)
    for term in model.legal_terms:
        legal[term.actions] &= term.at(states) != 0
    if model.legal_terms and (stuck := ~legal.any(axis=0)).any():
        scope = tuple(sorted({feature for term in model.legal_terms for feature in term.parents}))
        raise no_legal_action(model.space.describe(scope, states[list(scope), stuck.argmax()]))
    return legal


def no_legal_action(state: str) -> InputError:
    return InputError(
        f"There is no legal action{' where ' + state if state else ''}; give one. "
        "For a final state, use an action that pays 0 and has ends = 1."
    )


def where_legal(part: Local[_Value], states: Codes, legal: Bools) -> _Value:
    """A rule or term in these states, checked in those where one of its actions is legal."""
    return part.at(states, lambda: np.asarray(legal[part.actions].any(axis=0)))


def expected_rewards(model: "Network", states: Codes, legal: Bools) -> Floats:
    """The rewards, (A, n) and 0 where the action is illegal."""
    rewards, lost = np.zeros(legal.shape), np.zeros(legal.shape)
    shared, shared_lost = np.zeros((2, legal.shape[1]))
    for term in model.reward_terms:
        if term.actions.all():
            add_exactly(shared, shared_lost, slice(None), where_legal(term, states, legal))
        else:
            add_exactly(rewards, lost, term.actions, where_legal(term, states, legal))
    add_exactly(rewards, lost, slice(None), shared)
    rewards += lost + shared_lost
    if model.legal_terms:
        rewards[~legal] = 0
    return rewards


def add_exactly(total: Floats, lost: Floats, where: Any, term: Floats) -> None:
    """Add `term` to a part of `total`, and its round-off to `lost` (Knuth's two-sum): large terms may cancel."""
    before = total[where]
    after = before + term
    added = after - before
    lost[where] += (before - (after - added)) + (term - added)
    total[where] = after


def end_probabilities(model: "Network", states: Codes, legal: Bools) -> Floats:
    """The probabilities of ending, (A, n) and 0 where the action is illegal."""
    ends = np.zeros(legal.shape)
    for term in model.end_terms:
        ends[term.actions] = either(ends[term.actions], where_legal(term, states, legal)) * legal[term.actions]
    return ends


def either(first: Floats, second: Floats) -> Floats:
    """The probability of at least one of two independent events: exact for tiny ones, and if one is certain."""
    return np.where(second == 1, 1.0, first + (1 - first) * second)


def sample_steps(
    model: "Network", states: Codes, actions: Ints, rng: np.random.Generator
) -> tuple[Codes, Floats, Bools]:
    """The next codes, the expected reward and whether the episode ended, for one action in each state."""
    nexts, rewards, ended = states.copy(), np.zeros(len(actions)), np.zeros(len(actions), bool)
    for rows, allowed in _taken(model.legal_terms, states, actions):
        if not allowed.all():
            row = rows[allowed.argmin()]
            state = model.space.describe(model.space.everything, states[:, row])
            raise InputError(f"Action {model.actions[actions[row]]!r} is illegal where {state}; take a legal one.")
    lost = np.zeros(len(actions))
    for rows, paid in _taken(model.reward_terms, states, actions):
        add_exactly(rewards, lost, rows, paid)
    for rows, probabilities in _taken(model.end_terms, states, actions):
        ended[rows] |= rng.random(len(rows)) < probabilities
    for factor in model.factors:
        waiting = factor.actions[actions].nonzero()[0]
        while len(waiting):
            count = factor.n_fitting(states, waiting)
            rows, waiting = waiting[:count], waiting[count:]
            outcomes = _checked(factor, states, rows)
            totals = outcomes.probabilities.cumsum(axis=0)
            drawn = (totals <= rng.random(len(rows)) * totals[-1]).sum(axis=0)
            nexts[np.array(factor.writes)[:, None], rows] = outcomes.codes[:, drawn, np.arange(len(rows))]
    return nexts, rewards + lost, ended


def _taken(terms: Sequence[Piece], states: Codes, actions: Ints) -> Iterator[tuple[Ints, Floats]]:
    """For each term that applies: the rows whose action uses it, and its value there."""
    for term in terms:
        if len(rows := term.actions[actions].nonzero()[0]):
            yield rows, _checked(term, states, rows)


def _checked(part: Local[_Value], states: Codes, rows: Ints) -> _Value:
    return part.given(states[np.array(part.parents, np.int64)[:, None], rows], lambda: np.ones(1, bool))
