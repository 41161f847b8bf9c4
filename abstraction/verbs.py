"""The verbs that take any model, and hand it to the tabular or the factored algorithm."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from abstraction import factored, partitions, planning
from abstraction.factored import FactoredMDP, FactoredSolution, Projection, StructuredAbstraction
from abstraction.factored.solving import Method
from abstraction.model import Model, listed
from abstraction.partitions import Abstraction, Scheme
from abstraction.result import Result
from abstraction.runtime.errors import InputError

AnyAbstraction = Abstraction | Projection | StructuredAbstraction
"""What `abstract` and `project` give. Each has `.labels`, `.n_states`, `.mdp`, `.lift` and `.to_frame`."""


def solve(
    mdp: Model, tol: float | None = None, *, initial: ArrayLike | None = None, method: Method = "auto"
) -> FactoredSolution:
    """The optimal `.v`, `.q` and `.policy`, with `.start_value` and a true `.error_bound`.

    Args:
        mdp: A tabular or factored model.
        tol: The most error allowed in any value; if it cannot be reached, ConvergenceError is raised. By default 1e-6,
            or less where rewards are small, and more only where floating point cannot hold that many digits.
        initial: A value for each listed state to start from. It changes the work, and not the answer.
        method: For a factored model, "list" forces the transition table and "contract" the factors.
    """
    if isinstance(mdp, FactoredMDP) and initial is None:
        return factored.solve(mdp, tol, method=method)
    return planning.solve(listed(mdp), tol, initial=initial)


def evaluate(mdp: Model, policy: Any, tol: float | None = None, *, method: Method = "auto") -> FactoredSolution:
    """What a policy earns, as the same kind of result that `solve` gives.

    `policy` is an action for each state, by number or name; probabilities (S, A); or any result, with all its stages.
    """
    if isinstance(mdp, FactoredMDP):
        return factored.evaluate(mdp, policy, tol, method=method)
    return planning.evaluate(listed(mdp), policy, tol)


def true_loss(mdp: Model, policy: Any, best: Result | None = None) -> tuple[float, float]:
    """The largest V* − V^π over the states, and its mean under the start distribution, by solving and evaluating.

    `best=precise(mdp)` shares one solve among many calls.
    """
    if isinstance(mdp, FactoredMDP):
        return factored.true_loss(mdp, policy, best)
    return planning.true_loss(listed(mdp), policy, best if isinstance(best, planning.Solution) else None)


def abstract(mdp: Model, scheme: Scheme, epsilon: float = 0, **options: Any) -> AnyAbstraction:
    """Merge the states that `scheme` takes to be alike.

    Args:
        mdp: A tabular or factored model.
        scheme: One of `SCHEMES`; "structure", for a factored model; or a function from an MDP to a label per state.
        epsilon: Any two states of a block meet the scheme's condition within this.
        options: `max_loss=L` chooses epsilon for the fewest blocks found with a certified loss of at most L, and
            `max_states=k` for the least loss found with at most k blocks. `weights` says how much each state counts in
            its block's averages. `solution=precise(mdp)` shares one solve among many calls.
    """
    if isinstance(mdp, FactoredMDP):
        return factored.abstract(mdp, scheme, epsilon=epsilon, **options)
    if scheme == "structure":
        raise InputError('The scheme "structure" reads the rules of a FactoredMDP; for a table, use "model".')
    return partitions.abstract(mdp, scheme, epsilon=epsilon, **options)


def project(mdp: Model, features: Iterable[str]) -> AnyAbstraction:
    """Merge the states that agree on these features. A factored model is not listed."""
    if isinstance(mdp, FactoredMDP):
        return factored.project(mdp, features)
    return partitions.project(mdp, features)
