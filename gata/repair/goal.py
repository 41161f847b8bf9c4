"""When a policy is good enough, and how to solve well enough to tell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from abstraction import ConvergenceError, InputError, Model, Result, SizeLimitError, Solution
from abstraction.runtime import Floats, checked_amount, checked_count
from abstraction.speedup import negligible_loss


class Certified(NamedTuple):
    """A policy for the ground target, the bound on its loss, whether that meets the goal, and what was lifted."""

    result: Result
    loss_bound: float
    met: bool
    solution: Solution


@dataclass(frozen=True)
class Goal:
    """What the user asked of `solve`."""

    repair: bool = True
    max_loss: float | None = None
    tol: float | None = None
    from_start: bool = False
    max_states: int | None = None

    def __post_init__(self) -> None:
        if self.max_states is not None:
            checked_count(self.max_states, "`max_states`")
        if self.from_start and not self.repair:
            raise InputError("`from_start` says when to stop repairing; leave it out, or use repair=True.")
        if self.tol is not None and not checked_amount(self.tol, "tol"):
            raise InputError("`tol` is 0; give a positive number, or leave it out.")
        if self.max_loss is not None:
            checked_amount(self.max_loss, "max_loss")
            if not self.repair:
                raise InputError("`max_loss` says when to stop repairing; leave it out, or use repair=True.")

    def allowed(self, result: Result) -> float:
        """The loss allowed to a result: `max_loss`, or else `tol`, or else a negligible one."""
        return self.max_loss or self.tol or negligible_loss(result)

    def overlooks(self, result: Result, values: Floats) -> bool:
        """Whether the default goal is blind to some of these values, since they are no larger than the loss allowed."""
        is_default = self.repair and not (self.max_loss or self.tol or self.from_start)
        return is_default and bool(((values != 0) & (abs(values) <= 2 * self.allowed(result))).any())

    def certified(self, solver: Callable[[float | None], Any], lift: Callable[[Any], Result]) -> Certified:
        """Solve, lift and certify. If the solver's own error may be what fails the test, solve again more tightly."""
        solution = solver(self.tol)
        result = lift(solution)
        bound, allowed, spread = result.loss_bound, self.allowed(result), 8 * effective_horizon(result.model)
        if 0 < allowed < bound <= allowed + spread * solution.error_bound:
            for tighter in (allowed / spread, allowed / 8):
                with suppress(ConvergenceError):  # Floating point does not always allow it.
                    solution = solver(tighter)
                    bound = (result := lift(solution)).loss_bound
                    break
            else:
                allowed = max(allowed, 2 * solution.error_bound)
        met = bound <= allowed
        if self.from_start and not met:
            with suppress(SizeLimitError):
                met = result.start_loss <= allowed
        return Certified(result, float(bound), bool(met), solution)


def effective_horizon(model: Model) -> float:
    """The most by which the certificate multiplies a residual; 1 where the loss is measured instead."""
    endless = 1 / (1 - model.discount) if model.discount < 1 else None
    return min((steps for steps in (endless, model.horizon) if steps), default=1.0)
