"""The verbs that solve and evaluate any model, and their algorithms for tables."""

from abstraction.planning.ties import precise_values, stage_ties
from abstraction.planning.verbs import backup, evaluate, loss_bound, precise, solve, true_loss

__all__ = ["backup", "evaluate", "loss_bound", "precise", "precise_values", "solve", "stage_ties", "true_loss"]
