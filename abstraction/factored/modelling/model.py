"""The factored MDP: named features, transition rules and additive rewards.

Given the state and the action, the rules draw independently, and a feature that no rule writes stays put. Building a
model costs nothing in its number of states or in the length of a feature's range.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cloudpickle
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.factored.listing import tables
from abstraction.factored.modelling import steps
from abstraction.factored.modelling.binding import Binder
from abstraction.factored.modelling.factors import Factor, Local, Piece
from abstraction.factored.modelling.purity import check_pure
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Codes, Scope, Space
from abstraction.factored.modelling.start import Start
from abstraction.model import Model, States
from abstraction.runtime.arguments import checked_count, checked_discount, checked_horizon, checked_names
from abstraction.runtime.arrays import Bools, Floats, Ints, frozen
from abstraction.runtime.errors import InputError, SizeLimitError
from abstraction.runtime.limits import count_text
from abstraction.runtime.work import add_work
from abstraction.tabular.mdp import MDP
from abstraction.tabular.states import as_table, checked_state_numbers

if TYPE_CHECKING:
    import networkx as nx

Seed = int | np.random.Generator | None

QUICK_LISTING = 20_000_000
"""A table of up to this many transitions is listed in preference to any other route."""


class Step(NamedTuple):
    """One sampled step from each of several states: the next states, the expected rewards, and which episodes ended."""

    states: pd.DataFrame
    rewards: Floats
    ended: Bools


class FactoredMDP(Model):
    """An immutable MDP whose states are the combinations of its features' values.

    Args:
        features: The values of each feature, as a list or a range.
        actions: The actions' names.
        rules: How the features change. A feature with no rule for an action stays put.
        rewards: Terms that add up to the expected reward.
        discount: From 0 to 1. At 1 the model needs a horizon or finite optimal values.
        available: Conditions on actions. An action is legal where all of its terms are true.
        ends: Independent chances that a step ends the episode.
        start: A value, or a dict of probabilities, for some features. The others start uniformly.
        horizon: The number of steps in an episode, or None for no limit.
        groups: A group name for some features, by which features of tasks of different size are matched.
        reachable_only: Whether the listed states, which index `.v`, `.policy` and `.labels`, are only those reachable
            from the start. Either way they are in order, with the first feature changing slowest.
    """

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
        self.__dict__["_arguments"] = plain | lists | copies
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
        """The number of listed states; or of all states, if the reachable ones are too many to count."""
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
    def groups(self) -> dict[str, str]:
        """The group of each feature that has one."""
        return dict(self._arguments["groups"])

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return dict(self._arguments)

    def replace(self, **changes: Any) -> Self:
        if strangers := changes.keys() - self._arguments.keys():
            choices = ", ".join(self._arguments)
            raise InputError(f"A FactoredMDP has no {min(strangers)!r} to replace; choose from {choices}.")
        return type(self)(**self._arguments | changes)

    def listed(self) -> MDP:
        """The table over the listed states: all states, or with `reachable_only` those reachable from the start."""
        return self._reachable if self.reachable_only else self._all

    def reachable(self) -> MDP:
        """The table over the states that legal actions can reach from the start, in any number of steps."""
        return self._reachable

    def reachable_within(self, budget: int = QUICK_LISTING) -> MDP | None:
        """The table over the reachable states if it has at most `budget` transitions, and otherwise None."""
        if "_reachable" not in self.__dict__:
            try:
                self.__dict__["_reachable"] = tables.table_of_reachable(self, budget)
            except SizeLimitError:
                return None
        return self._reachable if self._reachable.transitions.nnz <= budget else None

    def states(self) -> pd.DataFrame:
        """A row per listed state. This needs no transition table, so it works where `listed` may not."""
        return self.space.decode(self.listed_codes)

    @cached_property
    def listed_codes(self) -> Codes:
        """The codes of the listed states, a row per feature."""
        if not self.reachable_only:
            return frozen(tables.all_states(self))
        if "_reachable" in self.__dict__ or self.reachable_within():
            return frozen(self.space.encode(self._reachable.features))
        return frozen(tables.reachable_states(self))

    def codes(self, states: States, scope: Scope | None = None) -> Codes:
        """The codes in `scope` of states given by their values, or by their number among the listed states."""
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
        """The features that rewards, legal actions and ends read, those of `including`, and all their ancestors."""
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

    def sample_start(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        """`n` states drawn from the start distribution."""
        return self.space.decode(self.start.sample(checked_count(n, "n"), np.random.default_rng(seed)))

    def legal(self, states: States) -> Bools:
        """Which actions are legal in each of these states, (n, A)."""
        return steps.legal_actions(self, self.codes(states)).T

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        """Sample a step from each state. `actions` is a number or a name, for all states or for each."""
        codes, chosen = self.codes(states), self.action_numbers(actions)
        if chosen.shape not in ((1,), codes.shape[1:]):
            raise InputError(f"There are {chosen.size} actions for {codes.shape[1]} states; give one, or one for each.")
        chosen = np.broadcast_to(chosen, codes.shape[1])
        nexts, rewards, ended = steps.sample_steps(self, codes, chosen, np.random.default_rng(seed))
        add_work(steps=len(chosen))
        return Step(self.space.decode(nexts), rewards, ended)

    def action_numbers(self, actions: ArrayLike) -> Ints:
        """The numbers of actions given by number or by name."""
        given = np.atleast_1d(np.asarray(actions))
        if given.dtype.kind not in "iu":
            which, names = pd.factorize(given.ravel(), use_na_sentinel=False)
            return np.array([self.action_number(name) for name in names.tolist()], np.int64)[which]
        if (outside := given[(given < 0) | (given >= self.n_actions)]).size:
            raise InputError(f"There is no action {outside[0]}; they are numbered from 0 to {self.n_actions - 1}.")
        return given

    def to_frame(self) -> pd.DataFrame:
        """A row per outcome of the listed model."""
        return self.listed().to_frame()

    @cached_property
    def _all(self) -> MDP:
        return tables.table_of_all(self)

    @cached_property
    def _reachable(self) -> MDP:
        return tables.table_of_reachable(self)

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


def _rebuild(kind: type[FactoredMDP], arguments: bytes) -> FactoredMDP:
    return kind(**cloudpickle.loads(arguments))
