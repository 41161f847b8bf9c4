"""The policy that is constant on blocks and worth most from the start, scored on the ground model.

The search is branch and bound. A node allows each block some actions; planning on the ground model with only those
bounds every policy below it, and rounding that plan gives a candidate. If some optimal policy is constant on blocks,
as under pi_star, the first candidate is optimal. The problem is NP-hard in general, so the result states its `gap`.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from abstraction.core import Model, Solution, Wrapper
from abstraction.learning.behaviour import chain
from abstraction.learning.blocks import TabularBlocks, tabular_blocks
from abstraction.planning import backup, precise, true_loss
from abstraction.planning.ties import last_radii, precise_values
from abstraction.runtime import (
    Bools,
    ConvergenceError,
    Floats,
    Ints,
    UnboundedValueError,
    checked_count,
    frozen,
    limits,
    report,
)
from abstraction.tabular import listed

_VISIT_STEPS = 50  # Visits only guide the rounding, so a short sum will do.


@dataclass(frozen=True, eq=False, repr=False)
class SearchedPolicy(Wrapper):
    """The best policy found, with its true values on the ground model.

    Attributes:
        block_policy: The number of the action taken in each block.
        gap: No policy that is constant on blocks is worth more from the start by over this; 0 proves it the best.
        evaluations: The number of candidates scored.
    """

    block_policy: Ints
    gap: float
    evaluations: int
    _earned: Solution
    _blocks: TabularBlocks

    @cached_property
    def loss_bound(self) -> float:
        """The largest V* − V^π over the ground states, measured."""
        return self._losses[0]

    @cached_property
    def start_loss(self) -> float:
        """V* − V^π under the start distribution."""
        return self._losses[1]

    @cached_property
    def _losses(self) -> tuple[float, float]:
        return true_loss(self._blocks.mdp, self._earned, self._blocks.best)

    def __repr__(self) -> str:
        return f"SearchedPolicy({len(self.block_policy):,} blocks, start_value={self.start_value:g}, gap={self.gap:g})"


def policy_search(model: Model, through: Any, *, max_evaluations: int = 1000) -> SearchedPolicy:
    """Returns the best policy from the start among the deterministic ones that see only the block and the stage.

    `through` is an abstraction, a label for each state, or the names of the features to keep.

    If the search stops at `max_evaluations`, the result's `gap` bounds what a better such policy could add; 0 proves it
    best. Like `fixed_point`, it enumerates the features that matter.
    """
    max_evaluations = checked_count(max_evaluations, "max_evaluations")
    blocks = tabular_blocks(model, through)
    mdp, first = blocks.mdp, _start_value(blocks, blocks.best.v)
    tolerance = 2 * float(mdp.start @ last_radii(blocks.best))
    limits.CELLS.enforce(3 * blocks.shape[0] * mdp.rewards.size, "Policy search under this horizon")
    found: tuple[Solution, Ints] | None = None
    value, unscored, evaluations = -np.inf, -np.inf, 0
    # Each node holds minus its parent's bound, its number, and the choices that lead to it.
    nodes: list[tuple[float, int, tuple[tuple[int, int, int], ...]]] = [(-first, 0, ())]
    while nodes and -nodes[0][0] > value + tolerance and evaluations < max_evaluations:
        inherited, _, choices = heapq.heappop(nodes)
        allowed = _allowed(blocks, choices)
        bound, regrets = _relaxed(blocks, allowed, -inherited)
        if bound <= value + tolerance:
            continue
        policies = regrets.argmin(axis=2)
        candidate = _scored(blocks, policies)
        evaluations += 1
        report("Policy search", evaluations, max_evaluations)
        earned = -np.inf if candidate is None else _start_value(blocks, candidate.v)
        if candidate is not None and (found is None or earned > value):
            found, value = (candidate, policies), earned
        doubts = np.where(allowed.sum(axis=2) > 1, regrets.min(axis=2), -1)
        if doubts.max() < 0:
            unscored = max(unscored, bound) if candidate is None else unscored
        elif bound > earned + tolerance:
            stage, block = (int(index) for index in np.unravel_index(doubts.argmax(), doubts.shape))
            for action in np.flatnonzero(allowed[stage, block]).tolist():
                number = -evaluations * mdp.n_actions - action  # Among equal bounds, the newest goes first.
                heapq.heappush(nodes, (-bound, number, (*choices, (stage, block, action))))
    if found is None:
        raise ConvergenceError(
            f"Each of the {evaluations} policies tried takes too long to end for its value to be certified. "
            "Raise max_evaluations, keep more features, or give a discount below 1 or a horizon."
        )
    most = max(unscored, -nodes[0][0]) if nodes else unscored
    gap = most - value if most > value + tolerance else 0.0
    return SearchedPolicy(blocks.outer.lift(found[0]), frozen(found[1][-1]), gap, evaluations, found[0], blocks)


def _start_value(blocks: TabularBlocks, v: Floats) -> float:
    """The value from the starts that are no dead ends, since from those all policies are alike."""
    counted = (blocks.mdp.start > 0) & (blocks.best.v > -np.inf)
    return float(blocks.mdp.start[counted] @ v[counted])


def _scored(blocks: TabularBlocks, policies: Ints) -> Solution | None:
    """A candidate's values, or None if its episodes are too long for them to be certified."""
    try:
        return precise_values(listed(blocks.outer.mdp), blocks.on_table(policies))
    except ConvergenceError:
        return None


def _allowed(blocks: TabularBlocks, choices: tuple[tuple[int, int, int], ...]) -> Bools:
    allowed = np.broadcast_to(blocks.legal, blocks.shape).copy()
    for stage, block, action in choices:
        allowed[stage, block] = np.arange(allowed.shape[2]) == action
    return allowed


def _relaxed(blocks: TabularBlocks, allowed: Bools, inherited: float) -> tuple[float, Floats]:
    """Plan with the allowed actions: the start value, and what each action would lose, summed over each block."""
    mdp = blocks.mdp
    if mdp.horizon:
        stages, later = [], np.zeros(mdp.n_states)
        for legal in allowed:
            stages.append(np.where(legal[blocks.labels], backup(mdp, later), -np.inf))
            later = stages[-1].max(axis=1)
        bound = float(mdp.start @ later)
    else:
        try:
            plan = precise(mdp.replace(available=allowed[0][blocks.labels]))
        except (UnboundedValueError, ConvergenceError):
            # Some state is left to circle or dawdle at a cost, but the start may never meet it.
            return inherited, np.where(allowed, 0.0, np.inf)
        stages, bound = [plan.q], _start_value(blocks, plan.v)

    regrets, visits = np.empty(allowed.shape), mdp.start
    for stage, q in reversed(list(enumerate(stages))):
        inflow = mdp.discount * chain(mdp, np.eye(mdp.n_actions)[q.argmax(axis=1)]).T
        for _ in range(0 if mdp.horizon else _VISIT_STEPS):
            visits = mdp.start + inflow @ visits
        losses = np.subtract(q.max(axis=1, keepdims=True), q, out=np.zeros(q.shape), where=np.isfinite(q))
        losses[~np.isfinite(q) & np.isfinite(q).any(axis=1, keepdims=True)] = losses.max() + mdp.reward_scale
        regrets[stage] = blocks.sums((visits[:, None] + 1e-6 / len(q)) * losses)  # Every state counts a little.
        visits = inflow @ visits
    return bound, np.where(allowed, regrets, np.inf)
