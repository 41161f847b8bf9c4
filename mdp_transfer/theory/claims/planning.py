"""Walsh, Li and Littman's Theorem 1: what planning in an abstract MDP is worth."""

from functools import partial

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from abstraction import FIVE_CLASSES, MDP, Abstraction, abstract, check
from abstraction.runtime import Floats
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import (
    ANY_STEPS,
    HALF_TIED,
    IDLING,
    MISLEADING,
    claim,
    deterministic,
    planned,
    require_loss,
)
from mdp_transfer.theory.conjectures.claim import nontrivial, require
from mdp_transfer.theory.strategies import Planted
from mdp_transfer.theory.strategies.sketches import whole_numbers

_SOURCE = "Walsh Theorem 1"


@st.composite
def undiscounted_mazes(draw: st.DrawFn) -> MDP:
    """Deterministic models at discount 1, in which only ending the episode pays."""
    n_states = draw(st.integers(2, 3))
    successors = draw(whole_numbers((n_states, 2), -1, n_states - 1))
    return deterministic(successors, 1.0 * (successors < 0), 1.0)


def _with_seesaw(case: Planted) -> MDP:
    """Adds two states that lead to each other, and one pays. At γ = 1 they are alike only at even steps to go."""
    mdp, n = case.mdp, case.mdp.n_states
    moves = np.pad(oracles.moves(mdp), [(0, 2), (0, 0), (0, 2)])
    moves[n, :, n + 1] = moves[n + 1, :, n] = 1
    rewards, ends = (np.pad(part, [(0, 2), (0, 0)]) for part in (mdp.rewards, mdp.ends))
    rewards[n] = 1
    legal = np.pad(mdp.available, [(0, 2), (0, 0)], constant_values=True)
    return MDP(moves, rewards, mdp.discount, available=legal, ends=ends, horizon=mdp.horizon)


def _plans_optimally(case: Planted, weights: Floats, scheme: str) -> None:
    """Both in the planted partition and in the coarsest."""
    require(check(*case, scheme), f"the planted partition is not taken for {scheme}")
    nontrivial(oracles.merges(case.labels))
    best = oracles.optimal_q(case.mdp)[-1]
    for phi in (Abstraction(*case, weights), abstract(case.mdp, scheme, weights=weights)):
        lifted = planned(phi)
        require_loss(case.mdp, lifted)
        require(oracles.close(lifted.v, best.max(axis=1)), "the lifted values are not V*")
        require(scheme == "a_star" or oracles.close(lifted.q, best), "the lifted values are not Q*")


@claim(_SOURCE, case=strategies.planted("model", **ANY_STEPS), weights=strategies.weights)
def walsh_1_model(case: Planted, weights: Floats) -> None:
    """The optimal policy of a model abstraction is optimal in the ground MDP.

    Assumes: γ < 1; any weights.
    """
    _plans_optimally(case, weights, "model")


@claim(_SOURCE, case=strategies.planted("q_pi", **ANY_STEPS), weights=strategies.weights)
def walsh_1_q_pi(case: Planted, weights: Floats) -> None:
    """The optimal policy of a q_pi abstraction is optimal in the ground MDP.

    Assumes: γ < 1; any weights.
    """
    _plans_optimally(case, weights, "q_pi")


@claim(_SOURCE, case=strategies.planted("q_star", **ANY_STEPS), weights=strategies.weights)
def walsh_1_q_star(case: Planted, weights: Floats) -> None:
    """The optimal policy of a q_star abstraction is optimal in the ground MDP.

    Assumes: γ < 1; any weights.
    """
    _plans_optimally(case, weights, "q_star")


@claim(_SOURCE, case=strategies.planted("a_star", **ANY_STEPS), weights=strategies.weights)
def walsh_1_a_star(case: Planted, weights: Floats) -> None:
    """The optimal policy of an a_star abstraction is optimal in the ground MDP.

    Assumes: γ < 1; any weights; the states of a block share their whole set of optimal actions.
    """
    _plans_optimally(case, weights, "a_star")


@claim(
    _SOURCE,
    case=strategies.planted("a_star", ties="common", **ANY_STEPS),
    weights=partial(strategies.weights, positive=True),
)
def walsh_1_a_star_with_ties(case: Planted, weights: Floats) -> None:
    """The optimal policy of an a_star abstraction is optimal in the ground MDP.

    Assumes: γ < 1; every weight is above 0; one optimal action is common to each block.
    """
    _plans_optimally(case, weights, "a_star")


@claim(
    _SOURCE,
    mdp=strategies.planted("model", discounts=(1.0, 0.5), horizons=(2, 3, 4), ends=True, illegal=True).map(
        _with_seesaw
    ),
    weights=strategies.weights,
)
def walsh_1_under_a_horizon(mdp: MDP, weights: Floats) -> None:
    """Planning in a model, q_pi, q_star or a_star abstraction is optimal under a horizon, at any discount.

    Assumes: the class's condition holds at every number of steps to go.
    """
    for scheme in FIVE_CLASSES[:-1]:
        phi = abstract(mdp, scheme, weights=weights)
        nontrivial(phi.n_states < mdp.n_states)
        require(oracles.in_class(mdp, phi.labels, scheme.replace("q_pi", "q_star")), f"{scheme} fails at a stage")
        require_loss(mdp, planned(phi))


@claim(_SOURCE, {"case": MISLEADING}, case=strategies.planted("pi_star"))
def walsh_1_pi_star(case: Planted) -> None:
    """The optimal policy of a pi_star abstraction is optimal in the ground MDP. The theorem says that this is false.

    Assumes: γ < 1; uniform weights.
    """
    phi = abstract(case.mdp, "pi_star")
    assume(oracles.in_class(case.mdp, phi.labels, "pi_star"))
    nontrivial(phi.n_states < case.mdp.n_states)
    require_loss(case.mdp, planned(phi))


@claim(
    _SOURCE,
    {"case": HALF_TIED, "weights": np.array([1, 0])},
    case=strategies.planted("a_star", ties="common"),
    weights=strategies.weights,
)
def walsh_1_ties_and_zero_weights(case: Planted, weights: Floats) -> None:
    """The optimal policy of an a_star abstraction is optimal in the ground MDP.

    Assumes: only that one optimal action is common to each block; weights may be 0.
    """
    assume(oracles.in_class(*case, "a_star"))
    nontrivial(oracles.merges(case.labels))
    require_loss(case.mdp, planned(Abstraction(*case, weights)))


@claim(
    _SOURCE, {"mdp": IDLING, "scheme": "q_star"}, mdp=undiscounted_mazes(), scheme=st.sampled_from(["q_star", "a_star"])
)
def walsh_1_at_discount_1(mdp: MDP, scheme: str) -> None:
    """The optimal policy of a q_star or a_star abstraction is optimal in the ground MDP.

    Assumes: γ = 1 and no horizon, which the paper allows; finite values.
    """
    phi = abstract(mdp, scheme)
    assume(oracles.in_class(mdp, phi.labels, scheme))
    nontrivial(phi.n_states < mdp.n_states)
    require_loss(mdp, planned(phi))
