"""How often a target needs a feature that GATA dropped, from exact sums over all draws of the sources."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
from hypothesis import strategies as st

import gata
from abstraction.runtime import Floats
from mdp_transfer.theory import oracles
from mdp_transfer.theory.claims.stating import claim, deterministic
from mdp_transfer.theory.conjectures.claim import at_most, nontrivial, require

_FEATURES = {"f": [0, 0, 1, 1], "g": [0, 1, 0, 1]}
_TASKS = [
    deterministic([[0, 0], [1, 1], [2, 2], [3, 3]], np.eye(2)[best], 0.5, features=_FEATURES)
    for best in ([0, 0, 0, 0], *_FEATURES.values())
]
"""Three tasks: the best action is always the same, or is the value of f, or is that of g."""


def _families(n_features: int) -> st.SearchStrategy[Floats]:
    """The probability of a task that needs no feature, then that of one which needs each."""
    odds = st.tuples(st.integers(0, 40), *[st.integers(1, 8)] * n_features)
    return odds.map(lambda drawn: np.array(drawn) / sum(drawn))


@cache
def _kept(counts: tuple[int, ...], votes: int) -> tuple[str, ...]:
    sources = [task for task, count in zip(_TASKS, counts, strict=True) for _ in range(count)]
    return gata.fit(sources, "a_star", votes=votes).features


def _miss_probability(probabilities: Floats, m: int, votes: int) -> float:
    total = 0.0
    for counts in (counts for counts in product(range(m + 1), repeat=3) if sum(counts) == m):
        kept = _kept(counts, votes)
        wanted = tuple(name for name, count in zip(_FEATURES, counts[1:], strict=True) if count >= votes)
        require(kept == wanted, f"sources of the three kinds, {counts} of each, keep {kept}")
        orders = math.factorial(m) / math.prod(map(math.factorial, counts))
        total += (
            orders * np.prod(probabilities**counts) * (probabilities[1:] @ [name not in kept for name in _FEATURES])
        )
    return total


@claim("Ours", probabilities=_families(2), m=st.integers(1, 5))
def miss_bound(probabilities: Floats, m: int) -> None:
    """A target needs a feature that none of m sources did with probability at most n·m^m/(m + 1)^(m + 1) ≤ n/(e·m).

    Some family attains the first. Assumes: n features; the sources and the target are independent draws of one family.
    """
    bound, missed = gata.miss_bound(2, m), _miss_probability(probabilities, m, votes=1)
    nontrivial(missed > bound / 2)
    at_most(missed, bound, tolerance=oracles.TIE)
    require(bound <= 2 / (math.e * m), f"the bound is {bound:.6g}, above n/(e·m)")
    worst = _miss_probability(np.array([m - 1, 1, 1]) / (m + 1), m, votes=1)
    require(oracles.close(worst, bound, oracles.TIE), f"the worst family gives {worst:.6g}, not {bound:.6g}")


@claim("Ours", probabilities=_families(2), setting=st.sampled_from([(2, 4), (2, 5), (3, 6)]))
def miss_bound_with_votes(probabilities: Floats, setting: tuple[int, int]) -> None:
    """If a feature needs k votes among m sources, a fresh target misses one with probability at most n·k/(m + 1).

    Assumes: n features; the sources and the target are independent draws of one family.
    """
    votes, m = setting
    bound, missed = gata.miss_bound(2, m, votes), _miss_probability(probabilities, m, votes)
    nontrivial(missed > 0 and bound < 1)
    at_most(missed, bound, tolerance=oracles.TIE)


@claim(
    "Ours",
    probabilities=st.integers(1, 4).flatmap(_families),
    risk=st.sampled_from([0.1, 0.05, 0.2]),
    confidence=st.sampled_from([0.9, 0.5, 0.99]),
)
def miss_sources_needed(probabilities: Floats, risk: float, confidence: float) -> None:
    """m ≥ (n ln 2 + ln(1/δ))/ε sources give features whose miss rate is at most ε, with confidence 1 − δ.

    Without a confidence, `sources_needed` keeps the mean miss rate to ε. Assumes: independent draws of one family.
    """
    needs, n_features = probabilities[1:], len(probabilities) - 1
    mean = needs @ (1 - needs) ** gata.sources_needed(n_features, risk)
    require(mean <= risk + oracles.TIE, f"the mean miss rate is {mean:.6g}")
    m = gata.sources_needed(n_features, risk, confidence)
    sets = [set(some) for size in range(n_features + 1) for some in combinations(range(n_features), size)]
    rates = [needs[list(some)].sum() for some in sets]
    # By inclusion and exclusion, the probability that the unseen features are exactly a set that is needed too often.
    unlucky = sum(
        (-1) ** len(more - unseen) * (1 - rate_of_more) ** m
        for (unseen, rate), (more, rate_of_more) in product(zip(sets, rates, strict=True), repeat=2)
        if rate > risk and unseen <= more
    )
    nontrivial(needs.sum() > risk)
    at_most(unlucky, 1 - confidence, tolerance=0)
