"""Partitions by named features, and the fewest features that tell a partition's blocks apart."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce

import pandas as pd
from numpy.typing import ArrayLike

from abstraction.model import Model, listed
from abstraction.partitions.abstraction import Abstraction
from abstraction.partitions.blocks.labels import Labelled, checked_labels, combined, count_blocks, one_block
from abstraction.partitions.blocks.quotient import checked_weights
from abstraction.runtime.arrays import Ints
from abstraction.runtime.errors import unknown


def project(mdp: Model, features: Iterable[str], weights: ArrayLike | None = None) -> Abstraction:
    """Merge the states that agree on `features`. The abstract MDP has those features, in the model's order."""
    ground = listed(mdp)
    wanted = [features] if isinstance(features, str) else list(features)
    if strangers := [name for name in wanted if name not in ground.feature_names]:
        raise unknown("feature", strangers[0], ground.feature_names)
    kept = tuple(name for name in ground.feature_names if name in wanted)
    labels = reduce(combined, feature_codes(ground.features[list(kept)]).values(), one_block(ground.n_states))
    return Abstraction.trusted(ground, labels, checked_weights(weights, ground), features=kept)


def minimal_features(mdp: Model, labels: ArrayLike | Labelled, prefer: Iterable[str] = ()) -> tuple[str, ...]:
    """A set of features that determines each state's block, and from which none can be dropped.

    Features are dropped one at a time, testing the whole kept set each time, so the answer is right even where the
    states are not a full product. Those in `prefer` are tried last, and otherwise those with most values go first.
    """
    ground = listed(mdp)
    blocks = checked_labels(labels, ground.n_states)
    return fewest_features(feature_codes(ground.features), partial(_determines, blocks), one_block(len(blocks)), prefer)


def feature_codes(table: pd.DataFrame) -> dict[str, Ints]:
    """For each feature, its value in each row as a number from 0."""
    return {name: pd.factorize(table[name])[0].astype("int32") for name in table.columns}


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


def _determines(blocks: Ints, labels: Ints) -> bool:
    block_of_label = one_block(count_blocks(labels))
    block_of_label[labels] = blocks
    return bool((block_of_label[labels] == blocks).all())
