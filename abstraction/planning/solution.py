"""What `solve` and `evaluate` return."""

from dataclasses import dataclass

from abstraction.planning.horizon import Stages
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Floats
from abstraction.tabular.mdp import MDP


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Result):
    """The optimal values and policy of a model, or the values of a given policy.

    Attributes:
        model: The MDP.
        error_bound: No finite entry of `v` or `q`, at any stage, is further than this from its true value (apart from
            the last digit of a `q` far below every `v`). The policy that `solve` returns loses no more than this.
        probabilities: The (S, A) chances of a stochastic policy that was evaluated, else None. `policy` is then its
            likeliest action.
    """

    model: MDP
    error_bound: float
    _top: Stage
    _stages: Stages | None = None
    probabilities: Floats | None = None

    @property
    def steady_from(self) -> int:
        """The policy is the same with this many steps to go or more."""
        return 1 if self._stages is None else self._stages.count

    def _stage(self, steps_to_go: int | None) -> Stage:
        if self._stages is None or steps_to_go is None or steps_to_go == self.model.horizon:
            return self._top
        return self._stages.at(steps_to_go)

    def __repr__(self) -> str:
        return (
            f"Solution({self.model.n_states:,} states, start_value={self.start_value:.6g}, "
            f"error_bound={self.error_bound:.2g})"
        )
