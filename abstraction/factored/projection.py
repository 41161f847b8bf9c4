"""The projection of a factored model onto some features.

A projection is exact if it keeps the structure and every parent of what it keeps: it is then a bisimulation, and a
policy loses in the ground model just what it loses in the projected one. Any other projection is certified from the
ground model's residuals. Neither way enumerates the ground states.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from abstraction.core import (
    BaseAbstraction,
    Identity,
    Lifted,
    Model,
    Refinement,
    Result,
    StateFinder,
    States,
    by_name,
    kept_features,
)
from abstraction.factored.modelling.factors import ROWS
from abstraction.factored.modelling.space import Codes
from abstraction.factored.planning.averaging import averaged_model, bundles
from abstraction.factored.planning.residuals import Residuals, variation
from abstraction.factored.planning.tensors import Tensor, combined, union
from abstraction.runtime import Ints, SizeLimitError, count_text, frozen, limits

if TYPE_CHECKING:
    from abstraction.factored.model import FactoredMDP


class Projection(BaseAbstraction):
    """The partition of a factored model's states by the values of some features, with uniform weights on the others.

    `project` makes one, and `BaseAbstraction` lists what it offers.
    """

    ground: "FactoredMDP"
    features: tuple[str, ...]

    def __init__(self, ground: "FactoredMDP", features: Iterable[str], scheme: str | None = None) -> None:
        self.ground, self.features, self.scheme = ground, kept_features(ground, features), scheme
        self.scope = ground.space.scope(self.features)
        self.exact = ground.structure(self.features) == self.features
        self.epsilon_bound = 0.0 if self.exact else None
        self._reachable_only = ground.reachable_only and self.exact

    @cached_property
    def mdp(self) -> "FactoredMDP":
        if self.features == self.ground.feature_names:
            return self.ground
        return averaged_model(self.ground, self.scope, self._reachable_only)

    @property
    def n_states(self) -> int:
        return self.mdp.n_listed if self._reachable_only else self.ground.space.count(self.scope)

    @cached_property
    def labels(self) -> Ints:
        return frozen(self._blocks(self.ground.listed_codes[list(self.scope)]))

    def blocks(self, states: States) -> Ints:
        return self._blocks(self.ground.codes(states, self.scope))

    def needed_features(self) -> tuple[str, ...]:
        return self.features

    def refinement_for_legality(self) -> Refinement:
        """Returns what to add if a block has no action that is legal throughout, or an average is past the limit."""
        if self.exact:
            return Refinement()
        model, kept = self.ground, self.scope
        too_wide = [term.parents for term in model.terms if not ROWS.allows(term.n_rows)]
        too_wide += [bundle.dropped for bundle, _ in bundles(model, kept) if not ROWS.allows(bundle.size)]
        dropped = [feature for feature in union(too_wide) if feature not in kept]
        return Refinement(model.space.named(dropped or self._blocking_legality()))

    def refinement_for_residuals(self, result: Result, width: float = 0.0) -> Refinement:
        if self.exact:
            return Refinement()
        try:
            with np.errstate(invalid="ignore"):  # At discount 1, values may be −inf.
                found = self.ground.space.named(Residuals(self.ground, self.scope, result).candidates())
        except SizeLimitError:
            return self.refinement_for_structure()
        return Refinement(found) if found or self.ground.residuals_certify else self.refinement_for_structure()

    def refinement_for_structure(self) -> Refinement:
        return Refinement(tuple(name for name in self.ground.structure(self.features) if name not in self.features))

    def _act(self, lifted: Lifted, states: States, steps_to_go: int | None) -> Ints:
        named = by_name(states)
        if named is None or all(name in named for name in self.features):
            codes = self.ground.codes(states, self.scope)
            is_numbered = not self._reachable_only and limits.STATES.allows(self.n_states)
            states = self._blocks(codes) if is_numbered else self.ground.space.decode(codes, self.scope)
        return lifted.abstract_result.act(states, steps_to_go)

    def _loss_bound(self, lifted: Lifted) -> float:
        if not self.ground.residuals_certify:
            return self.ground.true_loss(lifted)[0]
        if self.exact:  # The result is stochastic or of another model, so it is judged by its actions and values alone.
            return self.mdp.loss_bound(Lifted(Identity(self.mdp), lifted.abstract_result))
        return Residuals(self.ground, self.scope, lifted.abstract_result).loss_bound()

    def _has_blocks(self, model: Model) -> bool:
        if model.feature_names != self.features:
            return False
        return model.n_states == self.ground.space.count(self.scope) or model.n_states == self.n_states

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
        candidates = [feature for feature in union(term.parents for term in model.legal_terms) if feature not in kept]
        if not candidates or not np.any([term.actions for term in model.legal_terms], axis=0).all():
            return []
        tensors = {term: Tensor.of(term) for term in model.legal_terms}
        throughout = {term: tensor.onto(kept, np.min) for term, tensor in tensors.items()}
        scope = union(tensor.scope for tensor in throughout.values())
        ROWS.enforce(model.space.count(scope), "Finding the legal actions of these blocks")
        stuck = np.ones(model.space.shape(scope), bool)
        for action in range(model.n_actions):
            conditions = [tensor for term, tensor in throughout.items() if term.actions[action]]
            stuck &= combined(model.space, conditions, np.multiply).over(scope) == 0
        scores = dict.fromkeys(candidates, 0)
        for tensor in tensors.values():
            for feature in set(tensor.scope).difference(kept):
                scores[feature] += int((stuck * variation(tensor, feature, kept).over(scope)).sum())
        return sorted((feature for feature in candidates if scores[feature]), key=lambda feature: -scores[feature])

    def __repr__(self) -> str:
        scheme = f", scheme={self.scheme!r}" if self.scheme else ""
        return f"Projection({count_text(self.ground.n_states)} states onto {list(self.features)}{scheme})"
