"""Planning on a factored model without its ground states: dead features, and search from the start."""

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from abstraction import FIVE_CLASSES, FactoredMDP, Rule, abstract, solve
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.stating import claim, require_loss
from mdp_transfer.theory.conjectures.claim import nontrivial, require


@st.composite
def _latched(draw: st.DrawFn) -> FactoredMDP:
    """A drawn model with a latch. Once that is set, most rules and terms no longer read their other parents."""
    model = draw(strategies.factored_mdps(ends=True, illegal=True, horizons=(None, 3)))
    parts = model.arguments

    def gated(part: Any) -> Any:
        rows = {key if isinstance(key, tuple) else (key,): entry for key, entry in part.function.items()}
        is_masked, fixed = draw(st.integers(0, 5)) < 5, next(iter(rows.values()))
        table = {(*key, 0): entry for key, entry in rows.items()}
        table |= {(*key, 1): fixed if is_masked else entry for key, entry in rows.items()}
        return replace(part, parents=[*part.parents, "latch"], function=table)

    changes = {name: [gated(part) for part in parts[name]] for name in ("rules", "rewards", "available", "ends")}
    stays = draw(st.sampled_from([1.0, 1.0, 1.0, 0.5]))
    changes["rules"].append(Rule("latch", ["latch"], {0: {0: 0.5, 1: 0.5}, 1: {0: 1 - stays, 1: stays}}))
    return model.replace(features=parts["features"] | {"latch": [0, 1]}, reachable_only=True, **changes)


@claim("Bozga, Fernandez and Ghirvu 1999", model=_latched())
def dead_features(model: FactoredMDP) -> None:
    """Merging the states that differ only in dead features keeps the optimal values and the five partitions.

    Assumes: nothing about the model.
    """
    ground, exact = oracles.listed_by_hand(model), model.reduced()
    nontrivial(exact.n_states < model.project(model.structure()).n_states)
    require(oracles.in_class(ground, exact.labels, "model"), "the blocks are no bisimulation")
    small = exact.mdp.listed()
    q = oracles.optimal_q(small)[:, exact.labels]
    require(np.allclose(q, oracles.optimal_q(ground), atol=oracles.SLACK), "the optimal values differ")
    for scheme in FIVE_CLASSES:
        ours, theirs = abstract(small, scheme).labels[exact.labels], abstract(ground, scheme).labels
        require(oracles.refines(ours, theirs) and oracles.refines(theirs, ours), f"the {scheme} partitions differ")


@claim("Hansen and Zilberstein 2001", model=_latched())
def search_from_start(model: FactoredMDP) -> None:
    """A search finds the optimal value of the start, and an optimal action in any state that it is then asked about.

    Assumes: the discount is below 1, or there is a horizon.
    """
    ground = oracles.listed_by_hand(model)
    found = solve(model.replace(start=dict.fromkeys(model.feature_names, 0), reachable_only=False), method="search")
    best = oracles.optimal_q(ground)[-1].max(axis=1)
    nontrivial(np.ptp(best) > oracles.SLACK)
    require(abs(found.start_value - best[0]) <= found.error_bound + oracles.SLACK, "the start value is wrong")
    require_loss(ground, found, found.error_bound)
