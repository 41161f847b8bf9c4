"""Partitions as arrays of labels, and the ways in which numbers and features split them."""

from abstraction.blocks.constraints import Constraints
from abstraction.blocks.features import by_features, column_names, determines, feature_codes, fewest_features
from abstraction.blocks.grouping import group, separate, too_wide
from abstraction.blocks.labels import (
    checked_labels,
    combined,
    count_blocks,
    first_members,
    in_company,
    one_block,
    renumbered,
    split_by_flags,
    throughout,
)

__all__ = [
    "Constraints",
    "by_features",
    "checked_labels",
    "column_names",
    "combined",
    "count_blocks",
    "determines",
    "feature_codes",
    "fewest_features",
    "first_members",
    "group",
    "in_company",
    "one_block",
    "renumbered",
    "separate",
    "split_by_flags",
    "throughout",
    "too_wide",
]
