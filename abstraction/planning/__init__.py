"""Optimal values, the values of policies, and losses, on tabular MDPs. Every answer carries a true error bound."""

from abstraction.planning.bellman import backup
from abstraction.planning.certificate import loss_bound, residual_bound, true_loss
from abstraction.planning.solution import Solution
from abstraction.planning.solving import evaluate, solve
from abstraction.planning.ties import precise, value_tolerance

__all__ = [
    "Solution",
    "backup",
    "evaluate",
    "loss_bound",
    "precise",
    "residual_bound",
    "solve",
    "true_loss",
    "value_tolerance",
]
