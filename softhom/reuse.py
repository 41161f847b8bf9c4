"""Maps fitted on outputs of the states in place of the reward.

If F T'_a = T_a F, then F is an exact homomorphism for every reward R = F R', whatever R' is. Matching outputs,
F O' = O, chooses an F for which those rewards include every linear function of the outputs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from abstraction import MDP, InputError, Model
from abstraction.runtime import Floats, ShownAsTable, as_floats, unknown
from softhom.maps.adaptation import Adaptation, stochastic
from softhom.maps.soft_map import SoftMap, listed_pair
from softhom.programme.descent import minimise
from softhom.programme.objective import Objective, check_size


@dataclass(frozen=True, eq=False, repr=False)
class ReusableMap(ShownAsTable):
    """One map for many rewards. `objective` is the residual that it leaves in the transitions and outputs."""

    target: MDP
    source: MDP
    matrix: Floats
    objective: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", stochastic(self.matrix, "matrix"))

    def lift(self, source_rewards: Any, target_rewards: Any = None) -> SoftMap:
        """Returns the soft map that lifts the source's solution for these rewards, with no new fit.

        Rewards are per state, or per state and action in each model's own order. The bounds are for `target_rewards`,
        which by default are the source's, carried through the map.
        """
        source = _paying(self.source, source_rewards, "source_rewards")
        if target_rewards is None:
            target_rewards = self.matrix @ Adaptation.by_name(self.target, source).restate(source).rewards
        return SoftMap(_paying(self.target, target_rewards, "target_rewards"), source, self.matrix, method="reusable")

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per positive entry, as in `SoftMap.map_frame`."""
        return SoftMap(self.target, self.source, self.matrix).map_frame()

    def _table_size(self) -> int:
        return int(np.count_nonzero(self.matrix))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.target, self.source, self.matrix, self.objective)

    def __repr__(self) -> str:
        sizes = f"{self.target.n_states:,} states onto {self.source.n_states:,}"
        return f"ReusableMap({sizes}, objective={self.objective:.3g})"


def reusable(
    target: Model, source: Model, outputs: Any, source_outputs: Any = None, *, tol: float = 1e-6
) -> ReusableMap:
    """Returns a map that matches the transitions and some outputs of the states, and ignores the rewards.

    If its `.objective` is 0, it is exact for every reward that is a linear function of the outputs; with named
    features, for any function of them.

    Args:
        target: The model to act in.
        source: The model whose values are lifted. Actions are matched by name.
        outputs: Names of features that both models have; each combination of their values is then an output. Or an
            array (S,) or (S, K) of the target's outputs, in any unit.
        source_outputs: With an array of `outputs`, the source's: (X,) or (X, K).
        tol: The duality gap at which to stop, as a share of the objective.
    """
    target, source = listed_pair(target, source)
    check_size(target, source)
    adapted = Adaptation.by_name(target, source).apply(target, source)
    if source_outputs is None:
        ours, theirs = _indicators(target, source, [outputs] if isinstance(outputs, str) else outputs)
    else:
        ours, theirs = _per_state(outputs, target, "outputs"), _per_state(source_outputs, source, "source_outputs")
        if ours.shape[1] != theirs.shape[1]:
            raise InputError(f"The target has {ours.shape[1]} outputs and the source {theirs.shape[1]}; give the same.")
        spans = np.ptp(np.vstack([ours, theirs]), axis=0)
        ours, theirs = (table / np.where(spans > 0, spans, 1) for table in (ours, theirs))
    objective = Objective(target, adapted, ours, theirs)
    # Outputs that name a source state outright leave nothing to search for, so start from the nearest.
    distances = np.square(theirs).sum(axis=1) - 2 * ours @ theirs.T
    distances[~objective.allowed] = np.inf
    nearest = distances <= distances.min(axis=1, keepdims=True) + 1e-12
    matrix = minimise(objective, tol, nearest / nearest.sum(axis=1, keepdims=True))
    return ReusableMap(target, source, matrix, objective(matrix, np.empty(matrix.shape)))


def _indicators(target: MDP, source: MDP, names: Any) -> tuple[Floats, Floats]:
    """A column for each combination of the features' values in the source."""
    if not isinstance(names, Sequence) or not names or not all(isinstance(name, str) for name in names):
        raise InputError("Give `outputs` as names of features, or as an array together with `source_outputs`.")
    for name in names:
        for side, mdp in [("target", target), ("source", source)]:
            if name not in mdp.feature_names:
                raise unknown(f"{side} feature", name, mdp.feature_names)
    ours, theirs = (pd.MultiIndex.from_frame(mdp.features[list(dict.fromkeys(names))]) for mdp in (target, source))
    kinds = theirs.unique()
    if (strangers := kinds.get_indexer(ours) < 0).any():
        raise InputError(
            f"No source state has the outputs of the target's {target.describe_state(int(strangers.argmax()))}; "
            "name features whose values the source shares, or give arrays of outputs."
        )
    one_hot = np.eye(len(kinds))
    return one_hot[kinds.get_indexer(ours)], one_hot[kinds.get_indexer(theirs)]


def _per_state(values: Any, mdp: MDP, name: str) -> Floats:
    table = as_floats(values, name)
    if table.ndim not in (1, 2) or len(table) != mdp.n_states or not table.size or not np.isfinite(table).all():
        raise InputError(
            f"`{name}` has shape {table.shape}; give finite numbers, a row for each of {mdp.n_states} states."
        )
    return table.reshape(mdp.n_states, -1)


def _paying(mdp: MDP, rewards: Any, name: str) -> MDP:
    table = _per_state(rewards, mdp, name)
    if table.shape[1] not in (1, mdp.n_actions):
        raise InputError(
            f"`{name}` has {table.shape[1]} columns; give one, or one for each of {mdp.n_actions} actions."
        )
    parts = mdp.discount, mdp.features, mdp.actions, mdp.available, mdp.ends, mdp.start, mdp.horizon
    return MDP.trusted(mdp.transitions, table * mdp.available, *parts)
