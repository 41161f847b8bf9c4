"""Learning through an abstraction: Q-learning, its cost and its exact limit, policy search, and models from counts."""

from abstraction.learning.cost import learning_cost
from abstraction.learning.estimation.collecting import as_array, estimate_environment, observation_parts, random_walk
from abstraction.learning.estimation.counting import checked_flags, checked_numbers, checked_outcomes, estimate_model
from abstraction.learning.estimation.estimate import Estimate
from abstraction.learning.estimation.independence import depends_on
from abstraction.learning.estimation.relevance import LEVEL
from abstraction.learning.estimation.uncertainty import (
    Intervals,
    cautious_policy,
    drawn_values,
    intervals,
    standard_errors,
)
from abstraction.learning.learner import Learned, q_learning
from abstraction.learning.limit import fixed_point
from abstraction.learning.search import policy_search

__all__ = [
    "LEVEL",
    "Estimate",
    "Intervals",
    "Learned",
    "as_array",
    "cautious_policy",
    "checked_flags",
    "checked_numbers",
    "checked_outcomes",
    "depends_on",
    "drawn_values",
    "estimate_environment",
    "estimate_model",
    "fixed_point",
    "intervals",
    "learning_cost",
    "observation_parts",
    "policy_search",
    "q_learning",
    "random_walk",
    "standard_errors",
]
