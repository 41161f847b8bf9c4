"""Arrays with an axis per feature, and variable elimination over sums of them."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from abstraction.factored.modelling.factors import ROWS, Piece
from abstraction.factored.modelling.space import Scope, Space
from abstraction.runtime import Floats

Reduce = Callable[..., Any]
"""A NumPy reduction, such as np.max."""


class Tensor(NamedTuple):
    """A function of the features in `scope`, which is in increasing order."""

    scope: Scope
    array: Floats

    @classmethod
    def of(cls, term: Piece) -> "Tensor":
        array = term.table().reshape(term.space.shape(term.parents))
        return cls(tuple(sorted(term.parents)), array.transpose(np.argsort(term.parents).tolist()))

    @classmethod
    def payoff(cls, term: Piece) -> "Tensor":
        """What a term adds to the reward. A condition for legality adds 0 or −inf."""
        scope, array = cls.of(term)
        return cls(scope, np.where(array != 0, 0, -np.inf) if term.role == "available" else array)

    def over(self, scope: Scope) -> Floats:
        """The array with an axis, of length 1 if need be, for each feature of a wider scope."""
        sizes = dict(zip(self.scope, self.array.shape, strict=True))
        return self.array.reshape([sizes.get(feature, 1) for feature in scope])

    def onto(self, scope: Iterable[int], reduce: Reduce) -> "Tensor":
        """With the features outside `scope` reduced away."""
        stay = set(scope)
        axes = tuple(axis for axis, feature in enumerate(self.scope) if feature not in stay)
        if not axes:
            return self
        return Tensor(tuple(feature for feature in self.scope if feature in stay), np.asarray(reduce(self.array, axes)))


def union(scopes: Iterable[Iterable[int]]) -> Scope:
    return tuple(sorted({feature for scope in scopes for feature in scope}))


def combined(space: Space, tensors: Sequence[Tensor], operation: np.ufunc = np.add) -> Tensor:
    """The sum, or the product, of some tensors."""
    if len(tensors) == 1:
        return tensors[0]
    scope = union(tensor.scope for tensor in tensors)
    ROWS.enforce(space.count(scope), "Combining these terms")
    total = np.array(operation.identity, np.float64)
    for tensor in sorted(tensors, key=lambda tensor: tensor.array.size):
        total = operation(total, tensor.over(scope))
    return Tensor(scope, np.asarray(total))


def rounding_error(features: Scope, size: float) -> float:
    """An allowance for rounding in a backup of numbers of this size, which takes a short sum for each feature."""
    return float((len(features) + 4) * np.finfo(float).eps * size)


def survival(space: Space, ends: Iterable[Tensor]) -> Tensor:
    """The probability that none of these independent ends happens."""
    return combined(space, [Tensor(end.scope, np.asarray(1 - end.array)) for end in ends], np.multiply)


def eliminated(space: Space, tensors: Iterable[Tensor], kept: Iterable[int], reduce: Reduce) -> list[Tensor]:
    """Tensors over kept features whose sum is the maximum (or minimum) of the given sum over all other features.

    This is variable elimination. The feature with the smallest neighbourhood goes first, so independent terms cost only
    their own size.
    """
    stay, done, numbers = set(kept), [], count()
    readers = defaultdict[int, dict[int, Tensor]](dict)

    def enter(tensor: Tensor) -> None:
        number, dropped = next(numbers), set(tensor.scope) - stay
        for feature in dropped:
            readers[feature][number] = tensor
        if not dropped:
            done.append(tensor)

    def size(feature: int) -> int:
        return space.count(union(tensor.scope for tensor in readers[feature].values()))

    for tensor in tensors:
        enter(tensor)
    queue = sorted((size(feature), feature) for feature in readers)
    while queue:
        known, chosen = heapq.heappop(queue)
        if not readers[chosen] or known != size(chosen):  # The entry is out of date.
            continue
        used = dict(readers[chosen])
        for number, tensor in used.items():
            for feature in set(tensor.scope) - stay:
                del readers[feature][number]
        total = combined(space, list(used.values()))
        total = total.onto([feature for feature in total.scope if feature in stay or readers[feature]], reduce)
        enter(total)
        for feature in set(total.scope) - stay:
            heapq.heappush(queue, (size(feature), feature))
    return done
