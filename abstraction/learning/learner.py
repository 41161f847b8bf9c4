"""Q-learning through an abstraction: the agent moves in the ground model, but keeps one value per block and action.

    Q(φ(s), a) += α·(r + γ·max_b Q(φ(s'), b) − Q(φ(s), a))

By default α = (1 + k/2)^−0.75, where k counts the times that this pair's error has changed its sign. The step stays
near 1 while a value travels, and falls once only noise is left.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from abstraction.core import Model
from abstraction.learning.blocks import Blocks, blocks_of
from abstraction.learning.results import BlockResult
from abstraction.learning.runs import Run
from abstraction.runtime import Ints, add_work, checked_count, frozen, report

Checkpoints = tuple[tuple[int, Ints], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Learned(BlockResult):
    """The values that Q-learning reached, and their greedy policy. Losses are measured only when they are asked for."""

    _run: Run
    _checkpoints: Checkpoints

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return self._run.steps

    @property
    def visits(self) -> Ints:
        """How often each block and action was tried, (blocks, A)."""
        return np.asarray(self._run.tables.visits.reshape(self.stage_q.shape).sum(axis=0))

    @property
    def curve(self) -> pd.DataFrame:
        """The learning curve: `steps`, each about 9% past the last, and the greedy policy's `start_loss` then.

        For a model too large to solve, the second column is the policy's `loss_bound`.
        """
        column = "start_loss" if self.blocks.is_measured else "loss_bound"
        return pd.DataFrame({"steps": [steps for steps, _ in self._checkpoints], column: self._losses})

    @cached_property
    def _losses(self) -> list[float]:
        known: dict[bytes, float] = {}
        for done, (_, policies) in enumerate(self._checkpoints):
            report("Measuring the learning curve", done, len(self._checkpoints))
            if policies.tobytes() not in known:
                known[policies.tobytes()] = self.blocks.start_loss(policies)
        return [known[policies.tobytes()] for _, policies in self._checkpoints]

    def resume(self, steps: int, behaviour: Any = None) -> "Learned":
        """The same run, `steps` further on: under another fixed `behaviour` if one is given, or else as before."""
        run = self._run.fork()
        if behaviour is not None:
            run.behave(behaviour)
        return _learn(run, checked_count(steps, "steps", least=0), self._checkpoints)


def q_learning(
    model: Model,
    through: Any = None,
    *,
    steps: int | None = None,
    behaviour: Any = None,
    epsilon: float | None = None,
    initial: Any = None,
    step_power: float | None = None,
    restart: float | None = None,
    seed: int = 0,
) -> Learned:
    """Run Q-learning on a model, seeing only the block of each state.

    A reward that random moves almost never find needs an optimistic `initial`. Under a horizon each stage has its own
    table. At discount 1 without one, the model must be small enough to enumerate, since its end components are needed.
    A factored model whose table would pass 20 million transitions is sampled from its rules, by many episodes that
    share one table of values; `behaviour` and `initial` are then given per block.

    The result also has `block_q`, `block_policy` and `visits` over the blocks; a `curve` of `start_loss` against
    `steps`, or of `loss_bound` if the model is too large to solve; and `resume(steps, behaviour)`.

    Args:
        model: A tabular or factored model.
        through: An abstraction, a label for each state, or the names of the features to keep. By default, everything.
        steps: By default 2,000 for each block, action and stage, but from 1 to 100 million.
        behaviour: A fixed policy to follow: "uniform", a result, or probabilities of shape (A,), (blocks, A) or
            (S, A). By default the agent is ε-greedy.
        epsilon: The probability that an ε-greedy agent takes a random legal action. By default 0.3.
        initial: A warm start: a number, a result, or values of shape (blocks, A) or (S, A). By default 0. A result's
            policy is kept for as long as the run's own values do not show the greedy one to be better.
        step_power: Take steps of n^−step_power at a pair's n-th visit, in place of the adaptive default.
        restart: The probability of going back to the start after a step, which changes no value. By default
            (1 − γ)/10, or 0 under a horizon and for a fixed behaviour that cannot be trapped.
        seed: The same seed gives the same run.

    Returns:
        The learned values and their greedy policy, which can be evaluated exactly or trained further.

    Example:
        >>> import domains
        >>> world = domains.load("color-counter:d=3")
        >>> learned = q_learning(world, ["X", "Y"], steps=20_000)
        >>> world.actions[learned.act({"X": 1, "Y": 1})[0]]
        'Up'

    Reference:
        Watkins and Dayan, Q-learning, 1992.
    """
    blocks = blocks_of(model, through)
    steps = usual_steps(blocks) if steps is None else checked_count(steps, "steps", least=0)
    run = Run(blocks, seed, behaviour, epsilon, initial, step_power, restart)
    return _learn(run, steps, ((0, run.policies()),))


def usual_steps(blocks: Blocks) -> int:
    return int(np.clip(2000 * np.prod(blocks.shape), 10**6, 10**8))


def _learn(run: Run, steps: int, earlier: Checkpoints) -> Learned:
    checkpoints, until = list(earlier), run.steps + steps
    while run.steps < until:
        run.advance(until)
        policies, before = run.policies(), checkpoints[-1][1]
        checkpoints.append((run.steps, before if np.array_equal(policies, before) else frozen(policies)))
    add_work(steps=steps)
    q = run.tables.q.reshape(run.blocks.shape)
    return Learned(run.blocks, q, checkpoints[-1][1].astype(np.int64), run, tuple(checkpoints))
