"""Policies, weights, values and partitions for a given model, or for the model of a `Planted`."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from abstraction import MDP, Model
from abstraction.runtime import Floats, Ints
from abstraction.tabular import listed
from mdp_transfer.theory.strategies.planted import Planted, merging_labels
from mdp_transfer.theory.strategies.sketches import whole_numbers


def policies(model: Model | Planted) -> st.SearchStrategy[Ints]:
    """Returns a strategy for a legal action for each state, (S,)."""
    choices = [st.sampled_from(np.flatnonzero(row).tolist()) for row in _table(model).available]
    return st.tuples(*choices).map(np.array)


def behaviours(model: Model | Planted, positive: bool = True) -> st.SearchStrategy[Floats]:
    """Returns a strategy for stochastic policies, (S, A). If `positive`, every legal action has some probability."""
    legal = _table(model).available

    def probabilities(drawn: Ints) -> Floats:
        odds = (drawn + positive) * legal
        odds = np.where(odds.any(axis=1, keepdims=True), odds, legal)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    return whole_numbers(legal.shape, 0, 2).map(probabilities)


def weights(model: Model | Planted, positive: bool = False) -> st.SearchStrategy[Ints]:
    """Returns a strategy for how much each state (S,), or each state and action (S, A), counts in its block.
    Unless `positive`, some are 0."""
    shape, least = _table(model).rewards.shape, int(positive)
    return whole_numbers(shape[:1], least, 3) | whole_numbers(shape, least, 3)


def values(model: Model | Planted) -> st.SearchStrategy[Ints]:
    """Returns a strategy for a whole number for each state, (S,)."""
    return whole_numbers((_table(model).n_states,), -4, 12)


def partitions(model: Model | Planted) -> st.SearchStrategy[Ints]:
    """Returns a strategy for labels (S,), numbered from 0, that merge some states if there are two. They need
    be in no class."""
    n_states = _table(model).n_states
    # Numbered in order of appearance, so that a search does not try one partition under several names.
    return whole_numbers((n_states,), 0, min(n_states - 1, 99)).map(lambda own: pd.factorize(merging_labels(own))[0])


def _table(model: Model | Planted) -> MDP:
    return model.mdp if isinstance(model, Planted) else listed(model)
