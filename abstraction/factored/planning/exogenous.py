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
from abstraction.factored.enumeration.sizes import QUICK_TABLE, Attempts
from abstraction.factored.modelling.factors import Piece
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Scope
from abstraction.runtime import Floats, SizeLimitError


def separated(model: Network, tol: float | None = None) -> Separation:
    """Returns the separation of a model's exogenous terms, if leaving them out frees a feature."""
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
        freed, chains = tuple(name for name in model.structure() if name not in needed), _Chains(model, terms, tol)
        if freed and (model.n_actions > 1 or len(chains.groups) > 1):  # Otherwise the model is its own chain.
            return Separation(model, rest, freed, chains)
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
    """The value of some exogenous terms, worked out when it is first read. Past a limit its error is infinite."""

    def __init__(self, model: Network, terms: list[Piece], tol: float | None) -> None:
        self._model, self._terms, self._tol, self._attempts = model, terms, tol, Attempts()
        self._rules = {feature: factor for factor in model.factors for feature in factor.writes}

    @property
    def features(self) -> tuple[str, ...]:
        return self._model.space.named(sorted(set().union(*self.groups)))

    @property
    def start_value(self) -> float:
        return sum(chain.start_value for chain in self._solutions)

    @property
    def error_bound(self) -> float:
        try:
            return sum(chain.error_bound for chain in self._solutions)
        except SizeLimitError:
            return np.inf

    def values_at(self, steps_to_go: int | None) -> Floats:
        states = self._model.states()
        parts = (chain.values_at(steps_to_go)[chain.model.state_numbers(states)] for chain in self._solutions)
        return sum(parts, np.zeros(len(states)))

    @cached_property
    def groups(self) -> dict[Scope, list[Piece]]:
        """The features of each chain, the most first, and its terms. A term joins a chain that has all it needs."""
        parents = {feature: [*factor.parents, *factor.writes] for feature, factor in self._rules.items()}
        ending = [feature for term in self._model.end_terms for feature in term.parents]
        needs = {term: _closure([*term.parents, *ending], parents) for term in self._terms}
        groups, hosts = dict[Scope, list[Piece]](), dict[int, Scope]()
        for term in sorted(needs, key=lambda term: -len(needs[term])):
            scope = hosts.get(term.parents[0], ()) if term.parents else ()
            if not needs[term].issubset(scope):
                scope = tuple(sorted(needs[term]))
                hosts |= {feature: scope for feature in scope if feature not in hosts}
            groups.setdefault(scope, []).append(term)
        return groups

    @property
    def _solutions(self) -> list[Solution]:
        return self._attempts.result("values", lambda _: [self._solved(scope) for scope in self.groups])

    def _solved(self, scope: Scope) -> Solution:
        chain = self._chain(scope)
        try:
            if chain.n_states**2 <= QUICK_TABLE:  # However dense it is, its table is quick to build.
                return chain.precise()
            return chain.solve(self._tol and self._tol / len(self.groups))
        except SizeLimitError as error:
            names = ", ".join([*chain.feature_names[:3], *["..."] * (len(scope) > 3)])
            raise SizeLimitError(
                f"Part of the reward depends on {len(scope)} features ({names}) that no action can influence. "
                "It changes no decision, so `.act` and `.loss_bound` work, but its exact value is out of reach. "
                "Leave it out with model.without_exogenous().mdp, or simulate it with "
                f"evaluate(model, result, episodes=200). For those features alone: {error}"
            ) from None

    def _chain(self, scope: Scope) -> Network:
        model, named, start = self._model, self._model.space.named, self._model.arguments["start"]
        factors = dict.fromkeys(self._rules[feature] for feature in scope if feature in self._rules)
        return type(model)(
            {model.space.names[feature]: model.space.features[feature].values for feature in scope},
            ["wait"],
            [Rule(named(factor.writes), named(factor.parents), factor.function) for factor in factors],
            [_term(model, term) for term in self.groups[scope]],
            model.discount,
            ends=[_term(model, term) for term in model.end_terms],
            start={name: start[name] for name in named(scope) if name in start},
            horizon=model.horizon,
            reachable_only=model.reachable_only,
        )
