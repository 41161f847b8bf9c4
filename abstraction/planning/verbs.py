"""The verbs of planning. Each takes any kind of model, and asks the model to do the work."""

from typing import Any, overload

from numpy.typing import ArrayLike

from abstraction.core import Model, Result, Solution, checked_model, checked_result
from abstraction.planning.simulation import Simulation, simulate
from abstraction.runtime import Floats, InputError


def solve(mdp: Model, tol: float | None = None, *, initial: ArrayLike | None = None, method: str = "auto") -> Solution:
    """Solve the Bellman equation V*(s) = max_a [R(s, a) + γ Σ_s' P(s' | s, a) V*(s')].

    Args:
        mdp: Any model.
        tol: The most error allowed in any value; if it cannot be reached, ConvergenceError is raised. By default 1e-6,
            or less where rewards are small, and more only where floating point cannot hold that many digits.
            The default also finds values far below it, to about six digits of their own.
        initial: A value for each enumerated state to start from. It changes the work, and not the answer.
        method: "auto" chooses. Without a horizon: "value_iteration", "gauss_seidel",
            "topological", "policy_iteration" or "modified_policy_iteration". For a factored model, those and "list"
            force the transition table, "contract" the factors, and "search" a search from the start.

    Returns:
        A `Solution`: the optimal `.v`, `.q` and `.policy`, with `.start_value` and a true `.error_bound`. At
        discount 1, a dead end is worth −inf.

    Raises:
        UnboundedValueError: At discount 1 without a horizon, a value is +inf or has no limit, or all are −inf.

    Example:
        >>> from abstraction import MDP
        >>> round(solve(MDP([[[1.0]]], rewards=[[1]], discount=0.9)).start_value, 4)
        10.0

    Reference:
        Puterman, Markov Decision Processes, 1994, chapter 6.
    """
    return checked_model(mdp).solve(tol, initial=initial, method=method)


@overload
def evaluate(mdp: Model, policy: Any, tol: float | None = None, *, method: str = "auto") -> Solution: ...
@overload
def evaluate(mdp: Model, policy: Any, *, episodes: int, seed: int = 0) -> Simulation: ...
def evaluate(
    mdp: Model,
    policy: Any,
    tol: float | None = None,
    *,
    method: str = "auto",
    episodes: int | None = None,
    seed: int | None = None,
) -> Solution | Simulation:
    """Find what a policy earns: exactly, from V = R_π + γ P_π V, or by simulation.

    Args:
        mdp: Any model.
        policy: Any result, which is followed at every stage; an action for each state, by name or by number (whole
            numbers are read as numbers); or probabilities (S, A).
        tol: As for `solve`.
        method: As for `solve`.
        episodes: Simulate this many episodes in place of solving. That works at any size.
        seed: The seed of the simulation. By default 0.

    Returns:
        A `Solution`, as from `solve`; at discount 1, a state from which the policy may go on for ever at a cost is
        worth −inf. With `episodes`, a `Simulation`: the mean return as `.start_value`, and its 95% `.interval`.

    Example:
        >>> from abstraction import MDP
        >>> coin = MDP([[[0.5]]], rewards=[[1]], discount=1, ends=[[0.5]])
        >>> round(evaluate(coin, [0]).start_value, 4)
        2.0
        >>> low, high = evaluate(coin, [0], episodes=1000).interval
        >>> low < 2 < high
        True

    Reference:
        Sutton and Barto, Reinforcement Learning: An Introduction, 2018, sections 4.1 and 5.1.
    """
    if episodes is None and seed is not None:
        raise InputError("An exact evaluation takes no `seed`; give `episodes` to simulate, or leave it out.")
    if episodes is None:
        return checked_model(mdp).evaluate(policy, tol, method=method)
    if tol is not None or method != "auto":
        raise InputError("A simulation takes no `tol` or `method`; leave them out, or leave out `episodes`.")
    return simulate(checked_model(mdp), policy, episodes, 0 if seed is None else seed)


def true_loss(mdp: Model, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """Measure the loss V* − V^π, by solving and evaluating on as few features as is exact.

    Args:
        mdp: Any model.
        policy: As for `evaluate`.
        best: `precise(mdp)`, to share one solve among many calls.

    Returns:
        The largest loss over the states, and its mean under the start distribution.

    Example:
        >>> from abstraction import MDP
        >>> loss, start_loss = true_loss(MDP([[[1.0], [1.0]]], rewards=[[0, 1]], discount=0.5), [0])
        >>> round(loss, 4)
        2.0
    """
    return checked_model(mdp).true_loss(policy, best)


def loss_bound(mdp: Model, result: Result) -> float:
    """Returns a bound on what a result's policy loses in any state: (max(TV − V) − min(T_πV − V))/(1 − γ).

    It takes one backup of the result's values V. At discount 1 without a horizon residuals certify nothing, so the loss
    is measured. The bound is infinite past a size limit.

    Reference:
        Williams and Baird, Tight Performance Bounds on Greedy Policies Based on Imperfect Value Functions, 1993.
    """
    if checked_result(result, "give evaluate(mdp, policy)").model is checked_model(mdp):
        return result.loss_bound
    return mdp.loss_bound(result)


def backup(mdp: Model, v: ArrayLike) -> Floats:
    """Returns R + γPv for each enumerated state and action, (S, A); −inf where illegal or if it may reach a −inf."""
    return checked_model(mdp).backup(v)


def precise(mdp: Model) -> Solution:
    """Returns a solution whose `error_bound` is at most a tenth of `value_tolerance`, so that ties can be told.

    With a discount below 1 and no horizon, its policy takes the lowest-numbered action that ties with the best.
    Such near ties can add up to a little more than `error_bound`, and `loss_bound` includes that.
    """
    return checked_model(mdp).precise()
