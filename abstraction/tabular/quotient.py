"""The abstract MDP: rewards, ends and block probabilities averaged over each block with weights.

A block offers the actions that are legal in all its states, and starts with the summed probability of its states.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import count_blocks, first_members, throughout
from abstraction.core import Tabular
from abstraction.runtime import Bools, Floats, InputError, Ints, Records, as_floats, frozen, interruptibly, pd, records

if TYPE_CHECKING:
    from abstraction.tabular.mdp import MDP


def checked_weights(weights: Any, mdp: Tabular) -> Floats | None:
    """A weight per state, or per state and action; None is uniform."""
    if weights is None:
        return None
    array = as_floats(weights, "weights")
    if array.shape not in ((mdp.n_states,), mdp.rewards.shape):
        raise InputError(
            f"`weights` has shape {array.shape}; give {(mdp.n_states,)}, one per state, "
            f"or {mdp.rewards.shape}, one per state and action."
        )
    if (bad := ~(np.isfinite(array) & (array >= 0))).any():
        state = int(np.argwhere(bad)[0, 0])
        raise InputError(
            f"`weights` gives {mdp.describe_state(state)} {array[bad][0]}; give a finite number from 0 up."
        )
    return frozen(array)


def shares(mdp: Tabular, labels: Ints, weights: Floats | None) -> Floats:
    """The weights as (S, A), scaled to sum to 1 in each block. A block with no weight at all is uniform."""
    table = (1 / np.bincount(labels))[labels, None]
    if weights is not None:
        given = weights.reshape(len(labels), -1) / (weights.max() or 1.0)
        totals = np.column_stack([np.bincount(labels, column) for column in given.T])[labels]
        table = np.divide(given, totals, out=np.repeat(table, given.shape[1], axis=1), where=totals > 0)
    return np.broadcast_to(table, mdp.rewards.shape)


def pair_rows(states: Ints, n_actions: int) -> Ints:
    """The rows of the transition table that belong to these states."""
    return (states[:, None] * n_actions + np.arange(n_actions)).ravel()


def into_blocks(table: sp.csr_array, labels: Ints) -> sp.csr_array:
    """`table` with each successor replaced by its block. It shares the probabilities, and a row may repeat a block."""
    entries = (table.data, labels.astype(np.int32)[table.indices], table.indptr)
    return sp.csr_array(entries, shape=(table.shape[0], count_blocks(labels)))


def averaging(labels: Ints, pair_shares: Floats) -> sp.csr_array:
    """The (B·A, S·A) matrix that averages ground pairs into abstract pairs."""
    n_pairs, n_actions = pair_shares.size, pair_shares.shape[1]
    entries = (pair_shares.flatten(), pair_rows(labels, n_actions).astype(np.int32), np.arange(n_pairs + 1, dtype="i4"))
    matrix = sp.csc_array(entries, shape=(count_blocks(labels) * n_actions, n_pairs))
    matrix.eliminate_zeros()
    return matrix.tocsr()


def averaged_mdp(mdp: MDP, labels: Ints, weights: Floats | None, features: pd.DataFrame | Records) -> MDP:
    """The abstract MDP of any partition."""
    if len(features) == mdp.n_states:
        return representative_mdp(mdp, labels, features)
    legal = throughout(labels, mdp.available)
    if (stuck := ~legal.any(axis=1)).any():
        state = int(np.argmax(labels == stuck.argmax()))
        raise InputError(
            f"No action is legal throughout the block of {mdp.describe_state(state)}, so there is no abstract MDP; "
            "split that block, or keep a feature on which the legal actions depend."
        )
    mean = averaging(labels, shares(mdp, labels, weights) * legal[labels])
    rewards, ends = ((mean @ part.ravel()).reshape(legal.shape) for part in (mdp.rewards, mdp.ends))
    moves = interruptibly(lambda: mean @ into_blocks(mdp.transitions, labels), mdp.transitions.nnz)
    return _over_blocks(mdp, labels, moves, rewards, features, legal, np.minimum(ends, 1))


def representative_mdp(mdp: MDP, labels: Ints, features: pd.DataFrame | Records) -> MDP:
    """The abstract MDP in which each block behaves as its first state: the average, where its states are alike."""
    if len(features) == mdp.n_states and (labels[1:] > labels[:-1]).all():
        return _over_blocks(mdp, labels, mdp.transitions, mdp.rewards, features, mdp.available, mdp.ends)
    first = first_members(labels)
    moves = into_blocks(mdp.transitions[pair_rows(first, mdp.n_actions)], labels)
    moves.sum_duplicates()
    return _over_blocks(mdp, labels, moves, mdp.rewards[first], features, mdp.available[first], mdp.ends[first])


def numbered_blocks(n_blocks: int) -> Records:
    """The features of an abstract MDP whose blocks have no names."""
    return records(block=np.arange(n_blocks))


def _over_blocks(
    mdp: MDP,
    labels: Ints,
    moves: sp.csr_array,
    rewards: Floats,
    features: pd.DataFrame | Records,
    legal: Bools,
    ends: Floats,
) -> MDP:
    start = np.bincount(labels, mdp.start).astype(float, copy=False)
    return mdp.trusted(moves, rewards, mdp.discount, features, mdp.actions, legal, ends, start, mdp.horizon)
