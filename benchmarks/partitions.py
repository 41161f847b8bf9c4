"""Bisimulation and homomorphism against Storm, and the other classes against the work that they cannot avoid."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, abstract, check, precise, solve
from benchmarks import held_out, literature, models, textbook
from benchmarks.harness import Row, best_time, in_fresh_process, main, mean_ratio, resident_megabytes, verify

CASES: dict[str, Callable[[], MDP]] = {
    "random, 200,000 states": partial(models.random_model, 200_000),
    "500×500 grid": partial(models.corner_grid, 500),
    "20-bit counter": partial(models.counter, 20),
    "500 states in 400 copies": partial(models.split_model, 500, 400),
    "chain, 100,000 states": partial(models.chain, 100_000),
}
STORM_SCHEMES = ("model", "homomorphism")


def load_into_storm(
    transitions: sp.csr_array, rewards: np.ndarray, legal: np.ndarray | None = None
) -> Callable[[str], int]:
    """Hand a model to Storm. The returned call builds a scheme's quotient and gives its number of states."""
    import stormpy

    legal = np.ones(rewards.shape, bool) if legal is None else legal
    n_states, counts, transitions, rewards = len(legal), legal.sum(axis=1), transitions[legal.ravel()], rewards[legal]
    matrix = stormpy.datastructures.SparseMatrixBuilder[float](
        rows=rewards.size, columns=n_states, entries=transitions.nnz, has_custom_row_grouping=True, row_groups=n_states
    )
    row_of_entry = np.repeat(np.arange(rewards.size), np.diff(transitions.indptr))
    group_starts = (counts.cumsum() - counts).tolist()
    matrix.add_next_values(row_of_entry.tolist(), transitions.indices.tolist(), transitions.data.tolist(), group_starts)
    labelling = stormpy.models.StateLabeling(n_states)
    labelling.add_label("init")
    labelling.set_states("init", stormpy.datastructures.BitVector(n_states, True))
    pay = {"pay": stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.ravel().tolist())}
    components = stormpy.models.SparseModelComponents[float]
    loaded = stormpy.models.SparseMdp[float](
        components(transition_matrix=matrix.build(), state_labeling=labelling, reward_models=pay)
    )

    def quotient_size(scheme: str) -> int:
        api = stormpy.transformations
        settings = api.BisimulationOptions()
        settings.state_label_preservation = api.StateLabelPreservation.NONE
        settings.preserve_all_rewards, settings.action_sensitive = True, scheme == "model"
        return api.perform_bisimulation(loaded, [], options=settings).nr_states

    return quotient_size


def load_into_ours(transitions: sp.csr_array, rewards: np.ndarray) -> Callable[[str], int]:
    return partial(our_quotient_size, MDP(transitions, rewards, 0.95))


def our_quotient_size(mdp: MDP, scheme: str) -> int:
    return abstract(mdp, scheme).mdp.n_states


def warm_up(load: Callable[..., Callable[[str], int]]) -> None:
    small = models.corner_grid(4)
    for scheme in STORM_SCHEMES:
        load(small.transitions, small.rewards)(scheme)


def load_and_abstract(load: Callable[..., Callable[[str], int]], folder: Path, scheme: str) -> float:
    """Run one side from files. Returns the megabytes that the libraries alone took, which neither side is charged."""
    warm_up(load)
    libraries = resident_megabytes("VmRSS")
    load(sp.load_npz(folder / "transitions.npz"), np.load(folder / "rewards.npy"))(scheme)
    return libraries


def memory_rows(case: str, mdp: MDP) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sp.save_npz(folder / "transitions.npz", mdp.transitions, compressed=False)
        np.save(folder / "rewards.npy", mdp.rewards)
        for scheme in STORM_SCHEMES:
            (ours, our_libraries), (theirs, their_libraries) = (
                in_fresh_process(load_and_abstract, load, folder, scheme) for load in (load_into_ours, load_into_storm)
            )
            ours, theirs = ours - our_libraries, theirs - their_libraries
            yield Row(f"{scheme}, memory", case, ours, "MB", "Storm", theirs, 2, note="loading included, libraries not")


def storm_rows() -> Iterator[Row]:
    warm_up(load_into_ours)
    warm_up(load_into_storm)
    timed: dict[str, list[Row]] = {scheme: [] for scheme in STORM_SCHEMES}
    for case, build in CASES.items():
        mdp = build()
        storm = load_into_storm(mdp.transitions, mdp.rewards)
        for scheme, found in timed.items():
            ours, size = best_time(partial(our_quotient_size, mdp, scheme))
            theirs, their_size = best_time(partial(storm, scheme))
            verify(size == their_size, f"{scheme} on {case}: {size} blocks, and Storm has {their_size}")
            verify(check(mdp, abstract(mdp, scheme), scheme), f"{scheme} on {case} fails its check")
            found.append(Row(scheme, case, ours, "s", "Storm", theirs, at_least=2, note=f"{size:,} blocks"))
            yield found[-1]
        del storm
        if mdp.transitions.nnz > 1_000_000:
            yield from memory_rows(case, mdp)
    yield from (mean_ratio(found, at_least=8) for found in timed.values())


def model_rows(job: str, cases: Iterable[tuple[str, MDP]]) -> Iterator[Row]:
    """The scheme "model" on models with ends and illegal actions. Storm gets the legal rows and an end state."""
    warm_up(load_into_ours)
    warm_up(load_into_storm)
    found = []
    for case, mdp in cases:
        moves, rewards, legal, ends = mdp.transitions, mdp.rewards, mdp.available, bool(mdp.ends.any())
        if ends:
            once = np.eye(1, mdp.n_actions)
            moves = sp.block_array(
                [[moves, sp.csr_array(mdp.ends.reshape(-1, 1))], [None, sp.csr_array(once.T)]]
            ).tocsr()
            rewards, legal = np.vstack([rewards, once * 2 * mdp.reward_scale]), np.vstack([legal, once > 0])
        theirs, their_size = best_time(partial(load_into_storm(moves, rewards, legal), "model"))
        ours, size = best_time(lambda mdp=mdp: our_quotient_size(mdp.replace(), "model"))  # A copy remembers nothing.
        verify(check(mdp, abstract(mdp, "model"), "model"), f"{case} fails its check")
        note = f"{size:,} blocks of {mdp.n_states:,}; Storm {their_size - ends:,}"
        found.append(Row(job, case, ours, "s", "Storm", theirs, at_least=1, note=note))
        yield found[-1]
    yield mean_ratio(found, at_least=2)


def textbook_rows() -> Iterator[Row]:
    developed = textbook.DEVELOPMENT | literature.DEVELOPMENT
    for job, cases in ("model, textbook", developed), ("model, textbook untouched", held_out.HELD_OUT):
        yield from model_rows(job, ((case, build()) for case, build in cases.items()))


def optimal_rows() -> Iterator[Row]:
    cases = {
        "random, a million states": partial(models.random_model, 1_000_000),
        "1000×1000 grid": partial(models.corner_grid, 1000),
        "20-bit counter": partial(models.counter, 20),
    }
    abstract(models.corner_grid(30), "a_star")
    for case, build in cases.items():
        mdp = build()
        solving, best = best_time(partial(precise, mdp))
        for scheme in ("q_star", "a_star", "pi_star"):
            seconds, found = best_time(partial(abstract, mdp, scheme))
            verify(check(mdp, found, scheme, solution=best), f"{scheme} on {case} fails its check")
            note = f"{seconds:.3g} s, {found.n_states:,} blocks"
            yield Row(scheme, case, seconds / solving, "x the solve", at_most=1.5, note=note)


def q_pi_rows() -> Iterator[Row]:
    mdp = models.random_model(10_000)
    abstract(mdp, "q_pi")
    (model, _), (q_pi, size) = (best_time(partial(our_quotient_size, mdp, name), 20) for name in ("model", "q_pi"))
    verify(size == mdp.n_states, "q_pi merged random states")
    yield Row("q_pi", "random, 10,000 states", q_pi / model, 'x "model"', at_most=10, note=f"{q_pi:.3g} s")
    for case in ("500×500 grid", "chain, 100,000 states"):
        seconds, found = best_time(partial(abstract, CASES[case](), "q_pi"), 1)
        yield Row("q_pi", case, seconds, note=found.status)


def epsilon_rows() -> Iterator[Row]:
    exact = models.split_model(500, 200)
    noise = np.random.default_rng(0).uniform(-1e-5, 1e-5, exact.rewards.shape)
    mdp = exact.replace(rewards=exact.rewards + noise, discount=0.9)
    for scheme in ("q_star", "model"):
        seconds, found = best_time(partial(abstract, mdp, scheme, epsilon=1e-3))
        verify(found.n_states <= 600 and check(mdp, found, scheme, 1e-3), f"{scheme} missed the planted blocks")
        note = f"{found.n_states} blocks, certified loss {found.lift(solve(found.mdp)).loss_bound:.2g}"
        yield Row(f"{scheme}, ε = 0.001", "500 states in 200 noisy copies", seconds, at_most=5, note=note)


def share_of_table(build: Callable[[], MDP], scheme: str) -> tuple[float, int]:
    """The peak memory of a model and its abstraction, as a multiple of the model's, and the number of blocks."""
    abstract(models.corner_grid(30), scheme)
    mdp = build()
    table = sum(part.nbytes for part in (*mdp.rows, mdp.rewards, mdp.ends, mdp.available, mdp.start)) / 1e6
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak of building the model.
    before = resident_megabytes("VmRSS")
    size = our_quotient_size(mdp, scheme)
    return 1 + (resident_megabytes() - before) / table, size


def ten_million_rows() -> Iterator[Row]:
    for scheme in ("model", "q_star"):
        _, (share, size) = in_fresh_process(share_of_table, partial(models.chain, 10**7), scheme)
        verify(scheme != "model" or size == 10**7, "model merged states of the chain")
        yield Row(f"{scheme}, memory", "chain, ten million states", share, "x the table", at_most=3)


def rows() -> Iterator[Row]:
    for some in (storm_rows, textbook_rows, optimal_rows, q_pi_rows, epsilon_rows, ten_million_rows):
        yield from some()


if __name__ == "__main__":
    main(rows)
