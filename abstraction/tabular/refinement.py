"""Which dropped features to add to the blocks of a table.

A set with none to spare is found that would make the blocks sound. Testing features one at a time would miss those that
act only together, and would blame those that merely go along with the real cause.
"""

import numpy as np

from abstraction.blocks import Constraints, combined, feature_codes
from abstraction.core import TOLERANCE, BaseAbstraction, Refinement, Result, Tabular
from abstraction.runtime import Floats, Ints


def for_legality(mdp: Tabular, blocks: BaseAbstraction) -> Refinement:
    legal = mdp.available
    if legal.all(axis=0).any():
        return Refinement()
    return _candidates(mdp, blocks, Constraints.common_action(legal[None]), legal.T.astype(float))


def for_residuals(mdp: Tabular, blocks: BaseAbstraction, lifted: Result, width: float) -> Refinement:
    residuals, rounding = _harmful_residuals(mdp, lifted)
    return _candidates(mdp, blocks, Constraints.close(residuals, max(width, rounding)), residuals)


def for_structure(mdp: Tabular, blocks: BaseAbstraction) -> Refinement:
    outlook = _one_step_outlook(mdp, blocks)
    return _candidates(mdp, blocks, Constraints.close(outlook, TOLERANCE), outlook)


def _harmful_residuals(mdp: Tabular, lifted: Result) -> tuple[Floats, float]:
    """The residuals that the certificate sees, (A, S), at the stage where they are largest; and their rounding error.

    Those are the chosen action's, and any that are positive. A feature that only makes a bad action worse is harmless.
    """
    later, states = np.zeros(mdp.n_states) if mdp.horizon else lifted.v, np.arange(mdp.n_states)
    worst, size = np.zeros(mdp.rewards.shape), mdp.reward_scale
    for stage in lifted.each_stage():
        residuals = mdp.backup(later) - stage.v[:, None]
        harmful = np.maximum(residuals, 0)
        harmful[states, stage.policy] = residuals[states, stage.policy]
        if np.abs(harmful).max() > np.abs(worst).max():
            worst = harmful
        later, size = stage.v, max(size, np.abs(stage.v).max())
    return np.ascontiguousarray(worst.T), 1e-14 * size


def _one_step_outlook(mdp: Tabular, blocks: BaseAbstraction) -> Floats:
    """Rows that are constant on blocks just if these form a bisimulation. Random worths stand for the next blocks."""
    worths = np.random.default_rng(0).random((2, blocks.n_states))
    expected = [(mdp.transitions @ worth[blocks.labels]).reshape(mdp.rewards.shape) for worth in worths]
    return np.vstack([part.T for part in (mdp.rewards / mdp.reward_scale, mdp.available, mdp.ends, *expected)])


def _candidates(mdp: Tabular, blocks: BaseAbstraction, constraints: Constraints, quantities: Floats) -> Refinement:
    """The features that `constraints` need, first the one that explains most of how `quantities` vary within blocks."""
    labels = blocks.labels
    if not (broken := constraints.broken(labels)).any():
        return Refinement()
    codes = feature_codes(mdp.features.drop(columns=list(blocks.features or ())))
    needed = constraints.features_needed(codes, labels)
    ranked = sorted(needed, key=lambda name: _unexplained(combined(labels, codes[name]), quantities))
    splits = Constraints.close(codes[ranked[0]][None]).broken(labels)
    return Refinement(tuple(ranked), (broken & splits)[labels])


def _unexplained(labels: Ints, quantities: Floats) -> float:
    sizes = np.bincount(labels)
    return float(sum(((row - (np.bincount(labels, row) / sizes)[labels]) ** 2).sum() for row in quantities))
