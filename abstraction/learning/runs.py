"""A run of Q-learning in progress: its tables, its place in the world and its random numbers."""

import copy
from numbers import Real
from typing import Any, Self

import numpy as np

from abstraction.learning import kernels
from abstraction.learning.behaviour import action_chances, checked_chance, restart_chance
from abstraction.learning.blocks import Blocks
from abstraction.model import checked_count
from abstraction.result import Result
from abstraction.runtime.arrays import Floats, Ints
from abstraction.runtime.errors import InputError
from abstraction.runtime.progress import report

_CHECKPOINT_RATIO = 2 ** (1 / 8)
_CHUNK = 1 << 13  # The draws for this many steps stay in the cache.


class Trajectory:
    """One unbroken walk through a listed model."""

    def __init__(self, blocks: Blocks) -> None:
        mdp = blocks.mdp
        starts, successors, chances = mdp.rows
        totals = np.empty(len(chances))
        kernels.running_totals(starts, chances, mdp.ends.ravel(), totals)
        self.blocks, self.position = blocks, np.array([kernels.ENDED, 0])
        self.table = kernels.Table(
            starts,
            successors,
            totals,
            mdp.rewards,
            _totals(mdp.start),
            blocks.labels,
            len(blocks.legal),
            mdp.horizon or 0,
        )

    def behave(self, behaviour: Any, epsilon: float, restart: float | None) -> None:
        chances = None if behaviour is None else action_chances(self.blocks, behaviour)
        self.behaviour = np.empty(0) if chances is None else _totals(chances).ravel()
        self.epsilon, self.restart = epsilon, restart_chance(self.blocks.mdp, chances, restart)

    def advance(self, tables: kernels.Tables, rates: kernels.Rates, steps: int, rng: np.random.Generator) -> None:
        draws = rng.random((steps, 4))
        kernels.walk(self.table, tables, rates, self.behaviour, self.epsilon, self.restart, draws, self.position)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.position = self.position.copy()
        return twin


class Run:
    """Q-learning on `blocks`, `steps` steps in. The options are those of `q_learning`."""

    def __init__(
        self,
        blocks: Blocks,
        seed: int,
        behaviour: Any = None,
        epsilon: float = 0.3,
        initial: Any = None,
        step_power: float | None = None,
        restart: float | None = None,
    ) -> None:
        self.blocks, self.steps = blocks, 0
        self.rng = np.random.default_rng(checked_count(seed, "The seed", least=0))
        self.rates = _rates(blocks, step_power)
        q = _initial_q(blocks, initial).reshape(-1, blocks.model.n_actions)
        counts = np.zeros(q.shape, np.int64)
        self.tables = kernels.Tables(q, q.argmax(axis=1), counts, counts.copy(), np.zeros(q.shape))
        self.epsilon, self.restart = checked_chance(epsilon, "epsilon"), restart
        self.walker = Trajectory(blocks)
        self.behave(behaviour)

    def behave(self, behaviour: Any) -> None:
        """Follow another behaviour policy from here on; None is ε-greedy."""
        self.walker.behave(behaviour, self.epsilon, self.restart)

    def advance(self, until: int) -> None:
        """Learn up to the next checkpoint, about 9% further on, or to step `until` if that comes first."""
        goal = min(int(self.steps * _CHECKPOINT_RATIO) + 8, until)
        while self.steps < goal:
            steps = min(goal - self.steps, _CHUNK)
            self.walker.advance(self.tables, self.rates, steps, self.rng)
            self.steps += steps
            report("Q-learning", self.steps, until)

    def policies(self) -> Ints:
        """A compact copy of the greedy policy, (stages, blocks)."""
        stages, n_blocks, n_actions = self.blocks.shape
        return self.tables.greedy.reshape(stages, n_blocks).astype(np.min_scalar_type(n_actions))

    def fork(self) -> Self:
        """A copy that can go on without changing this run."""
        twin = copy.copy(self)
        twin.tables, twin.rng, twin.walker = copy.deepcopy(self.tables), copy.deepcopy(self.rng), self.walker.fork()
        return twin


def _totals(chances: Floats) -> Floats:
    """Running totals that reach exactly 1 at the last possible outcome."""
    totals = np.cumsum(chances, axis=-1)
    return np.asarray(totals / totals[..., -1:])


def _rates(blocks: Blocks, power: float | None) -> kernels.Rates:
    if power is not None and not (isinstance(power, Real) and 0.5 < power <= 1):
        raise InputError(f"step_power is {power!r}; give a number above 0.5 and at most 1, as convergence needs.")
    model = blocks.model
    decay = max(1 - model.discount, 1 / model.horizon if model.horizon else 0.01)
    return kernels.Rates(model.discount, decay, float(power or 0))


def _initial_q(blocks: Blocks, initial: Any) -> Floats:
    q = np.zeros(blocks.shape)
    if isinstance(initial, Result):
        if initial.model.horizon not in (None, blocks.model.horizon):
            raise InputError("The initial values are for another horizon; give values for this model's horizon.")
        for stage in range(len(q)):
            q[stage] = _block_values(blocks, initial.at(stage + 1).q)
    elif initial is not None:
        q[:] = _block_values(blocks, initial)
    if not np.isfinite(q[:, blocks.legal]).all():
        raise InputError("An initial value of a legal action is not finite; give finite values.")
    q[:, ~blocks.legal] = -np.inf
    return q


def _block_values(blocks: Blocks, given: Any) -> Floats:
    """Values for blocks and actions; those given for ground states are averaged."""
    values = np.asarray(given)
    if values.dtype.kind in "iuf":
        if values.shape == blocks.mdp.rewards.shape:
            return blocks.sums(values) / np.maximum(blocks.sums(np.ones(values.shape)), 1)
        if values.shape in ((), blocks.legal.shape):
            return values
    raise InputError(
        f"The initial values have shape {values.shape}; give a number, a result, "
        f"or an array with a row per state or per block and a column per action, such as {blocks.legal.shape}."
    )
