"""Absorbing states that pay 0, rewritten as ends.

At discount 1 without a horizon the difference matters to anything that merges or samples states: a block that holds an
absorbing state would keep play going for ever, and a learner would never see its episode end.
"""

from typing import TYPE_CHECKING

import numpy as np

from abstraction.planning.methods.components import layers
from abstraction.planning.methods.table import table_of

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
    paying, moves = np.zeros(mdp.n_states, bool), mdp.transitions
    paying[np.flatnonzero(mdp.rewards) // mdp.n_actions] = True
    if paying.all():
        return None
    final = ~layers(table_of(mdp), paying).reached()
    if not len(entering := np.flatnonzero(final[moves.indices])):
        return None
    rows, ends, moves = moves.indptr.searchsorted(entering, "right") - 1, mdp.ends.copy(), moves.copy()
    np.add.at(ends.ravel(), rows, moves.data[entering])
    moves.data[entering] = 0
    moves.eliminate_zeros()
    ends.flat[rows] = np.where(moves.indptr[rows] == moves.indptr[rows + 1], 1.0, np.minimum(ends.flat[rows], 1.0))
    ended = mdp.trusted(moves, mdp.rewards, 1.0, mdp.features, mdp.actions, mdp.available, ends, mdp.start, None)
    vars(ended)["_with_ends"] = None
    return ended
