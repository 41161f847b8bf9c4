"""The sampled error of a soft map, and its gradient.

For a step (s, a, r, s'), ε_T = f_s·T'_a − f_s' and ε_R = f_s·R'_a − r. The error is the mean of ‖ε_T‖² + w·ε_R².
Steps that share s and a are averaged before squaring, which removes the bias that one sample has toward smooth maps.
After an end f_s' is 0; if the source has no ends to match it with, such a step counts for its reward alone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, InputError
from abstraction.runtime import Floats, Ints
from softhom.experience.encoding import Linear, Tabular

_BLURRED = 0.8  # The rest passes unblurred, so that every map stays within reach.


class SourceTables:
    """A source as the objective reads it. Rewards run from 0 to 1; a map uses only the `usable` states."""

    def __init__(self, source: MDP) -> None:
        self.usable = np.asarray(source.available.all(axis=1))
        if not self.usable.any():
            raise InputError("No source state offers every action; give a source with the target's actions.")
        rewards = source.rewards[self.usable]
        self.rewards = (source.rewards - rewards.min()) / (np.ptp(rewards) or 1)
        self.share_at_lowest = float(np.mean(rewards == rewards.min()))
        self.moves = [source.transitions[action :: source.n_actions] for action in range(source.n_actions)]
        self.inflows = [sp.csr_array(moves.T) for moves in self.moves]
        self.has_ends = bool(source.ends.any())

    def reward_range(self, rewards: Floats) -> tuple[float, float]:
        """Returns the target's rewards that stand for the source's lowest and highest.

        Where the source mostly pays its lowest, that is matched with a typical low reward, so noise does not move it.
        """
        low, high = float(np.quantile(rewards, self.share_at_lowest / 2, method="lower")), float(rewards.max())
        return (low if low < high else float(rewards.min())), high


def smoother(source: SourceTables, encoding: Linear | Tabular) -> Callable[[Floats], Floats]:
    """Returns a symmetric blur of weights over neighbouring source states.

    Learning blurred weights favours maps under which like states have like weights, which fills in where samples are
    few. A tabular map is meant to be sharp, and is left alone.
    """
    from scipy.sparse.csgraph import laplacian

    if isinstance(encoding, Tabular):
        return np.array
    links: Any = sum(source.moves[1:] + source.inflows, source.moves[0]) / (2 * len(source.moves))
    roughness: Any = laplacian(links)
    blur: Any = sp.eye_array(len(source.usable)) - sp.csr_array(roughness) / max(2 * roughness.diagonal().max(), 1)

    def smoothed(weights: Floats) -> Floats:
        blurred = weights
        for _ in range(4):
            blurred = blur @ blurred
        return _BLURRED * blurred + (1 - _BLURRED) * weights

    return smoothed


def softmax(weights: Floats, features: Any, usable: Any) -> Floats:
    """Returns the map as an (X, n) array: a column for each row of `features`."""
    logits = np.ascontiguousarray(weights @ features.T)
    logits[~usable] = -np.inf
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return logits


@dataclass(frozen=True)
class _Tries:
    """The steps that took one action, gathered by their observation."""

    states: Ints
    shares: Floats
    moving_shares: Floats
    rewards: Floats
    arrivals: sp.csr_array


class Objective:
    """The error as a function of the weights θ (X, k), for steps between the rows of `features`; −1 is an end."""

    def __init__(
        self,
        source: SourceTables,
        features: Any,
        states: Ints,
        actions: Ints,
        rewards: Floats,
        arrivals: Ints,
        reward_weight: float,
    ) -> None:
        self.source, self.features, self.reward_weight, self.tries = source, features, reward_weight, []
        for action in range(len(source.moves)):
            taken = np.flatnonzero(actions == action)
            origins, groups, counts = np.unique(states[taken], return_inverse=True, return_counts=True)
            going = arrivals[taken] >= 0
            moving = counts if source.has_ends else np.bincount(groups[going], minlength=len(origins))
            places = (groups[going], arrivals[taken][going])
            onward = sp.csr_array((1 / moving[groups[going]], places), shape=(len(origins), features.shape[0]))
            means = np.bincount(groups, rewards[taken], len(origins)) / counts
            self.tries.append(_Tries(origins, counts / len(states), moving / len(states), means, onward))

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        """The error and its gradient."""
        source = self.source
        maps = np.ascontiguousarray(softmax(weights, self.features, source.usable).T)
        error, slopes = 0.0, np.zeros(maps.shape)
        for action, tries in enumerate(self.tries):
            here, pays = maps[tries.states], source.rewards[:, action]
            drift = (source.inflows[action] @ here.T).T - tries.arrivals @ maps
            surprise = here @ pays - tries.rewards
            pull, push = drift * tries.moving_shares[:, None], self.reward_weight * tries.shares * surprise
            error += np.einsum("nx,nx->", pull, drift) + push @ surprise
            slopes[tries.states] += (source.moves[action] @ pull.T).T + np.outer(push, pays)
            slopes -= tries.arrivals.T @ pull  # The paper prints a plus here.
        slopes -= np.einsum("nx,nx->n", slopes, maps)[:, None]
        slopes *= maps
        return float(error), np.asarray(2 * (self.features.T @ slopes).T)
