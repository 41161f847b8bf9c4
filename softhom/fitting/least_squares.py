"""Sorg and Singh's quadratic programme, solved to a duality gap."""

from abstraction import InputError, Model
from softhom.maps.adaptation import Adaptation
from softhom.maps.soft_map import SoftMap, checked_weight, listed_pair
from softhom.programme.descent import minimise
from softhom.programme.discrete import bisimilar_map
from softhom.programme.objective import Objective
from softhom.programme.reference import Constraints, solve_with_cvxpy


def least_squares(
    target: Model,
    source: Model,
    *,
    reward_weight: float = 1.0,
    tol: float | None = None,
    constraints: Constraints | None = None,
    solver: str | None = None,
) -> SoftMap:
    """The row-stochastic F that minimises Σ_a ‖F T'_a − T_a F‖² + reward_weight·‖F R' − R‖².

    It finds an exact soft homomorphism wherever there is one. Where there is none its policy can be poor, and `fit`
    does better. Actions are matched by name, and the source is solved at the target's discount and horizon.
    Pairs that are illegal in the target leave the sum, and a state maps only to states that offer all its actions.
    F is dense, and is found by preconditioned projected gradient.

    Args:
        target: The model to act in.
        source: The model whose values are lifted.
        reward_weight: The weight of the rewards' residuals against the transitions'.
        tol: The duality gap at which to stop, as a share of the objective; by default 1e-6.
        constraints: A function from the cvxpy variable F to a list of further convex constraints.
        solver: A cvxpy solver to use in place of ours, at its own tolerance. With `constraints`, by default CLARABEL.
            cvxpy takes at most 2·10⁶ entries.

    Returns:
        The map, with its `.objective` and the `.gap` that is left to the optimum without constraints.

    Example:
        >>> import domains
        >>> found = least_squares(domains.load("counter:bits=4"), domains.load("counter:bits=3"))
        >>> found.matrix.argmax(axis=1).tolist()[6:10]
        [6, 7, 0, 1]

    Reference:
        Sorg and Singh, Transfer via Soft Homomorphisms, 2009.
    """
    target, source = listed_pair(target, source)
    adaptation, weight = Adaptation.by_name(target, source), checked_weight(reward_weight)
    adapted = adaptation.apply(target, source)
    if constraints is None and solver is None:
        objective, start = Objective.of_rewards(target, adapted, weight), bisimilar_map(target, adapted)
        matrix = minimise(objective, 1e-6 if tol is None else tol, None if start is None else start.toarray())
    elif tol is not None:
        raise InputError("With `constraints` or `solver`, cvxpy stops at its own tolerance; leave out `tol`.")
    else:
        matrix = solve_with_cvxpy(target, adapted, weight, constraints, str(solver or "CLARABEL").upper())
    return SoftMap(target, source, matrix, adaptation, reward_weight=weight, method="least squares")
