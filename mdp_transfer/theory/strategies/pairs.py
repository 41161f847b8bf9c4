"""A target and a source with a soft homomorphism between them.

Take any stochastic F (S × X), and for each action any G (X × S) and probability λ of staying put. Then the source's
T' = λI + (1 − λ)GF and the target's T = λI + (1 − λ)FG satisfy F T' = T F, and the target's rewards are F R'.
"""

from typing import NamedTuple, Unpack

import numpy as np
from hypothesis import strategies as st

from abstraction import MDP, InputError
from abstraction.runtime import Floats, checked_count
from mdp_transfer.theory.strategies.planted import merging_labels, rewards_for
from mdp_transfer.theory.strategies.sketches import Options, Sketch, sketches, whole_numbers
from mdp_transfer.theory.strategies.tabular import perturbed


class Pair(NamedTuple):
    """Two models, and the probability that each state of the target maps to each state of the source, (S, X)."""

    target: MDP
    source: MDP
    matrix: Floats


def soft_pairs(*, common_action: bool = False, **options: Unpack[Options]) -> st.SearchStrategy[Pair]:
    """Returns a strategy for pairs whose map is an exact soft homomorphism, with a row that is really stochastic.

    Args:
        common_action: Make one action optimal in all the source states that a target state maps to. This needs a
            discount below 1 and no horizon.
        options: Those of `mdps`, apart from `illegal`. They describe the source; the target has 1 to 4 states.
    """
    checked_count(options.get("min_states", 2), "`min_states`", least=2)
    if options.get("illegal"):
        raise InputError("Soft pairs have no illegal actions; leave out `illegal`.")
    if common_action and (any(options.get("horizons", ())) or 1 in options.get("discounts", ())):
        raise InputError("A common action is planted only below discount 1 and without a horizon; leave those out.")
    rows = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11), st.integers(0, 3)), min_size=1, max_size=4)
    return _pairs(sketches(**options), rows, common_action)


def perturbed_pairs(size: float = 0.1, **options: Unpack[Options]) -> st.SearchStrategy[Pair]:
    """Returns a strategy for soft pairs whose target was then `perturbed` by up to `size`, so that the map is
    only approximate."""
    return soft_pairs(**options).flatmap(
        lambda pair: perturbed(pair.target, size).map(lambda target: pair._replace(target=target))
    )


@st.composite
def _pairs(
    draw: st.DrawFn,
    sources: st.SearchStrategy[Sketch],
    rows: st.SearchStrategy[list[tuple[int, int, int]]],
    common_action: bool,
) -> Pair:
    sketch = draw(sources)
    n_images, n_actions = sketch.reward.shape
    groups = merging_labels(sketch.block % 2) if common_action else np.zeros(n_images, int)
    images = draw(rows)
    matrix = np.zeros((len(images), n_images))
    for state, (one, other, quarters) in enumerate(images):
        group = np.flatnonzero(groups == (groups[one % n_images] if state else np.bincount(groups).argmax()))
        share = quarters / 4 if state or quarters else 0.5
        matrix[state, group[one % len(group)]] += 1 - share
        matrix[state, group[(one + 1 + other % max(len(group) - 1, 1)) % len(group)]] += share
    staying = draw(whole_numbers((n_actions, 1), 0, 3)).clip(1) / 2 - 0.5
    onward = sketch.moves(len(matrix))
    moves = staying * np.eye(n_images)[:, None] + (1 - staying) * (onward @ matrix)
    mixed = staying * np.eye(len(matrix))[:, None] + (1 - staying) * np.einsum("sx,xat->sat", matrix, onward)
    # Even in the simplest pair the source's states differ, so that the map's softness matters.
    rewards = sketch.reward + np.eye(n_images, n_actions)
    if common_action:
        gaps = sketch.reward % 3 * (np.arange(n_actions) != groups[:, None])
        rewards = rewards_for(sketch.value + np.arange(n_images), gaps, moves, sketch.discount)
    return Pair(sketch.model(mixed, matrix @ rewards), sketch.model(moves, rewards), matrix)
