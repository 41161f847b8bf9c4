"""Sorg and Singh's two examples with an exact map: the pair of Theorem 2, and the counter."""

from itertools import product

import numpy as np
import pandas as pd

import softhom
from abstraction import MDP, counting, solve
from abstraction.runtime import Floats
from domains.worlds import counter, theorem2_source, theorem2_target
from mdp_transfer import plots
from mdp_transfer.papers.effort import Effort
from mdp_transfer.papers.report import Finding, Picture, Section

PAPER = "Sorg and Singh"

_EXACT = 1e-5
_REPORTED_MAP = {("A", "E"): 0.6, ("A", "H"): 0.4, ("B", "F"): 0.6, ("B", "I"): 0.4, ("C", "G"): 1, ("D", "J"): 1}
_SOURCE_BITS = 3
_DRAWN_BITS = 4
_LARGEST_REPORTED_BITS, _A_FEW_MINUTES = 16, 300


def theorem2(target: MDP | None = None) -> Section:
    """Find the soft map of Theorem 2, and try every discrete one."""
    target, source = target or theorem2_target(), theorem2_source()
    found = softhom.least_squares(target, source)
    matrix = pd.DataFrame(found.matrix, target.features["state"], list(source.features["state"]))
    entries = {(row, column): float(matrix[column][row]) for row, column in _REPORTED_MAP}
    discrete = np.eye(source.n_states)[list(product(range(source.n_states), repeat=target.n_states))]
    soft_residual, least = _residuals(target, source, found.matrix[None])[0], _residuals(target, source, discrete).min()
    best = solve(target).q
    error = np.abs(found.q - best).max()
    return Section(
        PAPER,
        "A soft map where no discrete one exists",
        "We solve the paper's quadratic programme on the pair of Theorem 2, and try every discrete map as well. A "
        "map's residual is the most by which it breaks one of the equations for rewards and transitions.",
        [
            Finding(
                "Theorem 2",
                "A soft homomorphism sends A to E and H, and B to F and I, with 0.6 and 0.4; C to G; and D to J.",
                ", ".join(f"{row}→{column} {share:.4g}" for (row, column), share in entries.items())
                + f"; residual {soft_residual:.0e}",
                [soft_residual < _EXACT and all(abs(entries[pair] - _REPORTED_MAP[pair]) < _EXACT for pair in entries)],
            ),
            Finding(
                "Theorem 2",
                "No discrete map is a homomorphism.",
                f"the best of all {len(discrete):,} has a residual of {least:.4g}",
                [least > _EXACT],
            ),
            Finding(
                "Theorem 2",
                "The lifted values are optimal, and Solid is worth 0.8 in A.",
                f"lifted {found.q[0, 0]:.4g}, optimal {best[0, 0]:.4g}; largest error {error:.0e}",
                [error < _EXACT and abs(best[0, 0] - 0.8) < _EXACT],
            ),
        ],
        [Picture.of(plots.soft_map(found), "The map found. A row is a target state, and a column a source state.")],
        {"The same map in figures.": matrix.round(4).reset_index()},
        [
            "Both models are reconstructions. We did not have Figures 1 and 2, so the target's moves follow from "
            "the map and the value given in the proof.",
            "Equation 6 is misprinted in our copy. Its last factor must be the probability that s′ maps to x′.",
            "The proof appeals to Corollary 2 at discount 1, where a common optimal action is not enough in general. "
            "We compare the values directly.",
        ],
    )


def counters(effort: Effort) -> Section:
    """Map counters of several sizes onto that of 3 bits."""
    source = counter(_SOURCE_BITS)
    table = pd.DataFrame(_map_counter(bits, source) for bits in effort.counter_bits)
    drawn = counter(_DRAWN_BITS)
    system = _equations(drawn, source)
    rank, unknowns = np.linalg.matrix_rank(system), system.shape[1]
    return Section(
        PAPER,
        "The counter",
        "We solve the quadratic programme from counters of more bits onto that of 3 bits, and compare the map with "
        "the one that keeps the lowest three bits.",
        [
            *judge_counters(table),
            Finding(
                "§3.1",
                "The programme's matrix has full column rank, so the map is unique.",
                f"rank {rank} of {unknowns} columns, at {_DRAWN_BITS} bits",
                [rank == unknowns],
            ),
        ],
        [Picture.of(plots.soft_map(softhom.least_squares(drawn, source)), f"The map from {_DRAWN_BITS} bits onto 3.")],
        {"The error is the largest distance of an entry from the map that keeps the lowest three bits.": table},
        [
            "The counter wraps round. The text does not say so, but one that stops at its ends has no exact map.",
            "The paper uses a commercial solver. Ours first looks for bisimilar states and starts from them, which "
            "on the counter is already the optimum. So the seconds are no comparison of quadratic solvers.",
            "The paper stacks equation 31, that rows sum to 1, with the equations that are met in least squares. We "
            "make it a hard constraint, or an inexact map would be no distribution.",
        ],
    )


def judge_counters(table: pd.DataFrame) -> list[Finding]:
    """The paper's claims, against a row per size with its `bits`, `error` and `seconds`."""
    largest = table[table["bits"] == _LARGEST_REPORTED_BITS]
    return [
        Finding(
            "§3.1",
            "At every size the programme finds the deterministic map onto the lowest three bits.",
            f"largest error {table['error'].max():.2g}, from {table['bits'].min()} to {table['bits'].max()} bits",
            list(table["error"] < _EXACT),
        ),
        Finding(
            "§3.1",
            f"A target of {_LARGEST_REPORTED_BITS} bits is solved within minutes (we allow {_A_FEW_MINUTES // 60}).",
            ", ".join(f"{seconds:.2g} s" for seconds in largest["seconds"]) or "not run",
            list((largest["seconds"] < _A_FEW_MINUTES) & (largest["error"] < _EXACT)),
        ),
    ]


def _map_counter(bits: int, source: MDP) -> dict[str, float]:
    target = counter(bits)
    with counting() as work:
        found = softhom.least_squares(target, source)
    lowest_bits = np.eye(source.n_states)[np.arange(target.n_states) % source.n_states]
    return {
        "bits": bits,
        "states": target.n_states,
        "unknowns": found.matrix.size,
        "objective": found.objective,
        "error": np.abs(found.matrix - lowest_bits).max(),
        "seconds": work.seconds,
    }


def _moves(mdp: MDP) -> Floats:
    """A dense transition matrix for each action, (A, S, S)."""
    return np.asarray(mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1).swapaxes(0, 1))


def _residuals(target: MDP, source: MDP, maps: Floats) -> Floats:
    """For each of a stack of maps, the most by which it breaks equation 25 or 26."""
    moving = maps[:, None] @ _moves(source) - _moves(target) @ maps[:, None]
    paying = maps @ source.rewards - target.rewards
    return np.asarray(np.maximum(np.abs(moving).max(axis=(1, 2, 3)), np.abs(paying).max(axis=(1, 2))))


def _equations(target: MDP, source: MDP) -> Floats:
    """The matrix of equations 29 to 31."""
    per_target, per_source = np.eye(target.n_states), np.eye(source.n_states)
    moving = [
        np.kron(theirs.T, per_target) - np.kron(per_source, ours)
        for ours, theirs in zip(_moves(target), _moves(source), strict=True)
    ]
    return np.vstack([*moving, np.kron(source.rewards.T, per_target), np.kron(np.ones(source.n_states), per_target)])
