"""The one meaning of "equal values", and a solution accurate enough to apply it."""

from dataclasses import replace

import numpy as np

from abstraction.core import TOLERANCE, Model, Solution, Stage, Tabular
from abstraction.planning.methods.accuracy import LAST_DIGITS, Accuracy
from abstraction.planning.methods.sweep import largest
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.planning.solution import TabularSolution
from abstraction.planning.solving import solve_to

_MARGIN = 10  # Equal values, each within a tenth of the tolerance, are safely within it of each other.


def precise_solution(mdp: Tabular) -> TabularSolution:
    """`precise`, for a table."""
    table = Table.of(mdp)
    solution = solve_to(mdp, table, tie_accuracy(mdp, table.scale))
    if mdp.horizon is not None or mdp.discount == 1:
        return solution
    v, q = solution.v, solution.q
    # Tied actions differ by no more than their error. Tiny values keep their order, or small losses would add up.
    width = np.minimum(2 * solution.error_bound, TOLERANCE * np.abs(v)) + table.noise(largest(v))
    policy = (q >= (v - width)[:, None]).argmax(axis=1)
    return replace(solution, _top=Stage(v, q, policy))


def value_tolerance(mdp: Model, solution: Solution) -> float:
    """Returns the distance within which two values of `solution` are equal.

    It is 1e-9 times the largest size of a state's best reward, so it scales with the rewards and ignores penalties
    that no state has to pay. It is wider only where round-off in the model, or the solution's own error, is larger.
    """
    table = mdp.listed()
    size = largest(np.nan_to_num(solution.v, neginf=0.0))
    return _MARGIN * max(tie_accuracy(table, Table.of(table).scale).wanted(size), solution.error_bound)


def tie_accuracy(mdp: Tabular, scale: float) -> Accuracy:
    """The accuracy that telling ties needs, for rewards of this scale."""
    # Rounding a probability moves the values by its share of them at every step of an episode.
    steps = 1 / (1 - mdp.discount) if mdp.discount < 1 and mdp.horizon is None else 1.0
    return Accuracy(TOLERANCE * (scale or mdp.reward_scale) / _MARGIN, max(LAST_DIGITS, ROUNDING * steps))
