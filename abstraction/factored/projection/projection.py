"""Projection of a factored model onto some features, and policies lifted from it.

A projection is exact if it keeps the structure and every parent of what it keeps: it is then a bisimulation, and a
policy loses in the ground model just what it loses in the projected one. Any other projection is certified from the
ground model's residuals. Neither way lists the ground states.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from abstraction import planning
from abstraction.factored.modelling.factors import ROWS
from abstraction.factored.modelling.model import FactoredMDP
from abstraction.factored.modelling.space import Codes, Scope
from abstraction.factored.planning.results import ContractedSolution, FactoredResult, choices
from abstraction.factored.planning.tensors import Tensor, combined, union
from abstraction.factored.projection.averaging import averaged_model, bundles
from abstraction.factored.projection.residuals import Residuals, variation
from abstraction.model import States
from abstraction.result import Result, Stage
from abstraction.runtime import limits
from abstraction.runtime.arrays import Floats, Ints, frozen
from abstraction.runtime.errors import InputError, SizeLimitError
from abstraction.runtime.limits import count_text
from abstraction.runtime.notebook import ShownAsTable
from abstraction.tabular.mdp import MDP
from abstraction.tabular.states import StateFinder


@dataclass(frozen=True, eq=False, repr=False)
class Projection(ShownAsTable):
    """The partition of a factored model's states by the values of some features. `project` makes one.

    Attributes:
        ground: The ground model.
        features: The names of the kept features, in the model's order.
        scheme: The name of the scheme that chose them, or None.
    """

    ground: FactoredMDP
    features: tuple[str, ...]
    scheme: str | None = None

    status = "ok"
    epsilon = 0.0
    weights = None
    action_map = None

    @cached_property
    def scope(self) -> Scope:
        return self.ground.space.scope(self.features)

    @cached_property
    def exact(self) -> bool:
        """Whether the dropped features can affect no reward, legal action, end or kept feature."""
        return self.ground.structure(self.features) == self.features

    @property
    def epsilon_bound(self) -> float | None:
        """The loss of the projected model's optimal policy, where that is known before solving."""
        return 0.0 if self.exact else None

    @cached_property
    def mdp(self) -> FactoredMDP:
        """The model over the kept features, built on first use. The dropped features have uniform weights."""
        if self.features == self.ground.feature_names:
            return self.ground
        return averaged_model(self.ground, self.scope, self._reachable_only)

    @property
    def n_states(self) -> int:
        """The number of blocks, which are the listed states of `mdp`."""
        return self.mdp.listed_codes.shape[1] if self._reachable_only else self.ground.space.count(self.scope)

    @cached_property
    def labels(self) -> Ints:
        """The block of each listed ground state."""
        return frozen(self._blocks(self.ground.listed_codes[list(self.scope)]))

    def blocks(self, states: States) -> Ints:
        """The block of each of these ground states, at any size."""
        return self._blocks(self.ground.codes(states, self.scope))

    def lift(self, result: Result) -> "ProjectedResult":
        """Carry a result on `mdp`, with all its stages, to the ground states."""
        if not isinstance(result, Result):
            raise InputError(f"Expected a result to lift, not {type(result).__name__}; give solve(projection.mdp).")
        given, ground = result.model, self.ground
        n_states = self.n_states if isinstance(given, MDP) else ground.space.count(self.scope)
        found = given.n_states, given.feature_names, given.n_actions, given.horizon
        if found != (n_states, self.features, ground.n_actions, ground.horizon):
            raise InputError(f"The result is for {given!r}, not for {self.mdp!r}; give solve(projection.mdp).")
        return ProjectedResult(ground, self, result)

    def blocking_features(self) -> tuple[str, ...]:
        """Dropped features of which some must be kept before `mdp` can be solved, the most promising first.

        Either a block has no action that is legal throughout, or an average over them is past the size limit.
        """
        if self.exact:
            return ()
        model, kept = self.ground, self.scope
        too_wide = [term.parents for term in model.terms if not ROWS.allows(term.n_rows)]
        too_wide += [bundle.dropped for bundle, _ in bundles(model, kept) if not ROWS.allows(bundle.size)]
        dropped = [feature for feature in union(too_wide) if feature not in kept]
        return model.space.named(dropped or self._blocking_legality())

    def to_frame(self) -> pd.DataFrame:
        """A row per listed ground state: its features and its block."""
        return with_blocks(self.ground, self.labels)

    def _table_size(self) -> int:
        return self.ground.n_states

    @property
    def _reachable_only(self) -> bool:
        return self.ground.reachable_only and self.exact

    @cached_property
    def _finder(self) -> StateFinder:
        return StateFinder(self.mdp.states())

    def _blocks(self, codes: Codes) -> Ints:
        if self._reachable_only:
            return self._finder.numbers(self.ground.space.decode(codes, self.scope))
        limits.STATES.enforce(self.n_states, "Numbering these blocks")
        return self.ground.space.ravel(self.scope, codes)

    def _blocking_legality(self) -> list[int]:
        model, kept = self.ground, self.scope
        suspects = [feature for feature in union(term.parents for term in model.legal_terms) if feature not in kept]
        if not suspects or not np.any([term.actions for term in model.legal_terms], axis=0).all():
            return []
        tensors = {term: Tensor.of(term) for term in model.legal_terms}
        throughout = {term: tensor.onto(kept, np.min) for term, tensor in tensors.items()}
        scope = union(tensor.scope for tensor in throughout.values())
        ROWS.enforce(model.space.count(scope), "Finding the legal actions of these blocks")
        stuck = np.ones(model.space.shape(scope), bool)
        for action in range(model.n_actions):
            conditions = [tensor for term, tensor in throughout.items() if term.actions[action]]
            stuck &= combined(model.space, conditions, np.multiply).over(scope) == 0
        scores = dict.fromkeys(suspects, 0)
        for tensor in tensors.values():
            for feature in set(tensor.scope).difference(kept):
                scores[feature] += int((stuck * variation(tensor, feature, kept).over(scope)).sum())
        return sorted((feature for feature in suspects if scores[feature]), key=lambda feature: -scores[feature])

    def __repr__(self) -> str:
        scheme = f", scheme={self.scheme!r}" if self.scheme else ""
        return f"Projection({count_text(self.ground.n_states)} states onto {list(self.features)}{scheme})"


def exact_projection(model: FactoredMDP, including: Iterable[str] = ()) -> Projection:
    """The smallest exact projection that keeps these features. That of the structure, and its table, are shared."""
    features = model.structure(including)
    shared: Projection = vars(model).setdefault("_structure", Projection(model, model.structure(), "structure"))
    return shared if features == shared.features else Projection(model, features)


def with_blocks(model: FactoredMDP, labels: Ints) -> pd.DataFrame:
    """The listed states beside their blocks."""
    name = "abstract_block" if "block" in model.feature_names else "block"
    return model.states().assign(**{name: labels})


@dataclass(frozen=True, eq=False, repr=False)
class ProjectedResult(FactoredResult):
    """A result of a projected model on the ground states: each state has its block's values and action.

    `act`, `start_value` and `loss_bound` work at any size. The values are the projected model's estimates.
    """

    model: FactoredMDP
    abstraction: Projection
    abstract_result: Result

    @property
    def start_value(self) -> float:
        return self.abstract_result.start_value

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        space, kept = self.model.space, self.abstraction.scope
        codes = self.model.codes(states, kept)
        if isinstance(self.abstract_result, FactoredResult) or self.abstraction._reachable_only:
            return self.abstract_result.act(space.decode(codes, kept), steps_to_go)
        return self.abstract_result.at(steps_to_go).policy[space.ravel(kept, codes)]

    @cached_property
    def loss_bound(self) -> float:
        """The certificate: in no ground state does the policy lose more than this. Infinite if past a size limit."""
        projection, result = self.abstraction, self.abstract_result
        try:
            if projection.exact and isinstance(result.model, MDP):
                # We act on `.policy` alone, even where the result also has probabilities.
                is_mixed = getattr(result, "probabilities", None) is not None
                return planning.loss_bound(
                    projection.mdp.listed(), self.on_exact_projection()[1] if is_mixed else result
                )
            if projection.exact and result.model is projection.mdp:
                if isinstance(result, ProjectedResult):
                    return result.loss_bound
                if isinstance(result, ContractedSolution) and result.is_optimal:
                    return result.error_bound
            if self._is_measured:
                smaller = self.on_exact_projection()[1]
                return planning.true_loss(smaller.model.listed(), smaller)[0]
            return self._residuals().loss_bound()
        except SizeLimitError:
            return np.inf

    @cached_property
    def suspects(self) -> tuple[str, ...]:
        """The dropped features on which some action's residual or legality depends, the most promising first."""
        projection = self.abstraction
        if projection.exact:
            return ()
        rest = tuple(name for name in self.model.structure(projection.features) if name not in projection.features)
        try:
            with np.errstate(invalid="ignore"):  # At discount 1, values may be −inf.
                found = self.model.space.named(self._residuals().suspects())
        except SizeLimitError:
            return rest
        return found or (rest if self._is_measured else ())

    def on_exact_projection(self) -> tuple[Projection, "ProjectedResult"]:
        """The smallest exact projection on which this policy can act, and the policy on its model."""
        exact = exact_projection(self.model, self.abstraction.features)
        return exact, ProjectedResult(exact.mdp, Projection(exact.mdp, self.abstraction.features), self.abstract_result)

    @property
    def _is_measured(self) -> bool:
        """At discount 1 without a horizon, residuals certify nothing."""
        return self.model.discount == 1 and self.model.horizon is None

    def _residuals(self) -> Residuals:
        return Residuals(self.model, self.abstraction.scope, self.abstract_result)

    def _choices(self, steps_to_go: int | None) -> tuple[Floats, Ints]:
        labels, (values, policy) = self.abstraction.labels, choices(self.abstract_result, steps_to_go)
        return values[labels], policy[labels]

    def _stage(self, steps_to_go: int | None) -> Stage:
        labels, stage = self.abstraction.labels, self.abstract_result.at(steps_to_go)
        limits.CELLS.enforce(len(labels) * self.model.n_actions, "The Q table of this model")
        return Stage(stage.v[labels], stage.q[labels], stage.policy[labels])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.abstraction.features)} to {count_text(self.model.n_states)} states)"
