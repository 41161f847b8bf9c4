"""Maps fitted at pace 0, which lift the values of the source at its own pace.

The objective is then Σ_a ‖F − T_a F‖² plus the misses in some outputs of the states. So F is pinned where the target's
outputs stand out, and varies as little as it can along the target's moves, round walls and through doors. The less the
pins weigh, the further they reach. Source states with like outputs cannot be told apart, and are fitted as one kind.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, UnboundedValueError, precise
from abstraction.runtime import Bools, Floats, Ints
from softhom.maps.adaptation import Adaptation, with_loops
from softhom.maps.soft_map import SoftMap
from softhom.programme.descent import descend
from softhom.programme.objective import Objective, allowed_entries

PINS = (0.5, 0.15, 0.04, 0.01)

_ITERATIONS = 150


def smooth_maps(target: MDP, source: MDP, adaptation: Adaptation, weight: float, pooled: bool) -> Iterator[SoftMap]:
    """Maps pinned by rewards and ends. A step that would end the episode counts as staying put.

    `pooled` averages each source state's outputs over its actions. That suits a target whose goal is entered from a
    side that the source's has not.
    """
    adapted = adaptation.restate(source)
    ours, theirs = ([weight**0.5 * mdp.rewards, mdp.ends] for mdp in (target, adapted))
    kinds = _Kinds(np.hstack([_pooled(part, adapted) if pooled else part for part in theirs]), adapted.available)
    endless = _dynamics(with_loops(target.transitions, target.ends), target.available)
    for pin, matrix in kinds.maps(endless, np.hstack(ours), allowed_entries(endless, kinds.still)):
        yield SoftMap(target, source, matrix, adaptation, False, pin * weight, "pooled" if pooled else "smooth")


def guarded_maps(target: MDP, source: MDP, adaptation: Adaptation, weight: float) -> Iterator[SoftMap]:
    """Maps for a target with hazards, pinned by pooled rewards.

    The end of an episode is one more state, held to the kind that is worth most nearly 0, and it draws its neighbours
    that way. One-way moves are left out: a fall from beside the goal to the start does not bring the start nearer.
    """
    moves = _two_way_moves(target)
    if moves.nnz == target.transitions.nnz and not target.ends.any():
        return
    adapted = adaptation.apply(target, source)
    try:
        values = precise(adapted).v
    except UnboundedValueError:  # No map lifts anything from this source.
        return
    kinds = _Kinds(_pooled(weight**0.5 * adapted.rewards, adapted), adapted.available)
    ending = _with_end_state(moves, target)
    allowed = np.vstack([allowed_entries(target, kinds.still), np.zeros(len(kinds.sizes), bool)])
    allowed[-1, np.abs(np.bincount(kinds.labels, values) / kinds.sizes).argmin()] = True
    for pin, matrix in kinds.maps(ending, np.pad(weight**0.5 * target.rewards, [(0, 1), (0, 0)]), allowed):
        yield SoftMap(target, source, matrix[:-1], adaptation, False, pin * weight, "guarded")


class _Kinds:
    """The source's states grouped by their outputs and legal actions. `still` is the kinds at pace 0."""

    labels: Ints
    sizes: Ints

    def __init__(self, outputs: Floats, legal: Bools) -> None:
        _, members, self.labels, self.sizes = np.unique(
            np.hstack([outputs.round(9), legal]), axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        self.outputs, legal = outputs[members], legal[members]
        self.still = _dynamics(with_loops(sp.csr_array((legal.size, len(legal))), legal.astype(float)), legal)

    def maps(self, target: MDP, outputs: Floats, allowed: Bools) -> Iterator[tuple[float, Floats]]:
        """A map onto the source's states for each weight of the pins, each starting from the one before."""
        counted = np.tile(target.available, outputs.shape[1] // target.n_actions)
        matrix = allowed / allowed.sum(axis=1, keepdims=True)
        for pin in PINS:
            objective = Objective(target, self.still, pin**0.5 * outputs, pin**0.5 * self.outputs, counted, allowed)
            matrix = descend(objective, matrix, _ITERATIONS).matrix
            yield pin, (matrix / self.sizes)[:, self.labels]


def _pooled(table: Floats, mdp: MDP) -> Floats:
    """Each state's mean over its legal actions, in place of every entry."""
    return np.repeat(table.mean(axis=1, where=mdp.available, keepdims=True), mdp.n_actions, axis=1)


def _two_way_moves(mdp: MDP) -> sp.csr_array:
    """The transitions that one step can undo."""
    moves = mdp.transitions.tocoo()
    states, successors = moves.row.astype(np.int64) // mdp.n_actions, moves.col.astype(np.int64)
    kept = np.isin(states * mdp.n_states + successors, successors * mdp.n_states + states)
    return sp.csr_array((moves.data[kept], (moves.row[kept], moves.col[kept])), shape=moves.shape)


def _with_end_state(moves: sp.csr_array, mdp: MDP) -> MDP:
    """Some of the moves of `mdp`, with a last state to which its ends lead. The other moves stay put."""
    ends, last_rows = sp.csr_array(mdp.ends.reshape(-1, 1)), sp.csr_array((mdp.n_actions, mdp.n_states + 1))
    table = sp.csr_array(sp.vstack([sp.hstack([moves, ends]), last_rows]))
    legal = np.vstack([mdp.available, np.ones(mdp.n_actions, bool)])
    return _dynamics(with_loops(table, np.maximum(legal - table.sum(axis=1).reshape(legal.shape), 0)), legal)


def _dynamics(moves: sp.csr_array, legal: Bools) -> MDP:
    """A model that neither pays nor ends."""
    nothing, start = np.zeros(legal.shape), np.full(len(legal), 1 / len(legal))
    return MDP.trusted(moves, nothing, 0.0, None, tuple(range(legal.shape[1])), legal, nothing, start, None)
