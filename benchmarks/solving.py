"""`solve` beside the fastest of QuantEcon (5 sweeps, 30 sweeps, policy iteration) and Storm on each model.

Every answer is verified against a much tighter solution, whose own residuals are checked with SciPy. Loading a model
is not timed on either side. Give words as arguments to run only the cases whose names hold one of them.
"""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import domains
from abstraction import MDP, solve
from benchmarks import held_out, literature, models, textbook
from benchmarks.harness import Row, best_time, in_fresh_process, main, mean_ratio, threads, verify

TOLERANCE = 1e-6
LONGEST = 2.5  # Seconds after which a peer is stopped.
Solver = Callable[[], Any]


def quantecon(mdp: MDP, sweeps: int, method: str = "modified_policy_iteration") -> Solver:
    from quantecon.markov import DiscreteDP

    pairs, moves, rewards = _legal_rows(mdp, mdp.ends.ravel() if mdp.ends.any() else None)
    problem = DiscreteDP(rewards, sp.csr_matrix(moves), mdp.discount, *np.divmod(pairs, mdp.n_actions))
    # Its values are within half of epsilon, unless it meets its cap on iterations.
    return lambda: problem.solve(method, epsilon=2 * TOLERANCE, max_iter=10**7, k=sweeps).v[: mdp.n_states]


def storm(mdp: MDP) -> Solver:
    """Storm maximises the total of rewards that are not negative, so the discount becomes a probability of stopping."""
    import stormpy

    pairs, moves, rewards = _legal_rows(mdp, 1 - mdp.discount * (1 - mdp.ends.ravel()), mdp.discount)
    # Adding a constant to every step adds a constant to the values, if the steps after the end are paid too.
    shift = -rewards.min() / (1 - mdp.discount)
    rewards[:-1] += shift * (1 - mdp.discount * (1 - mdp.ends.ravel()[pairs[:-1]]))
    entries, size = moves.tocoo(), mdp.n_states + 1
    matrix = stormpy.datastructures.SparseMatrixBuilder[float](
        rows=len(rewards), columns=size, entries=entries.nnz, has_custom_row_grouping=True, row_groups=size
    )
    groups = np.searchsorted(pairs, mdp.n_actions * np.arange(size)).tolist()
    matrix.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
    labels = stormpy.models.StateLabeling(size)
    for name in "init", "stopped":
        labels.add_label(name)
    labels.set_states("init", stormpy.datastructures.BitVector(size, True))
    labels.add_label_to_state("stopped", size - 1)
    rewards = np.maximum(rewards, 0)
    paid = {"paid": stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())}
    problem = stormpy.models.SparseMdp[float](
        stormpy.models.SparseModelComponents[float](matrix.build(), labels, reward_models=paid)
    )
    settings, formula = stormpy.environments.Environment(), stormpy.parse_properties('Rmax=? [F "stopped"]')[0]
    settings.solver().min_max().method = stormpy.environments.MinMaxMethod.TOPOLOGICAL
    step = stormpy.Rational(f"1/{round(mdp.discount / (TOLERANCE * (1 - mdp.discount)))}")
    for solver in settings.solver().native(), settings.solver().min_max():
        solver.relative_termination_criterion, solver.precision = False, step

    def run() -> Any:
        return np.array(stormpy.model_checking(problem, formula, environment=settings).get_finite_value_vector())

    return lambda: run()[:-1] - shift


def _legal_rows(mdp: MDP, to_sink: Any, kept: float = 1.0) -> tuple[Any, Any, Any]:
    """The legal pairs' numbers, rows and rewards. With `to_sink`, one more state stays put and pays nothing."""
    pairs = np.flatnonzero(mdp.available)
    moves, rewards = kept * mdp.transitions[pairs], mdp.rewards.ravel()[pairs]
    if to_sink is None:
        return pairs, moves, rewards
    stays = sp.csr_array(([1.0], ([0], [mdp.n_states])), (1, mdp.n_states + 1))
    moves = sp.vstack([sp.hstack([moves, sp.csr_array(to_sink[pairs, None])]), stays], format="csr")
    moves.indices, moves.indptr = moves.indices.astype(np.int32), moves.indptr.astype(np.int32)
    return np.append(pairs, mdp.rewards.size), moves, np.append(rewards, 0.0)


PEERS: dict[str, Callable[[MDP], Solver]] = {
    "QuantEcon, 30 sweeps": partial(quantecon, sweeps=30),
    "QuantEcon, 5 sweeps": partial(quantecon, sweeps=5),
    "QuantEcon, policy iteration": partial(quantecon, sweeps=0, method="policy_iteration"),
    "Storm": storm,
}
SMALL: dict[str, Callable[[], MDP]] = {
    "Taxi": lambda: domains.load("gym:Taxi-v4", discount=0.99).listed(),
    "10 states": lambda: models.random_model(10),
}


def peer_time(name: str, mdp: MDP, truth: Any, limit: float, repeats: int) -> float:
    """A peer's seconds; inf if its answer is wrong, or if it is hopeless and an alarm has to end its process."""
    seconds = multiprocessing.Value("d", np.inf)

    def run() -> None:
        solver = PEERS[name](mdp)
        signal.setitimer(signal.ITIMER_REAL, limit)
        first, values = best_time(solver, 1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        verify(np.abs(values - truth).max() <= 1.05 * TOLERANCE, f"{name}, which is left out on {mdp}")
        seconds.value = min(first, best_time(solver, repeats, budget=0.5)[0])

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    return float(seconds.value)


def race(case: str, mdp: MDP, repeats: int = 5) -> Row:
    truth = solve(mdp, TOLERANCE / 100).v
    q = np.where(
        mdp.available, mdp.rewards + mdp.discount * (mdp.transitions @ truth).reshape(-1, mdp.n_actions), -np.inf
    )
    allowed = TOLERANCE / 50 * (1 - mdp.discount) + 1e-14 * np.abs(truth).max()
    verify(np.abs(q.max(axis=1) - truth).max() <= allowed, f"the reference for {case}")

    def ours(tol: float | None = TOLERANCE) -> float:
        seconds, values = best_time(lambda: solve(mdp, tol).v, repeats, budget=0.5)
        verify(np.abs(values - truth).max() <= 1.01 * TOLERANCE, f"solve on {case}")
        return seconds

    theirs, peer = LONGEST, "none finished in"
    for name in PEERS:
        theirs, peer = min((theirs, peer), (peer_time(name, mdp, truth, min(2 * theirs + 0.1, LONGEST), repeats), name))
    with threads(2):
        note = f"{mdp.n_states:,} × {mdp.n_actions}, γ {mdp.discount}; two threads: {ours():.3g} s"
    note += f"; without `tol`: {ours(None):.3g} s"
    return Row("solve", case, ours(), peer=peer, theirs=theirs, at_least=1, note=note)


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
    def wanted(case: str) -> bool:
        return len(sys.argv) < 2 or any(word in case for word in sys.argv[1:])

    for peer in PEERS.values():
        peer(models.random_model(10))()
    developed = textbook.DEVELOPMENT | literature.DEVELOPMENT
    for group, cases in ("development", developed), ("held out", held_out.HELD_OUT):
        found = []
        for case, make in cases.items():
            if wanted(f"{group}: {case}"):
                found.append(race(f"{group}: {case}", make()))
                yield found[-1]
        if len(found) == len(cases):
            yield mean_ratio(found, 2.5)
    for case, make in SMALL.items():
        if wanted(case):
            yield race(case, make(), 100)
    if wanted(case := "memory for 1e7 states"):
        table, taken = in_fresh_process(peak_over_table, 10_000_000)[1]
        yield Row("solve", case, 1 + taken / table, "x the model", at_most=3, note=f"the model is {table:,.0f} MB")


if __name__ == "__main__":
    main(rows)
