"""What can be had without any source, so that sources get credit only for what they add."""

from typing import Any

import numpy as np

from abstraction.core import BaseAbstraction, Fitted, Model, Result
from abstraction.tabular import Abstraction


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
