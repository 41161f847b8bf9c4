"""The tabular MDP: enumerated states, a sparse transition table, legal actions and episode ends."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from abstraction.blocks import by_features
from abstraction.core import (
    Derivation,
    Result,
    Solution,
    States,
    Tabular,
    checked_model,
    derived_columns,
    describe_state,
    kept_features,
)
from abstraction.planning.certificate import certificate, measured_loss
from abstraction.planning.methods.accuracy import Accuracy
from abstraction.planning.solving import backup_table, evaluate_to, solve_to
from abstraction.planning.ties import precise_solution
from abstraction.runtime import (
    Bools,
    Floats,
    InputError,
    Records,
    SizeLimitError,
    checked_discount,
    checked_horizon,
    checked_names,
    frozen,
    limits,
    pd,
    records,
)
from abstraction.tabular import validation
from abstraction.tabular.abstraction import Abstraction

_PARTS = ("transitions", "rewards", "discount", "features", "actions", "available", "ends", "start", "horizon")


class MDP(Tabular):
    """An immutable MDP over enumerated states.

    Probabilities may miss a sum of 1 by up to 1e-6, as float32 does, and are then rescaled.

    Args:
        transitions: SciPy sparse of shape (S·A, S) with row s·A + a, or dense (S, A, S).
        rewards: The expected reward of each state and action, (S, A).
        discount: From 0 to 1. At 1 the model needs a horizon or finite optimal values.
        features: A DataFrame with a row per state and a column per feature. By default the one feature "state".
        actions: The actions' names. By default their numbers.
        available: Which actions are legal, (S, A). An illegal pair is stored with no successors, reward or end.
        ends: The probability that a step ends the episode, (S, A). A legal row of `transitions` sums to 1 − ends.
        start: The start distribution (S,), a state's number, or a dict of its feature values. By default uniform.
        horizon: The number of steps in an episode, or None for no limit.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike,
        discount: float,
        features: Any = None,
        actions: Sequence[Hashable] | None = None,
        available: ArrayLike | None = None,
        ends: ArrayLike | None = None,
        start: States | None = None,
        horizon: int | None = None,
    ) -> None:
        discount, horizon = checked_discount(discount), checked_horizon(horizon)
        pays = validation.reward_array(rewards)
        n_states, n_actions = pays.shape
        limits.STATES.enforce(n_states, "This model")
        names = tuple(range(n_actions)) if actions is None else checked_names(actions, "action")
        if len(names) != n_actions:
            raise InputError(f"There are {len(names)} action names for {n_actions} actions; give one name for each.")
        table = records(state=np.arange(n_states)) if features is None else validation.feature_table(features, n_states)

        def describe(row: int) -> str:
            return f"action {names[row % n_actions]!r} in {describe_state(table, row // n_actions)}"

        legal = validation.legal_pairs(available, table, pays.shape)
        pays[~legal] = 0
        validation.check_rewards(pays, describe)
        ending = validation.end_probabilities(ends, legal, describe)
        moves = validation.transition_table(transitions, legal, ending, describe)
        first = validation.start_distribution(start, table)
        self._store(moves, pays, discount, table, names, legal, ending, first, horizon)

    @classmethod
    def trusted(
        cls,
        transitions: sp.csr_array,
        rewards: Floats,
        discount: float,
        features: pd.DataFrame | Records | None,
        actions: tuple[Hashable, ...],
        available: Bools,
        ends: Floats,
        start: Floats,
        horizon: int | None,
    ) -> Self:
        """Returns a model of parts that are valid by construction, with no check or copy. They become read-only."""
        model = cls.__new__(cls)
        table = records(state=np.arange(len(rewards))) if features is None else features
        model._store(transitions, rewards, discount, table, actions, available, ends, start, horizon)
        return model

    def _store(self, transitions: sp.csr_array, *others: Any) -> None:
        if max(transitions.nnz, *transitions.shape) >= 2**31:
            raise SizeLimitError(
                "A table holds fewer than 2^31 rows and transitions; write this model as a FactoredMDP."
            )
        transitions.sort_indices()
        # One index type for all models, so that each kernel compiles once.
        transitions.indptr = frozen(transitions.indptr.astype(np.int32, copy=False))
        transitions.indices = frozen(transitions.indices.astype(np.int32, copy=False))
        frozen(transitions.data)
        for name, part in zip(_PARTS, (transitions, *others), strict=True):
            stored = frozen(np.ascontiguousarray(part)) if isinstance(part, np.ndarray) else part
            self.__dict__["_columns" if name == "features" else name] = stored

    def replace(self, **changes: Any) -> Self:
        if strangers := changes.keys() - set(_PARTS):
            raise InputError(f"An MDP has no {min(strangers)!r} to replace; choose from {', '.join(_PARTS)}.")
        parts = {name: getattr(self, "_columns" if name == "features" else name) for name in _PARTS} | changes
        if changes.keys() - {"discount", "horizon"}:
            changed = type(self)(**parts)
        else:
            parts.update(discount=checked_discount(parts["discount"]), horizon=checked_horizon(parts["horizon"]))
            changed = self.trusted(**parts)
        vars(changed)["derived_features"] = tuple(
            name for name in self.derived_features if name in changed.feature_names
        )
        return changed

    def solve(self, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
        return solve_to(self, partial(Accuracy.asked, tol), initial, method)

    def precise(self) -> Solution:
        return precise_solution(self)

    def evaluate(self, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution:
        return evaluate_to(self, policy, partial(Accuracy.asked, tol), method)

    def backup(self, v: ArrayLike) -> Floats:
        return backup_table(self, v)

    def loss_bound(self, result: Result) -> float:
        return certificate(self, result)

    def true_loss(self, policy: Any, best: Result | None = None) -> tuple[float, float]:
        return measured_loss(self, policy, best)

    def structure(self, including: Iterable[str] = ()) -> tuple[str, ...]:
        kept = self.project(including)
        while len(names := kept.features or ()) < len(self.feature_names):
            if not (parents := kept.refinement_for_structure().features):
                break
            kept = self.project([*names, *parents])
        return names

    def project(self, features: Iterable[str]) -> Abstraction:
        kept = kept_features(self, features)
        return Abstraction.trusted(self, by_features(self._features[list(kept)]), None, features=kept)

    def with_features(self, function: Derivation) -> Self:
        new, extended = derived_columns(function, self._features), self.replace()
        vars(extended).update(_columns=self._features.assign(**new), derived_features=(*self.derived_features, *new))
        return extended

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"An MDP is immutable; use replace({name}=...) for a changed copy.")

    def __reduce__(self) -> tuple[Any, ...]:
        return self.trusted, tuple(getattr(self, name) for name in _PARTS), {"derived_features": self.derived_features}

    def __repr__(self) -> str:
        horizon = "" if self.horizon is None else f", horizon={self.horizon}"
        return f"MDP({self.n_states:,} states, {self.n_actions} actions, discount={self.discount:g}{horizon})"


def listed(model: object, role: str = "The model") -> MDP:
    """The model as a table, or an error if it is not a model."""
    if not isinstance(table := checked_model(model, role).listed(), MDP):
        raise InputError(f"{type(model).__name__}.listed() gave a {type(table).__name__}; return an MDP.")
    return table
