"""Which dropped features to add to the blocks of a table.

A set with none to spare is found that would make the blocks sound. Testing features one at a time would miss those that
act only together, and would blame those that merely go along with the real cause.
"""

from itertools import islice

import numpy as np

from abstraction.blocks import Constraints, combined, feature_codes
from abstraction.core import TOLERANCE, BaseAbstraction, Refinement, Result, Tabular
from abstraction.planning.methods.own_scale import SMALLEST
from abstraction.runtime import Floats, Ints

_OWN_SHARE = 1e-6


def for_legality(mdp: Tabular, blocks: BaseAbstraction) -> Refinement:
    legal = mdp.available
    if legal.all(axis=0).any():
        return Refinement()
    return _candidates(mdp, blocks, Constraints.common_action(legal[None]), legal.T.astype(float))


def for_residuals(mdp: Tabular, blocks: BaseAbstraction, lifted: Result, width: float) -> Refinement:
    residuals, widths = _harmful_residuals(mdp, lifted, width)
    return _candidates(mdp, blocks, Constraints.close(residuals, widths), residuals)


def for_structure(mdp: Tabular, blocks: BaseAbstraction) -> Refinement:
    outlook = _one_step_outlook(mdp, blocks)
    return _candidates(mdp, blocks, Constraints.close(outlook, TOLERANCE), outlook)


def _harmful_residuals(mdp: Tabular, lifted: Result, width: float) -> tuple[Floats, Floats]:
    """The residuals that the certificate sees, (A, S), at the stage where they count most; and how far each may vary.

    Those are the chosen action's, and any that are positive. A feature that only makes a bad action worse is harmless.
    They may vary by `width`, or by less where the state's own values are small.
    """
    later, states = np.zeros(mdp.n_states) if mdp.horizon else lifted.v, np.arange(mdp.n_states)
    size, most = mdp.reward_scale, -1.0
    for stage in islice(lifted.each_stage(), lifted._settled(mdp.horizon, bool(mdp.ends.any()))[0]):
        q, v = mdp.backup(later), stage.v[:, None]
        size = max(size, np.abs(v[v > -np.inf]).max(initial=0.0))
        # A dead end that only one of the two models has counts as a large residual.
        residuals = np.subtract(q, v, out=np.zeros(q.shape), where=mdp.available & (q != v)).clip(-4 * size, 4 * size)
        harmful = np.maximum(residuals, 0)
        harmful[states, stage.policy] = residuals[states, stage.policy]
        terms = np.abs(mdp.rewards) + (mdp.transitions @ np.abs(later)).reshape(q.shape) + np.abs(v)
        widths = np.minimum(_OWN_SHARE * terms + SMALLEST, max(width, 1e-14 * size))
        if (count := (np.abs(harmful) / widths).max()) > most:
            most, worst = count, (np.ascontiguousarray(harmful.T), np.ascontiguousarray(widths.T))
        later = stage.v
    return worst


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
