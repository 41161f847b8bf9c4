"""`at_most`: what it accepts, what it reports, and that its margin leads the search where blind draws do not go."""

import numpy as np
import pytest
from hypothesis import strategies as st

from benchmarks import claims
from mdp_transfer.theory import assume, at_most, conjecture, oracles, require, strategies, verify
from mdp_transfer.theory.claims.stating import deterministic

DIGITS = st.tuples(*[st.integers(0, 9)] * 8)


def on(value, bound, **options):
    return conjecture(nothing=st.none())(lambda nothing: at_most(value, bound, **options)).test()


@pytest.mark.parametrize(
    ("value", "bound", "result", "ratio"),
    [
        (1, 4, "holds", 0.25),
        (0, 4, "holds", 0),
        (5, 4, "refuted", 1.25),
        (4 + 1e-7, 4, "holds", 1),
        (1e-12, 1e-15, "holds", None),
        (1, 0, "refuted", np.inf),
        (-3, -2, "holds", None),
        (-2, -3, "refuted", None),
        (np.inf, np.inf, "holds", None),
        (np.nan, 1, "error", None),
        ([[1, 3], [0, 2]], [4, 4], "holds", 0.75),
        ([1, 3], [4, 2], "refuted", 1.5),
    ],
)
def test_a_value_is_compared_with_its_bound(value, bound, result, ratio):
    outcome = on(value, bound)
    assert (outcome.result, outcome.ratio) == (result, ratio)


def test_tiny_values_take_a_tolerance_of_their_own():
    assert on(2e-9, 1e-9, tolerance=1e-12).ratio == 2


def test_an_outcome_prints_its_tightest_example_as_code():
    claim, pasted = conjecture(n=st.integers(0, 9))(lambda n: at_most(n * (8 - n), 20)), {}
    exec(text := str(claim.test()), pasted)
    assert pasted["n"] == 4
    assert "value/bound was 0.8," in text
    assert verify(claims=[claim])[["ratio", "tightest"]].to_numpy().tolist() == [[0.8, "n = 4"]]


@pytest.mark.parametrize("shift", [0, -200])
def test_the_margin_leads_to_an_example_that_blind_draws_miss(shift):
    secret = (3, 1, 4, 1, 5, 9, 2, 6)

    def nearness(digits):
        return shift + 1 / (1 + np.abs(np.subtract(digits, secret)).sum()) ** 0.5 * 100

    steered = conjecture(digits=DIGITS)(lambda digits: at_most(nearness(digits), shift + 99)).test(1000, shrinks=0)
    assert steered.counterexample == {"digits": secret}
    assert conjecture(digits=DIGITS)(lambda digits: nearness(digits) <= shift + 99).test(1000)


def test_local_search_stays_within_the_strategies_and_repeats_with_its_seed():
    runs = []

    @conjecture(
        xs=st.lists(st.floats(0.5, 1), min_size=2, max_size=4), n=st.integers(min_value=3), word=st.text(max_size=2)
    )
    def inside(xs, n, word):
        assume(n % 5)
        require(2 <= len(xs) <= 4 and 0.5 <= min(xs) <= max(xs) <= 1 and n >= 3, "it left the strategies")
        runs.append((xs, n, word))
        at_most(1 / (1 + abs(xs[0] - 0.7123)), 1)

    first, second = inside.test(200), inside.test(200)
    assert (first.result, first.examples, first) == ("holds", 200, second)
    assert runs[:200] == runs[200:]


def test_local_search_keeps_what_was_planted():
    @conjecture(case=strategies.planted("q_star", epsilon=0.5))
    def within(case):
        q, together = oracles.optimal_q(case.mdp)[0], case.labels[:, None] == case.labels
        at_most(np.abs(q[:, None] - q)[together], 0.5)

    assert within.test(160).ratio == pytest.approx(1)


def test_four_states_refute_the_false_bound_on_aggregation():
    mdp = deterministic([[0, 0], [0, 3], [2, 1], [2, 2]], [[2, -1], [1, 0], [2, -2], [-1, 2]], 0.9)
    example = {"mdp": mdp, "labels": np.array([0, 0, 1, 2])}
    assert claims.stated(claims.aggregation).test_on(**example).ratio == pytest.approx(30 / 20)
    assert claims.stated(claims.aggregation, true=True).test_on(**example)


@pytest.mark.compiled
@pytest.mark.parametrize("sides", [claims.aggregation, claims.reward_error])
def test_the_search_refutes_a_bound_that_is_only_just_false(sides):
    outcome = claims.stated(sides).test(5000, seed=1, shrinks=20)
    assert outcome.result == "refuted"
    assert claims.stated(sides, true=True).test_on(**outcome.tightest)
