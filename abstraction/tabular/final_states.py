"""Absorbing states that pay 0, rewritten as ends.

At discount 1 without a horizon the difference matters to anything that merges or samples states: a block that holds an
absorbing state would keep play going for ever, and a learner would never see its episode end.
"""

from typing import TYPE_CHECKING

import numpy as np

from abstraction.planning.methods.table import Table
from abstraction.planning.undiscounted.end_components import Graph

if TYPE_CHECKING:
    from abstraction.tabular.mdp import MDP


def with_ends(mdp: "MDP") -> "MDP":
    """Returns the model in which entering a state that can reach no reward ends the episode. No value changes."""
    if mdp.residuals_certify:
        return mdp
    if "_with_ends" not in vars(mdp):
        vars(mdp)["_with_ends"] = _rewritten(mdp)
    return vars(mdp)["_with_ends"] or mdp


def _rewritten(mdp: "MDP") -> "MDP | None":
    paying = mdp.rewards != 0
    if paying.any(axis=1).all():
        return None
    final = Graph(Table.of(mdp), np.flatnonzero(mdp.available)).routes(paying.ravel()) < 0
    if not (entering := final[mdp.transitions.indices]).any():
        return None
    moves = mdp.transitions.copy()
    moves.data[entering] = 0
    moves.eliminate_zeros()
    ends = np.minimum(mdp.ends + (mdp.transitions @ final).reshape(paying.shape), 1.0)
    ends[mdp.available & (np.diff(moves.indptr) == 0).reshape(paying.shape)] = 1
    ended = mdp.trusted(moves, mdp.rewards, 1.0, mdp.features, mdp.actions, mdp.available, ends, mdp.start, None)
    vars(ended)["_with_ends"] = None
    return ended
