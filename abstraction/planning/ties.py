"""The one meaning of "equal values", and a solution accurate enough to apply it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abstraction.core import TOLERANCE, LiftedSolution, Model, Solution, Stage, Tabular
from abstraction.planning.horizon import backups, induced, runs
from abstraction.planning.methods.accuracy import LAST_DIGITS, Accuracy
from abstraction.planning.methods.own_scale import SMALLEST
from abstraction.planning.methods.sweep import best_reward
from abstraction.planning.methods.table import ROUNDING, table_of
from abstraction.planning.policies import choices_at
from abstraction.planning.solving import TabularSolution, evaluate_to, solve_to
from abstraction.runtime import Bools, Floats

_MARGIN = 10  # Equal values, each within a tenth of the tolerance, are safely within it of each other.


class Ties(NamedTuple):
    """Values, each with a radius. Two are equal if they differ by no more than their radii together.

    The arrays have a first axis for a run of stages, which have these numbers of `steps` to go.
    """

    steps: range
    v: Floats
    q: Floats
    v_radii: Floats
    q_radii: Floats

    def near_optimal(self, legal: Bools, epsilon: float = 0.0) -> Bools:
        """Returns which legal actions are within `epsilon` of the best, (stages, S, A)."""
        return (self.q + self.q_radii >= (self.v - self.v_radii - epsilon)[..., None]) & legal


def precise_solution(mdp: Tabular) -> Solution:
    """`precise`, for a table."""
    solution = solve_to(mdp, partial(tie_accuracy, mdp))
    if mdp.horizon is None and mdp.discount < 1:
        # Tied actions differ by no more than their error. Tiny values keep their order, or small losses would add up.
        v, q, error = solution.v, solution.q, solution.error_bound
        is_tied = q >= (v - np.minimum(2 * error, TOLERANCE * np.abs(v)))[:, None]
        policy = np.minimum(is_tied.argmax(axis=1), solution.policy)
        gaps = (v - q[np.arange(len(v)), policy] + 4 * ROUNDING * solution.value_size) * (policy != solution.policy)
        solution = TabularSolution(mdp, error, True, Stage(v, q, policy))
        vars(solution)["loss_bound"] = error + float(gaps.max()) / (1 - mdp.discount)
    vars(solution)["_tells_ties"] = True
    return solution


def precise_values(mdp: Tabular, policy: Any) -> Solution:
    """`evaluate`, as accurate as `precise`."""
    return evaluate_to(mdp, policy, partial(tie_accuracy, mdp))


def stage_ties(solution: Solution) -> Iterator[Ties]:
    """Returns the stages of a precise solution in runs, up to the one after which all values only shift together.

    A value's diameter is 1e-9 times its own discounted sum of absolute rewards, and at most `value_tolerance`.
    """
    if known := vars(solution).get("_ties"):
        yield known
        return
    mdp, size = solution.model.listed(), solution.value_size
    table, widest, (later, totals) = table_of(mdp), value_tolerance(mdp, solution), np.zeros((2, mdp.n_states))
    share = max(TOLERANCE, _MARGIN * max(tie_accuracy(mdp, 1.0).share, solution.error_bound / (size or np.inf)))
    for steps in runs(table, solution.steady_from):
        choices, v = choices_at(mdp, solution, steps), solution._values_over(steps)
        q = backups(table, np.vstack([later, v[:-1]])).q if mdp.horizon else solution.q[None]
        sizes, later = np.abs(q), v[-1]
        if share * sizes.min() < widest and mdp.rewards.min() < 0 < mdp.rewards.max():  # Rewards may have cancelled.
            if mdp.horizon:
                sizes = induced(table.paying(np.abs(mdp.rewards).ravel()), totals, len(steps), choices).q
            else:
                costs = mdp.replace(rewards=-np.abs(mdp.rewards))
                sizes = -evaluate_to(costs, solution, lambda scale: Accuracy(1e-3 * (scale or 1.0), 1.0, 1e-3)).q[None]
            # No true value passes the sum of its absolute rewards. Such a one is noise, from an action that ties.
            sizes = np.where(np.abs(q) > 10 * sizes, 4 * np.abs(q) / share, sizes)
        totals, radii = choices.mean(sizes)[-1], np.minimum(share * sizes + SMALLEST, widest) / 2
        found = Ties(steps, v, q, choices.mean(radii), radii)
        if mdp.horizon is None:
            vars(solution)["_ties"] = found
        yield found


def last_radii(solution: Solution) -> Floats:
    """Returns the radii of the values in the last of `stage_ties`."""
    return np.asarray(max(stage_ties(solution), key=lambda run: run.steps[-1]).v_radii[-1])


def tells_ties(solution: Solution) -> bool:
    """Returns whether `precise` gave this solution."""
    while isinstance(solution, LiftedSolution) and isinstance(inner := solution.abstract_result, Solution):
        solution = inner
    return "_tells_ties" in vars(solution)


def value_tolerance(mdp: Model, solution: Solution) -> float:
    """Returns the widest distance within which two values of `solution` are equal. Small values must be closer.

    It is 1e-9 times the largest size of a state's best reward, so it scales with the rewards and ignores penalties
    that no state has to pay. It is wider only where round-off in the model, or the solution's own error, is larger.
    """
    accuracy = tie_accuracy(table := mdp.listed(), best_reward(table_of(table)))
    return _MARGIN * max(accuracy.wanted(solution.value_size), solution.error_bound)


def tie_accuracy(mdp: Tabular, scale: float) -> Accuracy:
    """The accuracy that telling ties needs, for rewards of this scale."""
    # Rounding a probability moves the values by its share of them at every step of an episode.
    steps = 1 / (1 - mdp.discount) if mdp.discount < 1 and mdp.horizon is None else 1.0
    own, rounding = TOLERANCE / _MARGIN, max(LAST_DIGITS, ROUNDING * steps)
    return Accuracy(own * (scale or mdp.reward_scale), rounding, own / 100, 1 / own)
