"""Deterministic maps, found from the bisimulation of the two models side by side, with no descent.

Under a discrete homomorphism every state is bisimilar to its image. So if some target state is bisimilar to no source
state there is none; otherwise the bisimilar states are a start that is exact unless the source has bisimilar states.
"""

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, TOLERANCE
from abstraction.runtime import Ints
from abstraction.schemes import model_labels

_FEW_STATES = 64


def bisimilar_images(target: MDP, source: MDP) -> Ints | None:
    """Returns, for each target state the first source state that is bisimilar to it, or None if some state has none."""
    if not _rewards_occur(target, source):
        return None
    first, second = source.transitions, target.transitions
    moves = sp.csr_array(
        (
            np.concatenate([first.data, second.data]),
            np.concatenate([first.indices, second.indices + source.n_states]),
            np.concatenate([first.indptr[:-1], second.indptr + first.nnz]),
        ),
        shape=(first.shape[0] + second.shape[0], source.n_states + target.n_states),
    )
    rewards, available, ends, start = (
        np.concatenate([getattr(source, part), getattr(target, part)])
        for part in ("rewards", "available", "ends", "start")
    )
    labels = model_labels(MDP.trusted(moves, rewards, 0.0, None, target.actions, available, ends, start / 2, None))
    blocks, members = np.unique(labels[: source.n_states], return_index=True)
    image = np.full(labels.max() + 1, -1)
    image[blocks] = members
    images: Ints = image[labels[source.n_states :]]
    # Side by side, a source with far larger rewards makes all of the target's look equal.
    alike = np.abs(source.rewards[images] - target.rewards).max() <= 10 * TOLERANCE * target.reward_scale
    return images if alike and images.min() >= 0 else None


def bisimilar_map(target: MDP, source: MDP) -> sp.csr_array | None:
    """Returns `bisimilar_images` as a matrix."""
    images = bisimilar_images(target, source)
    return None if images is None else deterministic(images, source.n_states)


def deterministic(images: Ints, n_source: int) -> sp.csr_array:
    """Returns the map that sends each state to its image."""
    return sp.csr_array((np.ones(len(images)), images, np.arange(len(images) + 1)), shape=(len(images), n_source))


def _rewards_occur(target: MDP, source: MDP) -> bool:
    """A quick look, which rules out most unrelated models: do a few states pay as some source state does?"""
    differences = np.abs(target.rewards[:_FEW_STATES, 0, None] - source.rewards[:, 0])
    return bool(differences.min(axis=1).max() <= 1e-6 * max(target.reward_scale, source.reward_scale))
