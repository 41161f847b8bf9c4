from itertools import permutations

import numpy as np
import pytest

from abstraction.learning.estimation.independence import Strata, jointly, ranks


def evidence(strata, outcomes, column, weights=None):
    weights = np.ones(len(strata)) if weights is None else np.array(weights, float)
    tested = Strata(np.array(strata), ranks(np.array(outcomes)), weights)
    return tested.evidence(np.array(column)[tested.rows])


@pytest.mark.parametrize(
    ("strata", "outcomes", "column"),
    [
        ([0] * 9, [0, 0, 0, 1, 1, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        ([0] * 12, [1] + [0] * 11, [1] + [0] * 11),
        ([0] * 8, [0, 1] * 4, [0, 0, 5, 5, 9, 9, 40, 40]),
    ],
)
def test_the_evidence_averages_at_most_1_over_all_permutations_and_wastes_little(strata, outcomes, column):
    deals = {tuple(np.roll(outcomes, n)) for n in range(12)} if sum(outcomes) == 1 else set(permutations(outcomes))
    assert 0.9 < np.mean([np.exp(evidence(strata, deal, column)) for deal in deals]) <= 1 + 1e-9


def test_counts_stand_for_repeated_rows():
    rows, counts = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]]), [30, 5, 9, 40, 2, 3]
    assert evidence(*rows.T, counts) == pytest.approx(evidence(*rows.repeat(counts, axis=0).T))
    assert evidence(*rows.T, counts) > 10


def test_a_column_that_only_follows_the_stratum_is_no_evidence():
    rng = np.random.default_rng(0)
    strata = rng.integers(2, size=2000)
    outcomes, column = strata ^ (rng.random((2, 2000)) < 0.2)
    assert evidence(strata, outcomes, column) < 2 < 50 < evidence(0 * strata, outcomes, column)


def test_a_weak_trend_that_many_small_strata_share_is_found():
    rng = np.random.default_rng(0)
    strata, column = np.repeat(range(1000), 6), rng.integers(2, size=6000)
    assert evidence(strata, rng.random(6000) < 0.4 + 0.1 * column, column) > 10


def test_many_columns_do_not_overflow():
    columns = np.zeros((70, 3), np.int8)
    columns[0, 1] = columns[:, 2] = 1
    assert jointly(*columns).tolist() == [0, 1, 2]
