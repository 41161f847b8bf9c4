"""The verbs that solve and evaluate any model, and their algorithms for tables."""

from abstraction.planning.verbs import backup, evaluate, loss_bound, precise, solve, true_loss

__all__ = ["backup", "evaluate", "loss_bound", "precise", "solve", "true_loss"]
