"""An index that numbers blocks of states which differ only in dead features, so that a search visits one of each."""

import numpy as np
from numpy.typing import NDArray

from abstraction.factored.enumeration.keys import KeyIndex, Packing
from abstraction.factored.liveness.analysis import Liveness
from abstraction.factored.liveness.orders import orders
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Codes, Scope


def cleared(liveness: Liveness, packing: Packing, keys: Codes) -> Codes:
    """Returns the keys with each dead feature set to its first value. States share a block if these are equal."""
    found = np.empty_like(keys)
    for first in range(0, len(keys), liveness.batch_size):
        states = packing.unpack(keys[first : first + liveness.batch_size])
        found[first : first + liveness.batch_size] = packing.pack(states * liveness.live(states))
    return found


def best_liveness(model: Network, kept: Scope, sample: Codes) -> tuple[Liveness, int]:
    """Returns the analysis whose order leaves the fewest blocks among a sample of keys, and their number."""
    packing, found = Packing(model.space), []
    for ranks in orders(model):
        liveness, blocks = Liveness(model, kept, ranks), KeyIndex(len(packing.words))
        blocks.add(cleared(liveness, packing, sample))
        found.append((liveness, blocks.count))
    return min(found, key=lambda pair: pair[1])


class BlockIndex:
    """Numbers blocks in the order in which they first appear, as a `KeyIndex` does states.

    A block's key is that of its first member. A cleared state may never occur, and rules may be invalid there.
    """

    def __init__(self, liveness: Liveness, packing: Packing) -> None:
        self._liveness, self._packing = liveness, packing
        self._states, self._blocks, self._members = (KeyIndex(len(packing.words)) for _ in range(3))
        self._labels = np.empty(0, np.int32)

    @property
    def keys(self) -> Codes:
        return self._members.keys

    @property
    def count(self) -> int:
        return self._members.count

    @property
    def n_seen(self) -> int:
        """The number of distinct states that were added."""
        return self._states.count

    def emptied(self) -> "BlockIndex":
        """Returns a new index of the same kind, with no blocks."""
        return BlockIndex(self._liveness, self._packing)

    def add(self, keys: Codes) -> NDArray[np.int32]:
        """Returns the number of each state's block, new or not."""
        known, numbers = self._states.count, self._states.add(keys)
        if len(fresh := self._states.keys[known:]):
            labels = self._blocks.add(cleared(self._liveness, self._packing, fresh))
            # A block is new where its number passes all those before it.
            self._members.add(fresh[labels > np.maximum.accumulate(np.append(self.count - 1, labels[:-1]))])
            if self.n_seen > len(self._labels):
                self._labels = np.resize(self._labels, 2 * self.n_seen)
            self._labels[known : self.n_seen] = labels
        return self._labels[numbers]


Index = KeyIndex | BlockIndex
