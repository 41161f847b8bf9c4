"""What learning costs: the steps until the greedy policy's loss from the start stays within a tolerance.

The loss is measured at checkpoints about 9% apart. It "stays" from step n if it is within the tolerance at every
checkpoint up to step 4n, and for at least 100 steps per block, action and stage, so that a lucky start does not count.
For a model too large to solve, the policy's certificate stands in for its loss.
"""

import contextvars
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from abstraction.core import Model, Result
from abstraction.learning.blocks import blocks_of
from abstraction.learning.learner import usual_steps
from abstraction.learning.runs import Run
from abstraction.runtime import InputError, ShownAsTable, add_work, checked_count, counting

_PATIENCE = 4
_LEAST_VISITS = 100


@dataclass(frozen=True)
class LearningCost(ShownAsTable):
    """The `steps` and `seconds` that learning took, measuring left out, and the last `start_loss` measured.

    If `reached_budget` is true the loss was not seen to stay within `tolerance`, and the cost is the whole budget's.
    """

    steps: int
    seconds: float
    reached_budget: bool
    start_loss: float
    tolerance: float

    def to_frame(self) -> pd.DataFrame:
        """The fields as one row."""
        return pd.DataFrame([asdict(self)])


def learning_cost(
    model: Model,
    through: Any = None,
    *,
    tolerance: float | None = None,
    budget: int | None = None,
    seed: int = 0,
    best: Result | None = None,
    **options: Any,
) -> LearningCost:
    """Returns the cost of Q-learning a policy that loses at most `tolerance` from the start.

    The loss must stay that small from step n to step 4n. The answer has `steps`, `seconds` and `reached_budget`.

    Args:
        model: A tabular or factored model.
        through: The abstraction, as for `q_learning`.
        tolerance: By default 1% of the mean size of the optimal value at the start.
        budget: The most steps to take, those that confirm the result included. By default four times `q_learning`'s.
        seed: The same seed gives the same number of steps.
        best: The model's solution, if it is at hand, which saves solving it again.
        options: `behaviour`, `epsilon`, `initial`, `step_power` and `restart`, as for `q_learning`.
    """
    if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
        raise InputError(f"The tolerance is {tolerance!r}; give a loss of 0 or more.")
    blocks = blocks_of(model, through, best)
    budget = _PATIENCE * usual_steps(blocks) if budget is None else checked_count(budget, "The budget")
    run = Run(blocks, seed, **options)
    uncounted = contextvars.Context().run  # The backups that measure a learner are no work of its own.
    if tolerance is None:
        tolerance = 0.01 * uncounted(blocks.value_scale)
    least = min(_LEAST_VISITS * run.tables.q.size, budget // _PATIENCE)

    seconds, policies = 0.0, run.policies()
    loss = uncounted(blocks.start_loss, policies)
    since: tuple[int, float] | None = None  # The steps and seconds from which the loss has been small.
    while True:
        since = (since or (run.steps, seconds)) if loss <= tolerance else None
        settled = since is not None and run.steps >= max(_PATIENCE * since[0], since[0] + least)
        if settled or run.steps == budget:
            break
        with counting() as work:
            run.advance(budget)
        seconds += work.seconds
        if not np.array_equal(policies, policies := run.policies()):
            loss = uncounted(blocks.start_loss, policies)
    steps, seconds = since if since and settled else (budget, seconds)
    add_work(steps=steps)
    return LearningCost(steps, seconds, not settled, loss, float(tolerance))
