"""Factored MDPs: modelling, listing, planning without the table, and certified projection."""

from abstraction.factored.abstracting import StructuredAbstraction, abstract, core_table, project
from abstraction.factored.modelling.model import FactoredMDP, Step
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.projection.projection import ProjectedResult, Projection
from abstraction.factored.solving import FactoredSolution, evaluate, solve, true_loss

__all__ = [
    "FactoredMDP",
    "FactoredSolution",
    "ProjectedResult",
    "Projection",
    "Rule",
    "Step",
    "StructuredAbstraction",
    "Term",
    "abstract",
    "core_table",
    "evaluate",
    "project",
    "solve",
    "true_loss",
]
