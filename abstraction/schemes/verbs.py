"""The verbs of abstraction. Each takes any kind of model and any scheme."""

from collections.abc import Iterable
from functools import partial

from numpy.typing import ArrayLike

from abstraction.blocks import checked_labels, determines, feature_codes, fewest_features, one_block
from abstraction.core import BaseAbstraction, Model, Solution, checked_model
from abstraction.runtime import InputError, checked_amount, checked_count
from abstraction.schemes.checking import Verdict
from abstraction.schemes.problem import Problem
from abstraction.schemes.registry import SchemeLike, as_scheme, require_approximate
from abstraction.schemes.scheme import Request, verdict
from abstraction.tabular.mdp import listed


def abstract(
    mdp: Model,
    scheme: SchemeLike,
    epsilon: float | None = None,
    *,
    weights: ArrayLike | None = None,
    max_loss: float | None = None,
    max_states: int | None = None,
    from_start: bool = False,
    solution: Solution | None = None,
) -> BaseAbstraction:
    """Merge the states that `scheme` takes to be alike.

    If no partition of the class is certified within `max_loss`, as can happen with "pi_star", the next finer class is
    searched. A `max_loss` below the solver's own error gives the exact partition. `.scheme` and `.status` report both.

    Args:
        mdp: Any model.
        scheme: A name in `SCHEMES`, a `Scheme`, or a function from an MDP to a label for each state.
        epsilon: Any two states of a block meet the scheme's condition within this. By default 0.
        weights: How much each state counts in its block's averages; see `Abstraction`.
        max_loss: Choose epsilon, for the fewest blocks found whose lifted policy has a certified loss of at most this.
        max_states: Choose epsilon, for the least loss found with at most this many blocks.
        from_start: Let `max_loss` and `max_states` go by the measured loss from the start, not the worst state's.
        solution: `precise(mdp)`, to share one solve among many calls.

    Returns:
        An abstraction: the `.labels`, the abstract `.mdp`, and `.lift` for a result on it.

    Example:
        >>> from abstraction import MDP
        >>> swapping = MDP([[[0, 1]], [[1, 0]]], rewards=[[3], [3]], discount=0.5)
        >>> abstract(swapping, "model").labels.tolist()
        [0, 0]

    Reference:
        Li, Walsh and Littman, Towards a Unified Theory of State Abstraction for MDPs, 2006.
    """
    model, chosen = checked_model(mdp), as_scheme(scheme)
    epsilon = None if epsilon is None else checked_amount(epsilon, "epsilon")
    max_loss = None if max_loss is None else checked_amount(max_loss, "max_loss")
    max_states = None if max_states is None else checked_count(max_states, "`max_states`")
    if (requests := bool(epsilon) + (max_loss is not None) + (max_states is not None)) > 1:
        raise InputError("`max_loss` and `max_states` each choose epsilon; give only one of the three.")
    if requests:
        require_approximate(chosen)
    return chosen.abstract(model, Request(epsilon, weights, max_loss, max_states, solution, bool(from_start)))


def check(
    mdp: Model,
    labels: ArrayLike | BaseAbstraction,
    scheme: SchemeLike,
    epsilon: float = 0,
    *,
    solution: Solution | None = None,
) -> Verdict:
    """Test whether any two states with the same label meet the scheme's condition, within `epsilon`.

    For "a_star" and "pi_star" one action that is optimal throughout a block is enough. For a function, each block must
    lie within one of its own. Pass `solution=precise(mdp)` to share one solve among many calls.

    It takes near-linear time beyond that solve, except for "metric", "q_pi", and blocks of "model" whose diameter is
    near epsilon. Under a horizon, or where a policy might never end, "q_pi" is tested on random stochastic policies,
    which show any difference with probability 1.

    Returns:
        A `Verdict`, which is true or else has a `.witness`.

    Example:
        >>> from abstraction import MDP
        >>> check(MDP([[[0, 1]], [[1, 0]]], [[1], [3]], 0.5), [0, 0], "model").states
        (0, 1)
    """
    ground, chosen = listed(mdp), as_scheme(scheme)
    if epsilon := checked_amount(epsilon, "epsilon"):
        require_approximate(chosen)
    return verdict(chosen, Problem(ground, solution=solution), checked_labels(labels, ground.n_states), epsilon)


def project(mdp: Model, features: Iterable[str]) -> BaseAbstraction:
    """Returns the abstraction that merges the states which agree on these features. A factored model stays factored."""
    return checked_model(mdp).project(features)


def minimal_features(mdp: Model, labels: ArrayLike | BaseAbstraction, prefer: Iterable[str] = ()) -> tuple[str, ...]:
    """Returns a set of features that determines each state's block, and from which none can be dropped.

    Features are dropped one at a time, testing the whole kept set each time, so the answer is right even where the
    states are not a full product. Those in `prefer` are tried last, and otherwise those with most values go first.
    """
    states = checked_model(mdp).states()
    blocks = checked_labels(labels, len(states))
    return fewest_features(feature_codes(states), partial(determines, blocks), one_block(len(blocks)), prefer)
