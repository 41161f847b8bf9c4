"""Sorg and Singh's results on soft homomorphisms, and what they need in order to hold."""

from itertools import product

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from numpy.typing import ArrayLike

import softhom
from abstraction import MDP
from abstraction.runtime import Floats
from domains.worlds import theorem2_source, theorem2_target
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import ANY_STEPS, claim, deterministic, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies import Pair, Planted
from mdp_transfer.theory.strategies.sketches import whole_numbers

_EXACT = strategies.soft_pairs(ends=True)
_HALVES = np.array([[0.5, 0.5]])
_TORN = Pair(
    deterministic([[0, 0]], [[0.5, 0.5]], 0.9), deterministic([[0, 0], [1, 1]], [[1, 0], [0, 1]], 0.9), _HALVES
)
"""The source's states want different actions, and the target's one state is half of each: Q̂ = 9.5, but Q* = 5."""


def squared_residual(target: MDP, source: MDP, matrix: Floats) -> Floats:
    """The programme's objective, for one map or a stack of them."""
    moving = np.einsum("...sx,xay->...say", matrix, oracles.moves(source))
    moving -= np.einsum("sat,...ty->...say", oracles.moves(target), matrix)
    return np.asarray((moving**2).sum((-3, -2, -1)) + ((matrix @ source.rewards - target.rewards) ** 2).sum((-2, -1)))


def _k(matrix: Floats, q: Floats) -> Floats:
    """K_{m,s} for the source's values at each stage, (stages, S)."""
    spans = [np.ptp(q[:, row > 0], axis=(1, 2)) for row in matrix]
    return np.asarray((1 - matrix.max(axis=1)) * np.transpose(spans))


def _errors(pair: Pair) -> tuple[softhom.SoftMap, Floats]:
    """The library's map, and its Q̂ − Q*."""
    lifted, best = softhom.SoftMap(*pair), oracles.optimal_q(pair.source)
    require(oracles.close(lifted.q, pair.matrix @ best[-1]), "the lifted values are not F·Q*")
    return lifted, lifted.q - oracles.optimal_q(pair.target)[-1]


def _is_soft(pair: Pair) -> bool:
    """Whether some target state maps to source states of different values."""
    best = oracles.optimal_q(pair.source)[-1]
    return any(np.ptp(best[row > 0], axis=0).max() > oracles.TIE for row in pair.matrix)


def _require_within(errors: Floats, low: float, high: float | None) -> None:
    inside = high is not None and low - oracles.SLACK <= errors.min() and errors.max() <= high + oracles.SLACK
    require(inside, f"Q̂ − Q* runs from {errors.min():.6g} to {errors.max():.6g}, not from {low:.6g} to {high}")


def _sequence_values(mdp: MDP, actions: list[int]) -> Floats:
    values = np.zeros(mdp.n_states)
    for action in reversed(actions):
        values = oracles.backup(mdp, values)[:, action]
    return values


def _counter(size: int, period: int, wraps: bool = True) -> MDP:
    """Counts up and down, and pays in the last state of each period."""
    steps = np.arange(size)[:, None] + [1, -1]
    pays = np.outer(np.arange(size) % period == period - 1, [1.0, 1.0])
    return deterministic(steps % size if wraps else steps.clip(0, size - 1), pays, 0.9)


def _require_counter_map(period: int, laps: int, wraps: bool) -> None:
    target, source = _counter(period * laps, period, wraps), _counter(period, period, wraps)
    found = softhom.least_squares(target, source).matrix
    nontrivial(target.n_states > source.n_states)
    require(squared_residual(target, source, found) < oracles.TIE, "the best map is not exact")
    require(oracles.close(found, np.tile(np.eye(period), (laps, 1)), 1e-3), "the map is not s mod the period")


@claim("Sorg Lemma 1", pair=_EXACT)
def sorg_lemma_1(pair: Pair) -> None:
    """The lifted values never fall short: Q̂ ≥ Q*.

    Assumes: an exact map; γ < 1.
    """
    nontrivial(_is_soft(pair))
    _require_within(_errors(pair)[1], 0, np.inf)


@claim("Sorg Lemma 2", pair=strategies.soft_pairs(horizons=(1, 2, 3, 5), ends=True))
def sorg_lemma_2(pair: Pair) -> None:
    """At each m, choosing one action for all of a state's images costs at most K_{m,s}, against one for each.

    Assumes: nothing about the map; K_{m,s} = (1 − max f_s)·(the range of Q_m over the support of f_s).
    """
    lifted, q = softhom.SoftMap(*pair), oracles.optimal_q(pair.source)
    costs = q.max(axis=2) @ pair.matrix.T - [stage.v for stage in oracles.stages(lifted)]
    nontrivial(_is_soft(pair))
    require((costs >= -oracles.SLACK).all(), "one action for all earns more than one for each")
    at_most(costs, _k(pair.matrix, q))
    require(oracles.close(softhom.bounds(lifted).k or 0, _k(pair.matrix, q).max()), "K is not the largest K_{m,s}")


@claim("Sorg Lemma 3", pair=_EXACT)
def sorg_lemma_3(pair: Pair) -> None:
    """Q̂ ≤ Q* + K/(1 − γ), where K is the supremum of K_{m,s} over all m and s.

    Assumes: an exact map; γ < 1.
    """
    (lifted, errors), discount = _errors(pair), pair.source.discount
    steps = int(np.log(1e-8) / np.log(discount))  # Later values are all but Q*.
    k = _k(pair.matrix, oracles.optimal_q(pair.source.replace(horizon=steps))).max()
    nontrivial(_is_soft(pair))
    require(oracles.close(softhom.bounds(lifted).k_bound or 0, k / (1 - discount), 1e-4), "the bound is not K/(1 − γ)")
    at_most(errors.max(), k / (1 - discount))


@claim("Sorg Theorem 1", pair=strategies.soft_pairs(horizons=(None, 3, None), ends=True))
def sorg_theorem_1(pair: Pair) -> None:
    """Q* ≤ Q̂ ≤ Q* + K/(1 − γ), and the lifted policy loses at most that gap.

    Assumes: an exact map; γ < 1, or a horizon, with the sum of γ^k over its steps in place of 1/(1 − γ).
    """
    lifted, errors = _errors(pair)
    nontrivial(_is_soft(pair))
    _require_within(errors, 0, bound := softhom.bounds(lifted).k_bound)
    at_most(errors.max(), bound or 0)
    require_loss(pair.target, lifted, bound or 0)


@claim("Sorg Theorem 1", pair=strategies.soft_pairs(horizons=(None, 3, None), ends=True) | st.just(_TORN))
def sorg_theorem_1_tightened(pair: Pair) -> None:
    """Q̂ ≤ Q* + γK∞/(1 − γ), where K∞ is K taken at Q* alone. Some pair attains it.

    Assumes: an exact map; γ < 1, or a horizon, where each step adds its own K.
    """
    lifted, errors = _errors(pair)
    nontrivial(_is_soft(pair))
    _require_within(errors, 0, bound := softhom.bounds(lifted).k_infinity_bound)
    at_most(errors.max(), bound or 0)
    require(pair is not _TORN or oracles.close(errors.max(), bound or 0), "the bound is not attained")


@claim("Sorg Corollary 1", case=strategies.planted("model", **ANY_STEPS))
def sorg_corollary_1(case: Planted) -> None:
    """If the map is deterministic, then K = 0 and Q̂ = Q*.

    Assumes: an exact map; γ < 1.
    """
    matrix = np.eye(case.labels.max() + 1)[case.labels]
    lifted = softhom.SoftMap(case.mdp, oracles.averaged(*case), matrix)
    nontrivial(oracles.merges(case.labels))
    require(oracles.close(lifted.q, oracles.optimal_q(case.mdp)[0]), "the lifted values are not Q*")
    require(softhom.rounded(lifted) and softhom.bounds(lifted).k == 0, "the map is not taken for a homomorphism")


@claim("Sorg Corollary 2", pair=strategies.soft_pairs(common_action=True, ends=True))
def sorg_corollary_2(pair: Pair) -> None:
    """If one action is optimal in all the images of each state, then Q̂ = Q*. Equal sets of them are not needed.

    Assumes: an exact map; γ < 1.
    """
    lifted, errors = _errors(pair)
    nontrivial(_is_soft(pair))
    _require_within(errors, 0, 0)
    require_loss(pair.target, lifted)


@claim("Sorg Theorem 2", percent=st.integers(-59, 39).map(lambda step: 60 + step))
def sorg_theorem_2(percent: int) -> None:
    """Some pair has a soft homomorphism that lifts Q* exactly, but no discrete one.

    Assumes: γ = 1; our reconstruction of the paper's pair, with any blend of the source's two paths. The paper has 60%.
    """
    source, target, blend = theorem2_source(), theorem2_target(), percent / 100
    moves = oracles.moves(target).copy()
    moves[1, :, 2:] = blend * np.eye(2) + (1 - blend) / 2
    target = target.replace(transitions=moves, rewards=moves[:, :, 2])
    found = softhom.least_squares(target, source)
    nontrivial(found.matrix.max(axis=1).min() < 0.999)
    require(squared_residual(target, source, found.matrix) < oracles.TIE, "the map is not exact")
    require(oracles.close(found.q, oracles.optimal_q(target)[0], 1e-4), "the lifted values are not Q*")
    discrete = np.eye(source.n_states)[list(product(range(source.n_states), repeat=target.n_states))]
    require(squared_residual(target, source, discrete).min() > oracles.SLACK, "a discrete map is exact")
    require(not softhom.rounded(found), "the rounded map is taken for a homomorphism")


@claim("Sorg Theorem 3", pair=_EXACT, actions=st.lists(st.integers(0, 1), min_size=2, max_size=6))
def sorg_theorem_3(pair: Pair, actions: list[int]) -> None:
    """The value of any fixed sequence of actions lifts exactly.

    Assumes: an exact map.
    """
    values = _sequence_values(pair.target, actions)
    found = softhom.open_loop_values(softhom.SoftMap(*pair), actions)
    nontrivial(_is_soft(pair))
    require(oracles.close(found.values, values) and found.error_bound < oracles.SLACK, "the values differ")


@claim("Sorg §3.1", pair=strategies.soft_pairs(max_states=4) | strategies.perturbed_pairs(0.5, max_states=4))
def sorg_programme(pair: Pair) -> None:
    """`least_squares` is within its gap of every other map's objective, so it finds an exact map where there is one.

    Assumes: rows sum to 1 as a hard constraint.
    """
    found = softhom.least_squares(pair.target, pair.source)
    objective, planted = (float(squared_residual(*pair[:2], matrix)) for matrix in (found.matrix, pair.matrix))
    nontrivial(_is_soft(pair))
    require(found.matrix.min() >= 0 and oracles.close(found.matrix.sum(axis=1), 1, oracles.TIE), "F is not stochastic")
    require(oracles.close(found.objective, objective, oracles.TIE), "the objective is misreported")
    require(objective <= planted + min(found.gap, oracles.SLACK) + oracles.TIE, f"{objective:.3g} is not the least")


@claim("Sorg §3.1", period=st.integers(2, 8), laps=st.integers(2, 4))
def sorg_counter(period: int, laps: int) -> None:
    """The programme maps a long counter onto a short one exactly, as s mod the short one's size.

    Assumes: the counters wrap around.
    """
    _require_counter_map(period, laps, wraps=True)


@claim("Sorg §3.1", {"period": 2, "laps": 2}, period=st.integers(2, 8), laps=st.integers(2, 4))
def sorg_counter_that_saturates(period: int, laps: int) -> None:
    """The programme maps a long counter onto a short one exactly.

    Assumes: the counters stop at their ends.
    """
    _require_counter_map(period, laps, wraps=False)


@claim(
    "Sorg Theorem 1",
    {"pair": Pair(deterministic([[0]], [[0]], 0.5), deterministic([[0]], [[1]], 0.5), np.ones((1, 1)))},
    pair=strategies.perturbed_pairs(0.5),
)
def sorg_theorem_1_for_any_map(pair: Pair) -> None:
    """Q* ≤ Q̂ ≤ Q* + K/(1 − γ).

    Assumes: nothing about the map. But a deterministic one has K = 0, however bad it is.
    """
    k = _k(pair.matrix, oracles.optimal_q(pair.source.replace(horizon=100))).max()
    nontrivial(squared_residual(*pair) > oracles.TIE or _is_soft(pair))
    _require_within(_errors(pair)[1], 0, k / (1 - pair.source.discount))


@claim(
    "Sorg Theorem 1",
    {
        "pair": Pair(
            deterministic([[0, 0, -1]], [[0.5, 0.5, 1.25]], 0.5),
            deterministic([[0, 0, -1], [1, 1, -1]], [[1, 0, 1.25], [0, 1, 1.25]], 0.5),
            _HALVES,
        )
    },
    pair=strategies.soft_pairs(discounts=[0.9], min_states=3, min_actions=3, ends=True),
)
def sorg_exact_map_is_optimal(pair: Pair) -> None:
    """The lifted policy is optimal. If it were, so would be that of the programme's best map.

    Assumes: an exact map; γ < 1.
    """
    assume(squared_residual(*pair) < oracles.TIE)
    nontrivial(_is_soft(pair))
    require_loss(pair.target, softhom.SoftMap(*pair))


def _waiting_pair(prizes: ArrayLike) -> Pair:
    """Action 0 waits for nothing, and each of the others ends the episode with a prize."""
    rewards = np.column_stack([np.zeros(2), prizes])
    source = deterministic([[0, -1, -1], [1, -1, -1]], rewards, 1.0)
    return Pair(deterministic([[0, -1, -1]], _HALVES @ rewards, 1.0), source, _HALVES)


@claim(
    "Sorg Corollary 2",
    {"pair": _waiting_pair(np.eye(2))},
    pair=whole_numbers((2, 2), 0, 3).map(lambda drawn: _waiting_pair(drawn + np.diag([1.0, 0.0]))),
)
def sorg_corollary_2_at_discount_1(pair: Pair) -> None:
    """If one action is optimal in all the images of each state, then Q̂ = Q*.

    Assumes: an exact map; γ = 1, which the paper allows.
    """
    best = oracles.optimal_actions(pair.source)[0]
    assume(squared_residual(*pair) < oracles.TIE and all(best[row > 0].all(axis=0).any() for row in pair.matrix))
    nontrivial(_is_soft(pair))
    _require_within(_errors(pair)[1], 0, 0)


@claim(
    "Ours",
    pair=strategies.perturbed_pairs(0.2, horizons=(None, 3, None), ends=True),
    look_ahead=st.booleans(),
    actions=st.lists(st.integers(0, 1), min_size=1, max_size=4),
)
def approximate_map(pair: Pair, look_ahead: bool, actions: list[int]) -> None:
    """−δ/(1 − γ) ≤ Q̂ − Q* ≤ (δ + γG)/(1 − γ), and the lifted policy loses at most (2δ + γG)/(1 − γ).

    The range from the Bellman residual itself is never looser, and open-loop values are within their bound too.
    Assumes: any map; γ < 1, or a horizon.
    """
    lifted = softhom.SoftMap(*pair, look_ahead=look_ahead)
    found, errors = softhom.bounds(lifted), lifted.q - oracles.optimal_q(pair.target)[-1]
    nontrivial(not found.exact)
    require(found.exact == (squared_residual(*pair) < oracles.TIE), "`exact` is wrong")
    _require_within(errors, *found.q_error)
    _require_within(errors, *found.residual_q_error)
    if not look_ahead:
        _require_within(np.array(found.q_error), *found.residual_q_error)
    require_loss(pair.target, lifted, found.certificate)
    at_most(oracles.loss(pair.target, lifted), found.residual_bound)
    sequence = actions[: pair.target.horizon]
    values, carried = _sequence_values(pair.target, sequence), softhom.open_loop_values(lifted, sequence)
    require(oracles.close(carried.values, values, carried.error_bound + oracles.TIE), "an open-loop value is off")
