"""Models, planning, learning, abstractions and results, and the interfaces that new kinds of each plug into."""

from typing import TYPE_CHECKING

from abstraction.core import TOLERANCE, BaseAbstraction, Family, Fitted, Model, Policy, Result, Solution, TransferMethod
from abstraction.metric import distances
from abstraction.planning import backup, evaluate, loss_bound, precise, solve, true_loss
from abstraction.runtime import (
    ConvergenceError,
    InputError,
    MDPTransferError,
    MissingExtraError,
    SizeLimitError,
    UnboundedValueError,
    counting,
    on_first_use,
    watching,
)
from abstraction.schemes import (
    FIVE_CLASSES,
    SCHEMES,
    Scheme,
    Verdict,
    abstract,
    check,
    minimal_features,
    project,
    register_scheme,
)
from abstraction.tabular import MDP, Abstraction

if TYPE_CHECKING:
    from abstraction.factored import FactoredMDP, Projection, Rule, Term
    from abstraction.learning import (
        estimate_environment,
        estimate_model,
        fixed_point,
        learning_cost,
        policy_search,
        q_learning,
    )
else:
    __getattr__, __dir__ = on_first_use(__name__, "factored", "learning")

__all__ = [
    "FIVE_CLASSES",
    "MDP",
    "SCHEMES",
    "TOLERANCE",
    "Abstraction",
    "BaseAbstraction",
    "ConvergenceError",
    "FactoredMDP",
    "Family",
    "Fitted",
    "InputError",
    "MDPTransferError",
    "MissingExtraError",
    "Model",
    "Policy",
    "Projection",
    "Result",
    "Rule",
    "Scheme",
    "SizeLimitError",
    "Solution",
    "Term",
    "TransferMethod",
    "UnboundedValueError",
    "Verdict",
    "abstract",
    "backup",
    "check",
    "counting",
    "distances",
    "estimate_environment",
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
    "register_scheme",
    "solve",
    "true_loss",
    "watching",
]
