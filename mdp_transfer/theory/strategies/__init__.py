"""Hypothesis strategies for MDPs and the things that claims speak of.

A random model almost never has states to merge, so most of these plant the structure that a claim assumes. Numbers are
small and round, which makes ties common, and examples shrink towards few states, zero rewards and certain moves.
"""

from mdp_transfer.theory.strategies.choices import behaviours, partitions, policies, values, weights
from mdp_transfer.theory.strategies.factored import Tasks, factored_mdps, task_families
from mdp_transfer.theory.strategies.pairs import Pair, perturbed_pairs, soft_pairs
from mdp_transfer.theory.strategies.planted import Planted, planted
from mdp_transfer.theory.strategies.tabular import mdps, perturbed

__all__ = [
    "Pair",
    "Planted",
    "Tasks",
    "behaviours",
    "factored_mdps",
    "mdps",
    "partitions",
    "perturbed",
    "perturbed_pairs",
    "planted",
    "policies",
    "soft_pairs",
    "task_families",
    "values",
    "weights",
]
