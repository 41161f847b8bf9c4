"""Soft maps: `least_squares` against cvxpy's solvers, the counter at scale, and what `fit`'s policies earn.

python -m benchmarks.soft_maps [peers] [counters] [policies] [hazards] [warm_starts]
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial

import cvxpy
import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import domains
import softhom
from abstraction import MDP, solve
from benchmarks.harness import Row, best_time, main, mean_ratio, verify
from benchmarks.models import counter, grid_pairs, random_model, room
from softhom.programme.reference import CANON_BACKEND, cvxpy_problem

_TIME_LIMITS = {"SCS": "time_limit_secs", "CLARABEL": "time_limit", "OSQP": "time_limit"}
_PATIENCE = 120.0


def fastest_peer(target: MDP, source: MDP, found: softhom.SoftMap) -> tuple[str, float]:
    """The solver that first reaches our objective to four digits, and its own seconds without cvxpy's set-up."""
    name, seconds = "none in", _PATIENCE
    for solver, time_limit in _TIME_LIMITS.items():
        problem, variable = cvxpy_problem(target, source, 1.0, None)
        with warnings.catch_warnings(action="ignore"):  # A solver that runs out of time calls its answer inaccurate.
            try:
                problem.solve(solver=solver, canon_backend=CANON_BACKEND, **{time_limit: seconds})
            except cvxpy.SolverError:
                continue
        if problem.status not in ("optimal", "optimal_inaccurate") or not variable.value.max(axis=1).min() > 0:
            continue
        matrix = np.maximum(variable.value, 0)
        reached = softhom.SoftMap(target, source, matrix / matrix.sum(axis=1, keepdims=True)).objective
        verify(found.objective <= reached + 1e-8 * max(reached, 1), f"{solver} found a lower objective")
        if reached <= found.objective + 1e-4 * max(reached, 1) and problem.solver_stats.solve_time < seconds:
            name, seconds = solver, problem.solver_stats.solve_time
    return name, seconds


def peers() -> Iterator[Row]:
    pairs = {
        "12-bit counter from 3-bit": (counter(12), counter(3)),
        "13-bit counter, jittered, from 3-bit": (counter(13, jitter=0.05), counter(3)),
        "15×15 from 5×5": grid_pairs()["15×15 from 5×5"],
        "random, 500 states from 16": (random_model(500), random_model(16, seed=1)),
    }
    done = []
    for case, (target, source) in pairs.items():
        seconds, found = best_time(partial(softhom.least_squares, target, source))
        peer, theirs = fastest_peer(target, source, found)
        done.append(Row("least_squares", case, seconds, peer=peer, theirs=theirs, at_least=20))
        yield done[-1]
    yield mean_ratio(done, at_least=50)


def counters() -> Iterator[Row]:
    for bits, jitter, limit in [(16, 0.0, 0.5), (20, 0.0, 10.0), (16, 0.05, 1.0)]:
        target = counter(bits, jitter)
        seconds, found = best_time(partial(softhom.least_squares, target, counter(3)))
        verify((found.matrix.argmax(axis=1) == np.arange(2**bits) % 8).all(), "the map is not s mod 8")
        verify(found.gap <= 1e-6 * max(found.objective, 1e-3), "the gap is open")
        yield Row("least_squares", f"{bits}-bit counter{', jittered' * bool(jitter)}", seconds, at_most=limit)


def drawn_grid_pairs(count: int, seed: int) -> dict[str, tuple[MDP, MDP]]:
    """Rooms with random sizes, goals and slips; every third target has four rooms."""
    rng, pairs = np.random.default_rng(seed), {}

    def draw(least: int, most: int, walls: bool) -> tuple[str, MDP]:
        width, height = rng.integers(least, most + 1, 2).tolist()
        x, y = (int(rng.choice(np.delete(np.arange(side), [side // 2] * walls))) for side in (width, height))
        return f"{width}×{height}{' in four rooms' * walls}", room(width, height, (x, y), rng.uniform(0.05, 0.4), walls)

    for number in range(count):
        (ours, target), (theirs, source) = draw(10, 32, number % 3 == 2), draw(4, 7, False)
        pairs[f"{ours} from {theirs}"] = target, source
    return pairs


def policies() -> Iterator[Row]:
    paper = {"15×15 from 5×5, reset at the goal": tuple(domains.load(f"gridworld:size={n}").listed() for n in (15, 5))}
    for case, (target, source) in (grid_pairs() | paper | drawn_grid_pairs(12, seed=741)).items():
        planning, best = best_time(partial(solve, target))
        seconds, found = best_time(partial(softhom.fit, target, source), repeats=2)
        verify((best.v - found.evaluation.v).max() <= found.loss_bound + 1e-5, "the certificate is false")
        optimum, tried = best.v.mean(), found.candidates
        plain = tried.loc[~tried["look_ahead"], "mean_value"].max() / optimum
        least_squares = softhom.least_squares(target, source).evaluation.v.mean() / optimum
        note = (
            f"{found.method}; without the backup {plain:.2f}; least squares {least_squares:.2f}; "
            f"{seconds:.2g} s, where solve takes {planning:.2g} s"
        )
        yield Row("fit", case, found.evaluation.v.mean() / optimum, "of optimal", at_least=0.95, note=note)


def hazard_pairs(count: int, seed: int) -> dict[str, tuple[MDP, MDP]]:
    """Gymnasium's FrozenLake 8×8, lakes that it draws, and CliffWalking; all from FrozenLake 4×4."""
    targets = {name: gymnasium.make(name) for name in ("FrozenLake8x8-v1", "CliffWalking-v1")}
    for number in range(count):
        size, slippery = 6 + number, number % 4 != 3
        layout = generate_random_map(size, 0.85, seed + number)
        name = f"{size}×{size} lake{', firm' * (not slippery)}"
        targets[name] = gymnasium.make("FrozenLake-v1", desc=layout, is_slippery=slippery)
    source = domains.load("gym:FrozenLake-v1", discount=0.99).listed()
    return {name: (domains.from_gymnasium(env, discount=0.99), source) for name, env in targets.items()}


def hazards() -> Iterator[Row]:
    def share(value: float, optimum: float) -> float:
        return value / optimum if optimum > 0 else optimum / value

    for case, (target, source) in hazard_pairs(10, seed=500).items():
        found, optimum = softhom.fit(target, source), solve(target).start_value
        plain = share(found.candidates.query("not look_ahead")["value"].max(), optimum)
        note = f"{found.method}; without the backup {plain:.2f}"
        yield Row("fit, from the start", case, share(found.value, optimum), "of optimal", note=note)


def warm_starts() -> Iterator[Row]:
    pairs = {
        "8-bit counter from 3-bit": (counter(8), counter(3)),
        "9×9 from 5×5": (room(9, 9, (4, 4), 0.4), room(5, 5, (2, 2), 0.4)),
    }
    for case, (target, source) in pairs.items():
        for job, learning in [("planning", False), ("Q-learning", True)]:
            for row in softhom.speedup(source, target, trials=5, learning=learning).itertuples():
                note = f"{row.work_speedup:.3g}x in work; {row.miss_rate:.0%} missed"
                yield Row(f"{job}, {row.scheme}", case, float(row.speedup), "x", note=note)  # type: ignore[arg-type]


def rows() -> Iterator[Row]:
    softhom.fit(room(4, 4, (1, 1), 0.2), room(3, 3, (1, 1), 0.2))  # These two load every kernel.
    softhom.least_squares(counter(5), counter(3))
    for part in (peers, counters, policies, hazards, warm_starts):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            yield from part()


if __name__ == "__main__":
    main(rows)
