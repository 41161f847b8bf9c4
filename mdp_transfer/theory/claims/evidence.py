"""How often the tests on a log call a feature relevant that is not."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from abstraction import estimate_model
from abstraction.learning import LEVEL, Estimate
from mdp_transfer.theory.claims.stating import claim
from mdp_transfer.theory.conjectures.claim import nontrivial, require

_BATCH = 100


def null_log(seed: int) -> Estimate:
    """Returns a log in which only `x` may matter. Its length, policy, rewards and kinds of noise are drawn."""
    rng = np.random.default_rng(seed)
    n, n_actions, size = int(rng.choice([100, 300, 1000, 3000])), int(rng.integers(1, 5)), int(rng.choice([1, 3, 12]))
    actions = rng.choice(n_actions, n + 1, p=rng.dirichlet(np.full(n_actions, 3)))
    x = np.r_[0, np.cumsum(actions + rng.integers(2, size=n + 1))[:-1]] % size
    kinds: list[Callable[[int], Any]] = [
        lambda k: rng.integers(k, size=n + 1),  # Drawn afresh.
        lambda k: np.cumsum(rng.random(n + 1) < 0.02) % k,  # Drifting slowly.
        lambda k: np.r_[0, np.cumsum(actions)[:-1]] % k,  # Driven by the actions.
        lambda k: np.where(rng.random(n + 1) < 0.5, x % k, 0),  # A blurred copy of x.
        lambda k: 1 * (rng.random(n + 1) < 0.01),  # Rare.
    ]
    noise = {f"noise{i}": kinds[rng.integers(5)](rng.choice([2, 3, 10])) for i in range(rng.integers(1, 6))}
    means = rng.random((size, n_actions))[x, actions][:n]
    rewards = [rng.random(n) < means, rng.random(n) < means / 20, rng.normal(4 * means), means + rng.standard_cauchy(n)]
    states, numbers = np.unique(np.column_stack([x, *noise.values()]), axis=0, return_inverse=True)
    steps = numbers[:-1], actions[:n], rewards[rng.integers(4)], numbers[1:], rng.random(n) < rng.choice([0, 0.01, 0.2])
    return estimate_model(*steps, discount=0.9, features=pd.DataFrame(states, columns=["x", *noise]))


@cache
def is_false_alarm(seed: int) -> bool:
    """Returns whether the tests on `null_log(seed)` call any of its noise relevant."""
    return bool((null_log(seed).evidence().set_index("feature")["verdict"].drop("x") == "relevant").any())


@claim("Ours", batch=st.integers(0, 9))
def false_relevance(batch: int) -> None:
    """The tests on a log call any irrelevant feature relevant with probability at most 5%: here, in 10 × 100 logs.

    Assumes: the features that matter are in the log and pass their tests, and make the outcomes Markov.
    """
    alarms = [seed for seed in range(batch * _BATCH, (batch + 1) * _BATCH) if is_false_alarm(seed)]
    nontrivial(True)
    require(len(alarms) <= LEVEL * _BATCH, f"noise is called relevant in null_log(seed) for the seeds {alarms}")
