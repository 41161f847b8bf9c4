"""Schemes: the ways to choose blocks, to check a partition, and to bound what planning in it loses."""

from abstraction.schemes.bisimulation.model import model_labels
from abstraction.schemes.built_in import ValueScheme
from abstraction.schemes.checking import Verdict
from abstraction.schemes.problem import Problem
from abstraction.schemes.registry import (
    FIVE_CLASSES,
    SCHEMES,
    SchemeLike,
    as_scheme,
    named_schemes,
    register_scheme,
    require_approximate,
)
from abstraction.schemes.scheme import Request, Scheme
from abstraction.schemes.verbs import abstract, check, minimal_features, project

__all__ = [
    "FIVE_CLASSES",
    "SCHEMES",
    "Problem",
    "Request",
    "Scheme",
    "SchemeLike",
    "ValueScheme",
    "Verdict",
    "abstract",
    "as_scheme",
    "check",
    "minimal_features",
    "model_labels",
    "named_schemes",
    "project",
    "register_scheme",
    "require_approximate",
]
