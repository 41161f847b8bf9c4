"""Walsh, Li and Littman's Theorem 2: Q-learning through an abstraction.

Convergence is tested on the exact fixed point, and sampled runs are tested against that, within a margin that shrinks
with their visits. Runs restart now and then, so that every state is met, and are seeded.
"""

from functools import partial
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from abstraction import MDP, Result, fixed_point, q_learning
from abstraction.learning import Learned
from abstraction.runtime import Floats, Ints
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import CHATTERING, HALF_TIED, MISLEADING, claim, require_loss
from mdp_transfer.theory.conjectures.claim import nontrivial, require
from mdp_transfer.theory.strategies import Planted

RESTART = 0.25

_SOURCE = "Walsh Theorem 2"
_STEP_POWER = 0.7
_SAMPLING: dict[str, Any] = {"step_power": _STEP_POWER, "restart": RESTART}


def checked_limit(mdp: MDP, labels: Ints, behaviour: Floats) -> Result:
    """The library's fixed point, once it is seen to be the optimum of the MDP that the behaviour's visits average."""
    limit = fixed_point(mdp, labels, behaviour, restart=RESTART)
    met = oracles.averaged(mdp, labels, oracles.visit_frequencies(mdp, behaviour, RESTART))
    require(oracles.close(limit.q, oracles.optimal_q(met)[0][labels]), "the fixed point is not the averaged MDP's Q*")
    return limit


def _margin(run: Learned, v: Floats) -> float:
    """Several times the noise in a run's values: the spread of their targets, times the root of the last step."""
    mdp = run.model.listed()
    spread = np.ptp(mdp.rewards) + mdp.discount * np.ptp(np.append(v, 0))
    return float(3 * spread * run.visits.min() ** (-_STEP_POWER / 2) + 1e-3)


def require_settling(mdp: MDP, labels: Ints, behaviours: tuple[Floats, Floats]) -> None:
    """Switch between two behaviours at each doubling of the steps. The run must swing by under half of the gap between
    their fixed points, if that is wide enough to tell from noise."""
    limits = [fixed_point(mdp, labels, behaviour, restart=RESTART).q for behaviour in behaviours]
    if (gap := np.abs(limits[0] - limits[1]).max()) > 0.05 * np.ptp(mdp.rewards) + oracles.SLACK:
        runs = [q_learning(mdp, labels, steps=2**13, behaviour=behaviours[0], **_SAMPLING)]
        for phase in range(1, 5):
            runs.append(runs[-1].resume(runs[-1].steps, behaviours[phase % 2]))
        swing = min(np.abs(runs[-1].q - runs[-2].q).max(), np.abs(runs[-2].q - runs[-3].q).max())
        require(swing < gap / 2, f"a value still swings by {swing:.2g} after {runs[-1].steps:,} steps")


def opposite_behaviours(case: Planted) -> st.SearchStrategy[tuple[Floats, Floats]]:
    """Two behaviours that see only blocks, and favour different actions."""
    return st.permutations(range(case.mdp.n_actions)).map(lambda order: favouring(case.mdp, *order[:2]))


def favouring(mdp: MDP, one: int, other: int) -> tuple[Floats, Floats]:
    """A behaviour for each of two actions, that takes it nine times as often as any other."""
    odds = np.ones((2, *mdp.rewards.shape))
    odds[0, :, one] = odds[1, :, other] = 9
    first, second = odds / odds.sum(axis=2, keepdims=True)
    return first, second


@claim(
    _SOURCE,
    case=strategies.planted("model", "q_pi", "q_star", ends=True, illegal=True),
    behaviour=strategies.behaviours,
)
def walsh_2_optimal_values(case: Planted, behaviour: Floats) -> None:
    """Through a model, q_pi or q_star abstraction, Q-learning converges to Q*, so its greedy policy is optimal.

    Assumes: γ < 1; every state and action is tried for ever. The limit is then the same for every behaviour.
    """
    nontrivial(oracles.merges(case.labels))
    limit = checked_limit(*case, behaviour)
    require(oracles.close(limit.q, oracles.optimal_q(case.mdp)[0]), "the limit is not Q*")
    require_loss(case.mdp, limit)


@claim(_SOURCE, case=strategies.planted("a_star", ties="common", ends=True), behaviour=strategies.behaviours)
def walsh_2_a_star_fixed_behaviour(case: Planted, behaviour: Floats) -> None:
    """Through an a_star abstraction, Q-learning converges under a fixed behaviour, and its greedy policy is optimal.

    Assumes: γ < 1; every state and action is tried for ever.
    """
    nontrivial(oracles.merges(case.labels))
    require_loss(case.mdp, checked_limit(*case, behaviour))


@claim(_SOURCE, case=strategies.planted("a_star", discounts=[0.5], ends=True), behaviours=opposite_behaviours)
def walsh_2_a_star_changing_behaviour(case: Planted, behaviours: tuple[Floats, Floats]) -> None:
    """Through an a_star abstraction the greedy policy becomes optimal, even if the behaviour changes.

    The best values go to V* whatever the behaviour; only those of the other actions follow it.
    Assumes: γ < 1; the states of a block share their whole set of optimal actions; all are tried for ever.
    """
    nontrivial(oracles.merges(case.labels))
    for behaviour in behaviours:
        require_loss(case.mdp, checked_limit(*case, behaviour))
    run = q_learning(*case, steps=10_000, behaviour=behaviours[0], **_SAMPLING).resume(20_000, behaviours[1])
    best = oracles.optimal_q(case.mdp)[0].max(axis=1)
    require(oracles.close(run.v, best, _margin(run, best)), "after a switch, the run's best values are not V*")


@claim(
    _SOURCE,
    mdp=strategies.mdps(discounts=[0.5], ends=True),
    labels=strategies.partitions,
    behaviour=strategies.behaviours,
)
def walsh_2_sampled(mdp: MDP, labels: Ints, behaviour: Floats) -> None:
    """Through any partition, sampled Q-learning approaches the Q* of the MDP averaged by its own visits.

    Assumes: γ < 1; a fixed behaviour; every state and action is tried for ever; steps of n^−0.7.
    """
    limit = checked_limit(mdp, labels, behaviour)
    run = q_learning(mdp, labels, steps=50_000, behaviour=behaviour, **_SAMPLING)
    margin = _margin(run, limit.v)
    nontrivial(np.abs(limit.q).max() > margin)
    require(oracles.close(run.q, limit.q, margin), f"the run is {np.abs(run.q - limit.q).max():.3g} from the limit")


@claim(
    _SOURCE,
    {"case": CHATTERING, "behaviours": favouring(CHATTERING.mdp, 0, 1)},
    case=strategies.planted("a_star", discounts=[0.5], max_states=3),
    behaviours=opposite_behaviours,
)
def walsh_2_a_star_always_converges(case: Planted, behaviours: tuple[Floats, Floats]) -> None:
    """Through an a_star abstraction, Q-learning converges. The theorem says that this is false.

    Assumes: γ < 1; every state and action is tried for ever, but the behaviour may change.
    """
    assume(oracles.in_class(*case, "a_star"))
    nontrivial(oracles.merges(case.labels))
    require_settling(*case, behaviours)


@claim(_SOURCE, {"case": MISLEADING}, case=strategies.planted("pi_star"))
def walsh_2_pi_star(case: Planted) -> None:
    """Through a pi_star abstraction, Q-learning's limit has an optimal policy. The theorem says that this is false.

    Assumes: γ < 1; uniform behaviour.
    """
    assume(oracles.in_class(*case, "pi_star"))
    nontrivial(oracles.merges(case.labels))
    require_loss(case.mdp, fixed_point(*case, restart=RESTART))


@claim(
    _SOURCE,
    {"case": HALF_TIED, "behaviour": np.array([[0.5, 0.5], [0, 1]])},
    case=strategies.planted("a_star", ties="common", max_states=3),
    behaviour=partial(strategies.behaviours, positive=False),
)
def walsh_2_a_star_with_ties(case: Planted, behaviour: Floats) -> None:
    """Through an a_star abstraction, the greedy policy of Q-learning's limit is optimal.

    Assumes: only that one optimal action is common to each block, and that each block tries every action somewhere.
    """
    tried = all(behaviour[case.labels == block].any(axis=0).all() for block in case.labels)
    assume(tried and oracles.in_class(*case, "a_star"))
    nontrivial(oracles.merges(case.labels))
    require_loss(case.mdp, fixed_point(*case, behaviour, restart=RESTART))
