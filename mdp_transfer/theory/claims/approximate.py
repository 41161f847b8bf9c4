"""Approximate abstractions, the bisimulation metric, and what each can lose.

Here n is the sum of γ^k over the steps of an episode.
"""

from functools import partial
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

import gata
from abstraction import MDP, Abstraction, BaseAbstraction, FactoredMDP, abstract, check, distances
from abstraction.runtime import Floats
from abstraction.tabular import listed
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.certificates import FACTORED, some_features
from mdp_transfer.theory.claims.stating import ANY_MODEL, ANY_STEPS, claim, planned, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies import Planted

_EPSILONS = st.sampled_from([0.5, 0.25, 1.0, 2.0])
_SCHEMES = st.sampled_from(["q_star", "model", "a_star", "pi_star"])


def _noisy(scheme: str, size: float = 0.1) -> st.SearchStrategy[MDP]:
    """Models that were in this class before they were perturbed, or else were bisimilar, perhaps under a horizon."""
    cases = strategies.planted(scheme, ends=True, illegal=True) | strategies.planted("model", **ANY_MODEL)
    return cases.flatmap(lambda case: strategies.perturbed(case.mdp, size))


def _within_epsilon(mdp: MDP, scheme: str, epsilon: float, weights: Floats) -> BaseAbstraction:
    phi = abstract(mdp, scheme, epsilon=epsilon, weights=weights)
    nontrivial(phi.n_states < mdp.n_states)
    condition = scheme.replace("metric", "q_star")
    require(oracles.in_class(mdp, phi.labels, condition, epsilon), "two states of a block are more than ε apart")
    require(check(mdp, phi.labels, scheme, epsilon), "`check` rejects the partition")
    lifted = planned(phi)
    require_loss(mdp, lifted, lifted.loss_bound)
    return phi


def _require_bound(phi: BaseAbstraction, proved: float) -> None:
    """The library must state the bound that is proved: a smaller one may be false where no example here shows it."""
    stated = phi.epsilon_bound
    require(stated is not None and oracles.close(stated, proved), f"the bound is {stated}, not {proved:.6g}")
    at_most(oracles.loss(listed(phi.ground), planned(phi)), proved)


def _steps(mdp: MDP) -> float:
    return float(sum(mdp.discount**k for k in range(mdp.horizon)) if mdp.horizon else 1 / (1 - mdp.discount))


@claim("Ours", mdp=_noisy("model"), epsilon=_EPSILONS, weights=strategies.weights)
def approximate_model(mdp: MDP, epsilon: float, weights: Floats) -> None:
    """With rewards within ε, and block probabilities within ε in L1, planning loses at most 2εn(1 + γρn/2).

    Assumes: γ < 1, or a horizon; any weights; ρ is the range of the rewards, with 0 among them if episodes can end.
    """
    spread, n = np.ptp([*mdp.rewards[mdp.available], *[0] * bool(mdp.ends.any())]), _steps(mdp)
    _require_bound(_within_epsilon(mdp, "model", epsilon, weights), epsilon * n * (2 + mdp.discount * spread * n))


@claim("Ours", mdp=_noisy("q_star"), epsilon=_EPSILONS, weights=strategies.weights)
def approximate_q_star(mdp: MDP, epsilon: float, weights: Floats) -> None:
    """With Q* within ε, planning loses at most 2εn², which is 2ε/(1 − γ)² without a horizon.

    Assumes: γ < 1, or a horizon; any weights.
    """
    _require_bound(_within_epsilon(mdp, "q_star", epsilon, weights), 2 * epsilon * _steps(mdp) ** 2)


@claim("Ours", case=strategies.planted("q_star", epsilon=1, **ANY_STEPS), weights=strategies.weights)
def approximate_q_star_values(case: Planted, weights: Floats) -> None:
    """Through any blocks whose Q* agree within ε, the abstract MDP's Q* is within ε/(1 − γ) of the ground one.

    Assumes: γ < 1; any weights.
    """
    mdp, best = case.mdp, oracles.optimal_q(case.mdp)[0]
    errors = np.abs(planned(Abstraction(*case, weights)).q[mdp.available] - best[mdp.available])
    nontrivial(errors.max() > oracles.SLACK)
    at_most(errors, _steps(mdp))


@claim("Ours", mdp=_noisy("a_star"), epsilon=_EPSILONS, weights=partial(strategies.weights, positive=True))
def approximate_a_star(mdp: MDP, epsilon: float, weights: Floats) -> None:
    """With V* within ε, and one action within ε of optimal throughout, planning loses at most (1 + 2γ)εn²/w.

    Assumes: γ < 1, or a horizon; w > 0 is the least share that a state has of its block's weight.
    """
    phi = _within_epsilon(mdp, "a_star", epsilon, weights)
    least = (weights / ((phi.labels[:, None] == phi.labels) @ weights)).min()
    _require_bound(phi, (1 + 2 * mdp.discount) * epsilon * _steps(mdp) ** 2 / least)


@claim("Ours", mdp=_noisy("pi_star"), epsilon=_EPSILONS, weights=strategies.weights)
def approximate_pi_star(mdp: MDP, epsilon: float, weights: Floats) -> None:
    """One action is within ε of optimal throughout each block. Only the certificate bounds what planning loses.

    Assumes: γ < 1, or a horizon.
    """
    lifted = planned(phi := _within_epsilon(mdp, "pi_star", epsilon, weights))
    require(phi.epsilon_bound is None, "a bound is claimed")
    at_most(oracles.loss(mdp, lifted), lifted.loss_bound)


@claim("Ours", mdp=_noisy("model", 0.02), epsilon=_EPSILONS, weights=strategies.weights)
def approximate_metric(mdp: MDP, epsilon: float, weights: Floats) -> None:
    """States within a bisimulation distance of ε have Q* within ε, so planning on them loses at most 2εn².

    Assumes: γ < 1, or a horizon; any weights.
    """
    _require_bound(_within_epsilon(mdp, "metric", epsilon, weights), 2 * epsilon * _steps(mdp) ** 2)


@claim("Ours", mdp=strategies.mdps(**ANY_MODEL))
def metric_bounds_values(mdp: MDP) -> None:
    """The bisimulation distance is a pseudometric, and |V*(s) − V*(t)| ≤ d(s, t).

    Assumes: γ < 1, or a horizon.
    """
    d, v = distances(mdp), oracles.optimal_q(mdp)[-1].max(axis=1)
    nontrivial(np.ptp(v) > oracles.TIE)
    at_most(np.abs(v[:, None] - v), d)
    require(oracles.close(d, d.T) and oracles.close(np.diag(d), 0), "d is not symmetric with a zero diagonal")
    require((d[:, None] <= d[:, :, None] + d + oracles.SLACK).all(), "d breaks the triangle inequality")


def _transport(one: Floats, other: Floats, d: Floats) -> float:
    """The Kantorovich distance between two distributions of at most two outcomes: the cheaper extreme coupling."""
    (a, b), (x, y) = np.argsort(one)[-2:], np.argsort(other)[-2:]
    p, q = one[a], other[x]
    flows = np.array([max(p + q - 1, 0), min(p, q)])
    return float(
        (flows * d[a, x] + (p - flows) * d[a, y] + (q - flows) * d[b, x] + (1 - p - q + flows) * d[b, y]).min()
    )


@claim("Ours", mdp=strategies.mdps())
def metric_fixed_point(mdp: MDP) -> None:
    """`distances` solves d(s, t) = max_a |R(s, a) − R(t, a)| + γ·W_d(P(s, a), P(t, a)).

    Assumes: γ < 1.
    """
    d, moves = distances(mdp), oracles.moves(mdp)
    nontrivial(d.max() > oracles.SLACK)
    for s, t in combinations(range(mdp.n_states), 2):
        onward = np.array([_transport(one, other, d) for one, other in zip(moves[s], moves[t], strict=True)])
        wanted = (np.abs(mdp.rewards[s] - mdp.rewards[t]) + mdp.discount * onward).max()
        require(oracles.close(d[s, t], wanted), f"d({s}, {t}) is {d[s, t]:.6g}, but its backup is {wanted:.6g}")


@claim("Ours", mdp=_noisy("q_star", 0.02), scheme=_SCHEMES, max_loss=st.sampled_from([1.0, 0.25, 4.0]))
def outcome_max_loss(mdp: MDP, scheme: str, max_loss: float) -> None:
    """The abstraction chosen for `max_loss` is certified to lose at most that, and does.

    Assumes: γ < 1, or a horizon.
    """
    phi = abstract(mdp, scheme, max_loss=max_loss)
    lifted = planned(phi)
    nontrivial(phi.n_states < mdp.n_states)
    require(oracles.certificate(mdp, lifted) <= max_loss + oracles.SLACK, "the certificate is above `max_loss`")
    at_most(oracles.loss(mdp, lifted), max_loss)


@claim("Ours", mdp=strategies.mdps(min_states=4, ends=True), scheme=_SCHEMES, max_states=st.integers(1, 3))
def outcome_max_states(mdp: MDP, scheme: str, max_states: int) -> None:
    """The abstraction chosen for `max_states` fits, meets the ε it reports, and loses no more than one block would.

    Assumes: γ < 1; every action is legal.
    """
    phi = abstract(mdp, scheme, max_states=max_states)
    nontrivial(phi.n_states < mdp.n_states)
    require(phi.n_states <= max_states, f"there are {phi.n_states} blocks")
    require(oracles.in_class(mdp, phi.labels, scheme, phi.epsilon), "two states of a block are more than ε apart")
    require_loss(mdp, planned(phi), oracles.loss(mdp, planned(Abstraction(mdp, np.zeros(mdp.n_states)))))


@claim("Ours", model=strategies.factored_mdps(), scheme=_SCHEMES, epsilon=st.sampled_from([4.0, 2.0, 8.0, 1.0]))
def approximate_gata(model: FactoredMDP, scheme: str, epsilon: float) -> None:
    """The features that GATA keeps under ε merge only states that meet the scheme's condition within ε.

    So with q_star the source itself loses at most 2εn². Assumes: γ < 1.
    """
    learned, table = gata.fit([model], scheme, epsilon=epsilon), oracles.listed_by_hand(model)
    labels = oracles.projected(table, learned.features)
    nontrivial(oracles.merges(labels))
    # A projection finer than a bisimulation need not be one, but is still within this of the same Q*.
    spread = 1 + model.discount * np.ptp(table.rewards) * _steps(table) / 2
    condition = ("q_star", epsilon * _steps(table) * spread) if scheme == "model" else (scheme, epsilon)
    require(oracles.in_class(table, labels, *condition), f"{learned.features} merges states that are too far apart")
    if scheme == "q_star":
        at_most(oracles.loss(table, learned.solve(model, repair=False)), 2 * epsilon * _steps(table) ** 2)


@claim("Ours", model=FACTORED, kept=some_features, max_loss=st.sampled_from([1.0, 4.0, 16.0]), listed=st.booleans())
def approximate_repair(model: FactoredMDP, kept: list[str], max_loss: float, listed: bool) -> None:
    """Repair down to `max_loss` ends with a certificate of at most that, and adds nothing if it starts with one.

    Assumes: γ < 1, or a horizon; a tabular or a factored target.
    """
    table, learned = oracles.listed_by_hand(model), gata.LearnedFeatures("q_star", tuple(kept))
    target = table if listed else model
    before, plan = learned.solve(target, repair=False).loss_bound, learned.solve(target, max_loss=max_loss)
    nontrivial(before > oracles.SLACK)
    require(plan.loss_bound <= max_loss + oracles.SLACK, f"repair stopped at a bound of {plan.loss_bound:.6g}")
    require(before > max_loss - oracles.SLACK or not plan.added, f"repair added {plan.added} for nothing")
    require_loss(table, plan, plan.loss_bound)
    at_most(oracles.loss(table, plan), max_loss)
