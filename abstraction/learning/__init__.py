"""Learning through an abstraction: Q-learning, its cost and its exact limit, policy search, and models from counts."""

from abstraction.learning.estimate import Estimate, estimate_model

__all__ = ["Estimate", "estimate_model"]
