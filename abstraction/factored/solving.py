"""Planning on a factored model, by the cheapest route that the limits allow.

A model is enumerated if its table is small or sparse, and otherwise its factors are contracted. Dropping the features
that are dead, or that never matter, changes no value. What is still too large is searched from its start. A policy is
evaluated on as few features as is exact.
"""

from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np
from numpy.typing import ArrayLike

from abstraction.core import BaseAbstraction, LiftedSolution, Model, Result, Separation, Solution
from abstraction.factored.enumeration.sizes import QUICK_TABLE, SMALL_TABLE, estimated_transitions
from abstraction.factored.planning.bellman import Bellman
from abstraction.factored.planning.exogenous import separated
from abstraction.factored.planning.iteration import iterate
from abstraction.factored.planning.policies import over_all_states
from abstraction.factored.planning.residuals import Residuals
from abstraction.factored.planning.schedule import Schedule
from abstraction.factored.projection import Projection
from abstraction.factored.search.solution import solve_by_search
from abstraction.planning.policies import check_actions
from abstraction.planning.solving import TABLE_METHODS
from abstraction.runtime import Floats, InputError, SizeLimitError, as_floats, limits, unknown
from abstraction.tabular import MDP

if TYPE_CHECKING:
    from abstraction.factored.model import FactoredMDP

_MANY_STATES = 1_000_000
_TABLE_COST = 200  # Of building and solving a table, in multiplications of a contraction for each of its transitions.
_MULTIPLICATIONS_PER_TRANSITION = 2
"""What enumerating a transition and planning on it costs, in multiplications of a contraction."""


def solve_factored(model: "FactoredMDP", tol: float | None, method: str) -> Solution:
    _check_tol(tol)
    if method == "search":
        return _solve_from_start(model, tol, briefly=False)
    if method == "auto" and (part := _worth_separating(model, tol)):
        return part.restore_solution(part.mdp.solve(tol and tol / 2))
    try:
        return _solve_everywhere(model, tol, method)
    except SizeLimitError:
        if method == "auto":
            with suppress(SizeLimitError):
                return _solve_from_start(model, tol, briefly=True)
        raise


def _solve_from_start(model: "FactoredMDP", tol: float | None, briefly: bool) -> Solution:
    exact = model.onto_structure()
    return exact.lift_solution(solve_by_search(cast("FactoredMDP", exact.mdp), tol, briefly))


def _solve_everywhere(model: "FactoredMDP", tol: float | None, method: str) -> Solution:
    if method == "auto" and not _is_small(model) and (quotient := model.without_dead_features()):
        return quotient.lift_solution(quotient.mdp.solve(tol))
    return _solve_by_structure(model, tol, method)


def _solve_by_structure(model: "FactoredMDP", tol: float | None, method: str) -> Solution:
    exact = model.onto_structure()
    can_reduce = method == "auto" and exact.mdp is not model
    try:
        route = model.reachable_within() if can_reduce and model.reachable_only else _route(model, tol, method)
    except SizeLimitError:
        if not can_reduce:
            raise
        route = None
    if route is None:
        return exact.lift_solution(_solve_by_structure(cast("FactoredMDP", exact.mdp), tol, method))
    return _iterated(model, route, tol, None, method) if isinstance(route, Bellman) else route.solve(tol, method=method)


def evaluate_factored(model: "FactoredMDP", policy: Any, tol: float | None, method: str) -> Solution:
    if method == "auto" and _reads_features(policy, model) and (part := _worth_separating(model, tol)):
        earned = part.restore_solution(part.mdp.evaluate(policy.on(part.mdp), tol and tol / 2))
        _ = earned.start_value  # An evaluation whose values are past a limit says nothing, so it is refused here.
        return earned
    if method == "auto" and (exact := _exact_for(policy, model)):
        if exact.mdp.n_states > _MANY_STATES and (found := _evaluate_by_refinement(model, policy, tol)):
            return found
        if exact.mdp is not model:
            return exact.lift_solution(exact.mdp.evaluate(policy.on(exact.mdp), tol))
    try:
        route = _route(model, tol, method)
    except SizeLimitError:
        if method == "auto" and _is_optimum(policy, model) and policy.error_bound <= (tol or np.inf):
            return policy
        raise
    if isinstance(route, Bellman):
        return _iterated(model, route, tol, policy, method)
    return route.evaluate(policy, tol, method=method)


def factored_loss(model: "FactoredMDP", policy: Any, best: Result | None) -> tuple[float, float]:
    if _reads_features(policy, model) and (part := _worth_separating(model)):
        return part.mdp.true_loss(policy.on(part.mdp))
    if (exact := _exact_for(policy, model)) and (smaller := exact.mdp) is not model:
        return smaller.true_loss(policy.on(smaller), best and best.on(smaller))
    try:
        route = _table_or_backups(model)
    except SizeLimitError:
        if _is_optimum(policy, model):
            return 0.0, 0.0
        raise
    if not isinstance(route, Bellman):
        return route.true_loss(policy, best)
    if not _is_optimum(best, model):
        best = _iterated(model, route, None, None, "auto")
    earned = _iterated(model, route, None, policy, "auto")
    gaps, error = best.v - earned.v, best.error_bound + earned.error_bound
    start_gap = best.start_value - earned.start_value
    return (float(gaps.max()), start_gap if start_gap > error else 0.0) if gaps.max() > error else (0.0, 0.0)


def factored_start_loss(model: "FactoredMDP", policy: Any) -> float:
    if not isinstance(policy, Result) or policy.probabilities is not None:
        return model.true_loss(policy)[1]
    rest = cast("FactoredMDP", model.without_exogenous().mdp)
    smaller = cast("FactoredMDP", rest.onto_structure(policy.features).mdp)
    near = smaller.from_start
    best, earned = near.solve(), near.evaluate(policy.on(near))
    gap = best.start_value - earned.start_value
    return gap if gap > best.error_bound + earned.error_bound else 0.0


def certify_factored(model: "FactoredMDP", result: Result) -> float:
    try:
        if not model.residuals_certify:
            return model.true_loss(result)[0]
        if not isinstance(route := _table_or_backups(model), Bellman):
            return route.loss_bound(result)
        if model.reachable_only or result.probabilities is not None:  # Residuals need one action in every combination.
            return model.true_loss(result)[0]
        return Residuals(model, model.space.everything, result).loss_bound()
    except SizeLimitError:
        return np.inf


def backup_factored(model: "FactoredMDP", v: ArrayLike) -> Floats:
    values = as_floats(v, "v")
    is_plain = not model.reachable_only and values.shape == (model.n_states,) and np.isfinite(values).all()
    route = _table_or_backups(model) if is_plain else model.listed()
    return route.table(values) if isinstance(route, Bellman) else route.backup(values)


def _worth_separating(model: "FactoredMDP", tol: float | None = None) -> Separation | None:
    """The separation of an exogenous reward, if there is one and the model is large."""
    if model.n_states <= _MANY_STATES or not (part := model.without_exogenous()).features:
        return None
    return separated(model, tol / 2) if tol else part


def _iterated(model: "FactoredMDP", route: Bellman, tol: float | None, policy: Any, method: str) -> Solution:
    """Value iteration by contraction. Once it has cost as much as the table would, the table takes over."""
    sweeps = None
    if method == "auto" and not model.horizon and not model.reachable_only:
        n_transitions = estimated_transitions(model)
        if limits.TRANSITIONS.allows(n_transitions) and limits.CELLS.allows(model.n_states * model.n_actions):
            sweeps = _TABLE_COST * n_transitions // route.cost
    found = iterate(route, tol, None if policy is None else over_all_states(model, policy), sweeps)
    return found or (model.listed().solve(tol) if policy is None else model.listed().evaluate(policy, tol))


def _reads_features(policy: Any, model: Model) -> bool:
    """Whether `policy` is a deterministic result that reads only some of the model's features."""
    if not isinstance(policy, Result) or not set(policy.features) < set(model.feature_names):
        return False
    check_actions(model, policy)
    return policy.probabilities is None


def _is_optimum(policy: Any, model: Model) -> TypeGuard[Solution]:
    """Whether `policy` solves this very model. One from a search knows its own values where no table could."""
    return isinstance(policy, Solution) and policy.model is model and policy.is_optimal


def _is_small(model: "FactoredMDP") -> bool:
    """Whether the reachable states are too few for a look at their dead features to pay."""
    return model.reachable_only and model.reachable_within(SMALL_TABLE) is not None


def _exact_for(policy: Any, model: "FactoredMDP") -> BaseAbstraction | None:
    """An exact abstraction in each of whose blocks a deterministic result is known to take one action, if any."""
    if not isinstance(policy, Result) or policy.probabilities is not None:
        return None
    if (phi := policy.lifted_through) and phi.exact and phi.ground is model:
        if phi.features is None:
            return phi
        if phi.mdp is model and (inner := policy.on(model)) is not policy:
            return _exact_for(inner, model)
    if not _reads_features(policy, model):
        return None
    return model.onto_structure(policy.features) if _is_small(model) else model.reduced(policy.features)


def _evaluate_by_refinement(model: "FactoredMDP", policy: Result, tol: float | None) -> Solution | None:
    """The values from a projection on which the policy's own residuals do not vary; None if only an exact one will do.

    A feature that matters only under actions which the policy never takes does not change what it earns.
    """
    projection = Projection(model, policy.features)
    tighter = tol and tol * (1 - model.discount if model.horizon is None else 1 / model.horizon) / 4
    while model.residuals_certify and not model.reachable_only and not projection.exact:
        if not (more := projection.blocking_features()):
            try:
                earned = projection.mdp.evaluate(policy.on(projection.mdp), tighter)
                residuals = Residuals(model, projection.scope, earned)
                if not (more := model.space.named(residuals.candidates(on_policy=True))):
                    error = residuals.policy_error()
                    return LiftedSolution(projection, earned, error, False) if error <= (tol or np.inf) else None
            except SizeLimitError:
                return None
        projection = Projection(model, (*projection.features, *more))
    return None


def _check_tol(tol: float | None) -> None:
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < np.inf):
        raise InputError(f"`tol` is {tol!r}; give a positive number.")


def _route(model: "FactoredMDP", tol: float | None, method: str) -> MDP | Bellman:
    """The table to plan on, or the backups to iterate."""
    _check_tol(tol)
    if method == "search":
        raise InputError('The method "search" only solves; leave it out to evaluate a policy.')
    if method == "contract":
        return Bellman(model, _schedule(model))
    if method not in TABLE_METHODS:
        raise unknown("method", method, (*TABLE_METHODS, "contract", "search"))
    return _table_or_backups(model) if method == "auto" else model.listed()


def _table_or_backups(model: "FactoredMDP") -> MDP | Bellman:
    if model.reachable_only:
        if table := model.reachable_within():
            return table
        # Contraction covers unreachable states too, and there the rules need not be valid.
        with suppress(InputError):
            schedule = _schedule(model)
            budget = schedule.cost // _MULTIPLICATIONS_PER_TRANSITION
            return (budget > QUICK_TABLE and model.reachable_within(budget)) or Bellman(model, schedule)
    elif limits.STATES.allows(model.n_states) and model.n_states**2 * model.n_actions > SMALL_TABLE:
        n_transitions, n_pairs = estimated_transitions(model), model.n_states * model.n_actions
        fits = limits.TRANSITIONS.allows(n_transitions) and limits.CELLS.allows(n_pairs)
        # On a sparse table, the tabular solver's sweeps beat plain value iteration.
        if not fits or n_transitions > max(SMALL_TABLE, 8 * n_pairs):
            with suppress(SizeLimitError):
                schedule = _schedule(model)
                if not fits or schedule.cost < _MULTIPLICATIONS_PER_TRANSITION * n_transitions:
                    return Bellman(model, schedule)
    return model.listed()


def table_budget(model: "FactoredMDP") -> int | None:
    """Returns the number of transitions past which contraction is quicker than a table; None if it is impossible."""
    with suppress(SizeLimitError):
        return max(QUICK_TABLE, _schedule(model).cost // _MULTIPLICATIONS_PER_TRANSITION)
    return None


def _schedule(model: "FactoredMDP") -> Schedule:
    if not model.residuals_certify:
        raise SizeLimitError(
            "At discount 1 without a horizon a model must be enumerated; give a horizon to contract it."
        )
    limits.STATES.enforce(model.n_states, "A value for each state")
    limits.CELLS.enforce(model.n_states * (model.horizon or 1), "Keeping every stage of this model")
    return Schedule(model, model.space.everything)
