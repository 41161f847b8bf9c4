"""Which dropped feature to add next. A factored projection knows from its rules; on a table, the states are compared.

Among the dropped features, a set with none to spare is found that would make the blocks sound. Testing features one at
a time would miss those that act only together, and would blame those that merely go along with the real cause.
"""

from typing import Any, NamedTuple

import numpy as np

from abstraction.factored import FactoredMDP
from abstraction.model import TOLERANCE, Model
from abstraction.partitions import Abstraction, project
from abstraction.partitions.blocks.labels import combined
from abstraction.partitions.features import feature_codes
from abstraction.planning import backup
from abstraction.result import Result
from abstraction.runtime.arrays import Bools, Floats, Ints
from gata.demands import Demands
from gata.repair.reductions import Reduced
from gata.stages import stages


class Suspect(NamedTuple):
    """A feature to add and, on a table, the states that need it."""

    feature: str
    where: Bools | None = None


def for_legality(reduced: Reduced) -> Suspect | None:
    """A feature to add if some block has no action that is legal throughout."""
    if not isinstance(reduced, Abstraction):
        return _first(reduced.blocking_features())
    legal = reduced.ground.available
    if legal.all(axis=0).any():
        return None
    return _strongest(reduced, Demands.common_action(legal[None]), legal.T.astype(float))


def for_residuals(reduced: Reduced, lifted: Any, width: float) -> Suspect | None:
    """A feature on which some action's residual, or its legality, depends. On a table, by more than `width`."""
    if not isinstance(reduced, Abstraction):
        return _first(lifted.suspects)
    residuals, rounding = _harmful_residuals(reduced, lifted)
    return _strongest(reduced, Demands.close(residuals, max(width, rounding)), residuals)


def for_structure(reduced: Reduced) -> Suspect | None:
    """A feature that the blocks lack to be a bisimulation."""
    if not isinstance(reduced, Abstraction):
        return _first([name for name in reduced.ground.structure() if name not in reduced.features])
    outlook = _one_step_outlook(reduced)
    return _strongest(reduced, Demands.close(outlook, TOLERANCE), outlook)


def structure(model: Model) -> tuple[str, ...]:
    """The features that rewards, legal actions and ends depend on, and their ancestors."""
    if isinstance(model, FactoredMDP):
        return model.structure()
    codes = feature_codes(model.listed().features)
    kept: tuple[str, ...] = ()
    while len(kept) < len(codes):
        blocks = project(model, kept)
        dropped = {name: column for name, column in codes.items() if name not in kept}
        if not (parents := Demands.close(_one_step_outlook(blocks), TOLERANCE).features_needed(dropped, blocks.labels)):
            break
        kept += parents
    return tuple(name for name in codes if name in kept)


def _first(features: Any) -> Suspect | None:
    return Suspect(features[0]) if features else None


def _harmful_residuals(blocks: Abstraction, lifted: Result) -> tuple[Floats, float]:
    """The residuals that the certificate sees, (A, S), at the stage where they are largest; and their rounding error.

    Those are the chosen action's, and any that are positive. A feature that only makes a bad action worse is harmless.
    """
    mdp = blocks.ground
    later, states = np.zeros(mdp.n_states) if mdp.horizon else lifted.v, np.arange(mdp.n_states)
    worst, size = np.zeros(mdp.rewards.shape), mdp.reward_scale
    for stage in stages(lifted):
        residuals = backup(mdp, later) - stage.v[:, None]
        harmful = np.maximum(residuals, 0)
        harmful[states, stage.policy] = residuals[states, stage.policy]
        if np.abs(harmful).max() > np.abs(worst).max():
            worst = harmful
        later, size = stage.v, max(size, np.abs(stage.v).max())
    return np.ascontiguousarray(worst.T), 1e-14 * size


def _one_step_outlook(blocks: Abstraction) -> Floats:
    """Rows that are constant on blocks just if these form a bisimulation. Random worths stand for the next blocks."""
    mdp = blocks.ground
    worths = np.random.default_rng(0).random((2, blocks.n_states))
    expected = [(mdp.transitions @ worth[blocks.labels]).reshape(mdp.rewards.shape) for worth in worths]
    return np.vstack([part.T for part in (mdp.rewards / mdp.reward_scale, mdp.available, mdp.ends, *expected)])


def _strongest(blocks: Abstraction, demands: Demands, quantities: Floats) -> Suspect | None:
    """Of the features that `demands` need, the one that explains most of how `quantities` vary within blocks."""
    labels = blocks.labels
    if not (broken := demands.broken(labels)).any():
        return None
    codes = feature_codes(blocks.ground.features.drop(columns=list(blocks.features or ())))
    needed = demands.features_needed(codes, labels)
    feature = min(needed, key=lambda name: _unexplained(combined(labels, codes[name]), quantities))
    splits = Demands.close(codes[feature][None]).broken(labels)
    return Suspect(feature, (broken & splits)[labels])


def _unexplained(labels: Ints, quantities: Floats) -> float:
    sizes = np.bincount(labels)
    return float(sum(((row - (np.bincount(labels, row) / sizes)[labels]) ** 2).sum() for row in quantities))
