"""The five classes: their order, their coarsest partitions, and the abstract MDP."""

from itertools import pairwise

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from abstraction import FIVE_CLASSES, MDP, Abstraction, abstract, check, evaluate
from abstraction.runtime import Floats, Ints
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import (
    ANY_MODEL,
    ANY_STEPS,
    claim,
    deterministic,
    one_block,
    planned,
    require_loss,
)
from mdp_transfer.theory.conjectures.claim import nontrivial, require
from mdp_transfer.theory.strategies import Planted
from mdp_transfer.theory.strategies.sketches import whole_numbers

_SOURCE = "Walsh §3.1"


@claim(_SOURCE, case=strategies.planted(ties="common", **ANY_STEPS) | strategies.planted("model", **ANY_MODEL))
def classes_chain(case: Planted) -> None:
    """Each of model, q_pi, q_star, a_star and pi_star implies the next, and `check` tells which a partition is in.

    Assumes: q_pi ranges over the policies that are constant on blocks.
    """
    truth = [oracles.in_class(*case, scheme) for scheme in FIVE_CLASSES]
    nontrivial(oracles.merges(case.labels) and any(truth))
    require(truth == sorted(truth), f"the classes that hold are {truth}")
    for scheme, holds in zip(FIVE_CLASSES, truth, strict=True):
        require(bool(check(*case, scheme)) == holds, f"`check` is wrong about {scheme}")


@claim(_SOURCE, mdp=strategies.planted(**ANY_STEPS).map(lambda case: case.mdp), labels=strategies.partitions)
def classes_check(mdp: MDP, labels: Ints) -> None:
    """`check` accepts a partition exactly if it meets the definition, and otherwise names states of one block.

    Assumes: nothing about the partition.
    """
    nontrivial(oracles.merges(labels))
    for scheme in FIVE_CLASSES:
        verdict = check(mdp, labels, scheme)
        require(bool(verdict) == oracles.in_class(mdp, labels, scheme), f"`check` is wrong about {scheme}")
        require(verdict or len(set(labels[list(verdict.states)])) == 1, f"the witness for {scheme} spans blocks")


@claim(_SOURCE, case=strategies.planted(**ANY_STEPS))
def classes_coarsest(case: Planted) -> None:
    """Each class has a coarsest partition, which `abstract` finds, and each of the five refines the next.

    Assumes: for a_star and pi_star, the states of a block share their whole set of optimal actions.
    """
    mdp, best = case.mdp, oracles.optimal_actions(case.mdp)[0]
    found = [abstract(mdp, scheme).labels for scheme in FIVE_CLASSES]
    nontrivial(oracles.merges(found[-1]))
    for scheme, labels in zip(FIVE_CLASSES, found, strict=True):
        require(oracles.in_class(mdp, labels, scheme), f"the {scheme} partition is not in its class")
        if oracles.in_class(*case, scheme):
            require(oracles.refines(case.labels, labels), f"the {scheme} partition splits a valid block")
    require(all(oracles.refines(*pair) for pair in pairwise(found)), "the five partitions are not nested")
    require(oracles.refines(found[-1], best @ 2 ** np.arange(mdp.n_actions)), "a block has two optimal sets")


@claim(_SOURCE, mdp=strategies.mdps(**ANY_MODEL), labels=strategies.partitions, weights=strategies.weights)
def classes_abstract_mdp(mdp: MDP, labels: Ints, weights: Floats) -> None:
    """The abstract MDP averages rewards, ends and block probabilities by weight, over the actions legal throughout.

    Assumes: each block has such an action.
    """
    assume(all(mdp.available[labels == block].all(axis=0).any() for block in labels))
    phi = Abstraction(mdp, labels, weights)
    nontrivial(oracles.merges(labels))
    found, wanted = phi.mdp, oracles.averaged(mdp, phi.labels, weights)
    require(oracles.close(oracles.moves(found), oracles.moves(wanted), oracles.TIE), "the transitions differ")
    for part in ("rewards", "ends", "available", "start"):
        require(oracles.close(getattr(found, part), getattr(wanted, part), oracles.TIE), f"`{part}` differs")


@claim("Ours", case=strategies.planted("model", **ANY_MODEL), turns=lambda case: whole_numbers(case.labels.shape, 0, 2))
def classes_homomorphism(case: Planted, turns: Ints) -> None:
    """The scheme "homomorphism" merges bisimilar states even if each names its actions differently, and loses nothing.

    Assumes: γ < 1, or a horizon.
    """
    plain = case.mdp
    renamed = np.arange(plain.n_states)[:, None], (np.arange(plain.n_actions) + turns[:, None]) % plain.n_actions
    parts = {name: getattr(plain, name)[renamed] for name in ("rewards", "available", "ends")}
    mdp = plain.replace(transitions=oracles.moves(plain)[renamed], **parts)
    phi = abstract(mdp, "homomorphism")
    nontrivial(phi.n_states < mdp.n_states)
    require(oracles.refines(case.labels, phi.labels), "a valid block was split")
    lifted = planned(phi)
    require(oracles.close(lifted.q, oracles.optimal_q(mdp)[-1]), "the lifted values are not Q*")
    require_loss(mdp, lifted)


@claim(
    _SOURCE,
    {"case": one_block(deterministic([[0, 0], [1, 1]], [[1, 0], [1, 0]], 0.5)), "policy": np.array([0, 1])},
    case=strategies.planted("model"),
    policy=strategies.policies,
)
def classes_chain_for_all_policies(case: Planted, policy: Ints) -> None:
    """Bisimilar states have the same Q^π.

    Assumes: any ground policy, even one that treats the states of a block differently.
    """
    assume(oracles.in_class(*case, "model"))
    nontrivial(oracles.merges(case.labels))
    q, together = evaluate(case.mdp, policy).q, case.labels[:, None] == case.labels
    require(oracles.close((q[:, None] - q)[together], 0), "Q^π differs within a block")


@claim(
    _SOURCE,
    {"mdp": deterministic([[0, 0], [1, 1], [2, 2]], [[1, 0], [1, 1], [0, 1]], 0.5), "scheme": "a_star"},
    mdp=strategies.planted("a_star", ties="common", min_states=4).map(lambda case: case.mdp),
    scheme=st.sampled_from(["a_star", "pi_star"]),
)
def classes_unique_with_ties(mdp: MDP, scheme: str) -> None:
    """Two states that can each share a block with a third can share one with each other, so one partition is coarsest.

    Assumes: a_star or pi_star blocks need only one optimal action in common.
    """
    states, alike = np.arange(mdp.n_states), np.eye(mdp.n_states, dtype=bool)
    for one, other in zip(*np.triu_indices(mdp.n_states, 1), strict=True):
        alike[one, other] = alike[other, one] = bool(check(mdp, np.where(states == one, other, states), scheme))
    nontrivial(alike.sum() > mdp.n_states)
    require((alike @ alike == alike).all(), "being mergeable is not transitive")
