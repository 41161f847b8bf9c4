"""Whether the loops of a Markov chain gain or lose in the long run."""

import numpy as np
import scipy.sparse as sp

from abstraction.planning.methods.linear import Equations
from abstraction.planning.methods.table import Table
from abstraction.planning.undiscounted.loops import find_loops
from abstraction.runtime import Bools, ConvergenceError, Floats, Ints

_ATTEMPTS = 20


class EndlessReward(Exception):
    """From `state`, play can go on for ever in a way whose rewards have no finite total."""

    def __init__(self, state: int, cause: str) -> None:
        self.state, self.cause = state, cause


GAINS = "a loop pays more than it costs, so the value is unbounded"
LOSES = "no policy ends the episode or stops paying, so the value is unbounded or has no limit"
SWINGS = "a loop pays and costs by turns for ever, so the total reward has no limit"


def loop_signs(chain: Table) -> tuple[Bools, Ints]:
    """Which states are in loops, and for each the sign of its loop's mean reward, 0 if that is within round-off."""
    labels, inside = find_loops(chain, np.ones(chain.n_states, bool))
    pays, costs = (np.bincount(labels, side & inside)[labels] > 0 for side in (chain.rewards > 0, chain.rewards < 0))
    signs = pays.astype(np.int64) - costs
    if len(mixed := np.flatnonzero(pays & costs)):
        signs[mixed] = _mixed_signs(chain, mixed, labels[mixed])
    return inside, signs


def _mixed_signs(chain: Table, states: Ints, labels: Ints) -> Floats:
    """Solve h + g = r + Ph with h = 0 at one state of each loop, whose unknown is then the mean reward g."""
    _, anchors, loop = np.unique(labels, return_index=True, return_inverse=True)
    count, rewards, free = len(states), chain.rewards[states], np.ones(len(states))
    free[anchors] = 0
    steps = sp.eye_array(count) - chain.moves()[states][:, states]
    means = sp.csr_array((np.ones(count), (np.arange(count), anchors[loop])), (count, count))
    matrix, equations, unknowns = sp.csr_array(steps @ sp.diags_array(free) + means), Equations(), np.zeros(count)
    for _ in range(_ATTEMPTS):
        unknowns = equations.solve(matrix, rewards, unknowns, 0.0, np.inf)
        sizes, doubts = np.zeros((2, len(anchors)))
        np.maximum.at(sizes, loop, np.abs(unknowns) + np.abs(rewards))
        np.maximum.at(doubts, loop, np.abs(rewards - matrix @ unknowns))  # The error of g is a mean of these.
        gains, noise = unknowns[anchors], chain.noise(1.0) * sizes
        clear = np.abs(gains) > doubts + noise
        if (clear | (doubts <= noise)).all():
            return np.where(clear, np.sign(gains), 0.0)[loop]
    raise ConvergenceError("The mean reward of a loop could not be found. Give a horizon or a discount below 1.")
