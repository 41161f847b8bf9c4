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
from abstraction.factored.listing.sizes import estimated_transitions
from abstraction.factored.modelling.model import QUICK_LISTING, FactoredMDP
from abstraction.factored.planning.bellman import Bellman
from abstraction.factored.planning.iteration import iterate
from abstraction.factored.planning.policies import over_all_states
from abstraction.factored.planning.results import ContractedSolution, listed_numbers
from abstraction.factored.planning.schedule import Schedule
from abstraction.factored.projection.projection import ProjectedResult, Projection, exact_projection
from abstraction.result import Result
from abstraction.runtime import limits
from abstraction.runtime.errors import InputError, SizeLimitError, unknown
from abstraction.tabular.mdp import MDP

Method = Literal["auto", "list", "contract"]

_SMALL_TABLE = 200_000
_MULTIPLICATIONS_PER_TRANSITION = 2
"""What listing a transition and planning on it costs, in multiplications of a contraction."""


@dataclass(frozen=True, eq=False, repr=False)
class StructureSolution(ProjectedResult):
    """The solution of an exact projection, on the ground states. `error_bound` holds there too."""

    error_bound: float


FactoredSolution = planning.Solution | ContractedSolution | StructureSolution


def solve(model: FactoredMDP, tol: float | None = None, *, method: Method = "auto") -> FactoredSolution:
    """The optimal values and policy, within `tol`. `method` forces the table ("list") or the factors ("contract")."""
    structure = exact_projection(model)
    route = _route(model, tol, method, structure)
    if isinstance(route, MDP):
        return planning.solve(route, tol)
    if isinstance(route, Bellman):
        return iterate(route, tol)
    best = solve(structure.mdp, tol)
    return StructureSolution(model, structure, best, best.error_bound)


def evaluate(model: FactoredMDP, policy: Any, tol: float | None = None, *, method: Method = "auto") -> FactoredSolution:
    """The values of a policy: an action or probabilities for each listed state, or any result."""
    is_projected = isinstance(policy, ProjectedResult) and policy.model is model
    structure, smaller = (
        policy.on_exact_projection() if is_projected else (Projection(model, model.feature_names), None)
    )
    route = _route(model, tol, method, structure)
    if isinstance(route, MDP):
        return planning.evaluate(route, policy, tol)
    if isinstance(route, Bellman):
        return iterate(route, tol, over_all_states(model, policy))
    earned = evaluate(structure.mdp, smaller, tol)
    return StructureSolution(model, structure, earned, earned.error_bound)


def true_loss(model: FactoredMDP, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """The largest V* − V^π, and its mean under the start distribution, measured on as few features as is exact.

    `best` saves a solve if it is the precise solution of the model or table on which the loss is measured.
    """
    if isinstance(policy, ProjectedResult) and policy.model is model:
        policy = policy.on_exact_projection()[1]
        model = policy.model
    route = _table_or_backups(model)
    if isinstance(route, MDP):
        known = best if isinstance(best, planning.Solution) and best.model is route else None
        return planning.true_loss(route, policy, known)
    if not (isinstance(best, ContractedSolution) and best.model is model and best.is_optimal):
        best = iterate(route, None)
    earned = iterate(route, None, over_all_states(model, policy))
    gaps = best.values[-1] - earned.values[-1]
    gaps[gaps <= best.error_bound + earned.error_bound] = 0
    return float(gaps[listed_numbers(model)].max()), float(model.start.over_all_states() @ gaps)


def _route(model: FactoredMDP, tol: float | None, method: Method, structure: Projection) -> MDP | Bellman | None:
    """The table to plan on, the backups to iterate, or None for planning on `structure` instead."""
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < np.inf):
        raise InputError(f"`tol` is {tol!r}; give a positive number.")
    if method == "list":
        return model.listed()
    if method == "contract":
        return Bellman(model, _schedule(model))
    if method != "auto":
        raise unknown("method", method, ("auto", "list", "contract"))
    if structure.features == model.feature_names:
        return _table_or_backups(model)
    if model.reachable_only:
        return model.reachable_within()
    with suppress(SizeLimitError):
        return _table_or_backups(model)
    return None


def _table_or_backups(model: FactoredMDP) -> MDP | Bellman:
    if model.reachable_only:
        if table := model.reachable_within():
            return table
        # Contraction covers unreachable states too, and there the rules need not be valid.
        with suppress(InputError):
            schedule = _schedule(model)
            budget = schedule.cost // _MULTIPLICATIONS_PER_TRANSITION
            return (budget > QUICK_LISTING and model.reachable_within(budget)) or Bellman(model, schedule)
    elif limits.STATES.allows(model.n_states) and model.n_states**2 * model.n_actions > _SMALL_TABLE:
        n_transitions, n_pairs = estimated_transitions(model), model.n_states * model.n_actions
        fits = limits.TRANSITIONS.allows(n_transitions) and limits.CELLS.allows(n_pairs)
        # On a sparse table, the tabular solver's sweeps beat plain value iteration.
        if not fits or n_transitions > max(_SMALL_TABLE, 8 * n_pairs):
            with suppress(SizeLimitError):
                schedule = _schedule(model)
                if not fits or schedule.cost < _MULTIPLICATIONS_PER_TRANSITION * n_transitions:
                    return Bellman(model, schedule)
    return model.listed()


def _schedule(model: FactoredMDP) -> Schedule:
    if model.discount == 1 and model.horizon is None:
        raise SizeLimitError("At discount 1 without a horizon a model must be listed; give a horizon to contract it.")
    limits.STATES.enforce(model.n_states, "A value for each state")
    return Schedule(model, model.space.everything)
