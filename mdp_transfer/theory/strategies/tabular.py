"""Tabular models with no planted structure, and small changes to a model."""

from typing import Unpack

import numpy as np
from hypothesis import strategies as st

from abstraction import MDP
from mdp_transfer.theory.oracles import moves
from mdp_transfer.theory.strategies.sketches import Options, sketches, tidy, whole_numbers


def mdps(**options: Unpack[Options]) -> st.SearchStrategy[MDP]:
    """Returns a strategy for small MDPs with whole rewards from −2 to 4, and at most two outcomes of a step,
    with probabilities in quarters.

    Args:
        options: `min_states=2`, `max_states=5`, `min_actions=2` and `max_actions=3` bound the size.
            `discounts=(0.5, 0.9, 0.75)` and `horizons=(None,)` are the values to choose from. With `ends=True` some
            models have steps that end the episode, and with `illegal=True` some have illegal actions.
    """
    return sketches(**options).map(lambda sketch: sketch.model(sketch.moves(), sketch.reward, sketch.legal))


@st.composite
def perturbed(draw: st.DrawFn, mdp: MDP, size: float = 0.1) -> MDP:
    """Returns a strategy for `mdp` with each reward moved by up to `size`, and up to `size` of each step's
    probability sent elsewhere."""
    shape = mdp.rewards.shape
    shifts, strays = draw(whole_numbers(shape, -2, 2)), draw(whole_numbers(shape, 0, 2 * mdp.n_states))
    share = size * (strays > 0) / (1 + strays % 2)
    elsewhere = np.eye(mdp.n_states)[(strays - 1) // 2]
    return mdp.replace(
        transitions=tidy((1 - share)[..., None] * moves(mdp) + share[..., None] * elsewhere),
        rewards=tidy(mdp.rewards + size * shifts / 2),
        ends=tidy((1 - share) * mdp.ends),
    )
