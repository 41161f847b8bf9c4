"""Results that are constant on blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from abstraction.learning.blocks import Blocks
from abstraction.model import Model, States
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Floats, Ints, frozen
from abstraction.runtime.errors import SizeLimitError


@dataclass(frozen=True, eq=False, repr=False)
class BlockResult(Result):
    """Action values and a policy for each block, lifted to the ground states.

    The values are the learner's estimates; `start_loss` and `loss_bound` speak of what the policy really earns.
    """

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
        return self.blocks.loss_bound(self.stage_q, self.stage_policies)

    @cached_property
    def start_loss(self) -> float:
        """V* − V^π under the start distribution, measured on the ground model."""
        if not self.blocks.is_measured:
            raise SizeLimitError("The model is too large to solve, so the loss cannot be measured; use loss_bound.")
        return self.blocks.start_loss(self.stage_policies)

    @cached_property
    def _lifted(self) -> Result:
        return self.blocks.lift(self.stage_q, self.stage_policies)

    @property
    def start_value(self) -> float:
        return self._lifted.start_value

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        return self._lifted.act(states, steps_to_go)

    def to_frame(self, steps_to_go: int | None = None) -> pd.DataFrame:
        return self._lifted.to_frame(steps_to_go)

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self._lifted.at(steps_to_go)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.block_q):,} blocks of {self.model!r})"
