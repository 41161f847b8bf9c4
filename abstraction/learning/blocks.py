"""A model seen through an abstraction, and the results that are constant on its blocks.

A block offers the actions that are legal in all its states.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from abstraction.model import Model
from abstraction.planning import Solution, loss_bound, precise, true_loss
from abstraction.result import Result, Stage
from abstraction.runtime import limits
from abstraction.runtime.arrays import Bools, Floats, Ints, frozen
from abstraction.runtime.errors import InputError, unknown


class Blocks:
    """The blocks of a model whose states are listed: `labels` (S,) and the blocks' `legal` actions (blocks, A)."""

    def __init__(self, model: Model, labels: Ints) -> None:
        self.model, self.mdp, self.labels = model, model.listed(), frozen(labels.astype(np.int64))
        legal = np.ones((int(labels.max()) + 1, model.n_actions), bool)
        states, actions = np.nonzero(~self.mdp.available)
        legal[labels[states], actions] = False
        if (stuck := ~legal.any(axis=1)).any():
            member = self.mdp.describe_state(int(np.argmax(stuck[labels])))
            raise InputError(f"No action is legal throughout the block of {member}; keep more features, or split it.")
        self.legal: Bools = frozen(legal)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of a table of values: stages (one without a horizon), blocks and actions."""
        shape = (self.model.horizon or 1, len(self.legal), self.model.n_actions)
        limits.CELLS.enforce(4 * shape[0] * shape[1] * shape[2], "Learning on these blocks", "Keep fewer features.")
        return shape

    def sums(self, values: Floats) -> Floats:
        """The sums of (S, A) values over each block."""
        return np.column_stack([np.bincount(self.labels, column, len(self.legal)) for column in values.T])

    @cached_property
    def best(self) -> Solution:
        """The optimum, against which losses are measured."""
        return precise(self.mdp)

    def start_loss(self, policies: Ints) -> float:
        """The loss from the start of block policies, (stages, blocks)."""
        return true_loss(self.mdp, self.ground_policy(policies), self.best)[1]

    def ground_policy(self, policies: Ints) -> Any:
        """Block policies as `evaluate` takes them."""
        if self.model.horizon is None:
            return policies[0][self.labels].astype(np.int64)
        return BlockResult(self.mdp, self, np.broadcast_to(0.0, self.shape), policies)


def blocks_of(model: Model, through: Any) -> Blocks:
    """The blocks given by `through`: None, labels, an abstraction, or the names of features."""
    if not isinstance(model, Model):
        raise InputError(f"The model is a {type(model).__name__}; give an MDP or a FactoredMDP.")
    mdp = model.listed()
    if through is None:
        return Blocks(model, np.arange(mdp.n_states))
    if (names := feature_names(model, through)) is not None:
        grouped = mdp.features.groupby(names, dropna=False).ngroup() if names else np.zeros(mdp.n_states)
        return Blocks(model, np.asarray(grouped, np.int64))
    labels = np.asarray(getattr(through, "labels", through))
    if labels.shape != (mdp.n_states,):
        raise InputError(f"The labels have shape {labels.shape}; give one for each of the {mdp.n_states:,} states.")
    return Blocks(model, pd.factorize(labels, sort=True, use_na_sentinel=False)[0])


def feature_names(model: Model, through: Any) -> list[str] | None:
    """The features that `through` names, or None if it is not a name or a list of names."""
    names = [through] if isinstance(through, str) else through
    if not isinstance(names, list | tuple | set | frozenset) or not all(isinstance(name, str) for name in names):
        return None
    if strangers := [name for name in names if name not in model.feature_names]:
        raise unknown("feature", strangers[0], model.feature_names)
    return [name for name in model.feature_names if name in names]


@dataclass(frozen=True, eq=False, repr=False)
class BlockResult(Result):
    """Action values and a policy for each block, lifted to the ground states."""

    model: Model
    blocks: Blocks
    stage_q: Floats  # (stages, blocks, A)
    stage_policies: Ints  # (stages, blocks)

    def __post_init__(self) -> None:
        frozen(self.stage_q)
        frozen(self.stage_policies)

    @property
    def block_q(self) -> Floats:
        """The value of each block and action, (blocks, A); −inf where the block does not offer the action."""
        return np.asarray(self.stage_q[-1])

    @property
    def block_policy(self) -> Ints:
        """The number of the action taken in each block."""
        return np.asarray(self.stage_policies[-1])

    @cached_property
    def loss_bound(self) -> float:
        """The certificate: no ground state loses more than this by following the policy."""
        return loss_bound(self.blocks.mdp, self)

    @cached_property
    def start_loss(self) -> float:
        """V* − V^π under the start distribution, measured on the ground model."""
        return self.blocks.start_loss(self.stage_policies)

    def _stage(self, steps_to_go: int | None) -> Stage:
        stage, labels = (steps_to_go or 1) - 1, self.blocks.labels
        q, policy = self.stage_q[stage][labels], self.stage_policies[stage][labels].astype(np.int64)
        return Stage(q[np.arange(len(q)), policy], q, policy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.block_q):,} blocks of {self.model!r})"
