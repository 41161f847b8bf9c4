"""Relational policies, which carry over to a task with more objects."""

from functools import cache
from typing import Any

import numpy as np
from hypothesis import strategies as st

import gata
from abstraction import FactoredMDP, Rule, Term
from mdp_transfer.theory import oracles
from mdp_transfer.theory.claims.stating import claim, require_earnings, require_loss
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require


def _lamps(worth: list[int], failure: float) -> FactoredMDP:
    """Each lamp pays its worth while it is lit, and may fail. One can be lit in each step."""
    names = [f"lamp{number + 1}" for number in range(len(worth))]
    actions, alone = [name.replace("lamp", "light") for name in names], {0: {0: 1}, 1: {0: failure, 1: 1 - failure}}
    rules = [
        Rule(name, [name], {0: {1: 1}, 1: {1: 1}} if own == action else alone, [action])
        for name, own in zip(names, actions, strict=True)
        for action in actions
    ]
    rewards = [Term([name], {0: 0, 1: pay}) for name, pay in zip(names, worth, strict=True)]
    groups = dict.fromkeys(names, "lamp")
    return FactoredMDP({name: [0, 1] for name in names}, actions, rules, rewards, 0.9, groups=groups)


@cache
def _lamp_policy() -> Any:
    return gata.fit([_lamps([1] * count, 0.25) for count in (2, 3)], relational=True)


_FAILURES = st.integers(1, 9).map(lambda tenths: tenths / 10)


@claim("Ours", count=st.integers(4, 5), failure=_FAILURES)
def relational_transfer(count: int, failure: float) -> None:
    """A relational policy learned on two and three lamps is optimal for more, without repair.

    Assumes: the lamps are alike, so that it is best to light any that is out.
    """
    target = _lamps([1] * count, failure)
    table = oracles.listed_by_hand(target)
    nontrivial(not oracles.optimal_actions(table)[0].all(axis=0).any())
    require_loss(table, _lamp_policy().solve(target, repair=False))


@claim(
    "Ours",
    worth=st.lists(st.integers(1, 9), min_size=3, max_size=3),
    failure=_FAILURES,
    max_loss=st.sampled_from([1.0, 0.0, 4.0, 16.0]),
)
def relational_repair(worth: list[int], failure: float, max_loss: float) -> None:
    """Repaired down to `max_loss`, a relational policy loses at most that, and is overruled only where it errs.

    Assumes: γ < 1; a target that can be solved. Here the lamps differ in worth, which the sources never showed.
    """
    target = _lamps(worth, failure)
    table, plain = oracles.listed_by_hand(target), _lamp_policy().solve(target, repair=False)
    found = _lamp_policy().solve(target, max_loss=max_loss)
    nontrivial(oracles.loss(table, plain) > max_loss + oracles.SLACK)
    was_right = oracles.optimal_actions(table)[0][np.arange(table.n_states), plain.policy]
    require((found.policy == plain.policy)[was_right].all(), "an optimal action was overruled")
    require_earnings(table, found)
    at_most(oracles.loss(table, found), max_loss)
