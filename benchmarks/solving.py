"""`solve` beside QuantEcon, mdpsolver and Storm, each at the best setting that we found for it.

Every answer is verified against a much tighter solution, whose own residuals are checked with SciPy. Loading a model
is not timed on either side. Give words as arguments to run only the cases whose names hold one of them.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import domains
from abstraction import MDP, solve
from benchmarks import models
from benchmarks.harness import Row, best_time, in_fresh_process, main, mean_ratio, threads, verify

TOLERANCE = 1e-6
Solver = Callable[[], Any]


def quantecon(mdp: MDP, sweeps: int, method: str = "modified_policy_iteration") -> Solver:
    from quantecon.markov import DiscreteDP

    moves, rewards = _with_sink(mdp, mdp.ends.ravel()) if mdp.ends.any() else (mdp.transitions, mdp.rewards.ravel())
    states, actions = np.divmod(np.arange(len(rewards)), mdp.n_actions)
    problem = DiscreteDP(rewards.copy(), sp.csr_matrix(moves, copy=True), mdp.discount, states, actions)
    # Its values are within half of epsilon, unless it meets its cap on iterations.
    return lambda: problem.solve(method, epsilon=2 * TOLERANCE, max_iter=10**7 if sweeps else 250, k=sweeps).v[
        : mdp.n_states
    ]


def mdpsolver(mdp: MDP) -> Solver:
    import mdpsolver as library

    def nested(entries: Any) -> list[Any]:
        flat, starts = entries.tolist(), mdp.transitions.indptr.tolist()
        rows = [flat[starts[row] : starts[row + 1]] for row in range(mdp.rewards.size)]
        return [rows[first : first + mdp.n_actions] for first in range(0, len(rows), mdp.n_actions)]

    problem, moves = library.model(), mdp.transitions
    problem.mdp(
        mdp.discount, mdp.rewards.tolist(), tranMatProbs=nested(moves.data), tranMatColumns=nested(moves.indices)
    )

    def run() -> Any:
        problem.solve(algorithm="mpi", tolerance=TOLERANCE, parallel=False)
        return np.array(problem.getValueVector())

    return run


def storm(mdp: MDP) -> Solver:
    """Storm maximises the total of rewards that are not negative, so the discount becomes a chance to stop."""
    import stormpy

    moves, rewards = _with_sink(mdp, np.full(mdp.rewards.size, 1 - mdp.discount), mdp.discount)
    entries, size = moves.tocoo(), mdp.n_states + 1
    matrix = stormpy.datastructures.SparseMatrixBuilder[float](
        rows=len(rewards), columns=size, entries=entries.nnz, has_custom_row_grouping=True, row_groups=size
    )
    groups = (mdp.n_actions * np.arange(size)).tolist()
    matrix.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
    labels = stormpy.models.StateLabeling(size)
    for name in "init", "stopped":
        labels.add_label(name)
    labels.set_states("init", stormpy.datastructures.BitVector(size, True))
    labels.add_label_to_state("stopped", size - 1)
    paid = {"paid": stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())}
    problem = stormpy.models.SparseMdp[float](
        stormpy.models.SparseModelComponents[float](matrix.build(), labels, reward_models=paid)
    )
    settings, formula = stormpy.environments.Environment(), stormpy.parse_properties('Rmax=? [F "stopped"]')[0]
    settings.solver().min_max().method = stormpy.environments.MinMaxMethod.TOPOLOGICAL
    step = stormpy.Rational(f"1/{round(mdp.discount / (TOLERANCE * (1 - mdp.discount)))}")
    for solver in settings.solver().native(), settings.solver().min_max():
        solver.relative_termination_criterion, solver.precision = False, step
    return lambda: stormpy.model_checking(problem, formula, environment=settings).get_finite_value_vector()[:-1]


def _with_sink(mdp: MDP, to_sink: Any, kept: float = 1.0) -> tuple[Any, Any]:
    """The rows with one more state, which has one action, stays put and pays nothing."""
    moves = sp.hstack([kept * mdp.transitions, sp.csr_array(to_sink[:, None])])
    stays = sp.csr_array(([1.0], ([0], [mdp.n_states])), (1, mdp.n_states + 1))
    return sp.vstack([moves, stays], format="csr"), np.append(mdp.rewards, 0.0)


PEERS: dict[str, Callable[[MDP], Solver]] = {
    **{f"QuantEcon k={sweeps}": partial(quantecon, sweeps=sweeps) for sweeps in (2, 5, 10)},
    "QuantEcon PI": partial(quantecon, sweeps=0, method="policy_iteration"),
    "mdpsolver": mdpsolver,
    "Storm": storm,
}
_QUANTECON = ["QuantEcon k=2", "QuantEcon k=5", "QuantEcon k=10"]

# Each model races the tools that come near to winning on it; the argument "every-peer" runs all three on every model.
LARGE: dict[str, tuple[Callable[[], MDP], list[str]]] = {
    "random, 2e5 states, γ .95": (lambda: models.random_model(200_000), _QUANTECON),
    "random, 2e5 states, γ .999": (lambda: models.random_model(200_000).replace(discount=0.999), _QUANTECON),
    "500×500 grid": (lambda: models.corner_grid(500), ["Storm"]),
    "20-bit counter": (lambda: models.counter(20), _QUANTECON),
    "chain of 1e5 states": (lambda: models.chain(100_000), ["Storm", "QuantEcon k=10"]),
}
SMALL: dict[str, Callable[[], MDP]] = {
    "Taxi": lambda: domains.load("gym:Taxi-v4", discount=0.99).listed(),
    "10 states": lambda: models.random_model(10),
}


def race(case: str, mdp: MDP, peers: list[str], at_least: float, repeats: int) -> Row:
    truth = solve(mdp, TOLERANCE / 100).v
    residual = (mdp.rewards + mdp.discount * (mdp.transitions @ truth).reshape(mdp.rewards.shape)).max(axis=1) - truth
    verify(np.abs(residual).max() <= TOLERANCE / 50 * (1 - mdp.discount), f"the reference for {case}")

    def timed(name: str, solver: Solver, repeats: int = repeats) -> float:
        seconds, values = best_time(solver, repeats)
        verify(np.abs(values - truth).max() <= 1.05 * TOLERANCE, f"{name} on {case}")
        return seconds

    # mdpsolver starts from its last answer, so only its first run counts.
    theirs, peer = min((timed(name, PEERS[name](mdp), 1 if name == "mdpsolver" else repeats), name) for name in peers)
    ours = timed("solve", lambda: solve(mdp).v)
    with threads(2):
        note = f"two threads: {timed('solve', lambda: solve(mdp).v):.3g} s"
    return Row("solve", case, ours, peer=peer, theirs=theirs, at_least=at_least, note=note)


def peak_over_table(n_states: int) -> tuple[float, float]:
    """The megabytes of a model's transition table and rewards, and the most that `solve` takes beside the model."""
    import tracemalloc

    mdp = models.chain(n_states)
    moves = mdp.transitions
    tracemalloc.start()
    verify(abs(solve(mdp).v[-1] - 100) <= TOLERANCE, "the long chain")
    parts = (moves.data, moves.indices, moves.indptr, mdp.rewards, mdp.ends, mdp.available)
    return sum(part.nbytes for part in parts) / 1e6, tracemalloc.get_traced_memory()[1] / 1e6


def rows() -> Iterator[Row]:
    words = [word for word in sys.argv[1:] if word != "every-peer"]

    def wanted(case: str) -> bool:
        return not words or any(word in case for word in words)

    for name in "QuantEcon k=5", "QuantEcon PI":
        PEERS[name](models.random_model(10))()
    large = []
    for case, (make, peers) in LARGE.items():
        if wanted(case):
            mdp, peers = make(), [*_QUANTECON, "mdpsolver", "Storm"] if "every-peer" in sys.argv else peers
            for name, model in (case, mdp), (f"{case}, shuffled", models.shuffled(mdp)):
                large.append(race(name, model, peers, 2, 5))
                yield large[-1]
    if not words:
        yield mean_ratio(large, 3)
    for case, make in SMALL.items():
        if wanted(case):
            yield race(case, make(), [*_QUANTECON, "QuantEcon PI"], 1, 100)
    if wanted(case := "memory for 1e7 states"):
        table, taken = in_fresh_process(peak_over_table, 10_000_000)[1]
        yield Row("solve", case, 1 + taken / table, "x the model", at_most=3, note=f"the model is {table:,.0f} MB")


if __name__ == "__main__":
    main(rows)
