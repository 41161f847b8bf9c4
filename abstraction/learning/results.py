"""Results that are constant on blocks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from abstraction.core import Result, Wrapper
from abstraction.learning.blocks import Blocks
from abstraction.runtime import Floats, Ints, SizeLimitError, frozen


@dataclass(frozen=True, eq=False, repr=False)
class BlockResult(Wrapper):
    """Action values and a policy for each block, lifted to the ground states.

    `v` and `q` are the learner's estimates; `start_value`, `start_loss` and `loss_bound` speak of what the policy
    earns.
    """

    lifted: Result = field(init=False)
    blocks: Blocks
    stage_q: Floats  # (stages, blocks, A)
    stage_policies: Ints  # (stages, blocks)

    def __post_init__(self) -> None:
        vars(self).update(
            model=self.blocks.model, lifted=self.blocks.lift(frozen(self.stage_q), frozen(self.stage_policies))
        )

    @property
    def block_q(self) -> Floats:
        """The value of each block and action, (blocks, A); −inf where the block does not offer the action."""
        return np.asarray(self.stage_q[-1])

    @property
    def block_policy(self) -> Ints:
        """The number of the action taken in each block."""
        return np.asarray(self.stage_policies[-1])

    @cached_property
    def start_loss(self) -> float:
        """V* − V^π under the start distribution, measured on the ground model."""
        if not self.blocks.is_measured:
            raise SizeLimitError("The model is too large to solve, so the loss cannot be measured; use loss_bound.")
        return self.blocks.start_loss(self.stage_policies)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.block_q):,} blocks of {self.model!r})"
