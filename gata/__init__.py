"""GATA, the General Abstraction Transfer Algorithm: learn on solved tasks which features matter, and drop the rest.

`fit` learns the features, and what it returns solves a target through them, with a certificate. `speedup` and
`miss_rates` measure what that gains over a family of tasks.
"""

import abstraction

if not hasattr(abstraction, "MDPTransferError"):
    raise ImportError(f"{abstraction.__file__} hides the package 'abstraction' of mdp-transfer; give it another name.")

from abstraction import SCHEMES
from abstraction.speedup import summarise as summarise_speedup
from gata.discovery.learning import Learning
from gata.discovery.sufficient import SufficientFeatures
from gata.evidence.plan import EstimatedPlan
from gata.fitting import fit
from gata.learned import LearnedFeatures, LearnedTree, from_dict
from gata.method import Gata, Relational
from gata.misses import MissTrial, miss_bound, miss_rates, sources_needed, summarise_misses
from gata.relational.learned import LearnedPolicy
from gata.repair.plan import Plan, TreePlan
from gata.speedups import SpeedupTrial, speedup
from gata.trees.tree import Tree

__all__ = [
    "SCHEMES",
    "EstimatedPlan",
    "Gata",
    "LearnedFeatures",
    "LearnedPolicy",
    "LearnedTree",
    "Learning",
    "MissTrial",
    "Plan",
    "Relational",
    "SpeedupTrial",
    "SufficientFeatures",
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
