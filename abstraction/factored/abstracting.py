"""`project` and `abstract` for factored models.

Dropping all but the structure is a bisimulation, and every named scheme is at least as coarse as bisimulation. So a
scheme is run on the structure alone, and its blocks are carried back to the ground states only if they are asked for.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from abstraction import partitions
from abstraction.factored.modelling.model import FactoredMDP
from abstraction.factored.projection.projection import ProjectedResult, Projection, exact_projection, with_blocks
from abstraction.result import Result
from abstraction.runtime.arrays import Ints, frozen
from abstraction.runtime.errors import InputError, unknown
from abstraction.runtime.limits import count_text
from abstraction.runtime.notebook import ShownAsTable
from abstraction.tabular.mdp import MDP


def project(model: FactoredMDP, features: Iterable[str]) -> Projection | partitions.Abstraction:
    """The partition by the values of these features, with uniform weights in each block.

    The ground states are listed in one case only. If just the reachable ones count and the projection is not exact,
    the answer is a tabular `Abstraction` with uniform weights over those, provided that they are quick to list.
    """
    projection = Projection(model, model.space.named(sorted(model.space.scope(features))))
    if model.reachable_only and not projection.exact and model.reachable_within():
        return partitions.project(model.listed(), projection.features)
    return projection


def abstract(
    model: FactoredMDP, scheme: partitions.Scheme, **options: Any
) -> "Projection | partitions.Abstraction | StructuredAbstraction":
    """The abstraction of a factored model under "structure", or under any scheme and options for tabular models."""
    if isinstance(scheme, str) and scheme not in (names := (*partitions.SCHEMES, "structure")):
        raise unknown("scheme", scheme, names)
    given = {name for name, value in options.items() if value is not None and (name != "epsilon" or value != 0)}
    if scheme == "structure":
        if given - {"solution"}:
            raise InputError(
                f'The scheme "structure" is exact and takes no `{min(given - {"solution"})}`; leave it out.'
            )
        return Projection(model, model.structure(), "structure")
    is_ground_solution = "solution" in given and options["solution"].model.feature_names == model.feature_names
    table = model.listed() if callable(scheme) or "weights" in given or is_ground_solution else core_table(model)
    found = partitions.abstract(table, scheme, **options)
    return (
        found if table.feature_names == model.feature_names else StructuredAbstraction(exact_projection(model), found)
    )


def core_table(model: FactoredMDP) -> MDP:
    """The table on which the named schemes run: that of the structure, where that gives the same abstraction."""
    # Blocks hold unequal numbers of reachable states, so there the weights need the ground states.
    return (model.reachable_only and model.reachable_within()) or exact_projection(model).mdp.listed()


@dataclass(frozen=True, eq=False, repr=False)
class StructuredAbstraction(ShownAsTable):
    """An `Abstraction` of a factored model's structure, seen from the ground states. It has the same attributes."""

    structure: Projection
    reduced: partitions.Abstraction

    def __getattr__(self, name: str) -> Any:
        if name not in ("n_states", "mdp", "scheme", "epsilon", "epsilon_bound", "status", "features", "weights"):
            raise AttributeError(name)
        return getattr(self.reduced, name)

    @property
    def ground(self) -> FactoredMDP:
        return self.structure.ground

    @cached_property
    def labels(self) -> Ints:
        """The block of each listed ground state."""
        return frozen(self.reduced.labels[self.structure.labels])

    @property
    def action_map(self) -> Ints | None:
        """For a homomorphism, the abstract action that each ground pair stands for; otherwise None."""
        return None if self.reduced.action_map is None else self.reduced.action_map[self.structure.labels]

    def lift(self, result: Result) -> ProjectedResult:
        """Carry a result on the abstract MDP, with all its stages, to the ground states."""
        return self.structure.lift(self.reduced.lift(result))

    def to_frame(self) -> pd.DataFrame:
        """A row per listed ground state: its features and its block."""
        return with_blocks(self.ground, self.labels)

    def _table_size(self) -> int:
        return self.ground.n_states

    def __repr__(self) -> str:
        sizes = f"{count_text(self.ground.n_states)} states in {self.n_states:,} blocks"
        return f"Abstraction({sizes}, scheme={self.scheme!r})"
