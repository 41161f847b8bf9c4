"""What solving a target through learned features returns."""

from dataclasses import dataclass

from abstraction.model import Model, States
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Ints
from abstraction.runtime.limits import count_text
from gata.trees.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """A policy for the ground target, found in a reduced one. `v` and `q` are the reduced model's values.

    Attributes:
        features: The target's features that the policy may read.
        added: Those that had to be added to the learned ones, in the order in which they were.
        n_states: The number of states of the model that was planned in.
        loss_bound: In no ground state does the policy lose more than this.
    """

    model: Model
    lifted: Result
    features: tuple[str, ...]
    added: tuple[str, ...]
    n_states: int
    loss_bound: float

    @property
    def start_value(self) -> float:
        return self.lifted.start_value

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        return self.lifted.act(states, steps_to_go)

    def _stage(self, steps_to_go: int | None) -> Stage:
        return self.lifted.at(steps_to_go)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({count_text(self.n_states)} states, features={short_list(self.features)}, "
            f"added={short_list(self.added)}, loss_bound={self.loss_bound:.3g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class TreePlan(Plan):
    """A plan made through a tree. `tree` is the tree after repair; `added` names what its leaves gained."""

    tree: Tree


def short_list(names: tuple[str, ...]) -> str:
    return str(list(names)) if len(names) <= 8 else f"{str(list(names[:6]))[:-1]}, and {len(names) - 6} more]"
