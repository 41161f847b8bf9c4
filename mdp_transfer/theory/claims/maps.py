"""The soft maps that the library finds: by `fit`, by `learn` and by `coarsen`."""

import numpy as np
import pandas as pd
from hypothesis import assume
from hypothesis import strategies as st

import softhom
from abstraction import MDP
from abstraction.runtime import Ints
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.soft import squared_residual
from mdp_transfer.theory.claims.stating import claim, deterministic, require_earnings, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies import Pair, Planted
from mdp_transfer.theory.strategies.sketches import whole_numbers


def _unrelated(source: MDP) -> MDP:
    """The source with a feature that the target lacks, so that a map has only the dynamics to go by."""
    return source.replace(features={"image": range(source.n_states)})


@claim("Ours", case=strategies.planted("model", ends=True), turn=st.integers(0, 2), unit=st.sampled_from([1, 10, 0.1]))
def fit_bisimilar(case: Planted, turn: int, unit: float) -> None:
    """If the source is a quotient of the target, `fit` lifts an optimal policy, whatever its order of actions and unit.

    Assumes: γ < 1; the models share no feature.
    """
    small, order = oracles.averaged(*case), np.roll(np.arange(case.mdp.n_actions), turn)
    parts = oracles.moves(small)[:, order], unit * small.rewards[:, order], small.discount
    found = softhom.fit(case.mdp, _unrelated(MDP(*parts, ends=small.ends[:, order])))
    nontrivial(not oracles.optimal_actions(case.mdp).all())
    require_loss(case.mdp, found)


@claim("Ours", pair=strategies.soft_pairs(max_states=4, ends=True))
def fit_exact(pair: Pair) -> None:
    """If an exact soft map exists, `fit` finds one, so its lifted values never fall short of Q*.

    Assumes: γ < 1; the models share no feature.
    """
    found = softhom.fit(pair.target, _unrelated(pair.source))
    nontrivial(found.matrix.max(axis=1).min() < 0.999)
    require(squared_residual(pair.target, found.adapted_source, found.matrix) < oracles.SLACK, "the map is not exact")
    require((found.q >= oracles.optimal_q(pair.target)[0] - 0.01).all(), "a lifted value falls short")


def _corridor(cells: int, goal: int, slip: float, discount: float) -> MDP:
    """Left and right along x, staying put with probability `slip`. The cell `goal` pays."""
    steps = np.eye(cells)[(np.arange(cells)[:, None] + [-1, 1]).clip(0, cells - 1)]
    moves, pays = (1 - slip) * steps + slip * np.eye(cells)[:, None], np.eye(cells)[[goal, goal]].T
    return MDP(moves, pays, discount, {"x": range(cells)}, ["left", "right"])


@st.composite
def _corridors(draw: st.DrawFn) -> tuple[MDP, MDP]:
    """A long corridor and a short one, each with its goal anywhere away from the ends."""
    slip, discount = draw(st.sampled_from([0, 0.25])), draw(st.sampled_from([0.9, 0.75]))
    long, short = draw(st.integers(8, 16)), draw(st.integers(5, 7))
    target, source = (_corridor(n, draw(st.integers(2, n - 3)), slip, discount) for n in (long, short))
    return target, source


@claim("Ours", corridors=_corridors())
def fit_factored(corridors: tuple[MDP, MDP]) -> None:
    """Between corridors of any lengths, `fit` keeps the cells' order, sends goal to goal, and lifts an optimal policy.

    Assumes: γ < 1; the models share the feature x, and each has one cell that pays.
    """
    (target, source), found = corridors, softhom.fit(*corridors)
    goal, image = target.rewards[:, 0].argmax(), source.rewards[:, 0].argmax()
    positions = found.matrix @ np.arange(source.n_states)
    nontrivial(abs(goal * (source.n_states - 1) / (target.n_states - 1) - image) > 0.5)  # Stretching would not do.
    require(found.matrix.min() >= 0 and oracles.close(found.matrix.sum(axis=1), 1), "F is not stochastic")
    require((np.diff(positions) >= 0).all() and oracles.close(positions[goal], image), f"x goes to {positions}")
    require(oracles.close(found.q, found.matrix @ oracles.optimal_q(found.adapted_source)[0]), "Q̂ is not F·Q*")
    require((found.act(target.features) == found.policy).all(), "`act` and `policy` differ")
    require_loss(target, found)


@claim("Gordon 1995", mdp=strategies.mdps(min_states=4, max_states=6, ends=True), max_states=st.integers(2, 6))
def coarsen(mdp: MDP, max_states: int) -> None:
    """At the states that `coarsen` keeps, the small model's V* is within γε/(1 − γ) of the target's.

    Here ε is the error of interpolating the target's V* between them. With every state kept, nothing is lost.
    Assumes: γ < 1.
    """
    found, best = softhom.coarsen(mdp, max_states), oracles.optimal_q(mdp)[0].max(axis=1)
    kept = found.source.features["state"].to_numpy()
    require(len(kept) == min(max_states, mdp.n_states), f"it keeps {len(kept)} states")
    epsilon = np.abs(np.interp(np.arange(mdp.n_states), kept, best[kept]) - best).max()
    nontrivial(epsilon > oracles.SLACK)
    at_most(np.abs(found.v[kept] - best[kept]), mdp.discount * epsilon / (1 - mdp.discount))
    require_earnings(mdp, found)
    require_loss(mdp, found, found.loss_bound if epsilon else 0)


@st.composite
def _doubled(draw: st.DrawFn) -> tuple[MDP, Ints]:
    """A deterministic source of three states, and the successors in a target that has two copies of each."""
    successors, copies = draw(whole_numbers((3, 2), 0, 2)), draw(whole_numbers((6, 2), 0, 1))
    rewards = draw(st.permutations([[0, 0], [4, 0], [0, 4], [4, 4]]))[:3] + draw(whole_numbers((3, 2), 0, 1))
    return deterministic(successors, rewards, 0.5), np.tile(successors, (2, 1)) + 3 * copies


@claim("Ours", doubled=_doubled())
def learn_from_steps(doubled: tuple[MDP, Ints]) -> None:
    """From one step of each state and action of a target, `learn` finds its homomorphism, and so an optimal policy.

    Assumes: γ < 1; deterministic models; no source state pays like a mixture of the others, or has a near tie.
    """
    source, successors = doubled
    assume(np.ptp(oracles.optimal_q(source)[0], axis=1).min() > 0.2)
    target = deterministic(successors, np.tile(source.rewards, (2, 1)), source.discount)
    states, actions = np.indices(successors.shape).reshape(2, -1)
    steps = {"x": states, "action": actions, "reward": target.rewards.ravel(), "next_x": successors.ravel()}
    found, everywhere = softhom.learn(pd.DataFrame(steps), source, iterations=100), np.arange(target.n_states)
    nontrivial(np.ptp(oracles.optimal_q(source)[0].argmax(axis=1)) > 0)
    require(oracles.close(found.matrix(everywhere), np.tile(np.eye(source.n_states), (2, 1)), 0.05), "the map differs")
    require(oracles.optimal_actions(target)[0][everywhere, found.act(everywhere)].all(), "an action is not optimal")
