"""The reward terms of a factored model that no action can influence, and what they are worth.

A feature is exogenous if all actions share its rule and its parents are exogenous. A term is if all actions share it
and it reads only such features. If the ends are exogenous too, the term earns the same under every policy. Expectation
is linear, so each term is valued on the chain of its own ancestors, and many independent ones cost only their sum.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from abstraction.core import Separation, Solution
from abstraction.factored.modelling.factors import Factor, Piece
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Scope
from abstraction.runtime import Floats


def separated(model: Network) -> Separation:
    """The separation of a model's exogenous terms, if leaving them out frees a feature."""
    influenced = _influenced(model)

    def is_exogenous(term: Piece) -> bool:
        return bool(term.actions.all()) and influenced.isdisjoint(term.parents)

    terms = [term for term in model.reward_terms if is_exogenous(term)]
    # Unless the totals are sure to be finite, the two parts might be unbounded where their sum is not.
    is_finite = model.residuals_certify or any(
        not term.parents and (term.table() > 0).all() for term in model.end_terms
    )
    if is_finite and any(term.parents for term in terms) and all(map(is_exogenous, model.end_terms)):
        rest = model.replace(rewards=[_term(model, term) for term in model.reward_terms if not is_exogenous(term)])
        needed = set(rest.structure())
        if freed := tuple(name for name in model.structure() if name not in needed):
            return Separation(model, rest, freed, _Chains(model, terms))
    return Separation(model, model)


def _influenced(model: Network) -> set[int]:
    """The features whose future some action can change."""
    children = defaultdict[int, list[int]](list)
    for factor in model.factors:
        for parent in (*factor.parents, *factor.writes):  # Features that are drawn together share their fate.
            children[parent] += factor.writes
    return _closure((f for factor in model.factors if not factor.actions.all() for f in factor.writes), children)


def _closure(first: Iterable[int], neighbours: dict[int, list[int]]) -> set[int]:
    found = set(first)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours.get(waiting.pop(), ())) - found
        found |= fresh
        waiting += fresh
    return found


def _term(model: Network, term: Piece) -> Term:
    actions = None if term.actions.all() else [model.actions[action] for action in np.flatnonzero(term.actions)]
    return Term(model.space.named(term.parents), term.function, actions)


class _Chains:
    """The value of some exogenous terms, worked out when it is first read."""

    def __init__(self, model: Network, terms: list[Piece]) -> None:
        self._model, self._terms = model, terms

    @property
    def features(self) -> tuple[str, ...]:
        return tuple({name: None for chain in self._solutions for name in chain.model.feature_names})

    @property
    def start_value(self) -> float:
        return sum(chain.start_value for chain in self._solutions)

    @property
    def error_bound(self) -> float:
        return sum(chain.error_bound for chain in self._solutions)

    def values_at(self, steps_to_go: int | None) -> Floats:
        states = self._model.states()
        parts = (chain.values_at(steps_to_go)[chain.model.state_numbers(states)] for chain in self._solutions)
        return sum(parts, np.zeros(len(states)))

    @cached_property
    def _solutions(self) -> list[Solution]:
        model = self._model
        rules = {feature: factor for factor in model.factors for feature in factor.writes}
        parents = {feature: [*factor.parents, *factor.writes] for feature, factor in rules.items()}
        ending = [feature for term in model.end_terms for feature in term.parents]
        groups = defaultdict[Scope, list[Piece]](list)
        for term in self._terms:
            groups[tuple(sorted(_closure([*term.parents, *ending], parents)))].append(term)
        start = model.arguments["start"]
        return [self._chain(scope, terms, rules, start).precise() for scope, terms in groups.items()]

    def _chain(self, scope: Scope, terms: list[Piece], rules: dict[int, Factor], start: dict[str, object]) -> Network:
        model, named = self._model, self._model.space.named
        factors = dict.fromkeys(rules[feature] for feature in scope if feature in rules)
        return type(model)(
            {model.space.names[feature]: model.space.features[feature].values for feature in scope},
            ["wait"],
            [Rule(named(factor.writes), named(factor.parents), factor.function) for factor in factors],
            [_term(model, term) for term in terms],
            model.discount,
            ends=[_term(model, term) for term in model.end_terms],
            start={name: start[name] for name in named(scope) if name in start},
            horizon=model.horizon,
            reachable_only=model.reachable_only,
        )
