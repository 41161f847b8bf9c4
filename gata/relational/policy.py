"""A relational policy in one target, and its repair where the target can be solved."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from abstraction import ConvergenceError, Model, Policy
from abstraction.core import States, Tabulated, Wrapper
from abstraction.runtime import Floats, Ints, Limit, report
from gata.relational.features import Values
from gata.repair.goal import Goal, effective_horizon

SCORED = Limit("MDP_TRANSFER_MAX_SCORED", 100_000_000, "scores")

_CELLS_AT_ONCE = 50_000
_TIE = 1e-9  # Rounding differs with the size of a batch, and must not change the action.


def batches(model: Model, states: pd.DataFrame, steps_to_go: int | None) -> Iterator[tuple[pd.DataFrame, Values]]:
    """Returns the states in parts that fit in little memory, each with the means to work out its features."""
    first, size = 0, 256
    while first < len(states):
        part = states.iloc[first : first + size]
        relations = model.relations(part)
        yield part, Values(relations, steps_to_go)
        first += size
        size = max(_CELLS_AT_ONCE // max(model.n_actions, sum(relations.sizes.values()) // 8), 16)


def _best_actions(model: Model, score: Callable[[Values], Floats], states: pd.DataFrame, steps: int | None) -> Ints:
    chosen = [np.zeros(0, np.int64)]
    for part, values in batches(model, states, steps):
        scores = np.where(model.legal(part), score(values), -np.inf)
        chosen.append((scores >= scores.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))
    return np.concatenate(chosen)


class RelationalPolicy(Policy):
    """Takes the legal action with the best score. It reads the model's description, and never solves it."""

    def __init__(self, model: Model, scores: Callable[[Values], Floats], staged: bool) -> None:
        super().__init__(model, partial(_best_actions, model, scores), staged=staged)
        self._stages: dict[int | None, Ints] = {}

    def _act(self, states: States, steps_to_go: int | None) -> Ints:
        return np.asarray(self._rule(self.model.states(states), steps_to_go))  # The model fills in derived features.

    def _actions(self, steps_to_go: int | None) -> Ints:
        stage = steps_to_go if self.steady_from > 1 else self.model.horizon
        if stage not in self._stages:  # Each measure of the policy asks for every stage.
            size = self.model.n_listed * self.steady_from * self.model.n_actions
            SCORED.enforce(size, "Finding this policy's action in every state")
            report("Finding the policy's actions", len(self._stages), self.steady_from)
            self._stages[stage] = super()._actions(stage).astype(np.min_scalar_type(self.model.n_actions))
        return self._stages[stage].astype(np.int64)

    def __repr__(self) -> str:
        return f"RelationalPolicy({self.model!r})"


@dataclass(frozen=True, eq=False, repr=False)
class RepairedPolicy(Wrapper):
    """A relational policy, `unrepaired`, with the optimal action wherever it errs."""

    unrepaired: RelationalPolicy

    @cached_property
    def added(self) -> pd.DataFrame:
        """A row for each state in which the policy was overruled, with the action taken there."""
        states, found = self.model.states(), []
        for steps in _stages(self.model):
            rows = np.flatnonzero((actions := self.policy_at(steps)) != self.unrepaired.policy_at(steps))
            table = states.iloc[rows].assign(**{"steps_to_go": steps} if steps else {})
            found.append(pd.concat([table.reset_index(drop=True), self.model.action_names(actions[rows])], axis=1))
        return pd.concat(found, ignore_index=True)

    def details(self) -> dict[str, Any]:
        return {"states": self.model.n_listed, "added": len(self.added)}

    def __repr__(self) -> str:
        return f"RepairedPolicy({self.model!r})"


def repaired(policy: RelationalPolicy, goal: Goal) -> RepairedPolicy:
    """Returns the policy with the optimal action in the states where its own loses more than `goal` allows."""
    model, stages = policy.model, []
    policy.policy_at()  # Past the size limit, this refuses before any time goes on solving.
    best = model.solve(goal.tol)
    allowed = goal.allowed(best) / effective_horizon(model) / 2
    if 2 * best.error_bound > allowed > 0:  # Otherwise the solver's own error would pass for the policy's.
        with suppress(ConvergenceError):
            best = model.solve(allowed / 2)
    for steps in _stages(model):
        own, optimal = policy.policy_at(steps), best.at(steps)
        # At discount 1, actions that each lose nothing may still go round for ever, so the policy's values are used.
        earned = optimal.q[np.arange(len(own)), own] if model.residuals_certify else policy.v
        better = np.where(earned < optimal.q.max(axis=1) - allowed, optimal.policy, own)
        stages.append(better.astype(np.min_scalar_type(model.n_actions)))
    return RepairedPolicy(Tabulated(model, np.array(stages)), policy)


def _stages(model: Model) -> list[int | None]:
    return [*range(1, model.horizon + 1)] if model.horizon else [None]
