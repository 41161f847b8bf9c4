"""The factored MDP."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, cast

from numpy.typing import ArrayLike

from abstraction.core import BaseAbstraction, Identity, Probe, Result, Separation, Solution, kept_features
from abstraction.factored import solving
from abstraction.factored.enumeration import tables
from abstraction.factored.enumeration.sizes import QUICK_TABLE, Attempts
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.probe import NetworkProbe
from abstraction.factored.modelling.space import Codes
from abstraction.factored.planning.exogenous import separated
from abstraction.factored.projection import Projection
from abstraction.factored.quotient import Quotient, useful_liveness
from abstraction.runtime import Floats, SizeLimitError, frozen
from abstraction.tabular import MDP


class FactoredMDP(Network):
    """An immutable MDP whose states are the combinations of its features' values.

    Args:
        features: The values of each feature, as a list or a range.
        actions: The actions' names.
        rules: How the features change. A feature with no rule for an action stays put.
        rewards: Terms that add up to the expected reward.
        discount: From 0 to 1. At 1 the model needs a horizon or finite optimal values.
        available: Conditions on actions. An action is legal where all of its terms are true.
        ends: Independent probabilities that a step ends the episode.
        start: A value, or a dict of probabilities, for some features. The others start uniformly.
        horizon: The number of steps in an episode, or None for no limit.
        groups: A group name for some features, by which features of tasks of different size are matched.
        reachable_only: Whether the enumerated states, which index `.v`, `.policy` and `.labels`, are only those
            reachable from the start. They are in order, with the first feature changing slowest.
        fluents: Its objects and their relations, where the groups and the names do not say enough.
    """

    def listed(self) -> MDP:
        """Returns the table over all states, or with `reachable_only` over those reachable from the start."""
        return self.reachable() if self.reachable_only else self._all

    def reachable(self) -> MDP:
        """Returns the table over the states that legal actions can reach from the start, in any number of steps."""
        return self._attempts.result("table", partial(tables.table_of_reachable, self))

    def reachable_within(self, budget: int = QUICK_TABLE) -> MDP | None:
        """Returns the table over the reachable states if it has at most `budget` transitions, and otherwise None."""
        with suppress(SizeLimitError):
            table = self._attempts.result("table", partial(tables.table_of_reachable, self), budget)
            return table if table.transitions.nnz <= budget else None
        return None

    @cached_property
    def listed_codes(self) -> Codes:
        if not self.reachable_only:
            return frozen(tables.all_states(self))
        if "table" in self._attempts.results or self.reachable_within():
            return frozen(self.space.encode(self.reachable().features))
        return frozen(self._attempts.result("states", lambda _: tables.reachable_states(self)))

    def solve(self, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
        if initial is not None:
            return super().solve(tol, initial=initial, method=method)
        return solving.solve_factored(self, tol, method)

    def precise(self) -> Solution:
        exact = self.reduced(evenly=True)
        return exact.lift_solution(exact.mdp.listed().precise())

    def evaluate(self, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution:
        return solving.evaluate_factored(self, policy, tol, method)

    def backup(self, v: ArrayLike) -> Floats:
        return solving.backup_factored(self, v)

    def loss_bound(self, result: Result) -> float:
        return solving.certify_factored(self, result)

    def true_loss(self, policy: Any, best: Result | None = None) -> tuple[float, float]:
        return solving.factored_loss(self, policy, best)

    def probe(self, features: Iterable[str]) -> Probe:
        # Rules need not be valid in states that cannot be reached.
        return super().probe(features) if self.reachable_only else NetworkProbe(self, list(features))

    def project(self, features: Iterable[str]) -> BaseAbstraction:
        """Returns the abstraction onto these features, with uniform weights in each block.

        The ground states are enumerated in one case only. If just the reachable ones count and the projection is not
        exact, the weights are uniform over those, provided that their table is quick to build.
        """
        projection = Projection(self, features)
        if self.reachable_only and not projection.exact and self.reachable_within():
            return self.listed().project(projection.features)
        return projection

    def reduced(self, including: Iterable[str] = (), *, evenly: bool = False) -> BaseAbstraction:
        """Returns an exact abstraction that keeps these features, and enumerates no ground state.

        It drops the features that never matter. With `reachable_only` it also merges the states that differ only in
        dead features, which can no longer affect a reward, a legal action or an end, if the limits allow.
        """
        kept = kept_features(self, including)
        if evenly and self.reachable_only and self.reachable_within():
            return Identity(self)
        structure = self.onto_structure(kept)
        if evenly and self.reachable_only and cast(FactoredMDP, structure.mdp).reachable_within():
            return structure
        with suppress(SizeLimitError):
            return self.without_dead_features(kept) or structure
        return structure

    def onto_structure(self, including: Iterable[str] = ()) -> BaseAbstraction:
        """Returns the exact abstraction that keeps the features of `structure(including)`."""
        features = self.structure(including)
        if features == self.feature_names:
            return Identity(self)
        return self._structure if features == self._structure.features else Projection(self, features)

    def without_dead_features(self, kept: tuple[str, ...] = ()) -> Quotient | None:
        """Returns the quotient by dead features, or None if it gains nothing. Past a limit it raises SizeLimitError."""
        if not self.reachable_only or set(kept).issuperset(self.structure()):
            return None

        def build(_: None) -> Quotient | None:
            core = cast(FactoredMDP, self.onto_structure(kept).mdp)
            if (liveness := useful_liveness(core, kept)) is None:
                return None
            budget = solving.table_budget(core)
            try:
                return Quotient(self, core, liveness, budget)
            except SizeLimitError as error:  # The ground states are no fewer.
                for model in self, core:
                    model._attempts.refuse("table", budget, error)
                if budget is None:
                    core._attempts.refuse(("quotient", kept), None, error)
                    raise
                return None

        return self._attempts.result(("quotient", kept), build)

    def without_exogenous(self) -> Separation:
        return self._separation

    def start_loss(self, policy: Any) -> float:
        return solving.factored_start_loss(self, policy)

    @cached_property
    def _separation(self) -> Separation:
        return separated(self)

    @cached_property
    def from_start(self) -> "FactoredMDP":
        """The same model, in which only the states that the start can reach count."""
        return self if self.reachable_only else self.replace(reachable_only=True)

    @cached_property
    def _attempts(self) -> Attempts:
        return Attempts()

    @cached_property
    def _structure(self) -> Projection:
        return Projection(self, self.structure())

    @cached_property
    def _all(self) -> MDP:
        return tables.table_of_all(self)
