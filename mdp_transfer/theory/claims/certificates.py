"""The solvers' error bounds, the Bellman certificate, and GATA's repair."""

from dataclasses import dataclass

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import gata
from abstraction import MDP, FactoredMDP, Result, Rule, Term, abstract, evaluate, loss_bound, project, solve, true_loss
from abstraction.core import Stage
from abstraction.runtime import Ints
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.planning import undiscounted_mazes
from mdp_transfer.theory.claims.stating import ANY_MODEL, IDLING, claim, planned, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require
from mdp_transfer.theory.strategies import Tasks

FACTORED = strategies.factored_mdps(horizons=(None, 3, None), ends=True, illegal=True)


@dataclass(frozen=True, eq=False)
class _Guess(Result):
    """Any values and any policy. Under a horizon the values grow with the steps to go."""

    model: MDP
    values: Ints
    actions: Ints

    def _stage(self, steps_to_go: int | None) -> Stage:
        v = self.values * (steps_to_go or 1) / (self.model.horizon or 1)
        return Stage(v, oracles.backup(self.model, v), self.actions.copy())


def some_features(model: FactoredMDP) -> st.SearchStrategy[list[str]]:
    """Some of the model's features, but not all."""
    names = model.feature_names
    return st.integers(0, min(2 ** len(names) - 2, 99)).map(
        lambda bits: [name for place, name in enumerate(names) if bits >> place & 1]
    )


def _ancestors(model: FactoredMDP) -> set[str]:
    """The features that rewards, legal actions and ends read, and those that they in turn depend on."""
    parts = model.arguments
    found = {name for kind in ("rewards", "available", "ends") for term in parts[kind] for name in term.parents}
    for _ in model.feature_names:
        found |= {name for rule in parts["rules"] if rule.writes in found for name in rule.parents}
    return found


@claim("Ours", mdp=strategies.mdps(**ANY_MODEL), policy=strategies.policies, tol=st.sampled_from([1e-6, 0.1, 1e-9]))
def certificate_of_solve(mdp: MDP, policy: Ints, tol: float) -> None:
    """`solve` and `evaluate` are within their `error_bound`, which is within `tol`, and `true_loss` is V* − V^π.

    Assumes: γ < 1, or a horizon.
    """
    best, earned = solve(mdp, tol), evaluate(mdp, policy, tol)
    nontrivial(np.ptp(mdp.rewards) > 0)
    for found, truth in ((best, oracles.optimal_q(mdp)), (earned, oracles.policy_q(mdp, policy))):
        require(found.error_bound <= tol, "the error bound is above the tolerance")
        require(oracles.close(found.q, truth[-1], found.error_bound + 1e-11), "the values are off by more than it")
    require(oracles.loss(mdp, best) <= best.error_bound + 1e-11, "the policy loses more than the error bound")
    require(oracles.close(true_loss(mdp, policy)[0], oracles.loss(mdp, earned)), "`true_loss` is wrong")


@claim("Ours", mdp=strategies.mdps(**ANY_MODEL), values=strategies.values, policy=strategies.policies)
def certificate(mdp: MDP, values: Ints, policy: Ints) -> None:
    """For any V and π, V* − V^π ≤ (max(TV − V) − min(T_πV − V))/(1 − γ), which is what `loss_bound` gives.

    Assumes: γ < 1, or a horizon, where each stage adds its span; the end of an episode counts as a residual of 0.
    """
    guess = _Guess(mdp, values, policy)
    bound = loss_bound(mdp, guess)
    require(oracles.close(bound, oracles.certificate(mdp, guess)), f"{bound:.6g} is not the formula's value")
    nontrivial(bound > oracles.SLACK)
    at_most(oracles.loss(mdp, guess), bound)


@claim("Ours", model=FACTORED)
def certificate_of_factored_solve(model: FactoredMDP) -> None:
    """A factored model has the same Q* by listing, by contraction, and on the ancestors of rewards, legality and ends.

    Assumes: γ < 1, or a horizon.
    """
    table, phi = oracles.listed_by_hand(model), abstract(model, "structure")
    nontrivial(np.ptp(table.rewards) > 0)
    require(set(phi.features or ()) <= _ancestors(model), "the structure has a feature that is no ancestor")
    require(oracles.in_class(table, phi.labels, "model"), "the structure is no bisimulation")
    for found in (solve(model, method="list"), solve(model, method="contract"), planned(phi)):
        require(oracles.close(found.q, oracles.optimal_q(table)[-1]), "the values are not Q*")


@claim("Ours", model=FACTORED, kept=some_features)
def certificate_factored(model: FactoredMDP, kept: list[str]) -> None:
    """The certificate that is computed on the factors, without enumerating, is the table's, and bounds the loss.

    Assumes: γ < 1, or a horizon; any kept features.
    """
    table, lifted = oracles.listed_by_hand(model), planned(project(model, kept))
    labels = oracles.projected(table, kept)
    averaged = oracles.optimal_q(oracles.averaged(table, labels))[-1].max(axis=1)
    require(oracles.close(lifted.v, averaged[labels]), "the projection is not the uniform average")
    wanted = oracles.certificate(table, lifted)
    nontrivial(wanted > oracles.SLACK)
    require(oracles.close(lifted.loss_bound, wanted), f"the bound is {lifted.loss_bound:.6g}, not {wanted:.6g}")
    at_most(oracles.loss(table, lifted), lifted.loss_bound)


@claim("Ours", model=FACTORED, kept=some_features, listed=st.booleans())
def repair(model: FactoredMDP, kept: list[str], listed: bool) -> None:
    """From any features, repair ends with a certified optimal policy, and adds only ancestors of what matters.

    Assumes: γ < 1, or a horizon; a tabular or a factored target.
    """
    table = oracles.listed_by_hand(model)
    plan = gata.LearnedFeatures("q_star", tuple(kept)).solve(table if listed else model)
    nontrivial(plan.added)
    require(plan.loss_bound <= oracles.SLACK, f"repair stopped at a bound of {plan.loss_bound:.6g}")
    require(set(plan.added) <= _ancestors(model), f"repair added {plan.added}")
    require(oracles.refines(oracles.projected(table, plan.features), plan.policy), "the policy reads other features")
    require_loss(table, plan)


@claim(
    "Ours",
    tasks=strategies.task_families(relevant=3, irrelevant=0, max_sources=1, covered=False),
    scheme=st.sampled_from(["pi_star", "a_star", "q_star"]),
)
def repair_of_trees(tasks: Tasks, scheme: str) -> None:
    """A tree learned on one task gives an optimal policy for any other, once it is repaired.

    Assumes: γ < 1; the tree is not certified for the target as it stands.
    """
    learned = gata.fit(tasks.sources, scheme, tree=True)
    table, plain = oracles.listed_by_hand(tasks.target), learned.solve(tasks.target, repair=False)
    require_loss(table, plain, plain.loss_bound)
    assume(plain.loss_bound > oracles.SLACK)
    plan = learned.solve(tasks.target)
    nontrivial(plan.loss_bound < plain.loss_bound)
    require_loss(table, plan)


@claim("Ours", mdp=undiscounted_mazes())
def repair_at_discount_1(mdp: MDP) -> None:
    """At discount 1 the certificate is the measured loss, and repair on it ends with an optimal policy.

    Assumes: finite values; a target small enough to list.
    """
    nothing = gata.LearnedFeatures("q_star", ())
    plain = nothing.solve(mdp, repair=False)
    nontrivial(mdp.ends.any())
    require(oracles.close(plain.loss_bound, oracles.loss(mdp, plain)), "the bound is not the loss")
    require_loss(mdp, nothing.solve(mdp))


@claim("Ours", {"mdp": IDLING, "policy": np.array([0, 0])}, mdp=undiscounted_mazes(), policy=strategies.policies)
def certificate_at_discount_1(mdp: MDP, policy: Ints) -> None:
    """A policy whose Bellman residuals at V* are all 0 is optimal.

    Assumes: γ = 1 and no horizon.
    """
    best = solve(mdp)
    assume(mdp.ends.any() and oracles.close(best.q[np.arange(mdp.n_states), policy], best.v))
    nontrivial(best.v.any())
    require_loss(mdp, evaluate(mdp, policy))


@claim(
    "Ours",
    {
        "model": FactoredMDP(
            {"f0": [0, 1]}, ["wait"], [Rule("f0", ["f0"], {0: {0: 1}, 1: {1: 1}})], [Term(["f0"], {0: 0, 1: 1})], 0.5
        ),
        "kept": [],
    },
    model=strategies.factored_mdps(max_features=2),
    kept=some_features,
)
def certificate_is_tight(model: FactoredMDP, kept: list[str]) -> None:
    """A certificate above 0 shows that the policy is suboptimal, so repair adds only features that the policy needs.

    Assumes: γ < 1.
    """
    lifted = planned(project(model, kept))
    nontrivial(len(kept) < len(model.feature_names))
    lost = oracles.loss(oracles.listed_by_hand(model), lifted)
    require(lifted.loss_bound < oracles.SLACK or lost > oracles.TIE, "the bound is above 0, but the policy is optimal")
