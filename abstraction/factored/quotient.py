"""The abstraction that merges the reachable states which differ only in dead features.

It is built while exploring, from one member of each block, so the ground states are never enumerated.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from abstraction.core import BaseAbstraction, Lifted, States, by_name
from abstraction.factored.enumeration import tables
from abstraction.factored.enumeration.blocks import best_liveness, cleared
from abstraction.factored.enumeration.keys import KeyIndex, Packing
from abstraction.factored.liveness.analysis import Liveness
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes
from abstraction.runtime import InputError, Ints, frozen
from abstraction.tabular import MDP

if TYPE_CHECKING:
    from abstraction.factored.model import FactoredMDP


def useful_liveness(model: Network, kept: tuple[str, ...]) -> Liveness | None:
    """Returns the analysis if it merges any of the first states reached. Otherwise it is not worth its cost."""
    if len(keys := tables.first_reached(model)) < 2:
        return None
    liveness, n_blocks = best_liveness(model, model.space.scope(kept), keys)
    return liveness if n_blocks < len(keys) else None


class Quotient(BaseAbstraction):
    """A bisimulation of `ground`, found on `core`: the same model without the features that never matter.

    Each state of `mdp` has the features of the first member of its block that was reached.
    """

    ground: "FactoredMDP"
    exact = True
    epsilon_bound = 0.0

    def __init__(self, ground: "FactoredMDP", core: Network, liveness: Liveness, budget: int | None) -> None:
        self.ground, self._liveness, self._space = ground, liveness, core.space
        self._scope = ground.space.scope(core.feature_names)
        self._mdp = tables.table_of_reachable(core, budget, liveness)

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @property
    def reads(self) -> tuple[str, ...]:
        return self._space.names

    @cached_property
    def labels(self) -> Ints:
        return frozen(self._blocks(self.ground.listed_codes[list(self._scope)]))

    def blocks(self, states: States) -> Ints:
        named = by_name(states)
        if named is None or all(name in named for name in self.reads):
            return self._blocks(self.ground.codes(states, self._scope))
        return super().blocks(states)

    def _act(self, lifted: Lifted, states: States, steps_to_go: int | None) -> Ints:
        named = by_name(states)
        if named is None or all(name in named for name in self.reads):
            return lifted.abstract_result.act(self.blocks(states), steps_to_go)
        return super()._act(lifted, states, steps_to_go)

    def _blocks(self, codes: Codes) -> Ints:
        numbers = self._index.find(self._cleared(codes))
        if (numbers < 0).any():
            state = self._space.describe(self._space.everything, codes[:, numbers.argmin()])
            raise InputError(f"The model has no state with {state}; use one that its start can reach.")
        return numbers.astype(np.int64)

    def _cleared(self, codes: Codes) -> Codes:
        return cleared(self._liveness, self._packing, self._packing.pack(codes))

    @cached_property
    def _packing(self) -> Packing:
        return Packing(self._space)

    @cached_property
    def _index(self) -> KeyIndex:
        index = KeyIndex(len(self._packing.words))
        index.add(self._cleared(self._space.encode(self._mdp.features)))
        return index
