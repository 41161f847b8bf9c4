"""A run of Q-learning in progress: its tables, its place in the world and its random numbers."""

import copy
from numbers import Real
from typing import Any, Self

import numpy as np

from abstraction.core import Lifted, Result, Wrapper
from abstraction.learning import kernels
from abstraction.learning.blocks import Blocks, FactoredBlocks, TabularBlocks
from abstraction.learning.end_components import dead_blocks, free_components
from abstraction.learning.results import BlockResult
from abstraction.learning.walkers import RuleWalker, TableWalker
from abstraction.learning.warm_start import WarmStart
from abstraction.runtime import Floats, InputError, Ints, checked_count, checked_probability, report

_CHECKPOINT_RATIO = 2 ** (1 / 8)
_CHUNK = 1 << 13  # The draws for this many steps stay in the cache.


class Run:
    """Q-learning on `blocks`, `steps` steps in. The options are those of `q_learning`."""

    def __init__(
        self,
        blocks: Blocks,
        seed: int,
        behaviour: Any = None,
        epsilon: float | None = None,
        initial: Any = None,
        step_power: float | None = None,
        restart: float | None = None,
    ) -> None:
        self.blocks, self.steps = blocks, 0
        self.rng = np.random.default_rng(checked_count(seed, "The seed", least=0))
        self.rates = _rates(blocks, step_power)
        q = _initial_q(blocks, initial).reshape(-1, blocks.model.n_actions)
        counts, greedy = np.zeros(q.shape, np.int64), q.argmax(axis=1)
        q[dead_blocks(blocks)] = -np.inf
        self.tables = kernels.Tables(q, greedy, counts, counts.copy(), np.zeros(q.shape))
        if epsilon is not None and behaviour is not None:
            raise InputError("A fixed `behaviour` is not ε-greedy; leave out `epsilon`, or mix it into the behaviour.")
        self.epsilon, self.restart = checked_probability(0.3 if epsilon is None else epsilon, "epsilon"), restart
        self.walker, self.free_components = _walker(blocks, self.rng), free_components(blocks)
        # Where circling for ever ties with leaving, values cannot tell that a policy is bad.
        is_judged = isinstance(initial, Result) and self.free_components is None
        self.start = WarmStart(greedy.copy()).after(0, self.tables) if is_judged else None
        self.behave(behaviour)

    def behave(self, behaviour: Any) -> None:
        """Follow another behaviour policy from here on; None is ε-greedy."""
        self.walker.behave(behaviour, self.epsilon, self.restart)

    def advance(self, until: int) -> None:
        """Learn up to the next checkpoint, about 9% further on, or to step `until` if that comes first."""
        goal = min(_checkpoint_after(self.steps), until)
        while self.steps < goal:
            steps = min(goal - self.steps, _CHUNK)
            self.walker.advance(self.tables, self.rates, steps, self.rng)
            self.steps += steps
            report("Q-learning", self.steps, until)
        if self.free_components is not None:
            self.free_components.correct(self.tables.q, self.tables.greedy)
        if self.start and self.steps >= _checkpoint_after(self.start.snapshots[-1].steps):
            self.start = self.start.after(self.steps, self.tables)

    def policies(self) -> Ints:
        """A compact copy of the policy, (stages, blocks): the greedy one, or a warm start's until that is beaten."""
        stages, n_blocks, n_actions = self.blocks.shape
        actions = self.start.actions if self.start and not self.start.is_beaten(self.tables) else self.tables.greedy
        return actions.reshape(stages, n_blocks).astype(np.min_scalar_type(n_actions))

    def fork(self) -> Self:
        """A copy that can go on without changing this run."""
        twin = copy.copy(self)
        twin.tables, twin.rng, twin.walker = copy.deepcopy(self.tables), copy.deepcopy(self.rng), self.walker.fork()
        return twin


def _checkpoint_after(steps: int) -> int:
    return int(steps * _CHECKPOINT_RATIO) + 8


def _walker(blocks: Blocks, rng: np.random.Generator) -> TableWalker | RuleWalker:
    if isinstance(blocks, TabularBlocks):
        return TableWalker(blocks)
    assert isinstance(blocks, FactoredBlocks)
    return RuleWalker(blocks, rng)


def _rates(blocks: Blocks, power: float | None) -> kernels.Rates:
    if power is not None and not (isinstance(power, Real) and 0.5 < power <= 1):
        raise InputError(f"step_power is {power!r}; give a number above 0.5 and at most 1, as convergence needs.")
    return kernels.Rates(blocks.model.discount, float(power or 0))


def _initial_q(blocks: Blocks, initial: Any) -> Floats:
    q = np.zeros(blocks.shape)
    if isinstance(initial, Result):
        if initial.model.horizon not in (None, blocks.model.horizon):
            raise InputError("The initial values are for another horizon; give values for this model's horizon.")
        for stage in range(len(q)):
            q[stage] = _block_values(blocks, _stage_values(blocks, initial, stage))
    elif initial is not None:
        q[:] = _block_values(blocks, initial)
    if isinstance(initial, Result):  # No update could undo a −inf, and another model's may not hold here.
        finite = q[np.isfinite(q)]
        q[q == -np.inf] = 2 * finite.min(initial=0.0) - finite.max(initial=0.0)
    if not np.isfinite(q[:, blocks.legal]).all():
        raise InputError("An initial value of a legal action is not finite; give finite values.")
    q[:, ~blocks.legal] = -np.inf
    return q


def _stage_values(blocks: Blocks, result: Result, stage: int) -> Floats:
    """A result's action values: those of its blocks where the ground states are not enumerated."""
    if not blocks.is_over_ground_states:
        while isinstance(result, Wrapper | Lifted) and result.model.n_states != len(blocks.legal):
            if isinstance(result, BlockResult):
                return np.asarray(result.stage_q[min(stage, len(result.stage_q) - 1)])
            result = result.lifted if isinstance(result, Wrapper) else result.abstract_result
    return result.at(stage + 1).q


def _block_values(blocks: Blocks, given: Any) -> Floats:
    """Values for blocks and actions; those given for ground states are averaged."""
    values = np.asarray(given)
    if values.dtype.kind in "iuf":
        if isinstance(blocks, TabularBlocks) and values.shape == blocks.mdp.rewards.shape:
            return blocks.sums(values) / np.bincount(blocks.labels)[:, None]
        if values.shape in ((), blocks.legal.shape):
            return values
    raise InputError(
        f"The initial values have shape {values.shape}; give a number, a result, "
        f"or an array with a row per state or per block and a column per action, such as {blocks.legal.shape}."
    )
