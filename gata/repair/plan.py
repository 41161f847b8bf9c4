"""What solving a target through learned features returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from abstraction.core import Wrapper
from abstraction.runtime import count_text, short_list
from gata.trees.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Wrapper):
    """A policy for the ground target, found in a reduced one. `v` and `q` are the reduced model's values.

    Attributes:
        features: The target's features that the policy may read.
        added: Those that had to be added to the learned ones, in the order in which they were.
        n_states: The number of states of the model that was planned in.
        loss_bound: In no ground state does the policy lose more than this.
        status: "ok", or the limit at which repair stopped and handed over its best plan so far.
    """

    _features: tuple[str, ...]
    added: tuple[str, ...]
    n_states: int
    _loss_bound: float
    status: str = field(default="ok", kw_only=True)

    @property
    def features(self) -> tuple[str, ...]:
        return self._features

    @cached_property
    def loss_bound(self) -> float:
        return self._loss_bound

    def details(self) -> dict[str, Any]:
        return {"states": self.n_states, "added": len(self.added)}

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({count_text(self.n_states)} states, features={short_list(self.features)}, "
            f"added={short_list(self.added)}, loss_bound={self.loss_bound:.3g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class TreePlan(Plan):
    """A plan made through a tree. `tree` is the tree after repair; `added` names what its leaves gained."""

    tree: Tree
