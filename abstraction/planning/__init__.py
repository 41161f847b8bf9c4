"""The verbs that solve and evaluate any model, and their algorithms for tables."""

from abstraction.planning.solving import evaluate_to
from abstraction.planning.ties import stage_ties, tie_accuracy, value_tolerance
from abstraction.planning.verbs import backup, evaluate, loss_bound, precise, solve, true_loss

__all__ = [
    "backup",
    "evaluate",
    "evaluate_to",
    "loss_bound",
    "precise",
    "solve",
    "stage_ties",
    "tie_accuracy",
    "true_loss",
    "value_tolerance",
]
