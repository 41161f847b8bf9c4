"""A spot check that a user's function gives each state an answer of its own, and always the same one.

One that draws random numbers, or sums over a whole array, gives valid outcomes of a model that nobody meant.
"""

from types import FunctionType
from weakref import WeakSet

import numpy as np

from abstraction.factored.modelling.factors import Factor, Piece
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.runtime import Floats, MDPTransferError

_COPIES = 32
_checked: WeakSet[FunctionType] = WeakSet()  # Projections and copies of a model share its functions.


def check_pure(part: Factor | Piece) -> None:
    """Compare the answers for the first and last combinations of parents, asked together and in copies."""
    if not isinstance(part.function, FunctionType) or part.function in _checked:
        return
    corners = (np.array(part.space.shape(part.parents), np.int64)[:, None] - 1) * np.arange(2)
    try:
        together = _fingerprints(part.unchecked(corners))
        apart = [_fingerprints(part.unchecked(corners[:, [row] * _COPIES])) for row in range(2)]
    except MDPTransferError:  # That fault is raised where it matters.
        return
    for row in range(2):
        if not np.allclose(apart[row], together[row], rtol=1e-5, atol=1e-9):
            raise part.fault(
                "gives different answers for one state",
                "List outcomes with their probabilities, and give expected rewards, in place of drawing them. "
                "It is called on many states at once, so use np.maximum, | and sum([a, b]) for max, np.any and np.sum.",
                corners[:, row],
            )
    _checked.add(part.function)


def _fingerprints(answers: Outcomes | Floats) -> Floats:
    """A number per row, which does not depend on the order or the padding of its outcomes."""
    if not isinstance(answers, Outcomes):
        return answers
    mixed = np.tensordot(np.sqrt(np.arange(2, len(answers.codes) + 2)), answers.codes % 1009, 1)
    return np.asarray((answers.probabilities * np.cos(mixed)).sum(axis=0))
