"""Factored MDPs: modelling, listing, planning without the table, and certified projection."""

from abstraction.factored.modelling.model import FactoredMDP, Step
from abstraction.factored.modelling.rules import Rule, Term

__all__ = ["FactoredMDP", "Rule", "Step", "Term"]
