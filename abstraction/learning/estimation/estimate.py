"""A model that was estimated from steps, and keeps them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.blocks import by_features, first_members
from abstraction.core import (
    BaseAbstraction,
    Derivation,
    Identity,
    Model,
    Result,
    Seed,
    Separation,
    Solution,
    StateFinder,
    States,
    Step,
    derived_columns,
    kept_features,
)
from abstraction.learning.estimation.binning import Bins, choose_bins, in_bins
from abstraction.learning.estimation.exogenous import exogenous_reward
from abstraction.learning.estimation.pooling import Pooling
from abstraction.learning.estimation.relevance import Relevance, is_exhaustive
from abstraction.learning.estimation.table import counted_table
from abstraction.runtime import (
    Bools,
    Floats,
    InputError,
    Ints,
    ShownAsTable,
    checked_discount,
    checked_horizon,
    frozen,
)
from abstraction.tabular import MDP, Outcomes
from abstraction.tabular.validation import start_distribution

if TYPE_CHECKING:
    import networkx as nx

_TABLE_PARTS = frozenset({"transitions", "rewards", "available", "ends"})


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(ShownAsTable, Model):
    """A model that was estimated from steps, and keeps them. `estimate_model` and `domains.read_log` make one.

    Its structure is what tests on the steps show. It is solved and evaluated on the counts of the states that agree on
    those features, pooled. `mdp` is the table with nothing pooled, which is built only if it is asked for.

    Attributes:
        steps: The steps as columns of numbers. Their `probabilities` say how often each row was seen.
        features: A row per state and a column per feature.
        bins: For each real-valued feature, its bins. `features` holds the middle value of a bin.
        n_episodes: The number of episodes from which `start` was counted, or 0 if it was not.
    """

    steps: Outcomes
    features: pd.DataFrame
    actions: tuple[Hashable, ...]
    start: Floats
    discount: float
    horizon: int | None = None
    bins: Mapping[str, Bins] = field(default_factory=dict)
    derived_features: tuple[str, ...] = ()
    n_episodes: int = 0

    def __post_init__(self) -> None:
        vars(self).update(discount=checked_discount(self.discount), horizon=checked_horizon(self.horizon))
        vars(self).update(n_steps=int(self.steps.probabilities.sum()), _poolings={})
        for array in (self.start, *self.steps):
            frozen(array)

    @cached_property
    def mdp(self) -> MDP:
        """Returns the maximum-likelihood table over all the states."""
        return counted_table(self)

    @cached_property
    def counts(self) -> Ints:
        """Returns how often each state and action was tried, (S, A)."""
        pairs, shape = self.steps.states * self.n_actions + self.steps.actions, (self.n_states, self.n_actions)
        return frozen(np.bincount(pairs, self.steps.probabilities, shape[0] * shape[1]).astype(np.int64).reshape(shape))

    @property
    def unseen(self) -> pd.DataFrame:
        """Returns a row for each pair that was never tried: the state's features and the action."""
        return self._pairs(*np.nonzero(self.counts == 0))

    @property
    def is_exhaustive(self) -> bool:
        """Returns whether the steps give each choice once, as the table of a deterministic model does."""
        return is_exhaustive(self.steps, self.n_actions)

    @property
    def n_states(self) -> int:
        return len(self.features)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self.features.columns)

    def listed(self) -> MDP:
        return self.mdp

    def states(self, states: States | None = None) -> pd.DataFrame:
        chosen = slice(None) if states is None else self.state_numbers(states)
        return self.features.iloc[chosen].reset_index(drop=True)

    def state_numbers(self, states: States) -> Ints:
        return self._finder.numbers(in_bins(states, self.bins))

    def replace(self, **changes: Any) -> Self:
        if counted := changes.keys() & _TABLE_PARTS:
            raise InputError(f"An estimate's {min(counted)} come from its counts; replace them in `estimate.mdp`.")
        if changes.keys() - {"discount", "horizon", "start"}:  # The table checks them.
            table = self.mdp.replace(**changes)
            changes = {name: getattr(table, name) for name in (*changes, "derived_features")}
        elif "start" in changes:
            changes["start"] = start_distribution(changes["start"], self.features)
        return replace(self, **changes, n_episodes=0 if "start" in changes else self.n_episodes)

    def with_features(self, function: Derivation) -> Self:
        new = derived_columns(function, self.features)
        return replace(self, features=self.features.assign(**new), derived_features=(*self.derived_features, *new))

    def binned(self, bins: int | Mapping[str, int] | None = None) -> Self:
        """Returns the estimate with its real-valued features in bins of equally many steps, as `read_log` describes."""
        if bins is None and self.is_exhaustive:
            return self
        if not (chosen := choose_bins(self.features, self.steps, bins)):
            return self
        table = self.features.assign(**{name: own.middle_of(self.features[name]) for name, own in chosen.items()})
        return replace(self.merged(by_features(table), table), bins={**self.bins, **chosen})

    def merged(self, labels: Ints, features: pd.DataFrame) -> Self:
        """Returns the estimate in which states with the same label are one, named by its first row of `features`."""
        return replace(
            self,
            steps=self.steps._replace(states=labels[self.steps.states], successors=labels[self.steps.successors]),
            features=features.iloc[first_members(labels)].reset_index(drop=True),
            start=np.bincount(labels, self.start).astype(float),
            bins={name: own for name, own in self.bins.items() if name in features},
            derived_features=tuple(name for name in self.derived_features if name in features),
        )

    # What the tests find.

    @cached_property
    def relevance(self) -> Relevance:
        """Returns the tests on the steps."""
        order = list(dict.fromkeys([*self.derived_features, *self.feature_names]))
        return Relevance(self.steps, self.features[order], self.n_actions)

    def structure(self, including: Iterable[str] = ()) -> tuple[str, ...]:
        return kept_features(self, self.relevance.structure(kept_features(self, including)))

    def dependency_graph(self) -> "nx.DiGraph[str]":
        return self.relevance.graph()

    def evidence(self) -> pd.DataFrame:
        """Returns a row per feature, with what the tests found.

        Columns:
            verdict: "relevant"; "exogenous" if it feeds only a reward that no action can influence; "no effect seen";
                or "too few to tell".
            affects: The outcomes that depend on it.
            p_value: The least of those tests' p-values, adjusted for the number of tests.
            compared: How many steps could be set against another that has the same action and relevant features.
        """
        return self.relevance.to_frame(self.without_exogenous().features)

    def without_exogenous(self) -> Separation:
        return self._separation

    @cached_property
    def _separation(self) -> Separation:
        if len(self.feature_names) < 2 or (found := exogenous_reward(self.relevance)) is None:
            return Separation(self, self)
        dropped, drivers, part = found
        rest = replace(self, steps=self.steps._replace(rewards=self.steps.rewards - part))
        vars(rest).update(relevance=self.relevance.without(dropped), _separation=Separation(rest, rest))
        if not (idle := tuple(name for name in self.structure() if name not in rest.structure())):
            return Separation(self, self)
        alone = replace(self, steps=self.steps._replace(actions=0 * self.steps.actions, rewards=part), actions=(0,))
        chain = alone.project(drivers)
        chain.exact = True
        return Separation(self, rest, idle, chain.lift_solution(chain.mdp.precise()))

    def project(self, features: Iterable[str]) -> Pooling:
        poolings: dict[tuple[str, ...], Pooling] = vars(self)["_poolings"]
        return poolings.setdefault(kept := kept_features(self, features), Pooling(self, kept))

    def reduced(self, including: Iterable[str] = (), *, evenly: bool = False) -> BaseAbstraction:
        pooling = self.pooled(including)
        return pooling if self.bins or pooling.features != self.feature_names else Identity(self)

    def pooled(self, including: Iterable[str] = ()) -> Pooling:
        """Returns the projection onto the features that matter and `including`. A lone feature is always kept."""
        is_all = len(names := self.feature_names) < 2 or len(including := kept_features(self, including)) == len(names)
        return self.project(names if is_all else self.structure(including))

    # Planning and sampling, on pooled counts.

    def solve(self, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
        part, pooling = self._parts()
        if initial is not None and np.shape(initial) == (self.n_states,):
            initial = np.asarray(initial)[first_members(pooling.labels)]
        return part.restore_solution(pooling.lift_solution(pooling.mdp.solve(tol, initial=initial, method=method)))

    def precise(self) -> Solution:
        part, pooling = self._parts()
        return part.restore_solution(pooling.lift_solution(pooling.mdp.precise()))

    def evaluate(self, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution:
        part, pooling = self._parts(policy)
        table, own = pooling.seen(policy)
        return part.restore_solution(pooling.lift_solution(table.evaluate(own, tol, method=method)))

    def true_loss(self, policy: Any, best: Result | None = None) -> tuple[float, float]:
        table, own = self._parts(policy)[1].seen(policy)
        return table.true_loss(own)

    def loss_bound(self, result: Result) -> float:
        table, own = self._parts(result)[1].seen(result)
        return table.loss_bound(table.evaluate(own))

    def legal(self, states: States) -> Bools:
        return (pooling := self.pooled()).mdp.legal(pooling.blocks(states))

    def is_terminal(self, states: States) -> Bools:
        return (pooling := self.pooled()).mdp.is_terminal(pooling.blocks(states))

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        step = (pooling := self.pooled()).mdp.step(pooling.blocks(states), actions, seed)
        return step._replace(states=pooling.members[step.states])

    def _parts(self, policy: Any = None) -> tuple[Separation, Pooling]:
        """The model without its exogenous reward, and its projection onto what matters or a policy reads."""
        reads = () if policy is None else policy.features if isinstance(policy, Result) else self.feature_names
        if not set(reads) < set(self.feature_names):
            return Separation(self, self), self.project(self.feature_names)
        part = self.without_exogenous()
        return part, cast(Estimate, part.mdp).pooled(reads)

    def to_frame(self) -> pd.DataFrame:
        """Returns a row for each state and action, with its count."""
        states, actions = np.divmod(np.arange(self.counts.size), self.n_actions)
        return pd.concat([self._pairs(states, actions), pd.Series(self.counts.ravel(), name="count")], axis=1)

    def described_by(self) -> Any:
        return self.discount, self.horizon, self.actions, self.features, (self.start, *self.steps)

    @cached_property
    def _finder(self) -> StateFinder:
        return StateFinder(self.features)

    def _state_table(self) -> pd.DataFrame:
        table = self.states()
        for name, own in self.bins.items():
            edges, places = np.r_[-np.inf, own.edges, np.inf], own.middles.searchsorted(table[name])
            for side, values in (("from", edges[places]), ("below", edges[places + 1])):
                table.insert(table.shape[1], f"{name}_{side}", values, allow_duplicates=True)
        return table

    def _table_size(self) -> int:
        return self.counts.size

    def _pairs(self, states: Ints, actions: Ints) -> pd.DataFrame:
        return pd.concat([self.states(states), self.action_names(actions)], axis=1)

    def __getattr__(self, name: str) -> Any:
        if name not in _TABLE_PARTS:
            raise AttributeError(f"An Estimate has no attribute {name!r}.")
        return getattr(self.mdp, name)

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions} actions, discount={self.discount:g}"
        return f"Estimate({sizes}, {self.n_steps:,} steps, {(self.counts == 0).sum():,} pairs unseen)"
