"""Partitions by the values of features, and the fewest features that meet a condition."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce

import numpy as np

from abstraction.blocks.labels import combined, count_blocks, one_block
from abstraction.runtime import Ints, Records, pd


def column_names(table: pd.DataFrame | Records) -> tuple[str, ...]:
    return tuple((table.dtype.names or ()) if isinstance(table, np.ndarray) else table.columns)


def feature_codes(table: pd.DataFrame | Records) -> dict[str, Ints]:
    """For each feature, its value in each row as a number from 0."""
    if isinstance(table, np.ndarray):
        return {name: np.unique(table[name], return_inverse=True)[1] for name in column_names(table)}
    return {name: pd.factorize(table[name])[0].astype("int32") for name in table.columns}


def by_features(table: pd.DataFrame | Records) -> Ints:
    """The partition in which rows are together if they agree in every column."""
    return reduce(combined, feature_codes(table).values(), one_block(len(table)))


def fewest_features(
    codes: Mapping[str, Ints], holds: Callable[[Ints], object], start: Ints, prefer: Iterable[str] = ()
) -> tuple[str, ...]:
    """Drop each feature in turn, if `holds` accepts the partition by `start` and all the features that remain."""
    preferred = {prefer} if isinstance(prefer, str) else set(prefer)
    order = sorted(codes, key=lambda name: (name not in preferred, count_blocks(codes[name])))[::-1]
    # The partitions by all the features not yet tried, so that a test costs one pass, however many are kept.
    untried = [one_block(len(start)).astype("int32")]
    for name in reversed(order[1:]):
        untried.append(combined(untried[-1], codes[name]).astype("int32"))
    kept, by_kept = set(), start
    for name in order:
        if not holds(combined(by_kept, untried.pop())):
            kept.add(name)
            by_kept = combined(by_kept, codes[name])
    return tuple(name for name in codes if name in kept)


def determines(blocks: Ints, labels: Ints) -> bool:
    """Whether states with the same label are always in the same block."""
    block_of_label = one_block(count_blocks(labels))
    block_of_label[labels] = blocks
    return bool((block_of_label[labels] == blocks).all())
