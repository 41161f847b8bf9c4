"""The interfaces that everything plugs into: a model, an abstraction, a result and a transfer method."""

from abstraction.core.abstraction import BaseAbstraction, Identity, Lifted, LiftedSolution, Refinement
from abstraction.core.derived import derived_columns
from abstraction.core.exogenous import Separation
from abstraction.core.method import Fitted, Milestone, Row, TransferMethod, as_method, from_rows
from abstraction.core.model import (
    SUM_TOLERANCE,
    TOLERANCE,
    Derivation,
    Family,
    Model,
    Seed,
    Step,
    checked_model,
    checked_sources,
    kept_features,
)
from abstraction.core.policy import Policy, Tabulated
from abstraction.core.probe import FEW_STATES, FEW_VALUES, Moves, Payoffs, Probe
from abstraction.core.relations import NONE, SEVERAL, WORLD, Choice, Link, Pointer, Relations
from abstraction.core.relations_fluents import Fluent, Fluents, fluents_by_name
from abstraction.core.result import Result, Solution, Stage, Wrapper, checked_result, result_for
from abstraction.core.states import (
    StateFinder,
    States,
    as_table,
    by_name,
    checked_state_numbers,
    describe_state,
    one_state,
)
from abstraction.core.tabular import Rows, Tabular

__all__ = [
    "FEW_STATES",
    "FEW_VALUES",
    "NONE",
    "SEVERAL",
    "SUM_TOLERANCE",
    "TOLERANCE",
    "WORLD",
    "BaseAbstraction",
    "Choice",
    "Derivation",
    "Family",
    "Fitted",
    "Fluent",
    "Fluents",
    "Identity",
    "Lifted",
    "LiftedSolution",
    "Link",
    "Milestone",
    "Model",
    "Moves",
    "Payoffs",
    "Pointer",
    "Policy",
    "Probe",
    "Refinement",
    "Relations",
    "Result",
    "Row",
    "Rows",
    "Seed",
    "Separation",
    "Solution",
    "Stage",
    "StateFinder",
    "States",
    "Step",
    "Tabular",
    "Tabulated",
    "TransferMethod",
    "Wrapper",
    "as_method",
    "as_table",
    "by_name",
    "checked_model",
    "checked_result",
    "checked_sources",
    "checked_state_numbers",
    "derived_columns",
    "describe_state",
    "fluents_by_name",
    "from_rows",
    "kept_features",
    "one_state",
    "result_for",
]
