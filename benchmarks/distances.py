"""The bisimulation metric, against exact transport for each pair with POT."""

from collections.abc import Iterator

import numpy as np

from abstraction import distances, solve
from benchmarks import models
from benchmarks.harness import Row, best_time, in_fresh_process, main, verify
from tests.abstraction.metric.by_pot import distances_by_pot


def _large(n_states: int) -> tuple[float, float]:
    """The seconds for a random model, and the most by which a gap in value passes its distance."""
    distances(models.random_model(5))
    mdp = models.random_model(n_states).replace(discount=0.9)
    seconds, d = best_time(lambda: distances(mdp), repeats=1)
    v = solve(mdp).v
    return seconds, float((np.abs(v[:, None] - v) - d).max())


def rows() -> Iterator[Row]:
    distances(models.random_model(5))
    distances_by_pot(models.random_model(5).replace(discount=0.5))
    cases = {
        "random, 200 states, γ .9": models.random_model(200),
        "10×10 grid, shuffled, γ .9": models.shuffled(models.corner_grid(10)),
        "random, 40 states, nearly dense, γ .9": models.random_model(40, n_successors=100),
    }
    for case, model in cases.items():
        mdp = model.replace(discount=0.9)
        ours, d = best_time(lambda mdp=mdp: distances(mdp))
        theirs, reference = best_time(lambda mdp=mdp: distances_by_pot(mdp, tol=1e-6), repeats=1)
        # POT's sweeps rise to the metric and stop within 1e-6 of it, so its answer is checked as it stands.
        gap = np.abs(d - reference).max()
        verify(gap <= 1e-6, f"{case}: the two metrics differ by {gap:.2g}")
        target = 20 if mdp.n_states == 200 else None
        yield Row("distances", case, ours, peer="POT", theirs=theirs, at_least=target, note=f"agree to {gap:.1e}")
    megabytes, (seconds, excess) = in_fresh_process(_large, 2000)
    verify(excess <= 3e-6, "a gap in value passes its distance")
    yield Row("distances", "random, 2,000 states, γ .9", seconds, note=f"peak {megabytes:.0f} MB")


if __name__ == "__main__":
    main(rows)
