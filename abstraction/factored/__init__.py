"""Factored MDPs: modelling, enumerating, planning without the table, and certified projection."""

from abstraction.factored.model import FactoredMDP
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import LARGEST_NUMBER
from abstraction.factored.modelling.steps import legal_actions, sample_steps
from abstraction.factored.projection import Projection
from abstraction.planning.verbs import solve

__all__ = ["LARGEST_NUMBER", "FactoredMDP", "Projection", "Rule", "Term", "legal_actions", "sample_steps", "solve"]
