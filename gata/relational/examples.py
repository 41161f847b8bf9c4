"""What a solved source teaches: states that a noisy optimal policy visits, and what each action loses there."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from abstraction import Model
from abstraction.runtime import Floats, Ints

_LONGEST = 100  # Steps in an episode that has no horizon.


class Examples(NamedTuple):
    """States of one source, each with its steps to go, its number of visits, and V* − Q* for each action."""

    source: Model
    states: pd.DataFrame
    steps_to_go: Floats
    visits: Ints
    regrets: Floats


def examples(source: Model, size: int, rng: np.random.Generator) -> Examples:
    """Returns about `size` distinct visited states in which the choice matters. An illegal action's regret is inf."""
    best = source.solve()
    model, horizon = best.model, source.horizon
    n_episodes = max(size // 8, 16)
    # Each episode has its own noise, so that the states range from the best to those of a poor policy.
    states, noise, visited = model.sample_start(n_episodes, rng), rng.random(n_episodes) ** 2, []
    for step in range(horizon or _LONGEST):
        steps_to_go = horizon and horizon - step
        q = best.action_values(states, steps_to_go)
        regrets = q.max(axis=1, keepdims=True) - q
        regrets[regrets <= 2 * best.error_bound] = 0
        visited.append((model.states(states), np.full(len(q), steps_to_go or np.inf), regrets))
        allowed = np.where((rng.random(len(q)) < noise)[:, None], np.isfinite(regrets), regrets == 0)
        after = model.step(states, (allowed * (1 + rng.random(q.shape))).argmax(axis=1), rng)
        states, noise = after.states[~after.ended], noise[~after.ended]
        if not len(noise):
            break
    tables, stages, lost = zip(*visited, strict=True)
    table: pd.DataFrame = pd.concat(tables, ignore_index=True)
    steps, regrets = np.concatenate(stages), np.concatenate(lost)
    rows = rng.permutation(np.flatnonzero(((regrets > 0) & np.isfinite(regrets)).any(axis=1)))
    keys = pd.util.hash_pandas_object(table.set_index(steps)).to_numpy()[rows]
    which = pd.factorize(keys)[0]
    which = which[np.maximum.accumulate(which) < size]
    _, firsts, visits = np.unique(which, return_index=True, return_counts=True)
    rows = rows[firsts]
    return Examples(source, table.iloc[rows].reset_index(drop=True), steps[rows], visits, regrets[rows])
