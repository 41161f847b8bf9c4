"""How the catalogue states a claim, and the small models that several of its counterexamples share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abstraction import MDP, BaseAbstraction, Result, solve
from mdp_transfer.theory import oracles
from mdp_transfer.theory.conjectures.claim import Check, Claim, Given, conjecture, require
from mdp_transfer.theory.strategies import Planted
from mdp_transfer.theory.strategies.sketches import Options

ANY_STEPS = Options(ends=True, illegal=True)
"""Models in which episodes may end and actions may be illegal."""

ANY_MODEL = Options(ends=True, illegal=True, horizons=(None, 3, None, 2))
"""Those, and sometimes a horizon."""


def claim(source: str, counterexample: Mapping[str, Any] | None = None, /, **given: Given) -> Callable[[Check], Claim]:
    """A conjecture whose docstring is the statement, then "Assumes:" and the hypotheses."""

    def decorate(check: Check) -> Claim:
        made = conjecture(**given)(check)
        statement, _, hypotheses = made.statement.partition(" Assumes: ")
        words = {"statement": statement, "hypotheses": hypotheses, "source": source}
        return replace(made, counterexample=counterexample, **dict[str, Any](words))

    return decorate


def planned(phi: BaseAbstraction) -> Any:
    """The abstract MDP's optimal policy, on the ground states."""
    return phi.lift(solve(phi.mdp))


def require_loss(mdp: MDP, result: Result, most: float = 0.0) -> None:
    """Require that the result's policy truly loses no more than this. It is for side conditions, and steers nothing."""
    lost = oracles.loss(mdp, result)
    require(lost <= most + oracles.SLACK, f"the policy loses {lost:.6g}, which is more than {most:.6g}")


def require_earnings(mdp: MDP, result: Result) -> None:
    """Require that the result's `start_value` is what its policy earns."""
    earned = mdp.start @ oracles.earnings(mdp, result)
    require(oracles.close(result.start_value, earned), f"start_value is {result.start_value:.6g}, not {earned:.6g}")


def deterministic(successors: ArrayLike, rewards: ArrayLike, discount: float, **parts: Any) -> MDP:
    """The model in which each state and action has one successor; −1 ends the episode."""
    to = np.asarray(successors)
    return MDP(np.eye(len(to))[to] * (to >= 0)[..., None], rewards, discount, ends=1.0 * (to < 0), **parts)


def one_block(mdp: MDP) -> Planted:
    return Planted(mdp, np.zeros(mdp.n_states, int))


MISLEADING = one_block(deterministic([[1, 0], [1, 0]], [[0, 1], [2, 3]], 0.9))
"""Action 0 is optimal in both states, but action 1 pays more at once, and one block hides where it leads."""

CHATTERING = one_block(deterministic([[0, 1], [0, 1]], [[1.0, 0.0], [1.0, 0.5]], 0.5))
"""An a_star block whose states disagree on what the worse action is worth."""

HALF_TIED = one_block(deterministic([[0, 0], [1, 1]], [[1, 1], [0, 1]], 0.5))
"""Action 1 is optimal in both states, and action 0 only in the first."""

IDLING = deterministic([[1, 0], [1, -1]], [[0, 0], [0, 1]], 1.0)
"""Q* is 1 everywhere, yet only a policy that tells the two states apart ever collects it."""
