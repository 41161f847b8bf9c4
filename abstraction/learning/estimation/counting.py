"""An estimate from columns of steps, and the checks of such columns."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.core import States
from abstraction.learning.estimation.estimate import Estimate
from abstraction.learning.estimation.start import beginnings
from abstraction.runtime import Bools, Floats, InputError, Ints, checked_names, limits
from abstraction.tabular import Outcomes
from abstraction.tabular.validation import feature_table, start_distribution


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

    steps, n_episodes = Outcomes(origins, choices, np.ones(len(pays)), arrivals, pays.copy(), ended), 0
    if counts is not None:
        times = checked_numbers(counts, "count", None)
        if not times.any():
            raise InputError("Every count is 0; give at least one step.")
        steps = steps._replace(probabilities=times.astype(float)).take(times > 0)
    elif start is None:
        cut = None if truncated is None else checked_flags(truncated, "truncated")
        labels = None if episodes is None else pd.factorize(np.asarray(episodes), use_na_sentinel=False)[0]
        if (began := beginnings(steps, cut, labels, n_states)) is not None:
            start, n_episodes = began / began.sum(), int(began.sum())
    if start is None:
        start = (is_left := np.bincount(steps.states, minlength=n_states) > 0) / is_left.sum()
    table = pd.DataFrame({"state": np.arange(n_states)} if features is None else feature_table(features, n_states))
    names = tuple(range(n_actions)) if action_names is None else checked_names(action_names, "action")
    return Estimate(steps, table, names, start_distribution(start, table), discount, horizon, n_episodes=n_episodes)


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
