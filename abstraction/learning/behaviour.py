"""Fixed behaviour policies, and how often they visit each state."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.core import Model, Result
from abstraction.learning.blocks import TabularBlocks
from abstraction.runtime import Bools, Floats, InputError, checked_probability, interruptibly, unknown
from abstraction.tabular import MDP

_DIRECT_STATES = 1000  # Past this a factorisation may fill in, so iteration is tried first.


def action_probabilities(blocks: TabularBlocks, behaviour: Any) -> Floats:
    """A fixed behaviour policy as (S, A) probabilities."""
    legal = blocks.legal[blocks.labels]
    if isinstance(behaviour, Result):
        if any((behaviour.policy_at(steps) != behaviour.policy).any() for steps in range(1, behaviour.steady_from)):
            raise InputError("The behaviour changes with the steps to go; give probabilities to use at every step.")
        mixed = behaviour.probabilities
        behaviour = np.eye(legal.shape[1])[behaviour.policy] if mixed is None else mixed
    if np.shape(behaviour) == blocks.legal.shape != legal.shape:
        behaviour = np.asarray(behaviour)[blocks.labels]
    return legal_probabilities(behaviour, legal)


def legal_probabilities(behaviour: Any, legal: Bools) -> Floats:
    """Probabilities for each row of `legal`. Illegal actions pass their share to the others, in proportion."""
    if isinstance(behaviour, str):
        if behaviour != "uniform":
            raise unknown("behaviour", behaviour, ["uniform"])
        behaviour = np.full(legal.shape[1], 1 / legal.shape[1])
    probabilities = np.asarray(behaviour)
    if probabilities.dtype.kind not in "biuf" or probabilities.shape not in (legal.shape, legal.shape[1:]):
        raise InputError(
            f"The behaviour has shape {probabilities.shape}; give probabilities for the {legal.shape[1]} actions, "
            'once, for each block or for each state, or say "uniform".'
        )
    if not ((probabilities >= 0).all() and np.allclose(probabilities.sum(axis=-1), 1, atol=1e-6)):
        raise InputError("The behaviour is not a distribution; give probabilities that sum to 1 over the actions.")
    probabilities = probabilities * legal.astype(float)
    if not (totals := probabilities.sum(axis=1, keepdims=True)).all():
        raise InputError("In some state the behaviour takes only actions that its block lacks; give it a legal one.")
    return np.asarray(probabilities / totals)


def chain(mdp: MDP, probabilities: Floats) -> sp.csr_array:
    """The state-to-state probabilities under a policy, (S, S)."""
    pairs = np.flatnonzero(probabilities)
    choice = sp.csr_array(
        (probabilities.ravel()[pairs], (pairs // mdp.n_actions, pairs)), shape=(len(probabilities), probabilities.size)
    )
    return sp.csr_array(interruptibly(lambda: choice @ mdp.transitions, mdp.transitions.nnz))


def usual_restart(model: Model) -> float:
    """Restarts that free a run from traps, yet leave it ten effective horizons on average."""
    return 0.0 if model.horizon else max(1 - model.discount, 0.01) / 10


def restart_probability(mdp: MDP, probabilities: Floats | None, restart: float | None) -> float:
    """The probability of a restart after each step. By default a fixed behaviour has none unless it can be trapped."""
    if restart is not None:
        return checked_probability(restart, "restart")
    return usual_restart(mdp) if probabilities is None or is_trapped(mdp, probabilities) else 0.0


def is_trapped(mdp: MDP, probabilities: Floats) -> bool:
    """Whether a run can reach a state from which it never comes back to all that it could reach before."""
    from scipy.sparse.csgraph import breadth_first_order, connected_components

    moves = _endless_chain(mdp, probabilities, 0.0)
    reached = breadth_first_order(moves, mdp.n_states, return_predecessors=False)[1:]
    return len(np.unique(connected_components(moves, connection="strong")[1][reached])) > 1


def state_frequencies(mdp: MDP, probabilities: Floats, restart: float) -> Floats:
    """The long-run share of steps taken in each state, for a behaviour that is not trapped."""
    from scipy.sparse.csgraph import breadth_first_order
    from scipy.sparse.linalg import spsolve

    moves = _endless_chain(mdp, probabilities, restart)
    reached = breadth_first_order(moves, mdp.n_states, return_predecessors=False)
    inflow = sp.csr_array(moves[reached][:, reached].T)
    shares = _iterated(inflow) if len(reached) > _DIRECT_STATES else None
    if shares is None:  # Count the visits between two passes through one state that recurs.
        pivot = 0 if inflow[[0]].nnz else 1
        others = np.flatnonzero(np.arange(len(reached)) != pivot)
        system = sp.csc_array(sp.eye_array(len(others)) - inflow[others][:, others])
        shares = np.ones(len(reached))
        shares[others] = interruptibly(lambda: spsolve(system, inflow[others][:, [pivot]].toarray().ravel()))
    frequencies = np.zeros(mdp.n_states)
    frequencies[reached[1:]] = np.maximum(shares[1:], 0)
    return np.asarray(frequencies / frequencies.sum())


def _iterated(inflow: sp.csr_array) -> Floats | None:
    """The stationary distribution, or None if the chain mixes too slowly to iterate."""
    shares = np.ones(inflow.shape[0])
    shares[0] = 0
    for _ in range(500):
        shares, before = 0.25 * shares + 0.75 * (inflow @ shares), shares  # Waiting breaks periodicity.
        if (np.abs(shares - before) <= 1e-13 * shares).all():
            return np.asarray(shares)
    return None


def _endless_chain(mdp: MDP, probabilities: Floats, restart: float) -> sp.csr_array:
    """The chain with one more state, the last, through which every episode begins."""
    leaving = restart + (1 - restart) * (probabilities * mdp.ends).sum(axis=1, keepdims=True)
    staying, starting = (1 - restart) * chain(mdp, probabilities), sp.csr_array(mdp.start[None])
    parts: list[list[Any]] = [[staying, sp.csr_array(leaving)], [starting, None]]
    moves = sp.csr_array(sp.block_array(parts))
    moves.eliminate_zeros()
    return moves
