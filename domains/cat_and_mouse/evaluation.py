"""Long evaluations of Cat-and-Mouse policies, on many compiled games at once."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from abstraction import InputError
from abstraction.learning import checked_numbers
from abstraction.runtime import Floats, Ints, checked_count, report
from domains.cat_and_mouse.rules import ACTIONS, Games

_WARM_UP = 40  # Steps left out of each game: no catch is likely just after a start.


def chase(offsets: ArrayLike) -> Ints:
    """The near-optimal baseline: move toward the mouse along the larger offset. Takes one observation or many."""
    x, y = np.asarray(offsets).T
    return np.asarray(np.where(np.abs(x) > np.abs(y), 2 + (x > 0), y > 0))


def average_reward(policy: Callable[[Floats], ArrayLike] | None, steps: int = 1_000_000, seed: int = 0) -> float:
    """The reward per step of a policy that maps (n, 2) observations to n actions; None is the random policy."""
    n_games = max(math.isqrt(checked_count(steps, "steps")) // 2, 1)
    games = Games(n_games, np.random.default_rng(checked_count(seed, "The seed", least=0)))
    length, total = -(-steps // n_games), 0.0
    for step in range(-_WARM_UP, length):
        chosen = games.rng.integers(len(ACTIONS), size=n_games) if policy is None else policy(games.offsets())
        if np.shape(chosen) != (n_games,):
            raise InputError(
                f"The policy gave shape {np.shape(chosen)} for {n_games} observations; give an action each."
            )
        total += games.step(checked_numbers(chosen, "action", len(ACTIONS))).sum() * (step >= 0)
        report("Evaluating on Cat-and-Mouse", max(step, 0), length)
    return float(total / (length * n_games))
