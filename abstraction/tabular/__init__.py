"""The tabular model, and its abstractions by labels."""

from abstraction.tabular.abstraction import Abstraction
from abstraction.tabular.actions import without_repeated_actions
from abstraction.tabular.mdp import MDP, listed
from abstraction.tabular.outcomes import DEFAULT_DISCOUNT, Outcomes, from_outcomes

__all__ = ["DEFAULT_DISCOUNT", "MDP", "Abstraction", "Outcomes", "from_outcomes", "listed", "without_repeated_actions"]
