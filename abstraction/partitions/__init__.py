"""State abstractions of tabular MDPs: find a partition, check one, plan in it, and lift the policy back."""

from abstraction.partitions.abstracting import abstract
from abstraction.partitions.abstraction import Abstraction, Lifted
from abstraction.partitions.checking import Verdict, check
from abstraction.partitions.features import minimal_features, project
from abstraction.partitions.schemes import APPROXIMATE_SCHEMES, FIVE_CLASSES, SCHEMES, Scheme

__all__ = [
    "APPROXIMATE_SCHEMES",
    "FIVE_CLASSES",
    "SCHEMES",
    "Abstraction",
    "Lifted",
    "Scheme",
    "Verdict",
    "abstract",
    "check",
    "minimal_features",
    "project",
]
