"""Tabular and factored MDPs, planning, learning, and the classes of state abstraction."""

from abstraction.model import TOLERANCE, Family, Model
from abstraction.result import Result
from abstraction.runtime.errors import (
    ConvergenceError,
    InputError,
    MDPTransferError,
    SizeLimitError,
    UnboundedValueError,
)
from abstraction.tabular.mdp import MDP

__all__ = [
    "MDP",
    "TOLERANCE",
    "ConvergenceError",
    "Family",
    "InputError",
    "MDPTransferError",
    "Model",
    "Result",
    "SizeLimitError",
    "UnboundedValueError",
]
