"""What can be had without any source, so that sources get credit only for what they add."""

import sys
from typing import Any

import numpy as np

from abstraction.core import BaseAbstraction, Fitted, Model, Result, Row
from abstraction.planning import solve
from abstraction.runtime import ConvergenceError, SizeLimitError, counting
from abstraction.tabular import Abstraction

_QUICK_SECONDS = 1.0


class Structure(Fitted):
    """Drops the features that no reward, legal action or end depends on, as the target itself shows."""

    def solve(self, target: Model, *, tol: float | None = None) -> Result:
        """Returns the optimal policy, found without those features."""
        if (features := target.structure()) == target.feature_names:
            return target.solve(tol)
        exact = target.project(features)
        return exact.lift(exact.mdp.solve(tol))

    def for_learner(self, target: Model) -> dict[str, Any]:
        """Returns the projection that drops them."""
        return {"through": target.project(target.structure())}


def random_like(abstraction: BaseAbstraction, target: Model, seed: int) -> BaseAbstraction:
    """Returns a projection onto as many random features as `abstraction` keeps, or else as many random blocks."""
    rng, names = np.random.default_rng(seed), target.feature_names
    if abstraction.features is None:
        return Abstraction(target, rng.permutation(target.n_listed) % abstraction.n_states)
    return target.project(names[place] for place in rng.permutation(len(names))[: len(abstraction.features)])


def measure_ground(model: Model) -> Row:
    """Returns the size of `model`, and the seconds and the bound of solving it as it is; or in `status`, why not."""
    row: Row = {"states": model.n_states, "features": model.feature_names, "status": "ok"}
    n_modules = len(sys.modules)
    try:
        with counting() as work:
            best = solve(model)
    except (SizeLimitError, ConvergenceError) as error:
        return row | {"status": str(error)}
    # A program's first solve also sets up numba and may import, which would flatter every row after it.
    if work.seconds < (_QUICK_SECONDS if len(sys.modules) > n_modules else _QUICK_SECONDS / 10):
        fresh = model.replace()
        with counting() as work:
            solve(fresh)
    row.update(states=model.n_listed, seconds=work.seconds)
    return row | {"loss": 0.0, "start_loss": 0.0, "loss_bound": best.loss_bound}
