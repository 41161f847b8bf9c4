"""The maximum-likelihood model of observed steps.

A pair's outcomes get the shares in which they were seen, and its reward is the mean of those seen. A pair that was
never tried is illegal. Nothing is known of a state that was never left, so it is taken at its worst: it absorbs, and
pays the lowest reward seen, or 0 if that is lower (the pessimistic MDP of Kidambi et al., MOReL, 2020).
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from abstraction.core import Derivation, Model, States
from abstraction.learning.estimate_start import beginnings
from abstraction.runtime import Bools, Floats, InputError, Ints, ShownAsTable, frozen, limits
from abstraction.tabular import MDP, Outcomes


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(ShownAsTable, Model):
    """A model that was estimated from steps, and keeps them.

    Attributes:
        mdp: The estimated table, through which every verb works.
        counts: How often each state and action was tried, (S, A).
        steps: The steps as columns, in the numbers of `mdp`. Their `probabilities` say how often each row was seen.
    """

    mdp: MDP
    counts: Ints
    steps: Outcomes

    def __post_init__(self) -> None:
        vars(self).update(discount=self.mdp.discount, horizon=self.mdp.horizon, actions=self.mdp.actions)

    def listed(self) -> MDP:
        return self.mdp

    def replace(self, **changes: Any) -> Self:
        if counted := changes.keys() & {"transitions", "rewards", "available", "ends"}:
            raise InputError(f"An estimate's {min(counted)} come from its counts; replace them in `estimate.mdp`.")
        return replace(self, mdp=self.mdp.replace(**changes))

    def with_features(self, function: Derivation) -> Self:
        return replace(self, mdp=self.mdp.with_features(function))

    @property
    def unseen(self) -> pd.DataFrame:
        """A row for each pair that was never tried: the state's features and the action."""
        return self._pairs(*np.nonzero(self.counts == 0))

    def to_frame(self) -> pd.DataFrame:
        """Returns a row for each state and action, with its count."""
        states, actions = np.divmod(np.arange(self.counts.size), self.n_actions)
        return pd.concat([self._pairs(states, actions), pd.Series(self.counts.ravel(), name="count")], axis=1)

    def _table_size(self) -> int:
        return self.counts.size

    def _pairs(self, states: Ints, actions: Ints) -> pd.DataFrame:
        return pd.concat([self.states(states), self.action_names(actions)], axis=1)

    def __repr__(self) -> str:
        return f"Estimate({self.mdp!r}, {self.counts.sum():,} steps, {(self.counts == 0).sum():,} pairs unseen)"


def estimate_model(
    states: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    next_states: ArrayLike,
    terminated: ArrayLike | None = None,
    *,
    discount: float,
    features: pd.DataFrame | None = None,
    action_names: Sequence[Hashable] | None = None,
    start: States | None = None,
    horizon: int | None = None,
    truncated: ArrayLike | None = None,
    episodes: ArrayLike | None = None,
    counts: ArrayLike | None = None,
) -> Estimate:
    """Estimate a model by counting steps, given in any order as columns with an entry per step.

    Args:
        states: Row numbers of `features`, as are `next_states`, which are ignored where `terminated` is true.
        actions: Positions in `action_names`. Without that and `features`, the largest numbers seen set the sizes.
        start: By default where the episodes began, as `terminated`, `truncated` and the labels `episodes` show.
            If the steps are not those of episodes, it is uniform over the states that were left.
        counts: How often each row was seen, if not once. Such rows are not taken for episodes.

    Returns:
        An `Estimate`: a model with its table as `.mdp`, its `.counts` and its `.unseen` pairs.

    Example:
        >>> estimate = estimate_model([1, 0], [0, 0], [4, 0], [0, 1], [True, False], discount=0.5)
        >>> round(estimate.solve().start_value, 4)
        2.0

    Reference:
        Sutton and Barto, Reinforcement Learning: An Introduction, 2018, section 6.3 (certainty equivalence).
    """
    optional = {"truncated": truncated, "episodes": episodes, "counts": counts}
    given = {name: column for name, column in optional.items() if column is not None}
    pays, ended = checked_outcomes(
        rewards, terminated, states=states, actions=actions, next_states=next_states, **given
    )
    n_listed = None if features is None else len(features)
    origins = checked_numbers(states, "state", n_listed)
    arrivals = origins.copy()
    arrivals[~ended] = checked_numbers(np.asarray(next_states)[~ended], "next state", n_listed)
    choices = checked_numbers(actions, "action", None if action_names is None else len(action_names))
    n_states = n_listed or int(max(origins.max(), arrivals.max())) + 1
    n_actions = int(choices.max()) + 1 if action_names is None else len(action_names)
    limits.STATES.enforce(n_states, "Estimating this model", "Number the states from 0 without gaps.")
    limits.CELLS.enforce(n_states * n_actions, "Estimating this model", "Number the actions from 0 without gaps.")

    steps = Outcomes(origins, choices, np.ones(len(pays)), arrivals, pays.copy(), ended)
    if counts is not None:
        times = checked_numbers(counts, "count", None)
        if not times.any():
            raise InputError("Every count is 0; give at least one step.")
        steps = steps._replace(probabilities=times.astype(float)).take(times > 0)
    elif start is None:
        cut = None if truncated is None else checked_flags(truncated, "truncated")
        labels = None if episodes is None else pd.factorize(np.asarray(episodes), use_na_sentinel=False)[0]
        if (began := beginnings(steps, cut, labels, n_states)) is not None:
            start = began / began.sum()
    tries, parts = _counted(steps, n_states, n_actions)
    if start is None:
        start = tries.any(axis=1) / tries.any(axis=1).sum()
    mdp = MDP(discount=discount, features=features, actions=action_names, start=start, horizon=horizon, **parts)
    return Estimate(mdp, frozen(tries), Outcomes._make(map(frozen, steps)))


def _counted(steps: Outcomes, n_states: int, n_actions: int) -> tuple[Ints, dict[str, Any]]:
    """How often each pair was tried, and the arrays of the estimated table."""
    pairs, weights, going = steps.states * n_actions + steps.actions, steps.probabilities, ~steps.ended

    def per_pair(values: Floats) -> Any:
        return np.bincount(pairs, values, n_states * n_actions).reshape(n_states, n_actions)

    counts = per_pair(weights).astype(np.int64)
    tries, available = np.maximum(counts, 1), counts > 0
    rewards = per_pair(weights * steps.rewards) / tries
    # Every state needs a legal action, so one that was never left repeats the action that led there.
    dead_ends, entered_by = np.flatnonzero(~available.any(axis=1)), np.zeros(n_states, np.int64)
    entered_by[steps.successors[going]] = steps.actions[going]
    repeats = dead_ends * n_actions + entered_by[dead_ends]
    available.flat[repeats], rewards.flat[repeats] = True, min(steps.rewards.min(), 0)
    places = np.r_[pairs[going], repeats], np.r_[steps.successors[going], dead_ends]
    moves = sp.csr_array((np.r_[weights[going], np.ones(len(repeats))], places), shape=(counts.size, n_states))
    moves.data /= np.repeat(tries.ravel(), np.diff(moves.indptr))
    ends = per_pair(weights * steps.ended) / tries
    return counts, {"transitions": moves, "rewards": rewards, "available": available, "ends": ends}


def checked_outcomes(rewards: ArrayLike, terminated: ArrayLike | None, **others: ArrayLike) -> tuple[Floats, Bools]:
    """Returns the rewards and end flags of some steps. They and the `others` must have an entry per step."""
    try:
        pays = np.asarray(rewards, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The rewards are not all numbers ({error}); give a number for each step.") from None
    if pays.ndim != 1 or not pays.size:
        raise InputError(f"The rewards have shape {pays.shape}; give one for each step, and at least one step.")
    if not np.isfinite(pays).all():
        step = int(np.argmin(np.isfinite(pays)))
        raise InputError(f"The reward of step {step} is {pays[step]}; give finite rewards.")
    flags = np.zeros(len(pays), bool) if terminated is None else np.asarray(terminated)
    for name, column in {**others, "terminated": flags}.items():
        if np.shape(column)[:1] != pays.shape:
            raise InputError(f"There are {len(pays)} rewards, but {name} has shape {np.shape(column)}; give one each.")
    return pays, checked_flags(flags, "terminated")


def checked_flags(values: ArrayLike, name: str) -> Bools:
    """Returns a column of true and false."""
    flags = np.asarray(values)
    if flags.ndim != 1 or (flags.dtype != bool and not np.isin(flags, (0, 1)).all()):
        raise InputError(f"`{name}` holds something other than true and false; give one of them for each step.")
    return flags.astype(bool)


def checked_numbers(values: ArrayLike, kind: str, count: int | None) -> Ints:
    """Returns a column of whole numbers from 0, all below `count` if that is given."""
    column = np.asarray(values)
    if column.ndim != 1 or column.dtype.kind not in "iubf":
        raise InputError(f"The {kind}s are not a column of numbers; give each step's {kind} by its number.")
    valid = (column >= 0) & (column < (2**62 if count is None else count)) & (column == np.floor(column))
    if not valid.all():
        allowed = "from 0" if count is None else f"from 0 to {count - 1}"
        raise InputError(f"A step has the {kind} {column[np.argmin(valid)]}; give whole numbers {allowed}.")
    return column.astype(np.int64)
