"""The interface of a transfer method: fit on sources, then give a result for a target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from abstraction.core.model import Model
from abstraction.core.result import Result, result_for
from abstraction.runtime import InputError, pd

Row = dict[str, Any]
"""One row of a table of measurements."""


def from_rows(rows: list[Row], columns: Sequence[str]) -> pd.DataFrame:
    """Returns a table with these columns. `states` stays exact, though a count may be missing or beyond int64."""
    table = pd.DataFrame([row | {"states": None} for row in rows], columns=list(columns))
    counts = pd.Series([row.get("states") for row in rows], dtype=object)
    if all(count < 2**63 for count in counts.dropna()):
        counts = counts.astype("Int64" if counts.hasnans else "int64")
    return table.assign(states=counts)


class Milestone(NamedTuple):
    """A stage of a transfer, as a report shows it. If the stage has a `result`, the report measures its loss."""

    stage: str
    seconds: float
    states: int | None = None
    features: tuple[str, ...] | None = None
    result: Result | None = None
    status: str = "ok"


class Fitted(ABC):
    """What a method learned from its sources. A new kind defines `solve`."""

    @abstractmethod
    def solve(self, target: Model, *, tol: float | None = None) -> Result:
        """Returns a policy for the target. `tol` is the tolerance of any solver that runs there."""

    def for_learner(self, target: Model) -> dict[str, Any]:
        """Returns the arguments with which `q_learning` profits from the transfer. By default, a warm start."""
        return {"initial": self.solve(target)}

    def same_work(self, target: Model) -> Hashable | None:
        """Returns a key that is equal for transfers which do the same on this target, so that it is timed once."""
        return None

    def milestones(self, result: Result, fit_seconds: float, solve_seconds: float) -> list[Milestone]:
        """Returns the stages of the transfer that gave `result`, for a report."""
        states = result.details().get("states")
        return [Milestone("fit", fit_seconds), Milestone("transfer", solve_seconds, states, result.features, result)]


class TransferMethod(ABC):
    """A way to carry what solved tasks teach to a new one. A new method defines `fit`."""

    uses_sources = True
    """False for a baseline that ignores the sources, so that nothing is charged for them."""

    @property
    def name(self) -> str:
        """What tables call the method."""
        return type(self).__name__

    @abstractmethod
    def fit(self, sources: list[Model]) -> Fitted:
        """Returns what these sources teach."""


@dataclass(frozen=True)
class _FunctionMethod(TransferMethod):
    function: Callable[[list[Model], Model], Any]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "custom")

    def fit(self, sources: list[Model]) -> Fitted:
        return _BoundFunction(self, sources)


@dataclass(frozen=True)
class _BoundFunction(Fitted):
    """A function has no separate fit, so all its work counts against the target."""

    method: _FunctionMethod
    sources: list[Model]

    def solve(self, target: Model, *, tol: float | None = None) -> Result:
        return result_for(target, self.method.function(self.sources, target))


def as_method(method: object) -> TransferMethod:
    """A user's method: a `TransferMethod`, or a function from the sources and a target to a result."""
    if isinstance(method, TransferMethod):
        return method
    if not callable(method) or isinstance(method, type):
        raise InputError(
            f"{method!r} is no transfer method; give a function of (sources, target), or an instance of a subclass of "
            "abstraction.TransferMethod."
        )
    return _FunctionMethod(method)
