"""`solve` and `evaluate` for factored models, by the cheapest route that the limits allow.

A model is listed if its table is small or sparse, and otherwise its factors are contracted. If neither is possible, the
same is tried on its structure alone, which changes no value.
"""

from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from abstraction import planning
from abstraction.factored.listing.tables import estimated_transitions
from abstraction.factored.modelling.model import FactoredMDP
from abstraction.factored.planning.bellman import Bellman
from abstraction.factored.planning.iteration import iterate
from abstraction.factored.planning.policies import over_all_states
from abstraction.factored.planning.results import ContractedSolution, listed_numbers
from abstraction.factored.planning.schedule import Schedule
from abstraction.factored.projection.projection import ProjectedResult, exact_projection
from abstraction.result import Result
from abstraction.runtime import limits
from abstraction.runtime.errors import InputError, SizeLimitError, unknown
from abstraction.tabular.mdp import MDP

Method = Literal["auto", "list", "contract"]

_OPTIMAL = object()
_SMALL_TABLE = 200_000
_MULTIPLICATIONS_PER_TRANSITION = 2
"""What listing a transition and planning on it costs, in multiplications of a contraction."""

WORK = limits.Limit("MDP_TRANSFER_MAX_CONTRACTION", 10**11, "multiplications for each backup")


@dataclass(frozen=True, eq=False, repr=False)
class StructureSolution(ProjectedResult):
    """The solution of an exact projection, on the ground states. `error_bound` holds there too."""

    error_bound: float


FactoredSolution = planning.Solution | ContractedSolution | StructureSolution


def solve(model: FactoredMDP, tol: float | None = None, *, method: Method = "auto") -> FactoredSolution:
    """The optimal values and policy, within `tol`. `method` forces the table ("list") or the factors ("contract")."""
    try:
        return _plan(model, tol, method)
    except SizeLimitError:
        structure = exact_projection(model)
        if method != "auto" or structure.features == model.feature_names:
            raise
    best = solve(structure.mdp, tol)
    return StructureSolution(model, structure, best, best.error_bound)


def evaluate(model: FactoredMDP, policy: Any, tol: float | None = None, *, method: Method = "auto") -> FactoredSolution:
    """The values of a policy: an action or probabilities for each listed state, or any result."""
    try:
        return _plan(model, tol, method, policy)
    except SizeLimitError:
        if method != "auto" or not isinstance(policy, ProjectedResult) or policy.model is not model:
            raise
        structure, smaller = policy.on_exact_projection()
        if structure.features == model.feature_names:
            raise
    earned = evaluate(structure.mdp, smaller, tol)
    return StructureSolution(model, structure, earned, earned.error_bound)


def true_loss(model: FactoredMDP, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """The largest V* − V^π, and its mean under the start distribution, measured on as few features as is exact.

    `best` saves a solve if it is the precise solution of the model or table on which the loss is measured.
    """
    if isinstance(policy, ProjectedResult) and policy.model is model:
        policy = policy.on_exact_projection()[1]
        model = policy.model
    route = _route(model, "auto")
    if isinstance(route, MDP):
        known = best if isinstance(best, planning.Solution) and best.model is route else None
        return planning.true_loss(route, policy, known)
    bellman = Bellman(model, route)
    if not (isinstance(best, ContractedSolution) and best.model is model and best.is_optimal):
        best = iterate(bellman, None)
    earned = iterate(bellman, None, over_all_states(model, policy))
    gaps = best.values[-1] - earned.values[-1]
    gaps[gaps <= best.error_bound + earned.error_bound] = 0
    return float(gaps[listed_numbers(model)].max()), float(model.start.over_all_states() @ gaps)


def _plan(model: FactoredMDP, tol: float | None, method: Method, policy: Any = _OPTIMAL) -> FactoredSolution:
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < np.inf):
        raise InputError(f"`tol` is {tol!r}; give a positive number.")
    route = _route(model, method)
    if isinstance(route, MDP):
        return planning.solve(route, tol) if policy is _OPTIMAL else planning.evaluate(route, policy, tol)
    return iterate(Bellman(model, route), tol, None if policy is _OPTIMAL else over_all_states(model, policy))


def _route(model: FactoredMDP, method: Method) -> MDP | Schedule:
    """The table to plan on, or the schedule by which to contract."""
    if method not in ("auto", "list", "contract"):
        raise unknown("method", method, ("auto", "list", "contract"))
    can_contract = model.discount < 1 or model.horizon is not None
    if method == "contract":
        if not can_contract:
            raise InputError("Contraction has no error bound at discount 1 without a horizon; give one, or list.")
        return _schedule(model)
    if method == "list" or not can_contract:
        return model.listed()
    try:
        return _schedule_if_cheaper(model) or model.listed()
    except SizeLimitError:
        with suppress(SizeLimitError):  # If both are refused, the size of the table is the plainer reason.
            return _schedule(model)
        raise


def _schedule(model: FactoredMDP) -> Schedule:
    limits.STATES.enforce(model.n_states, "A value for each state")
    schedule = Schedule(model, model.space.everything)
    WORK.enforce(schedule.cost, "Contracting this model")
    return schedule


def _schedule_if_cheaper(model: FactoredMDP) -> Schedule | None:
    n_pairs = model.n_states * model.n_actions
    if model.reachable_only or not limits.STATES.allows(model.n_states) or n_pairs * model.n_states <= _SMALL_TABLE:
        return None
    n_transitions = estimated_transitions(model)
    if n_transitions <= max(_SMALL_TABLE, 8 * n_pairs):  # On a sparse table, sweeps beat plain value iteration.
        return None
    with suppress(SizeLimitError):
        schedule = _schedule(model)
        if schedule.cost < _MULTIPLICATIONS_PER_TRANSITION * n_transitions:
            return schedule
    return None
