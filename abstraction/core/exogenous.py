"""A model without the part of its reward that no action can influence, and the way back.

That part adds the same amount to the value of every policy, so it changes no decision and no loss (Dietterich,
Trimponias and Chen, "Discovering and Removing Exogenous State Variables and Rewards for Reinforcement Learning", 2018).
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Protocol

from abstraction.core.model import Model
from abstraction.core.result import Result, Solution, Stage, Wrapper
from abstraction.runtime import Floats


class Offset(Protocol):
    """The value of the exogenous reward. Past a limit, `error_bound` is infinite and the values are refused."""

    @property
    def features(self) -> tuple[str, ...]: ...

    @property
    def start_value(self) -> float: ...

    @property
    def error_bound(self) -> float: ...

    def values_at(self, steps_to_go: int | None) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Separation:
    """`mdp` is `ground` without its exogenous reward, which is worth `offset`. With none, they are the same model.

    Attributes:
        features: Those that matter to `ground` only through its exogenous reward.
    """

    ground: Model
    mdp: Model
    features: tuple[str, ...] = ()
    offset: Offset | None = None

    @property
    def offset_features(self) -> tuple[str, ...]:
        """The features on which the offset depends."""
        return () if self.offset is None else self.offset.features

    def restore(self, result: Result) -> Result:
        """Returns a result on `mdp` as one on `ground`, with the offset added to its values."""
        return result if self.offset is None else _Shifted(result, self.ground, self.offset)

    def restore_solution(self, solution: Solution) -> Solution:
        """Returns a solution of `mdp` as one of `ground`."""
        if self.offset is None:
            return solution
        error = solution.error_bound + self.offset.error_bound
        return _ShiftedSolution(solution, self.ground, self.offset, error, solution.is_optimal)


@dataclass(frozen=True, eq=False, repr=False)
class _Shifted(Wrapper):
    ground: Model
    offset: Offset

    def __post_init__(self) -> None:
        vars(self)["model"] = self.ground

    @cached_property
    def start_value(self) -> float:
        return self.lifted.start_value + self.offset.start_value

    @cached_property
    def evaluation(self) -> Solution:
        return self.ground.without_exogenous().restore_solution(self.lifted.evaluation)

    def _values(self, steps_to_go: int | None) -> Floats:
        return self.lifted.values_at(steps_to_go) + self.offset.values_at(steps_to_go)

    def _stage(self, steps_to_go: int | None) -> Stage:
        stage, offset = self.lifted.at(steps_to_go), self.offset.values_at(steps_to_go)
        return Stage(stage.v + offset, stage.q + offset[:, None], stage.policy)

    def __repr__(self) -> str:
        return f"{self.lifted!r} plus an exogenous reward"


@dataclass(frozen=True, eq=False, repr=False)
class _ShiftedSolution(_Shifted, Solution):
    error_bound: float
    is_optimal: bool

    def __repr__(self) -> str:
        return Solution.__repr__(self) if self.error_bound < inf else super().__repr__()
