"""Turn the arguments of `MDP` into its canonical arrays, or say what is wrong with them."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.blocks import by_features, first_members
from abstraction.core import SUM_TOLERANCE, StateFinder, describe_state
from abstraction.runtime import (
    Bools,
    Floats,
    InputError,
    Ints,
    Records,
    as_floats,
    checked_names,
    is_records,
    limits,
    pd,
    per_pair,
)

DescribeRow = Callable[[int], str]
_MOST_DECIMALS = 8


def reward_array(rewards: Any) -> Floats:
    array = as_floats(rewards, "rewards")
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"`rewards` has shape {array.shape}; give (states, actions), with at least one of each. "
            "`domains.from_arrays` reads other layouts."
        )
    return array


def feature_table(features: Any, n_states: int) -> pd.DataFrame | Records:
    table = features if is_records(features) else _complete_frame(features)
    if len(table) != n_states:
        raise InputError(f"`features` has {len(table)} rows for {n_states} states; give one row per state.")
    labels = by_features(table)
    if (repeated := first_members(labels)[labels] < np.arange(n_states)).any():
        raise InputError(
            f"{describe_state(table, int(repeated.argmax()))} has the same features as an earlier state; "
            "add a feature that tells them apart."
        )
    return table.copy()


def _complete_frame(features: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(features).reset_index(drop=True).rename(columns=str)
    except (TypeError, ValueError) as error:
        raise InputError(f"`features` is not a table ({error}); give a DataFrame with a row per state.") from None
    checked_names(list(table.columns), "feature")
    if (missing := table.isna().to_numpy()).any():
        state, column = np.argwhere(missing)[0]
        raise InputError(f"State {state} has no value for the feature {table.columns[column]!r}; give it one.")
    return table


def legal_pairs(available: Any, features: pd.DataFrame | Records, shape: tuple[int, ...]) -> Bools:
    if available is None:
        return np.ones(shape, bool)
    flags = per_pair(available, "available", shape)
    if (odd := flags[(flags != 0) & (flags != 1)]).size:
        raise InputError(f"`available` holds {odd[0]}; give True or False for each state and action.")
    if (stuck := ~flags.any(axis=1)).any():
        raise InputError(
            f"{describe_state(features, int(stuck.argmax()))} has no legal action; give it one. "
            "For a final state, use an action that pays 0 and has ends = 1."
        )
    return flags.astype(bool)


def check_rewards(rewards: Floats, describe: DescribeRow) -> None:
    if (bad := ~np.isfinite(rewards)).any():
        row = int(bad.argmax())
        raise InputError(
            f"The reward of {describe(row)} is {rewards.flat[row]}; give a finite number, "
            "and mark illegal actions with `available`."
        )


def end_probabilities(ends: Any, available: Bools, describe: DescribeRow) -> Floats:
    if ends is None:
        return np.zeros(available.shape)
    probabilities = np.where(available, per_pair(ends, "ends", available.shape), 0.0)
    if (bad := ~((probabilities >= 0) & (probabilities <= 1 + SUM_TOLERANCE))).any():
        row = int(bad.argmax())
        raise InputError(
            f"The probability that {describe(row)} ends is {probabilities.flat[row]}; give a number from 0 to 1."
        )
    return np.minimum(probabilities, 1.0)


def transition_table(transitions: Any, available: Bools, ends: Floats, describe: DescribeRow) -> sp.csr_array:
    """Our own CSR copy, with empty illegal rows. Rows and `ends` are rescaled in place to sum to 1."""
    table = _as_csr(transitions, *available.shape)
    legal, ending = available.ravel(), ends.ravel()
    if not legal.all():
        table.data[np.repeat(~legal, np.diff(table.indptr))] = 0
    if table.nnz and not table.data.min() >= 0:
        entry = int((~(table.data >= 0)).argmax())
        row = int(np.searchsorted(table.indptr, entry, side="right")) - 1
        raise InputError(
            f"The probability that {describe(row)} leads to state {table.indices[entry]} is {table.data[entry]}; "
            "give a number from 0 to 1."
        )
    table.sum_duplicates()
    table.eliminate_zeros()
    totals = np.where(legal, table @ np.ones(table.shape[1]) + ending, 1.0)
    errors = np.abs(totals - 1)
    if (off := np.flatnonzero(errors > SUM_TOLERANCE)).size:
        entries = table[off].tocoo()
        fine = is_rounded(np.r_[np.arange(len(off)), entries.row], np.r_[ending[off], entries.data])[: len(off)]
        if not fine.all():
            row = int(off[fine.argmin()])
            raise InputError(
                f"The probabilities of {describe(row)} sum to {totals[row]:.9g}; with `ends` they must sum "
                "to 1. Mark an illegal action with `available`."
            )
    if errors.max() > 4 * np.finfo(float).eps:
        table.data /= np.repeat(totals, np.diff(table.indptr))
        ending /= totals
    return table


def start_distribution(start: Any, features: pd.DataFrame | Records) -> Floats:
    n_states = len(features)
    if start is None:
        return np.full(n_states, 1 / n_states)
    if not isinstance(start, np.ndarray) and isinstance(start, Integral | dict | pd.DataFrame):
        counts = np.bincount(StateFinder(pd.DataFrame(features)).numbers(start), minlength=n_states)  # type: ignore[arg-type]
        start = counts / max(counts.sum(), 1)
    probabilities = as_floats(start, "start")
    if probabilities.shape != (n_states,):
        raise InputError(
            f"`start` has shape {probabilities.shape}; give one probability for each of the {n_states} states."
        )
    if (bad := ~(probabilities >= 0)).any():
        state = int(bad.argmax())
        raise InputError(f"`start` gives {describe_state(features, state)} {probabilities[state]}; give a probability.")
    if abs(probabilities.sum() - 1) > SUM_TOLERANCE and not is_rounded(np.zeros(n_states, int), probabilities).all():
        raise InputError(f"`start` sums to {probabilities.sum():.9g}; divide it by its sum.")
    return probabilities if abs(probabilities.sum() - 1) < 1e-14 else probabilities / float(probabilities.sum())


def is_rounded(groups: Ints, probabilities: Floats, decimals: Ints | None = None) -> Bools:
    """Returns, for each entry, whether rounding explains why its group does not sum to 1, as with three of 0.33.

    `decimals` are those that each entry was written with. A bare number is taken to have had at least two. Final zeros
    are often dropped, so a group was rounded to the most decimals, or significant digits, that any entry shows.
    """
    decimals = _decimals(probabilities) if decimals is None else decimals
    shown = probabilities > 0
    zeros = -np.floor(np.log10(np.clip(probabilities, 1e-300, 1))).astype(np.int64) - 1  # Those after the point.
    places, digits = np.zeros((2, groups.max() + 1), np.int64)
    np.maximum.at(places, groups[shown], decimals[shown])
    np.maximum.at(digits, groups[shown], (decimals - zeros)[shown])
    last_place = np.minimum(places[groups], np.maximum(digits[groups], 2) + zeros)
    slack = np.bincount(groups, shown * 0.5 * 10.0**-last_place)
    error = np.abs(np.bincount(groups, probabilities) - 1)
    # 0.66 and 0.33 are thirds, and so are three of 0.3. But tenths that differ are exact, so a row is missing.
    lowest, highest = np.ones(len(places)), np.zeros(len(places))
    np.minimum.at(lowest, groups[shown], probabilities[shown])
    np.maximum.at(highest, groups, probabilities)
    may_be_rounded = (places > 1) | ((places == 1) & (lowest == highest))
    return np.asarray(may_be_rounded & (error < np.minimum(slack * np.where(places > 1, 1.001, 0.999), 0.25)))[groups]


def _decimals(numbers: Floats) -> Ints:
    decimals = np.full(len(numbers), 17)
    for count in range(_MOST_DECIMALS, 1, -1):
        decimals[np.isclose(np.round(numbers, count), numbers, rtol=1e-7, atol=0)] = count  # As close as float32 is.
    return decimals


def _as_csr(transitions: Any, n_states: int, n_actions: int) -> sp.csr_array:
    shape = (n_states * n_actions, n_states)
    sparse = sp.issparse(transitions)
    if not sparse and not (isinstance(transitions, np.ndarray) and transitions.dtype.kind in "biuf"):
        transitions = as_floats(transitions, "transitions")
    if transitions.shape not in (shape, (n_states, n_actions, n_states)):
        raise InputError(
            f"`transitions` has shape {transitions.shape}; for {n_states} states and {n_actions} actions give dense "
            f"{(n_states, n_actions, n_states)} or sparse {shape}. `domains.from_arrays` reads other layouts."
        )
    limits.TRANSITIONS.enforce(transitions.nnz if sparse else int(np.count_nonzero(transitions)), "This model")
    return sp.csr_array(transitions.reshape(shape), dtype=np.float64, copy=True)
