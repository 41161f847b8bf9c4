"""The interface of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core.probe import Probe, TableProbe
from abstraction.core.relations import Relations
from abstraction.core.relations_fluents import fluents_by_name
from abstraction.core.states import States
from abstraction.runtime import Bools, Floats, InputError, Ints, Records, SizeLimitError, pd, unknown

if TYPE_CHECKING:
    import networkx as nx

    from abstraction.core.abstraction import BaseAbstraction
    from abstraction.core.exogenous import Separation
    from abstraction.core.result import Result, Solution
    from abstraction.core.tabular import Tabular

TOLERANCE = 1e-9
"""Probabilities this close are equal. So are rewards and values this close, as a share of their scale."""

SUM_TOLERANCE = 1e-6
"""How far probabilities may sum from 1: enough for float32. They are then rescaled, so that error bounds are true."""

Seed = int | np.random.Generator | None

Derivation = Callable[[Mapping[str, Any]], Mapping[str, ArrayLike]]
"""From an array of values for each feature to an array for each new feature, both by name."""


class Step(NamedTuple):
    """One sampled step from each of several states: the next states, the expected rewards, and which episodes ended."""

    states: Any
    rewards: Floats
    ended: Bools


class Model(ABC):
    """An MDP with named features and actions.

    A new kind of model sets `discount`, `horizon` and `actions`, and defines `listed` and `replace`. Every other
    method then works through that table; override those that the kind can do without one.
    """

    discount: float
    horizon: int | None
    actions: tuple[Hashable, ...]

    declares_structure = False
    """Whether the model knows which feature depends on which, without enumerating its states."""

    n_steps = 0
    """The number of observed steps that the model was estimated from, or 0 if it is exact."""

    derived_features: tuple[str, ...] = ()
    """The features that `with_features` added."""

    @abstractmethod
    def listed(self) -> Tabular:
        """Returns the model as an `MDP` over its enumerated states, or raises SizeLimitError if there are too many."""

    @abstractmethod
    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some of the constructor's arguments changed, such as `discount=0.9`."""

    # What the model is.

    @property
    def n_states(self) -> int:
        """The number of states, as a Python int of any size."""
        return self.listed().n_states

    @property
    def n_listed(self) -> int:
        """The number of states that results have values for. Of some factored models, only the reachable ones."""
        return self.n_states

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self.actions)

    @property
    def residuals_certify(self) -> bool:
        """Whether Bellman residuals bound a loss. At discount 1 without a horizon they do not."""
        return self.discount < 1 or self.horizon is not None

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features, in order."""
        return self.listed().feature_names

    @property
    def feature_values(self) -> Mapping[str, Sequence[Any]] | None:
        """The values of the features that make up a state, or None if only enumerating the states would tell."""
        return None

    @property
    def groups(self) -> dict[str, str]:
        """The group of each feature that has one. Features of tasks of different size are matched by it."""
        return {}

    def states(self, states: States | None = None) -> pd.DataFrame:
        """Returns a column per feature, and a row for each of these states; by default, for each enumerated one."""
        return self.listed().states(states)

    def state_numbers(self, states: States) -> Ints:
        """Returns the numbers, among the enumerated states, of states given by their feature values or by number."""
        return self.listed().state_numbers(states)

    def action_number(self, action: Hashable) -> int:
        """Returns the column of the action with this name."""
        if action not in self.actions:
            raise unknown("action", action, self.actions)
        return self.actions.index(action)

    def action_numbers(self, actions: ArrayLike) -> Ints:
        """Returns the numbers of actions given by number or by name."""
        given = np.atleast_1d(np.asarray(actions))
        if given.dtype.kind not in "iu":
            which, names = pd.factorize(given.ravel(), use_na_sentinel=False)
            # Among numbers, a stray such as NaN is the entry to blame.
            strays_first = sorted(listed := names.tolist(), key=lambda name: name in range(self.n_actions))
            numbers = {name: self.action_number(name) for name in strays_first}
            return np.array([numbers[name] for name in listed], np.int64)[which]
        if (outside := given[(given < 0) | (given >= self.n_actions)]).size:
            raise InputError(f"There is no action {outside[0]}; they are numbered from 0 to {self.n_actions - 1}.")
        return given

    def action_names(self, numbers: Ints) -> pd.Series[Any]:
        """Returns the names of the actions with these numbers, as a column called "action"."""
        return pd.Series(list(self.actions), name="action").iloc[numbers].reset_index(drop=True)

    def is_same_task(self, other: Model) -> bool:
        """Returns whether `other` is known to be this model in another form, such as its table."""
        from abstraction.core.tabular import Tabular

        try:
            return other is self or (isinstance(other, Tabular) and self.listed().is_same_task(other))
        except SizeLimitError:
            return False

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per outcome of the enumerated model."""
        return self.listed().to_frame()

    def _state_columns(self) -> pd.DataFrame | Records:
        """The enumerated states, in whichever form the model has them."""
        return self.states()

    def _state_table(self) -> pd.DataFrame:
        """The states as a policy's table shows them."""
        return self.states()

    def described_by(self) -> Any:
        """Returns plain values and arrays that say what the model is. A study's record keeps their digest."""
        return self.listed().described_by()

    # Planning. The verbs of the same names describe the arguments.

    def solve(self, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
        """Returns the optimal values and policy."""
        return self.listed().solve(tol, initial=initial, method=method)

    def precise(self) -> Solution:
        """Returns a solution that is accurate enough to tell ties."""
        return self.listed().precise()

    def evaluate(self, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution:
        """Returns the values of a policy."""
        return self.listed().evaluate(policy, tol, method=method)

    def backup(self, v: ArrayLike) -> Floats:
        """Returns R + γPv for each enumerated state and action."""
        return self.listed().backup(v)

    def loss_bound(self, result: Result) -> float:
        """Returns the certificate of a result's policy, from one backup of its values."""
        return self.listed().loss_bound(result)

    def true_loss(self, policy: Any, best: Result | None = None) -> tuple[float, float]:
        """Returns the largest V* − V^π, and its mean under the start distribution."""
        return self.listed().true_loss(policy, best)

    def start_loss(self, policy: Any) -> float:
        """Returns V* − V^π under the start distribution, for which only the states that it can reach count."""
        return self.true_loss(policy)[1]

    # Features.

    def structure(self, including: Iterable[str] = ()) -> tuple[str, ...]:
        """Returns the features that rewards, legal actions and ends read, those of `including`, and their ancestors."""
        return self.listed().structure(including)

    def dependency_graph(self) -> nx.DiGraph[str]:
        """Returns a node per feature and an edge to each that it affects, if the model declares its structure."""
        raise InputError("A dependency graph needs the rules of a FactoredMDP; for a table, see model.structure().")

    def project(self, features: Iterable[str]) -> BaseAbstraction:
        """Returns the abstraction that merges the states which agree on these features."""
        return self.listed().project(features)

    def reduced(self, including: Iterable[str] = (), *, evenly: bool = False) -> BaseAbstraction:
        """Returns an exact abstraction that is cheap to find and keeps these features. By default it merges nothing.

        Algorithms run on its model in place of this one. With `evenly`, its blocks hold equally many states where that
        is affordable, so that uniform weights mean the same in both models.
        """
        from abstraction.core.abstraction import Identity

        return Identity(self)

    def relations(self, states: States) -> Relations:
        """Returns these states as objects and relations. By default they follow from the groups and the names."""
        return fluents_by_name(self.feature_names, self.groups, self.actions).describe(self.states(states))

    def without_exogenous(self) -> Separation:
        """Returns the model without the reward that no action can influence. By default it finds none."""
        from abstraction.core.exogenous import Separation

        return Separation(self, self)

    def with_features(self, function: Derivation) -> Model:
        """Returns the same model with more features, derived from the others.

        `function` gets an array of values for each feature, by name, and gives a dict of new ones. Results act on
        states that have either the new features or those from which they are derived. Where a new feature and an old
        one serve equally well, GATA keeps the new one.

        Example:
            >>> import domains
            >>> grid = domains.load("gridworld:size=5").with_features(lambda f: {"diagonal": f["x"] == f["y"]})
            >>> grid.feature_names
            ('x', 'y', 'diagonal')
        """
        from abstraction.core.derived import Derived

        return Derived(self, function)

    # Sampling, for many states at once. A kind gives states in whichever form it takes most quickly.

    def probe(self, features: Iterable[str]) -> Probe:
        """Returns a reader of exact rewards and outcomes in a few states, seen through these features in this order."""
        kept_features(self, names := list(features))
        return TableProbe(self.listed(), names)

    def sample_start(self, n: int = 1, seed: Seed = None) -> Any:
        """Returns `n` states drawn from the start distribution."""
        return self.listed().sample_start(n, seed)

    def legal(self, states: States) -> Bools:
        """Returns which actions are legal in each of these states, (n, A)."""
        return self.listed().legal(states)

    def is_terminal(self, states: States) -> Bools:
        """Returns in which of these states every legal action pays 0, and either ends the episode or stays put."""
        return self.listed().is_terminal(states)

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        """Returns a sampled step from each state. `actions` is a number or a name, for all states or for each."""
        return self.listed().step(states, actions, seed)

    def _actions_for(self, actions: ArrayLike, n_states: int) -> Ints:
        chosen = self.action_numbers(actions)
        if chosen.shape not in ((1,), (n_states,)):
            raise InputError(f"There are {chosen.size} actions for {n_states} states; give one, or one for each.")
        return np.broadcast_to(chosen, n_states)


Family = Callable[[int], Model]
"""A family of related tasks: any function that gives a model for a seed, and the same model for the same seed."""


def checked_model(model: object, role: str = "The model") -> Model:
    if not isinstance(model, Model):
        is_env = hasattr(model, "action_space")
        remedy = "abstraction.estimate_environment(env, steps)" if is_env else "MDP(...) or domains.load(...)"
        raise InputError(f"{role} is a {type(model).__name__}, not a model; use {remedy}.")
    return model


def checked_sources(sources: Iterable[Model] | Model) -> list[Model]:
    """One model or several, as a list."""
    several = sources if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    return [checked_model(source, "A source") for source in several]


def kept_features(model: Model, features: Iterable[str]) -> tuple[str, ...]:
    """Some features of a model, in its own order."""
    wanted, names = dict.fromkeys([features] if isinstance(features, str) else features), model.feature_names
    if strangers := wanted.keys() - set(names):
        raise unknown("feature", next(name for name in wanted if name in strangers), names)
    return tuple(name for name in names if name in wanted)
