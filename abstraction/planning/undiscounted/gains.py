"""Whether the end components of a Markov chain gain or lose in the long run."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import scipy.sparse as sp

from abstraction.core import Tabular
from abstraction.planning.methods.table import Table
from abstraction.planning.undiscounted.end_components import end_components
from abstraction.runtime import Bools, Floats, Ints, UnboundedValueError, interruptibly, uncounted


class EndlessReward(Exception):
    """From `state`, play can go on for ever in a way whose rewards have no finite total."""

    def __init__(self, state: int, cause: str) -> None:
        self.state, self.cause = state, cause


@contextmanager
def naming_states(mdp: Tabular) -> Iterator[None]:
    """Turns an `EndlessReward` into the error that users see."""
    try:
        yield
    except EndlessReward as endless:
        state = mdp.describe_state(endless.state)
        raise UnboundedValueError(f"From {state}, {endless.cause}. Give a discount below 1 or a horizon.") from None


GAINS = "an end component pays more than it costs, so the value is unbounded"
LOSES = "no policy ends the episode or stops paying, so the value is unbounded or has no limit"
SWINGS = "an end component pays and costs by turns for ever, so the total reward has no limit"


def gain_signs(chain: Table) -> tuple[Bools, Ints]:
    """Returns the states in end components, and for each state the sign of its mean reward, 0 within round-off."""
    labels, inside = end_components(chain, np.ones(chain.n_states, bool))
    pays, costs = (np.bincount(labels, side & inside)[labels] > 0 for side in (chain.rewards > 0, chain.rewards < 0))
    signs = pays.astype(np.int64) - costs
    if len(mixed := np.flatnonzero(pays & costs)):
        signs[mixed] = _mixed_signs(chain, mixed, labels[mixed])
    return inside, signs


def _mixed_signs(chain: Table, states: Ints, labels: Ints) -> Floats:
    """Solve h + g = r + Ph with h = 0 at one state of each component, whose unknown is then the mean reward g."""
    with uncounted():
        from scipy.sparse.linalg import gmres, spsolve

    _, anchors, part = np.unique(labels, return_index=True, return_inverse=True)
    count, rewards, free = len(states), chain.rewards[states], np.ones(len(states))
    free[anchors] = 0
    steps = sp.eye_array(count) - chain.moves()[states][:, states]
    means = sp.csr_array((np.ones(count), (np.arange(count), anchors[part])), (count, count))
    matrix = sp.csr_array(steps @ sp.diags_array(free) + means)
    # A large chain that mixes fast would fill its factors in.
    unknowns, unsolved = gmres(matrix, rewards, rtol=1e-14, maxiter=20) if count > 2000 else (rewards, 1)
    unknowns = interruptibly(lambda: np.atleast_1d(spsolve(matrix, rewards))) if unsolved else unknowns
    doubts = np.zeros(len(anchors))  # The error of g is a mean of the residuals.
    noise = chain.noise(1.0) * (np.abs(unknowns) + np.abs(rewards))
    np.maximum.at(doubts, part, np.abs(rewards - matrix @ unknowns) + noise)
    return np.where(np.abs(unknowns[anchors]) > doubts, np.sign(unknowns[anchors]), 0.0)[part]
