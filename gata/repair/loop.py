"""The repair loop, for tabular and factored targets alike.

Plan in the reduced target, and bound the lifted policy's loss by the ground target's Bellman residuals. While the
bound is too large, add one dropped feature that the residuals depend on, and plan again. This ends, at worst, with the
ancestors of rewards, legal actions and ends. At discount 1 without a horizon residuals certify nothing, so the bound is
the measured loss.
"""

from functools import partial
from typing import TypeVar

from abstraction.factored import Projection
from abstraction.model import Model
from abstraction.runtime.errors import UnboundedValueError
from abstraction.runtime.progress import report
from abstraction.verbs import solve
from gata.repair import suspects
from gata.repair.goal import Certified, Goal, effective_horizon
from gata.repair.plan import Plan
from gata.repair.reductions import Contexts, FeatureSet, Reduced
from gata.repair.suspects import Suspect

Reduction = TypeVar("Reduction", FeatureSet, Contexts)


def legal_reduction(target: Model, reduction: Reduction) -> tuple[Reduction, Reduced, tuple[str, ...]]:
    """The reduction with what it needs for a legal action in each block, the reduced target, and the features added."""
    added: tuple[str, ...] = ()
    while suspect := suspects.for_legality(reduced := reduction.apply(target)):
        reduction, added = reduction.adding(suspect.feature, target, suspect.where), (*added, suspect.feature)
    return reduction, reduced, added


def solve_reduced(target: Model, reduction: Reduction, goal: Goal) -> tuple[Reduction, Plan]:
    """The reduction as repair left it, and the plan made through it."""
    added: tuple[str, ...] = ()
    while True:
        if reduction.keeps_all(target):  # There is nothing to project or to certify.
            best = solve(target, goal.tol)
            found, n_states = Certified(best, best.error_bound, met=True), target.n_listed
            break
        reduction, reduced, demanded = legal_reduction(target, reduction)
        added += demanded
        if isinstance(outcome := _attempt(reduced, goal), Certified):
            found, n_states = outcome, reduced.n_states
            break
        reduction, added = reduction.adding(outcome.feature, target, outcome.where), (*added, outcome.feature)
        report("Repairing", len(added))
    kept = set(reduction.features)
    features = tuple(name for name in target.feature_names if name in kept)
    return reduction, Plan(target, found.result, features, tuple(dict.fromkeys(added)), n_states, found.loss_bound)


def _attempt(reduced: Reduced, goal: Goal) -> Certified | Suspect:
    """Plan once. Gives the policy if that is the end of it, or else the feature to add."""
    target = reduced.ground
    if isinstance(reduced, Projection) and reduced.exact:  # The solver's own bound is the certificate.
        best = solve(reduced.mdp, goal.tol)
        return Certified(reduced.lift(best), best.error_bound, met=True)
    try:
        found = goal.certified(partial(solve, reduced.mdp), reduced.lift, lambda lifted: lifted.loss_bound)
    except UnboundedValueError as error:  # Averaging can make a loop that the target does not have.
        if not (suspect := suspects.for_structure(reduced)):
            raise
        if not goal.repair:
            raise UnboundedValueError(
                f"The reduced target has no finite values, as it lacks {suspect.feature!r}; use repair=True."
            ) from error
        return suspect
    if found.met or not goal.repair:
        return found
    # Residuals that vary by less than this within every block cannot fail the certificate.
    harmless = goal.allowed(found.result) / (4 * effective_horizon(target))
    suspect = suspects.for_residuals(reduced, found.result, harmless)
    if not suspect and target.discount == 1 and target.horizon is None:
        suspect = suspects.for_structure(reduced)
    return suspect or found
