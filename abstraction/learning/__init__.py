"""Learning through an abstraction: Q-learning, its cost and its exact limit, policy search, and models from counts."""

from abstraction.learning.cost import learning_cost
from abstraction.learning.estimate import Estimate, checked_flags, checked_numbers, checked_outcomes, estimate_model
from abstraction.learning.estimate_dependence import depends_on
from abstraction.learning.learner import Learned, q_learning
from abstraction.learning.limit import fixed_point
from abstraction.learning.search import policy_search

__all__ = [
    "Estimate",
    "Learned",
    "checked_flags",
    "checked_numbers",
    "checked_outcomes",
    "depends_on",
    "estimate_model",
    "fixed_point",
    "learning_cost",
    "policy_search",
    "q_learning",
]
