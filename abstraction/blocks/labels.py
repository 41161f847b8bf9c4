"""A partition is an int64 array of labels: the block of each state, with blocks numbered from 0 and none empty."""

from typing import Any

import numpy as np

from abstraction.runtime import Bools, InputError, Ints, kernel, pd


def one_block(n_states: int) -> Ints:
    return np.zeros(n_states, np.int64)


def count_blocks(labels: Ints) -> int:
    return int(labels.max()) + 1 if len(labels) else 0


def first_members(labels: Ints) -> Ints:
    """The lowest state of each block."""
    first = np.full(count_blocks(labels), len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first


def in_company(labels: Ints) -> Bools:
    """Whether each state shares its block with another."""
    return (np.bincount(labels) > 1)[labels]


def renumbered(codes: Ints) -> Ints:
    """Labels for codes of 0 or more, numbered in order of first appearance."""
    bound = count_blocks(codes)
    if bound > max(4 * len(codes), 2**16):  # An entry for each code would take more room than hashing.
        return pd.factorize(codes)[0]
    labels = codes.astype(np.int64)
    _renumber(labels, np.zeros(bound, np.uint32))
    return labels


def combined(labels: Ints, codes: Ints) -> Ints:
    """The partition in which states are together only if both `labels` and `codes` agree."""
    return renumbered(labels.astype(np.int64, copy=False) * count_blocks(codes) + codes)


def split_by_flags(labels: Ints, flags: Bools) -> Ints:
    """Split blocks so that their states have the same row of `flags`."""
    if flags.all():
        return labels
    for start in range(0, flags.shape[1], 24):
        some = flags[:, start : start + 24]
        labels = combined(labels, some @ 2 ** np.arange(some.shape[1], dtype=np.int32))
    return labels


def checked_labels(given: Any, n_states: int) -> Ints:
    """A user's labels as a partition. Numbers that already run from 0 without a gap are kept.

    An abstraction or a projection stands for its `.labels`.
    """
    if not isinstance(given, pd.Series | pd.DataFrame):
        given = getattr(given, "labels", given)
    if isinstance(given, list):
        given = pd.Series(given)  # A label may be a tuple.
    if np.shape(given) != (n_states,):
        raise InputError(f"The labels have shape {np.shape(given)}; give one label for each of the {n_states} states.")
    values = np.asarray(given)
    if values.dtype.kind in "iu" and values.min() == 0 and values.max() < n_states:
        numbers = values.astype(np.int64)
        if np.bincount(numbers).all():
            return numbers
    try:
        labels = pd.factorize(values)[0]
    except TypeError as error:
        raise InputError(f"The labels cannot be compared ({error}); give numbers, strings or tuples.") from None
    if labels.min() < 0:
        raise InputError(f"State {labels.argmin()} has no label; give every state one.")
    return labels


@kernel
def _renumber(codes: Ints, seen_as: Ints) -> None:
    count = 0
    for i in range(len(codes)):
        if seen_as[codes[i]] == 0:
            count += 1
            seen_as[codes[i]] = count
        codes[i] = seen_as[codes[i]] - 1


def throughout(labels: Ints, flags: Bools) -> Bools:
    """For each block and column, whether the flag holds in all the block's states."""
    common = np.ones((count_blocks(labels), flags.shape[1]), bool)
    states, columns = np.nonzero(~flags)
    common[labels[states], columns] = False
    return common
