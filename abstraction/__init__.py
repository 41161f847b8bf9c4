"""Tabular and factored MDPs, planning, learning, and the classes of state abstraction."""

from abstraction.factored import FactoredMDP, Projection, Rule, Term
from abstraction.learning import estimate_model, fixed_point, learning_cost, policy_search, q_learning
from abstraction.metric import distances
from abstraction.model import TOLERANCE, Family, Model
from abstraction.partitions import FIVE_CLASSES, SCHEMES, Abstraction, Verdict, check, minimal_features
from abstraction.planning import Solution, backup, loss_bound, precise
from abstraction.result import Result
from abstraction.runtime.errors import (
    ConvergenceError,
    InputError,
    MDPTransferError,
    MissingExtraError,
    SizeLimitError,
    UnboundedValueError,
)
from abstraction.runtime.progress import watching
from abstraction.runtime.work import counting
from abstraction.tabular.mdp import MDP
from abstraction.verbs import abstract, evaluate, project, solve, true_loss

__all__ = [
    "FIVE_CLASSES",
    "MDP",
    "SCHEMES",
    "TOLERANCE",
    "Abstraction",
    "ConvergenceError",
    "FactoredMDP",
    "Family",
    "InputError",
    "MDPTransferError",
    "MissingExtraError",
    "Model",
    "Projection",
    "Result",
    "Rule",
    "SizeLimitError",
    "Solution",
    "Term",
    "UnboundedValueError",
    "Verdict",
    "abstract",
    "backup",
    "check",
    "counting",
    "distances",
    "estimate_model",
    "evaluate",
    "fixed_point",
    "learning_cost",
    "loss_bound",
    "minimal_features",
    "policy_search",
    "precise",
    "project",
    "q_learning",
    "solve",
    "true_loss",
    "watching",
]
