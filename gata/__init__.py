"""GATA, the General Abstraction Transfer Algorithm: learn on solved tasks which features matter, and drop the rest.

`fit` learns the features, and what it returns solves a target through them, with a certificate. `speedup` and
`miss_rates` measure what that gains over a family of tasks.
"""

from gata.discovery.learning import Learning
from gata.fitting import SCHEMES, fit
from gata.learned import LearnedFeatures, LearnedTree, from_dict
from gata.repair.plan import Plan, TreePlan
from gata.studies.misses import MissTrial, miss_bound, miss_rates, sources_needed, summarise_misses
from gata.studies.speedup import SpeedupTrial, speedup, summarise_speedup
from gata.trees.tree import Tree

__all__ = [
    "SCHEMES",
    "LearnedFeatures",
    "LearnedTree",
    "Learning",
    "MissTrial",
    "Plan",
    "SpeedupTrial",
    "Tree",
    "TreePlan",
    "fit",
    "from_dict",
    "miss_bound",
    "miss_rates",
    "sources_needed",
    "speedup",
    "summarise_misses",
    "summarise_speedup",
]
