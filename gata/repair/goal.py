"""When a policy is good enough, and how to solve well enough to tell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from abstraction.factored import ProjectedResult
from abstraction.model import Model
from abstraction.result import Result
from abstraction.runtime.arguments import checked_amount
from abstraction.runtime.errors import ConvergenceError, InputError

_USUAL_TOLERANCE = 1e-6


class Certified(NamedTuple):
    """A policy for the ground target, the bound on its loss, and whether that meets the goal."""

    result: Result
    loss_bound: float
    met: bool


@dataclass(frozen=True)
class Goal:
    """What the user asked of `solve`."""

    repair: bool = True
    max_loss: float | None = None
    tol: float | None = None

    def __post_init__(self) -> None:
        if self.tol is not None and not checked_amount(self.tol, "tol"):
            raise InputError("`tol` is 0; give a positive number, or leave it out.")
        if self.max_loss is not None:
            checked_amount(self.max_loss, "max_loss")
            if not self.repair:
                raise InputError("`max_loss` says when to stop repairing; leave it out, or use repair=True.")

    def allowed(self, result: Result) -> float:
        """The loss allowed to a result: `max_loss`, or else `tol`, or else 1e-6, scaled down with values below 1."""
        if self.max_loss or self.tol:
            return self.max_loss or self.tol or 0.0
        while isinstance(result, ProjectedResult):  # The ground values may be too many to list.
            result = result.abstract_result
        return _USUAL_TOLERANCE * min(1.0, float(np.abs(result.v).max()))

    def certified(
        self, solver: Callable[[float | None], Any], lift: Callable[[Any], Result], certify: Callable[[Any], float]
    ) -> Certified:
        """Solve, lift and certify. If the solver's own error may be what fails the test, solve again more tightly."""
        solution = solver(self.tol)
        result = lift(solution)
        bound, allowed, spread = certify(result), self.allowed(result), 8 * effective_horizon(result.model)
        if 0 < allowed < bound <= allowed + spread * solution.error_bound:
            for tighter in (allowed / spread, allowed / 8):
                with suppress(ConvergenceError):  # Floating point does not always allow it.
                    solution = solver(tighter)
                    bound = certify(result := lift(solution))
                    break
            else:
                allowed = max(allowed, 2 * solution.error_bound)
        return Certified(result, float(bound), bool(bound <= allowed))


def effective_horizon(model: Model) -> float:
    """The most by which the certificate multiplies a residual; 1 where the loss is measured instead."""
    endless = 1 / (1 - model.discount) if model.discount < 1 else None
    return min((steps for steps in (endless, model.horizon) if steps), default=1.0)
