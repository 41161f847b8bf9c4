"""Learn one tree from several sources."""

from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from abstraction import SCHEMES
from abstraction.blocks import Constraints, combined, count_blocks, first_members, one_block, throughout
from gata.discovery.source import Source
from gata.trees.growing import action_tree, codes_with_gaps, relevance_tree
from gata.trees.tree import Tree, staged_states


def fit_tree(sources: Sequence[Source], relevant: Collection[str]) -> Tree:
    """The tree of the sources' scheme. `relevant` names the features that some source needs."""
    if sources[0].scheme is SCHEMES["pi_star"]:
        return _policy_tree(sources, relevant)
    tables = [source.mdp.features for source in sources]
    tasks = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return relevance_tree(_stacked(tables), tasks, Constraints.stacked([source.constraints for source in sources]))


def _policy_tree(sources: Sequence[Source], relevant: Collection[str]) -> Tree:
    """Where the sources disagree, a leaf takes an action that is optimal in most of them."""
    actions = list(dict.fromkeys(name for source in sources for name in source.mdp.actions))
    tables = [
        staged_states(source.mdp, [name for name in source.mdp.feature_names if name in relevant]) for source in sources
    ]
    table = _stacked(tables)
    contexts = reduce(combined, codes_with_gaps(table).values(), one_block(len(table)))
    votes = np.zeros((count_blocks(contexts), len(actions)), int)
    for source, own in zip(sources, np.split(contexts, np.cumsum([len(part) for part in tables])[:-1]), strict=True):
        present, labels = np.unique(own, return_inverse=True)
        optimal = throughout(labels, np.concatenate(source.value_constraints.acceptable))
        votes[present[:, None], [actions.index(name) for name in source.mdp.actions]] += optimal
    distinct = table.iloc[first_members(contexts)]
    return action_tree(distinct, votes == votes.max(axis=1, keepdims=True), actions)


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table under another. With nullable types, whole numbers stay whole where a source lacks the feature."""
    if not any(len(table.columns) for table in tables):
        return pd.DataFrame(index=range(sum(map(len, tables))))
    return pd.concat([table.convert_dtypes() if len(table.columns) else table for table in tables], ignore_index=True)
