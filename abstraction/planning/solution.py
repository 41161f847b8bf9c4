"""The solution of a table."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from abstraction.core import Solution, Stage, Tabular
from abstraction.planning.horizon import Stages
from abstraction.runtime import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class TabularSolution(Solution):
    """The stage for the whole horizon, and under a horizon the means to compute the others."""

    model: Tabular
    error_bound: float
    is_optimal: bool
    _top: Stage
    _stages: Stages | None = None
    _probabilities: Floats | None = None
    tells_ties: bool = False

    @property
    def probabilities(self) -> Floats | None:
        return self._probabilities

    @property
    def steady_from(self) -> int:
        return 1 if self._stages is None else self._stages.count

    def _stage(self, steps_to_go: int | None) -> Stage:
        if self._stages is None or steps_to_go is None or steps_to_go == self.model.horizon:
            return self._top
        return self._stages.at(steps_to_go)

    def _values_over(self, steps: range) -> Floats:
        return super()._values_over(steps) if self._stages is None else self._stages.over(steps).v

    def _actions_over(self, steps: range) -> Ints:
        return super()._actions_over(steps) if self._stages is None else self._stages.over(steps).policy

    def _stage_keys(self, steps: range) -> Iterable[Hashable]:
        return super()._stage_keys(steps) if self._stages is None else self._stages.policy_digests(steps)
