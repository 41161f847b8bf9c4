"""Soft maps: `least_squares` against cvxpy's solvers, what fitted maps earn beside a control, and what they cost.

python -m benchmarks.soft_maps [PART ...], where the parts are those of `rows`
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import cvxpy
import numpy as np
import pandas as pd
import scipy.sparse as sp

import domains
import gata
import softhom
from abstraction import MDP, FactoredMDP, Model, Result, Rule, Term, evaluate, learning_cost, solve
from benchmarks import textbook
from benchmarks.harness import Row, best_time, main, mean_ratio, verify
from benchmarks.models import counter, grid_pairs, random_model, room, shuffled
from mdp_transfer import transfer
from softhom.programme.reference import CANON_BACKEND, cvxpy_problem

_TIME_LIMITS = {"SCS": "time_limit_secs", "CLARABEL": "time_limit", "OSQP": "time_limit"}
_PATIENCE = 120.0
_CONTROLS = 41  # One meaningless source can score well by luck, and so can the median of a few.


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
        verify(found.objective <= reached + 1e-6 * max(reached, 1), f"{solver} found a lower objective")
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


def textbooks() -> Iterator[Row]:
    sizes = {"mountain_car": (16, 5), "pendulum": (14, 5), "tandem_queue": (15, 4), "job_search": (100, 8)}
    for name, both in (sizes | dict.fromkeys(["engine_replacement", "forest"], (300, 15))).items():
        target, source = map(getattr(textbook, name), both)
        seconds, found = best_time(partial(softhom.least_squares, target, source), repeats=2)
        peer, theirs = fastest_peer(target, source, found)
        case = f"{name}, {target.n_states} states from {source.n_states}"
        yield Row("least_squares", case, seconds, peer=peer, theirs=theirs, at_least=2)


def counters() -> Iterator[Row]:
    for bits, jitter, limit in [(16, 0.0, 0.5), (20, 0.0, 10.0), (16, 0.05, 1.0)]:
        target = counter(bits, jitter)
        seconds, found = best_time(partial(softhom.least_squares, target, counter(3)))
        verify((found.matrix.argmax(axis=1) == np.arange(2**bits) % 8).all(), "the map is not s mod 8")
        verify(found.gap <= 1e-6 * max(found.objective, 1e-3), "the gap is open")
        yield Row("least_squares", f"{bits}-bit counter{', jittered' * bool(jitter)}", seconds, at_most=limit)


def meaningless(source: MDP, seed: int) -> MDP:
    """The control: the same features and actions, but moves to random states and shuffled rewards."""
    rng, moves = np.random.default_rng(seed), source.transitions.tocoo()
    entries = moves.data, (moves.row, rng.integers(source.n_states, size=moves.nnz))
    rewards = rng.permutation(source.rewards.ravel()).reshape(source.rewards.shape)
    return source.replace(transitions=sp.csr_array(entries, shape=moves.shape), rewards=rewards)


def scorer(target: MDP) -> Callable[[Result], float]:
    """A policy's mean value, as a share of the way from random actions to the optimum."""
    uniform = target.available / target.available.sum(axis=1, keepdims=True)
    low, high = evaluate(target, uniform).v.mean(), solve(target).v.mean()
    return lambda result: float((evaluate(target, result.policy).v.mean() - low) / (high - low))


def control(target: MDP, source: MDP, score: Callable[[Result], float]) -> float:
    """The median score over meaningless sources, with the same seeds in every world."""
    return median(score(softhom.fit(target, meaningless(source, seed))) for seed in range(_CONTROLS))


def corridor(size: int) -> FactoredMDP:
    """Both ends finish the episode. The left one pays 0.3, and the right one 1."""
    steps = {"left": lambda x: np.maximum(x - 1, 0), "right": lambda x: np.minimum(x + 1, size - 1)}
    rules = [Rule("x", "x", step, action) for action, step in steps.items()]
    rewards, ends = Term("x", lambda x: 0.3 * (x == 0) + (x == size - 1)), Term("x", lambda x: x % (size - 1) == 0)
    return FactoredMDP({"x": range(size)}, list(steps), rules, [rewards], 0.95, ends=[ends])


def resolutions(world: str, *sizes: int, **options: float) -> list[MDP]:
    parameter = "size" if world in ("gridworld", "four-rooms") else "resolution"
    return [domains.load(f"{world}:{parameter}={size}", **options).listed() for size in sizes]


def drawn_grid_pairs(count: int, seed: int, sides: tuple[int, int] = (10, 100)) -> dict[str, tuple[MDP, MDP]]:
    """Rooms with random sizes, slips and goals. No goal touches a wall."""
    rng, pairs = np.random.default_rng(seed), {}

    def draw(least: int, most: int) -> tuple[str, MDP]:
        width, height = rng.integers(least, most + 1, 2).tolist()
        goal = int(rng.integers(1, width - 1)), int(rng.integers(1, height - 1))
        return f"{width}×{height}", room(width, height, goal, rng.uniform(0.05, 0.4))

    for _ in range(count):
        (ours, target), (theirs, source) = draw(*sides), draw(4, 9)
        pairs[f"{ours} from {theirs}"] = target, source
    return pairs


def _scored(case: str, target: MDP, source: MDP, at_least: float | None = None) -> Row:
    score, found = scorer(target), softhom.fit(target, source)
    return Row("fit", case, score(found), "score", at_least=at_least, note=found.method)


def _controlled(case: str, target: MDP, source: MDP, at_least: float) -> Iterator[Row]:
    yield _scored(case, target, source, at_least)
    yield Row("control", case, control(target, source, scorer(target)), "score", at_most=0.3)


def policies() -> Iterator[Row]:
    worlds = [("mountain-car", 200, 40, 0.99), ("pendulum", 121, 31, 0.99), ("savings", 500, 25, 0.99)]
    for world, fine, coarse, least in [*worlds, ("tandem-queue", 120, 15, 0.95), ("four-rooms", 19, 7, 0.9)]:
        yield from _controlled(f"{world}, {fine} from {coarse}", *resolutions(world, fine, coarse), least)
    queues, corridors = resolutions("tandem-queue", 50, 10, discount=0.95), [corridor(n).listed() for n in (200, 10)]
    yield from _controlled("tandem-queue at γ .95, 50 from 10", *queues, 0.95)
    yield from _controlled("a corridor with two goals, 200 from 10", *corridors, 0.99)
    for case, pair in drawn_grid_pairs(12, seed=2718).items():
        yield from _controlled(case, *pair, 0.97)


def limits() -> Iterator[Row]:
    """Where a map does not help, or less."""
    lakes = [domains.load(f"gym:FrozenLake{size}-v1", discount=0.99).listed() for size in ("8x8", "")]
    yield _scored("FrozenLake 8×8 from 4×4", *lakes)
    yield _scored("the source's goal at a wall", room(30, 30, (12, 17), 0.2), room(7, 7, (0, 3), 0.2))
    yield _scored("the target's goal at a wall", room(30, 30, (0, 17), 0.2), room(7, 7, (3, 3), 0.2))
    yield _scored("four rooms from an open room", *resolutions("four-rooms", 19), *resolutions("gridworld", 7))
    yield _scored("tandem-queue, 80 from 8", *resolutions("tandem-queue", 80, 8))
    yield _scored("pendulum, 41 from 15", *resolutions("pendulum", 41, 15))
    queues = (
        textbook.tandem_queue(size).replace(features=pd.DataFrame(np.ndindex(size, size), columns=["one", "two"]))
        for size in (120, 15)
    )
    yield _scored("the textbook's tandem queue at γ .998, 120 from 15", *queues)
    for case, pair in grid_pairs().items():
        yield _scored(f"{case}, without features", *(shuffled(mdp).replace(actions=list("NSEW")) for mdp in pair))


def coarsened() -> Iterator[Row]:
    sizes = {
        "mountain-car": 200,
        "pendulum": 150,
        "savings": 500,
        "tandem-queue": 150,
        "gridworld": 75,
        "four-rooms": 75,
    }
    for world, size in sizes.items():
        (target,) = resolutions(world, size)
        found, least = softhom.coarsen(target, target.n_states // 25), 0.98 if world in list(sizes)[:2] else None
        yield Row("coarsen", f"{world}, {size}", scorer(target)(found), "score", at_least=least, note=repr(found))


def costs() -> Iterator[Row]:
    """Fitting, solving the source and lifting a policy to every state, against solving a table already built."""
    coarse = {"mountain-car": 40, "pendulum": 31, "savings": 25, "tandem-queue": 15, "gridworld": 9, "four-rooms": 9}
    for world, size in coarse.items():
        for fine in (102_400,) if world == "savings" else (321, 701):
            target, source = resolutions(world, fine, size)
            ours, _ = best_time(lambda target=target, source=source: softhom.fit(target, source).policy)
            theirs, _ = best_time(partial(solve, target), repeats=2)
            yield Row(
                "fit and lift", f"{world}, {target.n_states:,} states", ours, peer="solve", theirs=theirs, at_least=10
            )


def pipeline() -> Iterator[Row]:
    for spec, size in [("mountain-car:resolution", 40), ("pendulum:resolution", 31), ("gridworld:size", 9)]:
        sources, target = [domains.load(f"{spec}={size},distractors=2")], domains.load(f"{spec}=1000,distractors=30")
        ours, found = best_time(partial(transfer, sources, target), repeats=2)
        theirs, _ = best_time(partial(_repaired, sources, target), repeats=1)
        plain = domains.load(f"{spec}=1000").listed()
        note = f"score {scorer(plain)(found.on(plain)):.3f}"
        case = f"{spec}=1000, 30 distractors"
        yield Row("transfer", case, ours, peer="GATA with repair", theirs=theirs, at_least=20, note=note)
    sources, target = (
        [domains.load("pendulum:distractors=2")],
        domains.load("pendulum:resolution=1000000,distractors=30"),
    )
    states = target.sample_start(1000, 0)
    seconds, _ = best_time(lambda: transfer(sources, target).act(states))
    yield Row("transfer", "pendulum, 10¹² relevant states", seconds, at_most=2)


def _repaired(sources: list[Model], target: Model) -> Result:
    return gata.fit(sources).solve(target)


def warm_starts() -> Iterator[Row]:
    """The steps of Q-learning from cold over those from a map, in five runs. All but the first pair were held out."""
    sizes = [("gridworld", 31, 7), ("gridworld", 41, 9), ("four-rooms", 19, 7), ("mountain-car", 60, 20)]
    sizes += [("pendulum", 41, 15), ("savings", 200, 25), ("tandem-queue", 30, 10)]
    pairs = {f"{world}, {fine} from {coarse}": resolutions(world, fine, coarse) for world, fine, coarse in sizes}
    for case, (target, source) in (pairs | drawn_grid_pairs(4, seed=31415, sides=(20, 45))).items():
        best, found = target.precise(), softhom.fit(target, source)
        junk = [softhom.fit(target, meaningless(source, seed)) for seed in range(5)]
        cold, warm, controls = (
            [learning_cost(target, initial=start, best=best, seed=seed) for seed, start in enumerate(starts)]
            for starts in ([None] * 5, [found] * 5, junk)
        )
        steps = [sum(cost.steps for cost in costs) / 5 for costs in (cold, warm, controls)]
        unfinished = [sum(cost.reached_budget for cost in costs) for costs in (cold, warm, controls)]
        note = f"the map loses {found.start_loss / abs(best.start_value):.1%}; control {steps[0] / steps[2]:.2g}x"
        note += f"; cold, warm and control runs out of budget: {unfinished}" * any(unfinished)
        least = 5 if case == next(iter(pairs)) else None
        yield Row("Q-learning", case, max(steps[1], 1), "steps", "cold", steps[0], at_least=least, note=note)
    planning = softhom.speedup(*reversed(resolutions("gridworld", 31, 7)), trials=5)
    yield Row("planning", "gridworld, 31 from 7", planning["work_speedup"].iloc[0], "x in work")


def rows() -> Iterator[Row]:
    softhom.fit(*resolutions("gridworld", 50, 5)).policy  # noqa: B018
    softhom.least_squares(counter(5), counter(3))
    for part in (peers, textbooks, counters, policies, limits, coarsened, costs, pipeline, warm_starts):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            yield from part()


if __name__ == "__main__":
    main(rows)
