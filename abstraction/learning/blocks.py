"""A model seen through an abstraction: the blocks, their legal actions, and the way back to the ground states.

A block offers the actions that are legal in all its states. Values and policies of blocks come as arrays with a leading
axis of stages, of length 1 where there is no horizon.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abstraction import factored, partitions, planning
from abstraction.factored.listing.sizes import estimated_transitions
from abstraction.factored.projection.projection import exact_projection
from abstraction.model import Model, checked_model
from abstraction.partitions.blocks.labels import checked_labels
from abstraction.partitions.blocks.quotient import throughout
from abstraction.result import Result, Stage
from abstraction.runtime import limits
from abstraction.runtime.arrays import Bools, Floats, Ints, frozen
from abstraction.runtime.errors import ConvergenceError, InputError, SizeLimitError
from abstraction.tabular.mdp import MDP

_SMALL_TABLE = 200_000  # Transitions. Up to here a factored model is listed whole, even if some features are idle.
_LARGE_TABLE = 20_000_000  # Past here, Q-learning calls the rules instead.


@dataclass(frozen=True, eq=False, repr=False)
class _Spread(Result):
    """Each state of `model` takes its block's values and action."""

    model: Model
    labels: Ints
    stage_q: Floats
    stage_policies: Ints

    def _stage(self, steps_to_go: int | None) -> Stage:
        stage = (steps_to_go or 1) - 1
        q, policy = self.stage_q[stage][self.labels], self.stage_policies[stage][self.labels].astype(np.int64)
        return Stage(q[np.arange(len(q)), policy], q, policy)


class Blocks(ABC):
    """The blocks of `model`, and their `legal` actions (blocks, A)."""

    model: Model
    legal: Bools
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
    def loss_bound(self, q: Floats, policies: Ints) -> float:
        """Their certificate."""

    @abstractmethod
    def start_loss(self, policies: Ints) -> float:
        """V* − V^π under the start distribution."""

    @abstractmethod
    def value_scale(self) -> float:
        """The size of the optimal value at the start."""


class ListedBlocks(Blocks):
    """Blocks of the states of a table, `mdp`: the model's own, or that of an exact abstraction of it, `outer`."""

    def __init__(self, model: Model, labels: Ints, outer: Any = None, best: Result | None = None) -> None:
        self.model, self.outer, self.labels = model, outer, frozen(labels.astype(np.int64))
        self.mdp: MDP = (model if outer is None else outer.mdp).listed()
        self.legal = frozen(throughout(self.labels, self.mdp.available))
        if (stuck := np.asarray(~self.legal.any(axis=1))).any():
            member = self.mdp.describe_state(int(np.argmax(stuck[labels])))
            raise InputError(f"No action is legal throughout the block of {member}; keep more features, or split it.")
        self._known = best if isinstance(best, planning.Solution) and best.model is self.mdp else None

    @cached_property
    def best(self) -> planning.Solution:
        """The optimum, against which losses are measured."""
        return self._known or planning.precise(self.mdp)

    def sums(self, values: Floats) -> Floats:
        """The sums of (S, A) values over each block."""
        return np.column_stack([np.bincount(self.labels, column, len(self.legal)) for column in values.T])

    def on_table(self, policies: Ints) -> Result:
        """Block policies as a policy of `mdp`."""
        return _Spread(self.mdp, self.labels, np.broadcast_to(0.0, self.shape), policies)

    def from_table(self, result: Result) -> Result:
        """A result of `mdp` on the ground states."""
        return result if self.outer is None else self.outer.lift(result)

    def lift(self, q: Floats, policies: Ints) -> Result:
        return self.from_table(_Spread(self.mdp, self.labels, q, policies))

    def loss_bound(self, q: Floats, policies: Ints) -> float:
        return planning.loss_bound(self.mdp, _Spread(self.mdp, self.labels, q, policies))

    def start_loss(self, policies: Ints) -> float:
        best = self.best
        try:
            return planning.true_loss(self.mdp, self.on_table(policies), best)[1]
        except ConvergenceError:  # At discount 1, a half-learned policy may end too rarely to be told from a loop.
            return np.inf

    def value_scale(self) -> float:
        starting = self.mdp.start > 0
        return float(self.mdp.start[starting] @ np.abs(self.best.v[starting]))


class UnlistedBlocks(Blocks):
    """The combinations of some features of a factored model that is too large to list."""

    def __init__(self, projection: factored.Projection, core: factored.FactoredMDP) -> None:
        limits.STATES.enforce(projection.n_states, "A table of these blocks", "Learn through fewer features.")
        if blocking := projection.blocking_features():
            raise InputError(f"These features give no usable blocks; keep {blocking[0]!r} as well.")
        self.model, self.projection, self.core = projection.ground, projection, core
        self.legal = frozen(np.ascontiguousarray(projection.mdp.legal(projection.mdp.states())))

    @cached_property
    def _best(self) -> Result | None:
        try:
            return factored.solve(self.core)
        except SizeLimitError:
            return None

    @property
    def is_measured(self) -> bool:  # type: ignore[override]
        return self._best is not None

    def lift(self, q: Floats, policies: Ints) -> factored.ProjectedResult:
        return self.projection.lift(_Spread(self.projection.mdp, np.arange(len(self.legal)), q, policies))

    def loss_bound(self, q: Floats, policies: Ints) -> float:
        return self.lift(q, policies).loss_bound

    def start_loss(self, policies: Ints) -> float:
        lifted = self.lift(np.broadcast_to(0.0, self.shape), policies)
        if self._best is None:  # The policy's own values give a certificate with no sampling noise in it.
            return self.projection.lift(factored.evaluate(self.projection.mdp, lifted.abstract_result)).loss_bound
        earned = factored.evaluate(
            self.core, factored.Projection(self.core, self.projection.features).lift(lifted.abstract_result)
        )
        gap = self._best.start_value - earned.start_value
        return gap if gap > 2 * earned.error_bound else 0.0

    def value_scale(self) -> float:
        return abs((self._best or factored.solve(self.projection.mdp)).start_value)


def blocks_of(model: Model, through: Any, best: Result | None = None) -> Blocks:
    """The blocks given by `through`. Of a factored model, only what matters is listed, and only if cheap."""
    names = _feature_names(model, through)
    if isinstance(model, factored.FactoredMDP) and names is not None and not model.reachable_only:
        projection = factored.Projection(model, model.space.named(sorted(model.space.scope(names))))
        core = exact_projection(model, names).mdp
        if not _has_table_within(core, _LARGE_TABLE):
            return UnlistedBlocks(projection, core)
    return listed_blocks(model, through, best)


def listed_blocks(model: Model, through: Any, best: Result | None = None) -> ListedBlocks:
    """The blocks given by `through`, over a table of states."""
    names = _feature_names(model, through)
    if getattr(through, "action_map", None) is not None:  # A homomorphism's steps are those of its own model.
        return ListedBlocks(model, np.arange(through.n_states), through)
    if isinstance(through, factored.StructuredAbstraction):
        return ListedBlocks(model, through.reduced.labels, through.structure, best)
    if names is None or isinstance(through, partitions.Abstraction):
        labels = checked_labels(getattr(through, "labels", through), model.listed().n_states)
        return ListedBlocks(model, labels, best=best)
    if not isinstance(model, factored.FactoredMDP) or model.reachable_only:
        labels = np.arange(model.listed().n_states) if through is None else partitions.project(model, names).labels
        return ListedBlocks(model, labels, best=best)
    outer = exact_projection(model, names)
    is_whole = outer.features == model.feature_names or _has_table_within(model, _SMALL_TABLE)
    walked = model if is_whole else outer.mdp
    kept = walked.space.named(sorted(walked.space.scope(names)))
    return ListedBlocks(model, factored.Projection(walked, kept).labels, None if is_whole else outer, best)


def _has_table_within(model: factored.FactoredMDP, size: int) -> bool:
    return model.n_states * model.n_actions <= size and estimated_transitions(model) <= size


def _feature_names(model: Model, through: Any) -> tuple[str, ...] | None:
    """The features that `through` keeps, or None if it gives its blocks in another way."""
    checked_model(model)
    if through is None:
        return model.feature_names
    if isinstance(through, factored.Projection):
        return through.features
    names = [through] if isinstance(through, str) else through
    if not isinstance(names, list | tuple | set | frozenset) or not all(isinstance(name, str) for name in names):
        return None
    is_label_list = len(names) == model.n_states > 1 and not set(names) <= set(model.feature_names)
    return None if is_label_list else tuple(names)
