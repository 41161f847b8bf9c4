"""A model seen through an abstraction: the blocks, their legal actions, and the way back to the ground states.

A block offers the actions that are legal in all its states. Values and policies of blocks come as arrays with a leading
axis of stages, of length 1 where there is no horizon.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, cast

import numpy as np

from abstraction.blocks import checked_labels, throughout
from abstraction.core import BaseAbstraction, Identity, Model, Result, Solution, Tabulated, checked_model
from abstraction.factored import FactoredMDP, Projection
from abstraction.factored.enumeration.sizes import estimated_transitions
from abstraction.planning import precise, solve, true_loss
from abstraction.runtime import Bools, ConvergenceError, Floats, InputError, Ints, SizeLimitError, frozen, limits
from abstraction.tabular import Abstraction
from abstraction.tabular.final_states import with_ends
from abstraction.tabular.mdp import listed

_FEW_PAIRS = 4_000  # Up to this many states and actions a model is walked whole, even if some features are idle.
_LARGE_TABLE = 20_000_000  # Past this many transitions, Q-learning calls the rules instead.


class Blocks(ABC):
    """The blocks of `model`, and their `legal` actions (blocks, A)."""

    model: Model
    legal: Bools
    is_over_ground_states = False  # Whether values may be given for each ground state, and not only for each block.
    is_measured = True  # Whether `start_loss` is exact, and not just a bound.

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The shape of a table of values: stages, blocks and actions."""
        shape = (self.model.horizon or 1, len(self.legal), self.model.n_actions)
        limits.CELLS.enforce(4 * shape[0] * shape[1] * shape[2], "Learning on these blocks", "Keep fewer features.")
        return shape

    @abstractmethod
    def lift(self, q: Floats, policies: Ints) -> Result:
        """Values and policies of blocks, on the ground states."""

    @abstractmethod
    def start_loss(self, policies: Ints) -> float:
        """V* − V^π under the start distribution."""

    @abstractmethod
    def value_scale(self) -> float:
        """The size of the optimal value at the start."""


class TabularBlocks(Blocks):
    """Blocks of the states of a table, `mdp`: that of `outer`, which is an exact abstraction of the model."""

    def __init__(self, outer: BaseAbstraction, labels: Ints, best: Result | None = None) -> None:
        self.model, self.outer, self.labels = outer.ground, outer, frozen(labels.astype(np.int64))
        self.mdp, self.is_over_ground_states = with_ends(listed(outer.mdp)), outer.mdp is outer.ground
        self.legal = frozen(throughout(self.labels, self.mdp.available))
        if (stuck := np.asarray(~self.legal.any(axis=1))).any():
            member = self.mdp.describe_state(int(np.argmax(stuck[labels])))
            raise InputError(f"No action is legal throughout the block of {member}; keep more features, or split it.")
        self._known = best if isinstance(best, Solution) and best.model in (self.mdp, outer.mdp) else None

    @cached_property
    def best(self) -> Solution:
        """The optimum, against which losses are measured."""
        return self._known or precise(self.mdp)

    def sums(self, values: Floats) -> Floats:
        """The sums of (S, A) values over each block."""
        return np.column_stack([np.bincount(self.labels, column, len(self.legal)) for column in values.T])

    def on_table(self, policies: Ints) -> Result:
        """Block policies as a policy of `mdp`."""
        return Tabulated(listed(self.outer.mdp), policies, labels=self.labels)

    def lift(self, q: Floats, policies: Ints) -> Result:
        return self.outer.lift(Tabulated(listed(self.outer.mdp), policies, q, self.labels))

    def start_loss(self, policies: Ints) -> float:
        best = self.best
        try:
            return true_loss(self.mdp, self.on_table(policies), best)[1]
        except ConvergenceError:  # At discount 1, a policy may end too rarely to be told from an improper one.
            return np.inf

    def value_scale(self) -> float:
        starting = (self.mdp.start > 0) & (self.best.v > -np.inf)
        return float(self.mdp.start[starting] @ np.abs(self.best.v[starting]))


class FactoredBlocks(Blocks):
    """The combinations of some features of a factored model that is too large to enumerate."""

    def __init__(self, projection: Projection, core: FactoredMDP) -> None:
        limits.STATES.enforce(projection.n_states, "A table of these blocks", "Learn through fewer features.")
        if blocking := projection.blocking_features():
            raise InputError(f"These features give no usable blocks; keep {blocking[0]!r} as well.")
        self.model, self.projection, self.core = projection.ground, projection, core
        self.legal = frozen(np.ascontiguousarray(projection.mdp.legal(projection.mdp.states())))

    @cached_property
    def _best(self) -> Solution | None:
        try:
            return solve(self.core)
        except SizeLimitError:
            return None

    @property
    def is_measured(self) -> bool:  # type: ignore[override]
        return self._best is not None

    def lift(self, q: Floats, policies: Ints) -> Result:
        return self.projection.lift(Tabulated(self.projection.mdp, policies, q))

    def start_loss(self, policies: Ints) -> float:
        policy = Tabulated(self.projection.mdp, policies)
        if self._best is None:  # The policy's own values give a certificate with no sampling noise in it.
            return self.projection.lift(policy.evaluation).loss_bound
        earned = self.projection.lift(policy).evaluation
        gap = self._best.start_value - earned.start_value
        return gap if gap > 2 * earned.error_bound else 0.0

    def value_scale(self) -> float:
        return abs((self._best or solve(self.projection.mdp)).start_value)


def blocks_of(model: Model, through: Any, best: Result | None = None) -> Blocks:
    """The blocks given by `through`. Of a factored model, only what matters is enumerated, and only if cheap."""
    phi = _as_abstraction(model, through)
    if isinstance(phi, Projection) and not phi.ground.reachable_only:
        core = cast(FactoredMDP, phi.ground.reduced(phi.features).mdp)
        if not _has_table_within(core, _LARGE_TABLE):
            return FactoredBlocks(phi, core)
    return tabular_blocks(model, phi, best)


def tabular_blocks(model: Model, through: Any, best: Result | None = None) -> TabularBlocks:
    """The blocks given by `through`, over a table of states."""
    phi = _as_abstraction(model, through)
    if phi.action_map is not None:  # A homomorphism's steps are those of its own model.
        return TabularBlocks(phi, np.arange(phi.n_states))
    is_named = set(phi.reads) <= set(model.feature_names) and model.n_states * model.n_actions > _FEW_PAIRS
    outer = model.reduced(phi.reads, evenly=True) if is_named else Identity(model)
    if outer.mdp is model:
        return TabularBlocks(outer, checked_labels(phi, model.listed().n_states), best)
    return TabularBlocks(outer, phi.blocks(outer.mdp.states()), best)


def _has_table_within(model: FactoredMDP, size: int) -> bool:
    return model.n_states * model.n_actions <= size and estimated_transitions(model) <= size


def _as_abstraction(model: Model, through: Any) -> BaseAbstraction:
    """An abstraction, from itself, the names of features or a label for each state."""
    if through is None:
        return checked_model(model).project(model.feature_names)
    checked_model(model)
    if isinstance(through, BaseAbstraction):
        # A projection's features name the same blocks in every model that has them.
        is_foreign = isinstance(through, Projection) and through.ground is not model
        return model.project(through.reads) if is_foreign else through
    names = [through] if isinstance(through, str) else through
    if isinstance(names, list | tuple | set | frozenset) and all(isinstance(name, str) for name in names):
        is_label_list = len(names) == model.n_states > 1 and not set(names) <= set(model.feature_names)
        if not is_label_list:
            return model.project(names)
    return Abstraction(model, through)
