"""How a learner moves in the ground model: along a table, or by calling a factored model's rules."""

import contextvars
import copy
from typing import Any, Self

import numpy as np

from abstraction.factored.modelling.steps import sample_steps
from abstraction.learning import kernels
from abstraction.learning.behaviour import action_probabilities, legal_probabilities, restart_probability, usual_restart
from abstraction.learning.blocks import FactoredBlocks, TabularBlocks
from abstraction.runtime import Floats, Ints, checked_probability

_EPISODES = 512


class TableWalker:
    """One unbroken walk through an enumerated model."""

    def __init__(self, blocks: TabularBlocks) -> None:
        mdp = blocks.mdp
        starts, successors, probabilities = mdp.rows
        totals = np.empty(len(probabilities))
        kernels.running_totals(starts, probabilities, mdp.ends.ravel(), totals)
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
        probabilities = None if behaviour is None else action_probabilities(self.blocks, behaviour)
        self.behaviour = np.empty(0) if probabilities is None else _totals(probabilities).ravel()
        self.epsilon, self.restart = epsilon, restart_probability(self.blocks.mdp, probabilities, restart)

    def advance(self, tables: kernels.Tables, rates: kernels.Rates, steps: int, rng: np.random.Generator) -> None:
        draws = rng.random((steps, 5))
        kernels.walk(self.table, tables, rates, self.behaviour, self.epsilon, self.restart, draws, self.position)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.position = self.position.copy()
        return twin


class RuleWalker:
    """Many episodes that take turns, so that each rule is called on whole arrays. They share one table of values."""

    def __init__(self, blocks: FactoredBlocks, rng: np.random.Generator) -> None:
        self.blocks, self.model = blocks, blocks.core
        self.kept = self.model.space.scope(blocks.projection.features)
        self.codes = self.model.start.sample(_EPISODES, rng)
        self.first_stage = (self.model.horizon or 1) - 1
        self.stages, self.turn = np.full(_EPISODES, self.first_stage), 0

    def behave(self, behaviour: Any, epsilon: float, restart: float | None) -> None:
        self.behaviour = None if behaviour is None else _totals(legal_probabilities(behaviour, self.blocks.legal))
        self.epsilon = epsilon
        self.restart = usual_restart(self.model) if restart is None else checked_probability(restart, "restart")

    def advance(self, tables: kernels.Tables, rates: kernels.Rates, steps: int, rng: np.random.Generator) -> None:
        while steps:
            count = min(steps, _EPISODES - self.turn)
            self._step(tables, rates, slice(self.turn, self.turn + count), rng)
            steps, self.turn = steps - count, (self.turn + count) % _EPISODES

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.codes, twin.stages = self.codes.copy(), self.stages.copy()
        return twin

    def _step(self, tables: kernels.Tables, rates: kernels.Rates, turns: slice, rng: np.random.Generator) -> None:
        codes, stages = self.codes[:, turns], self.stages[turns]
        rows = self._rows(codes, stages)
        actions = self._choose(tables.q[rows], rows % len(self.blocks.legal), rng)
        # In a context of its own, since the run counts its steps itself.
        codes[:], rewards, ended = contextvars.Context().run(sample_steps, self.model, codes, actions, rng)
        if self.model.horizon:
            stages -= 1
        ended |= stages < 0
        kernels.update_each(
            tables, rates, rows, actions, rewards, np.where(ended, kernels.ENDED, self._rows(codes, stages))
        )
        if (anew := ended | (rng.random(len(rows)) < self.restart)).any():
            codes[:, anew], stages[anew] = self.model.start.sample(int(anew.sum()), rng), self.first_stage

    def _rows(self, codes: Any, stages: Ints) -> Ints:
        return stages * len(self.blocks.legal) + self.model.space.ravel(self.kept, codes[list(self.kept)])

    def _choose(self, q: Floats, blocks: Ints, rng: np.random.Generator) -> Ints:
        draws = rng.random((len(q), 1))
        if self.behaviour is not None:
            return np.asarray((self.behaviour[blocks] > draws).argmax(axis=1))
        floors = np.where(draws < self.epsilon, kernels.ANY_LEGAL, q.max(axis=1, keepdims=True))
        return np.asarray(np.where(q >= floors, rng.random(q.shape), -1).argmax(axis=1))


def _totals(probabilities: Floats) -> Floats:
    """Running totals that reach exactly 1 at the last possible outcome."""
    totals = np.cumsum(probabilities, axis=-1)
    return np.asarray(totals / totals[..., -1:])
