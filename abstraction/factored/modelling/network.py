"""The dynamic Bayesian network of a factored MDP: named features, transition rules and additive rewards.

Given the state and the action, the rules draw independently, and a feature that no rule writes stays put. Building a
model costs nothing in its number of states or in the length of a feature's range.
"""

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.core import (
    Fluents,
    Model,
    Relations,
    Seed,
    States,
    Step,
    as_table,
    checked_state_numbers,
    fluents_by_name,
)
from abstraction.factored.modelling import steps
from abstraction.factored.modelling.binding import Binder
from abstraction.factored.modelling.factors import Factor, Local, Piece
from abstraction.factored.modelling.purity import check_pure
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Codes, Scope, Space
from abstraction.factored.modelling.start import Start
from abstraction.runtime import (
    Bools,
    Floats,
    InputError,
    SizeLimitError,
    add_work,
    checked_count,
    checked_discount,
    checked_horizon,
    checked_names,
    count_text,
)

if TYPE_CHECKING:
    import networkx as nx


class Network(Model):
    """The rules and terms of a `FactoredMDP`, and what can be done with them alone: sampling, and finding ancestors."""

    declares_structure = True

    space: Space
    start: Start
    factors: tuple[Factor, ...]
    reward_terms: tuple[Piece, ...]
    legal_terms: tuple[Piece, ...]
    end_terms: tuple[Piece, ...]
    reachable_only: bool
    _arguments: dict[str, Any]

    def __init__(
        self,
        features: Mapping[str, Iterable[Any]],
        actions: Sequence[Hashable],
        rules: Iterable[Rule],
        rewards: Iterable[Term],
        discount: float,
        *,
        available: Iterable[Term] = (),
        ends: Iterable[Term] = (),
        start: Mapping[str, Any] | None = None,
        horizon: int | None = None,
        groups: Mapping[str, str] | None = None,
        reachable_only: bool = False,
        fluents: Fluents | None = None,
    ) -> None:
        space, names = Space(features), checked_names(actions, "action")
        if not names:
            raise InputError("The model has no action; give at least one.")
        if not isinstance(groups, Mapping | None):
            raise InputError('Give `groups` as a dict from features to group names, such as {"x1": "x", "x2": "x"}.')
        space.scope(groups or ())
        lists = {"rules": rules, "rewards": rewards, "available": available, "ends": ends}
        lists = {name: tuple(given) if isinstance(given, Iterable) else (given,) for name, given in lists.items()}
        plain = {
            "actions": names,
            "discount": checked_discount(discount),
            "horizon": checked_horizon(horizon),
            "reachable_only": bool(reachable_only),
        }
        binder = Binder(space, names)
        self.__dict__.update(
            plain,
            space=space,
            start=Start(space, start),
            factors=binder.factors(lists["rules"]),
            reward_terms=binder.pieces(lists["rewards"], "rewards"),
            legal_terms=binder.pieces(lists["available"], "available"),
            end_terms=binder.pieces(lists["ends"], "ends"),
        )
        copies = {"features": self.features, "start": dict(start or {}), "groups": dict(groups or {})}
        self.__dict__["_arguments"] = plain | lists | copies | {"fluents": fluents}
        guarded: tuple[Local[Any], ...] = (*self.factors, *self.reward_terms, *self.end_terms)
        for part in guarded:
            part.guards = self.legal_terms
        if not reachable_only:  # Otherwise a fault may lie in a state that never occurs.
            for part in (*self.legal_terms, *guarded):
                part.check()
        for each in self.factors + self.terms:
            check_pure(each)

    @property
    def n_states(self) -> int:
        """The number of combinations of the features' values, reachable or not."""
        return self.space.count(self.space.everything)

    @property
    def n_listed(self) -> int:
        """The number of enumerated states; or of all states, if the reachable ones are too many to count."""
        if self.reachable_only:
            with suppress(SizeLimitError):
                return int(self.listed_codes.shape[1])
        return self.n_states

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.space.names

    @property
    def features(self) -> dict[str, Sequence[Any]]:
        """The values of each feature."""
        return {feature.name: feature.values for feature in self.space.features}

    @property
    def feature_values(self) -> dict[str, Sequence[Any]]:
        return self.features

    @property
    def groups(self) -> dict[str, str]:
        return dict(self._arguments["groups"])

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return dict(self._arguments)

    def described_by(self) -> Any:
        parts: tuple[Local[Any], ...] = (*self.factors, *self.terms)
        lists = {name: len(self._arguments[name]) for name in ("rules", "rewards", "available", "ends")}
        return self._arguments | lists | {"fluents": None}, parts, [factor.writes for factor in self.factors]

    def replace(self, **changes: Any) -> Self:
        if strangers := changes.keys() - self._arguments.keys():
            choices = ", ".join(self._arguments)
            raise InputError(f"A FactoredMDP has no {min(strangers)!r} to replace; choose from {choices}.")
        return type(self)(**self._arguments | changes)

    @property
    @abstractmethod
    def listed_codes(self) -> Codes:
        """The codes of the enumerated states, a row per feature."""

    def states(self, states: States | None = None) -> pd.DataFrame:
        return self.space.decode(self.listed_codes if states is None else self.codes(states))

    def codes(self, states: States, scope: Scope | None = None) -> Codes:
        """The codes in `scope` of states given by their values, or by their number among the enumerated states."""
        scope = self.space.everything if scope is None else scope
        if self.reachable_only and not isinstance(states, Mapping) and as_table(states, ()) is None:
            return self.listed_codes[:, checked_state_numbers(states, self.listed_codes.shape[1])][list(scope)]
        return self.space.encode(states, scope)

    def dependency_graph(self) -> "nx.DiGraph[str]":
        """A node per feature, and an edge from each parent to the features that it affects.

        Edges list their `actions`; a feature that stays put is its own parent. The nodes' flags `rewards`, `available`
        and `ends` say which terms read them.
        """
        import networkx as nx

        names = self.space.names
        edges = {(feature, feature): np.ones(self.n_actions, bool) for feature in self.space.everything}
        for factor in self.factors:
            for child in factor.writes:
                edges[child, child] &= ~factor.actions
        for factor in self.factors:
            for edge in ((parent, child) for child in factor.writes for parent in factor.parents):
                edges[edge] = edges.get(edge, False) | factor.actions
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(names, rewards=False, available=False, ends=False)
        for term in self.terms:
            for name in self.space.named(term.parents):
                graph.nodes[name][term.role] = True
        for (parent, child), used in edges.items():
            if used.any():
                graph.add_edge(names[parent], names[child], actions=[self.actions[a] for a in np.flatnonzero(used)])
        return graph

    @property
    def terms(self) -> tuple[Piece, ...]:
        """The terms of rewards, legal actions and ends together."""
        return self.reward_terms + self.legal_terms + self.end_terms

    def structure(self, including: Iterable[str] = ()) -> tuple[str, ...]:
        writers: dict[int, list[Factor]] = {}
        for factor in self.factors:
            for feature in factor.writes:
                writers.setdefault(feature, []).append(factor)
        found = {feature for term in self.terms for feature in term.parents} | set(self.space.scope(including))
        waiting = list(found)
        while waiting:
            fresh = {parent for factor in writers.get(waiting.pop(), ()) for parent in factor.parents} - found
            found |= fresh
            waiting += fresh
        return self.space.named(sorted(found))

    def relations(self, states: States) -> Relations:
        codes = self.codes(states)
        return self._fluents.describe(self.space.decode(codes), partial(self._after_doing_nothing, codes))

    @cached_property
    def _fluents(self) -> Fluents:
        given: Fluents | None = self._arguments["fluents"]
        return given or fluents_by_name(self.feature_names, self.groups, self.actions, [*self.dependency_graph().edges])

    def _after_doing_nothing(self, codes: Codes) -> dict[str, Floats]:
        """The expected next value of each numeric feature, under an action about no object, if there is just one."""
        idle = [action for action, parts in enumerate(self._fluents.actions) if not parts] or [
            action for action, parts in enumerate(self._fluents.actions) if not any(about for _, about, _ in parts)
        ]
        if len(idle) != 1:
            return {}
        now = zip(self.space.names, self.space.values(self.space.everything, codes), strict=True)
        expected = {name: values.astype(float) for name, values in now if values.dtype.kind in "biuf"}
        for factor in (factor for factor in self.factors if factor.actions[idle[0]]):
            nexts, probabilities = factor.at(codes, lambda: np.zeros(1, bool))
            for name, values in zip(
                self.space.named(factor.writes), self.space.values(factor.writes, nexts), strict=True
            ):
                if name in expected:
                    expected[name] = (values * probabilities).sum(axis=0)
        return expected

    def sample_start(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        return self.space.decode(self.start.sample(checked_count(n, "n"), np.random.default_rng(seed)))

    def legal(self, states: States) -> Bools:
        return steps.legal_actions(self, self.codes(states)).T

    def is_terminal(self, states: States) -> Bools:
        """Returns which of these states are terminal. Features that affect nothing may go on changing there."""
        codes = self.codes(states)
        legal = steps.legal_actions(self, codes)
        terminal = ~steps.expected_rewards(self, codes, legal).any(axis=0)
        going_on = legal & (steps.end_probabilities(self, codes, legal) < 1)
        for factor, rows in self._relevant_writes:
            if (used := terminal & going_on[factor.actions].any(axis=0)).any():
                nexts, probabilities = steps.where_legal(factor, codes, legal)
                moves = (nexts != codes[list(factor.writes), None])[rows].any(axis=0) & (probabilities > 0)
                terminal &= ~(used & moves.any(axis=0))
            if not terminal.any():
                break
        return np.asarray(terminal)

    @cached_property
    def _relevant_writes(self) -> list[tuple[Factor, Bools]]:
        relevant = set(self.space.scope(self.structure()))
        marked = [(factor, np.array([feature in relevant for feature in factor.writes])) for factor in self.factors]
        return [(factor, rows) for factor, rows in marked if rows.any()]

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        codes = self.codes(states)
        chosen = self._actions_for(actions, codes.shape[1])
        nexts, rewards, ended = steps.sample_steps(self, codes, chosen, np.random.default_rng(seed))
        add_work(steps=len(chosen))
        return Step(self.space.decode(nexts), rewards, ended)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A FactoredMDP is immutable; use replace({name}=...) for a changed copy.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), cloudpickle.dumps(self._arguments))  # Plain pickle cannot take lambdas.

    def __repr__(self) -> str:
        horizon = "" if self.horizon is None else f", horizon={self.horizon}"
        return (
            f"FactoredMDP({len(self.feature_names)} features, {count_text(self.n_states)} states, "
            f"{self.n_actions} actions, discount={self.discount:g}{horizon})"
        )


def _rebuild(kind: type[Network], arguments: bytes) -> Network:
    return kind(**cloudpickle.loads(arguments))
