"""A model with more features, derived from its others, whose states are too many to hold them as columns.

Only the features that matter or that the function reads are ever enumerated, so distractors still cost nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike

from abstraction.core.abstraction import BaseAbstraction, Lifted
from abstraction.core.model import Derivation, Model, Seed, Step, kept_features
from abstraction.core.policy import Moved
from abstraction.core.probe import Probe
from abstraction.core.relations import WORLD, Relations
from abstraction.core.result import Result, Solution
from abstraction.core.states import States, by_name
from abstraction.core.tabular import Tabular
from abstraction.runtime import Bools, InputError, Ints, MDPTransferError, pd, unknown

if TYPE_CHECKING:
    import networkx as nx


def derived_columns(function: Derivation, states: Mapping[str, Any] | pd.DataFrame) -> dict[str, Any]:
    """The new features of these states, checked."""
    columns = states if isinstance(states, _Columns) else _Columns(pd.DataFrame(states))
    try:
        found = function(columns)
    except MDPTransferError:
        raise
    except Exception as error:
        raise InputError(
            f"The function for new features raised {type(error).__name__}: {error}. It gets an array for each feature; "
            "use np.where, np.maximum, & and | in place of if, max, and and or."
        ) from error
    if not isinstance(found, Mapping | pd.DataFrame):
        raise InputError(f'The function gave a {type(found).__name__}; return a dict, such as {{"dx": f["x"] - 1}}.')
    new = {}
    for name in found:
        if not isinstance(name, str) or name in columns.table:
            raise InputError(f"The new feature {name!r} needs a name of its own; give a string that no feature has.")
        values = np.asarray(found[name])
        if values.shape not in ((), (len(columns.table),)) or pd.isna(values).any():
            raise InputError(f"The new feature {name!r} lacks a value for some state; give one for each.")
        new[name] = np.broadcast_to(values, len(columns.table)).copy()
    return new


class _Columns(Mapping[str, Any]):
    """A table as a mapping of arrays, which notes the columns that are read."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name not in self.table:
            raise unknown("feature", name, self.table.columns)
        self.read.add(name)
        return self.table[name].to_numpy(copy=True)

    def __contains__(self, name: object) -> bool:
        return name in self.table

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return len(self.table.columns)


class Derived(Model):
    """`base` with the features that `function` derives. `with_features` makes one."""

    def __init__(self, base: Model, function: Derivation) -> None:
        self.base, self.function = base, function
        self.discount, self.horizon, self.actions = base.discount, base.horizon, base.actions
        self.declares_structure = base.declares_structure
        sample = _Columns(base.states(base.sample_start(2, seed=0)))
        self._new, self._read = tuple(derived_columns(function, sample)), sample.read
        self.derived_features = (*base.derived_features, *self._new)
        self._check_each_state_alone()
        self._reductions: dict[tuple[str, ...] | None, _Extended] = {}

    def listed(self) -> Tabular:
        return self._table

    @cached_property
    def _table(self) -> Tabular:
        return self.base.listed().with_features(self.function).listed()

    def replace(self, **changes: Any) -> Self:
        return type(self)(self.base.replace(**changes), self.function)

    @property
    def n_states(self) -> int:
        return self.base.n_states

    @property
    def n_listed(self) -> int:
        return self.base.n_listed

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (*self.base.feature_names, *self._new)

    @property
    def feature_values(self) -> Mapping[str, Sequence[Any]] | None:
        return self.base.feature_values

    @property
    def groups(self) -> dict[str, str]:
        return self.base.groups

    def states(self, states: States | None = None) -> pd.DataFrame:
        table = self.base.states(states)
        return pd.concat([table, pd.DataFrame(derived_columns(self.function, table), table.index)], axis=1)

    def described_by(self) -> Any:
        return self.base, self.function

    def is_same_task(self, other: Model) -> bool:
        return other is self or self.base.is_same_task(other)

    def solve(self, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
        return self.base.solve(tol, initial=initial, method=method)

    def precise(self) -> Solution:
        return self.base.precise()

    def evaluate(self, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution:
        return self.base.evaluate(self._on_base(policy), tol, method=method)

    def true_loss(self, policy: Any, best: Result | None = None) -> tuple[float, float]:
        return self.base.true_loss(self._on_base(policy), best)

    def start_loss(self, policy: Any) -> float:
        return self.base.start_loss(self._on_base(policy))

    def structure(self, including: Iterable[str] = ()) -> tuple[str, ...]:
        wanted = kept_features(self, including)
        return kept_features(self, [*self.base.structure(self._inputs(wanted)), *wanted])

    def dependency_graph(self) -> nx.DiGraph[str]:
        graph = self.base.dependency_graph()
        graph.add_nodes_from(self._new, rewards=False, available=False, ends=False)
        graph.add_edges_from(product(self._inputs(self._new), self._new), actions=list(self.actions))
        return graph

    def project(self, features: Iterable[str]) -> BaseAbstraction:
        kept = kept_features(self, features)
        if set(kept).isdisjoint(self._new):
            return self.base.project(kept)
        exact = self.reduced(kept)
        return exact.compose(exact.mdp.project(kept))

    def reduced(self, including: Iterable[str] = (), *, evenly: bool = False) -> BaseAbstraction:
        # The abstract model is looked up by feature values, so the base must keep or drop each feature whole.
        whole = self.base.structure() if self.base.declares_structure else ()
        exact = self.base.reduced((*self._inputs([*including, *self._new]), *whole), evenly=evenly)
        return self._reductions.setdefault(exact.features, _Extended(self, exact))

    def relations(self, states: States) -> Relations:
        known, table = self.base.relations(states), self.states(states)
        new = {(WORLD, name): table[[name]].to_numpy() for name in self._new}
        return replace(known, properties={**known.properties, **new})

    def probe(self, features: Iterable[str]) -> Probe:
        names = list(features)
        return super().probe(names) if set(names) & set(self._new) else self.base.probe(names)

    def sample_start(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        return self.states(self.base.sample_start(n, seed))

    def legal(self, states: States) -> Bools:
        return self.base.legal(states)

    def is_terminal(self, states: States) -> Bools:
        return self.base.is_terminal(states)

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        step = self.base.step(states, actions, seed)
        return step._replace(states=self.states(step.states))

    def _check_each_state_alone(self) -> None:
        """A function that draws, or reads the other states in the array, would give one state several values."""
        values, rng = self.base.feature_values, np.random.default_rng(0)
        states = self.base.states(self.base.sample_start(8, rng))
        for name in sorted(self._read & set(values or ())):
            states[name] = [values[name][at] for at in rng.integers(len(values[name]), size=8)]  # type: ignore[index]
        together = derived_columns(self.function, states)
        for row in range(len(states)):
            for name, alone in derived_columns(self.function, states.iloc[[row]]).items():
                if alone[0] != together[name][row]:
                    raise InputError(
                        f"The new feature {name!r} has different values for one state; derive it from that state "
                        "alone, with no draw and no mean or maximum over the array."
                    )

    def _inputs(self, features: Iterable[str]) -> tuple[str, ...]:
        """The features of the base that decide these."""
        wanted = set(features)
        return kept_features(self.base, wanted.difference(self._new) | (self._read if wanted & {*self._new} else set()))

    def _on_base(self, policy: Any) -> Any:
        if not isinstance(policy, Result) or set(policy.features).isdisjoint(self._new):
            return policy

        def rule(states: pd.DataFrame, steps_to_go: int | None = None) -> Ints:
            return policy.act(states.assign(**derived_columns(self.function, states)), steps_to_go)

        if policy.probabilities is not None:
            return policy.probabilities
        return Moved(policy, self.base, rule, self._inputs(policy.features))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.base, cloudpickle.dumps(self.function))  # Plain pickle cannot take lambdas.

    def __repr__(self) -> str:
        return f"{self.base!r} with {', '.join(self._new)}"


def _rebuilt(base: Model, function: bytes) -> Derived:
    return Derived(base, cloudpickle.loads(function))


class _Extended(BaseAbstraction):
    """An exact abstraction of the base, whose model is a table that has the derived features too."""

    ground: Derived
    exact = True
    epsilon_bound = 0.0

    def __init__(self, ground: Derived, of_base: BaseAbstraction) -> None:
        self.ground, self._of_base = ground, of_base
        self.features = (*of_base.reads, *ground._new)

    @property
    def labels(self) -> Ints:
        return self._of_base.labels

    @cached_property
    def mdp(self) -> Model:
        return self._of_base.mdp.listed().with_features(self.ground.function)

    def blocks(self, states: States) -> Ints:
        return self._of_base.blocks(states)

    def _act(self, lifted: Lifted, states: States, steps_to_go: int | None) -> Ints:
        return lifted.abstract_result.act(self.blocks(states) if by_name(states) is None else states, steps_to_go)
