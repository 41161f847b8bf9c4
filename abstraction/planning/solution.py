"""What `solve` and `evaluate` return."""

from dataclasses import dataclass

from abstraction.result import Result, Stage
from abstraction.tabular.mdp import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result):
    """Values and a policy, with a bound on their error."""

    model: MDP
    stages: list[Stage]
    error_bound: float

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self.stages[(steps_to_go or 1) - 1]
