"""How long a log of a million rows takes to load, checked against the steps that were written."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import domains
from benchmarks.harness import Row, best_time, main, verify

N_STEPS = 1_000_000


def random_log(n_states: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "state": rng.integers(n_states, size=N_STEPS),
            "action": rng.choice(["up", "down", "left", "right"], N_STEPS),
            "next_state": rng.integers(n_states, size=N_STEPS),
            "reward": rng.normal(size=N_STEPS),
            "terminated": rng.random(N_STEPS) < 0.01,
        }
    )


def rows() -> Iterator[Row]:
    cases = {"500 states": (500, {}), "200,000 states, decimal commas": (200_000, {"sep": ";", "decimal": ","})}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for case, (n_states, style) in cases.items():
            log = random_log(n_states)
            log.to_csv(path, index=False, **style)
            seconds, estimate = best_time(partial(domains.read_log, path), repeats=2, budget=5)
            pairs = log.groupby(["state", "action"])["reward"]
            seen = estimate.counts > 0
            verify(np.array_equal(estimate.counts[seen], pairs.size()), f"counts differ on {case}")
            verify(np.allclose(estimate.mdp.rewards[seen], pairs.mean()), f"rewards differ on {case}")
            yield Row("read a log of a million rows", case, seconds, at_most=5)


if __name__ == "__main__":
    main(rows)
