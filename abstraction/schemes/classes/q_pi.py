"""The class q_pi: equal Q^π for every policy π that is constant on blocks.

The coarsest such partition is unique and lies between those of "model" and "q_star". Any block-constant policy may
split it. To show that none does, keep a list of deterministic policies, at first one. When a block's Q first differs
between actions, add the current policy with that block switched. Below discount 1, the values of this list of
at most n + 1 policies affinely span the values of all policies.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from abstraction.blocks import combined, count_blocks, first_members, group, one_block, renumbered, separate
from abstraction.blocks.grouping import Column
from abstraction.core import TOLERANCE
from abstraction.planning import backup, evaluate, precise
from abstraction.planning.methods.own_scale import term_sizes
from abstraction.planning.methods.table import table_of
from abstraction.planning.ties import precise_values, stage_ties, value_tolerance
from abstraction.runtime import (
    ConvergenceError,
    Floats,
    Ints,
    Limit,
    SizeLimitError,
    UnboundedValueError,
    counting,
    report,
)
from abstraction.schemes.bisimulation.model import model_labels, reward_width, value_drift
from abstraction.schemes.classes.optimal import OptimalClasses
from abstraction.tabular import MDP
from abstraction.tabular.quotient import numbered_blocks, representative_mdp

WORK = Limit("MDP_TRANSFER_MAX_Q_PI_WORK", 300_000_000, "visits to transitions")

_CALL_COST = 100_000  # What a small evaluation costs beyond its backups, in the same unit.
_RANDOM_POLICIES = 2
_FALLBACK = "the model partition, valid but perhaps not the coarsest"


class Trial(NamedTuple):
    """The Q of one block-constant policy, whose values are equal within their radii together."""

    policy: Ints | Floats
    q: Floats
    radii: Floats
    steps_to_go: int | None = None

    def columns(self, states: Ints | slice = slice(None)) -> list[Column]:
        return list(zip(self.q[states].T, self.radii[states].T, strict=True))


def q_pi_labels(mdp: MDP, q_star: Callable[[], Ints]) -> tuple[Ints, str]:
    """The partition, and its status: "ok" if it is the coarsest. It keeps within the blocks that `q_star` finds."""
    if mdp.horizon is not None:
        return model_labels(mdp), f"has a horizon: {_FALLBACK}"
    if mdp.discount < 1 and _one_rough_policy_parts_all(mdp):
        return np.arange(mdp.n_states), "ok"
    bisimulation = model_labels(mdp)
    try:
        labels = _coarsest(Trials(mdp, bisimulation), lambda: q_star()[first_members(bisimulation)])
    except SizeLimitError:
        return bisimulation, f"past the work limit: {_FALLBACK}"
    except (UnboundedValueError, ConvergenceError):
        return bisimulation, f"some policy's values are infinite or too large to compare: {_FALLBACK}"
    if labels is None:
        return bisimulation, f"discount 1: {_FALLBACK}"
    return renumbered(labels[bisimulation]), "ok"


class Trials:
    """Evaluates block-constant policies on the quotient by a bisimulation. Past the work limit: SizeLimitError."""

    def __init__(self, mdp: MDP, bisimulation: Ints) -> None:
        self.mdp = representative_mdp(mdp, bisimulation, numbered_blocks(count_blocks(bisimulation)))
        self._spent = self._last_cost = 0

    @property
    def can_span(self) -> bool:
        """Whether every policy's value solves a linear system, as `spanning` needs."""
        mdp = self.mdp
        return mdp.horizon is None and (mdp.discount < 1 or bool((mdp.ends > 0)[mdp.available].all()))

    def at_random(self, labels: Ints) -> Iterator[Trial]:
        """Random stochastic policies. Q is analytic in the policy, so these almost surely show any difference."""
        mdp, rng = self.mdp, np.random.default_rng(0)  # Afresh, so that a check meets the policies that the scheme did.
        for _ in range(_RANDOM_POLICIES):
            if mdp.horizon is None:
                yield self._evaluate(self._random_policy(labels, rng))
                continue
            (v, sizes), widest, table = np.zeros((2, mdp.n_states)), reward_width(mdp), table_of(mdp)
            for steps_to_go in range(1, mdp.horizon + 1):
                policy, q = self._random_policy(labels, rng), backup(mdp, v)
                terms = term_sizes(table, sizes).reshape(q.shape)
                yield Trial(policy, q, np.minimum(TOLERANCE * terms, widest * steps_to_go) / 2, steps_to_go)
                v, sizes = (np.where(mdp.available, [q, terms], 0) * policy).sum(axis=2)

    def spanning(self, labels: Ints) -> Iterator[Trial]:
        """The list whose values span all others. It is valid for as long as each Q is constant on the blocks."""
        first = first_members(labels)
        legal, blocks = self.mdp.available[first], np.arange(len(first))
        switched = np.zeros(len(first), bool)
        # A waiting policy is kept as its parent and one change, or the list would take quadratic memory.
        start = legal.argmax(axis=1)
        waiting = deque([(start, 0, start[0])])
        while waiting:
            parent, block, action = waiting.popleft()
            policy = parent.copy()
            policy[block] = action
            trial = self._evaluate(policy[labels], then=len(waiting))
            yield trial
            q, radii = trial.q[first], trial.radii[first]
            differences = np.where(legal, np.abs(q - q[blocks, policy, None]) - radii - radii[blocks, policy, None], 0)
            fresh = np.flatnonzero((differences.max(axis=1) > 0) & ~switched)
            switched[fresh] = True
            waiting.extend((policy, block, differences[block].argmax()) for block in fresh.tolist())

    def _random_policy(self, labels: Ints, rng: np.random.Generator) -> Floats:
        # Cubes favour one action, so that values travel further than under a policy near the uniform one.
        # At discount 1 they would make episodes astronomically long.
        draws = rng.exponential(size=(count_blocks(labels), self.mdp.n_actions))
        probabilities = (draws**3 if self.mdp.discount < 1 else 4 + draws)[labels]
        probabilities *= self.mdp.available
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def _evaluate(self, policy: Ints | Floats, then: int = 0) -> Trial:
        """Evaluate `policy`, unless it and the `then` that are known to follow would pass the limit."""
        mdp = self.mdp
        WORK.enforce(self._spent + (1 + then) * self._last_cost, "Deciding q_pi", 'The scheme "model" implies it.')
        report("Evaluating policies for q_pi", self._spent)
        with counting() as work:
            solution = precise_values(mdp, policy)
        self._last_cost = _CALL_COST + work.backups * (1 + mdp.transitions.nnz // mdp.rewards.size)
        self._spent += self._last_cost
        return Trial(policy, solution.q, next(stage_ties(solution)).q_radii[0])


def _one_rough_policy_parts_all(mdp: MDP) -> bool:
    """The usual case without symmetry: a few sweeps of one policy already tell all states apart."""
    rough = evaluate(mdp, mdp.available.argmax(axis=1), 1e-5 * mdp.reward_scale / (1 - mdp.discount))
    gap = 2 * rough.error_bound + value_tolerance(mdp, rough) + value_drift(mdp)
    return count_blocks(separate(one_block(mdp.n_states), rough.q.T, gap)) == mdp.n_states


def _coarsest(trials: Trials, bounds: Callable[[], Ints]) -> Ints | None:
    """The coarsest partition, or None where discount 1 leaves it in doubt."""
    labels = OptimalClasses(trials.mdp, precise(trials.mdp)).q_star()
    while (before := count_blocks(labels)) < len(labels):
        labels = _split_by(labels, trials.at_random(labels))
        if count_blocks(labels) == before:
            if not trials.can_span:
                return None
            labels = _split_by(labels, trials.spanning(labels))
        if count_blocks(labels) == before and count_blocks(labels := combined(labels, bounds())) == before:
            break  # The ground model's values may fall on the other side of a tolerance, so they have the last word.
    return labels


def _split_by(labels: Ints, trials: Iterator[Trial]) -> Ints:
    """A policy stays constant on blocks as they split, so a list is used up before the next one is begun."""
    for trial in trials:
        labels = group(labels, trial.columns, 0.0)
        if count_blocks(labels) == len(labels):
            break
    return labels
