"""The repair loop, for tabular and factored targets alike.

Plan in the reduced target, and bound the lifted policy's loss by the ground target's Bellman residuals. While the
bound is too large, add one dropped feature that the residuals depend on, and plan again. This ends, at worst, with the
ancestors of rewards, legal actions and ends. At discount 1 without a horizon residuals certify nothing, so the bound is
the measured loss.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from abstraction import BaseAbstraction, Model, SizeLimitError, UnboundedValueError, precise, solve
from abstraction.core import Identity, Refinement
from abstraction.runtime import report
from gata.repair.goal import Certified, Goal, effective_horizon
from gata.repair.plan import Plan
from gata.repair.reductions import Contexts, FeatureSet

Reduction = TypeVar("Reduction", FeatureSet, Contexts)

_SMALL_TABLE = 5_000_000  # In states times actions.


def legal_reduction(target: Model, reduction: Reduction) -> tuple[Reduction, BaseAbstraction, tuple[str, ...]]:
    """The reduction with what it needs for a legal action in each block, the reduced target, and the features added."""
    added: tuple[str, ...] = ()
    while (found := (reduced := reduction.apply(target)).refinement_for_legality()).features:
        reduction, added = reduction.adding(found.features[0], target, found.where), (*added, found.features[0])
    return reduction, reduced, added


def plan_on(target: Model, features: Iterable[str], goal: Goal) -> Plan:
    """The plan that starts from these features. Those that feed only an exogenous reward change no decision."""
    part = target.without_exogenous()
    idle = set(part.features)
    plan = solve_reduced(part.mdp, FeatureSet(tuple(name for name in features if name not in idle)), goal)[1]
    return replace(plan, lifted=part.restore(plan.lifted))


def solve_reduced(target: Model, reduction: Reduction, goal: Goal) -> tuple[Reduction, Plan]:
    """The reduction as repair left it, and the plan made through it. At a size limit, the best so far."""
    best = None
    try:
        for latest in _plans(target, reduction, goal):
            best = latest if best is None or latest[1].loss_bound <= best[1].loss_bound else best
    except SizeLimitError as error:
        if best is None:
            raise
        return best[0], replace(best[1], status=f"Repair stopped at a limit. {error}")
    return latest


def _plans(target: Model, reduction: Reduction, goal: Goal) -> Iterator[tuple[Reduction, Plan]]:
    """The plan of each round of repair."""
    added: tuple[str, ...] = ()
    while True:
        if reduction.keeps_all(target):  # There is nothing to project or to certify.
            reduced: BaseAbstraction = Identity(target)
        else:
            reduction, reduced, for_legality = legal_reduction(target, reduction)
            added += for_legality
        # An inexact projection knows its size, and averaging for its model can take minutes.
        if goal.max_states and (reduced.mdp if reduced.exact else reduced).n_states > goal.max_states:
            raise SizeLimitError(f"The plan would have more than {goal.max_states:,} states; raise `max_states`.")
        found, refinement = _attempt(reduced, goal)
        if found:
            kept = set(reduction.features)
            features = tuple(name for name in target.feature_names if name in kept)
            yield (
                reduction,
                Plan(found.result, features, tuple(dict.fromkeys(added)), reduced.n_states, found.loss_bound),
            )
        if not refinement.features:
            return
        reduction = reduction.adding(refinement.features[0], target, refinement.where)
        added += refinement.features[:1]
        report("Repairing", len(added))


def _attempt(reduced: BaseAbstraction, goal: Goal) -> tuple[Certified | None, Refinement]:
    """Plan once. Gives the policy, if there is one, and the features to choose from, if it is not good enough."""
    target = reduced.ground
    if reduced.exact:  # The solver's own bound is the certificate.
        best = solve(reduced.mdp, goal.tol)
        return Certified(reduced.lift_solution(best), best.error_bound, True, best), Refinement()
    try:
        found = goal.certified(reduced.mdp.solve, reduced.lift)
    except UnboundedValueError as error:  # Averaging can make an end component that the target does not have.
        if not (refinement := reduced.refinement_for_structure()).features:
            raise
        if not goal.repair:
            raise UnboundedValueError(
                f"The reduced target has no finite values, as it lacks {refinement.features[0]!r}; use repair=True."
            ) from error
        return None, refinement
    # Residuals that vary by less than this within every block cannot fail the certificate.
    harmless = goal.allowed(found.result) / (4 * effective_horizon(target))
    if found.met and goal.overlooks(found.result, found.solution.v):
        refinement = _for_faint_values(reduced, harmless)
        return found, refinement
    if found.met or not goal.repair:
        return found, Refinement()
    refinement = reduced.refinement_for_residuals(found.solution, harmless)
    if not refinement.features and not target.residuals_certify:
        refinement = reduced.refinement_for_structure()
    return found, refinement


def _for_faint_values(reduced: BaseAbstraction, width: float) -> Refinement:
    """What the states far from any reward need. Only a table has residuals at each state's own scale."""
    if reduced.ground.declares_structure:
        core = reduced.ground.reduced(reduced.reads).mdp
        if core.n_states * core.n_actions > _SMALL_TABLE:
            return reduced.refinement_for_structure()
        reduced = core.listed().project(reduced.reads)
    return reduced.refinement_for_residuals(precise(reduced.mdp), width)
