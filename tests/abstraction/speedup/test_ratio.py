import json
import math

import numpy as np
import pytest
import scipy.stats

from abstraction import InputError
from abstraction.speedup.ratio import ratio_of_means, summarise
from abstraction.speedup.trials import Cost, cost_row, draw_seeds, run_trials


def test_the_ratio_is_of_means_not_a_mean_of_ratios():
    assert ratio_of_means([100, 1], [1, 100]).value == 1


def test_the_interval_agrees_with_scipys_paired_bootstrap():
    rng = np.random.default_rng(0)
    ground = rng.exponential(10, 80)
    transfer = ground / 4 + rng.exponential(1, 80)
    theirs = scipy.stats.bootstrap(
        (ground, transfer), lambda a, b, axis: a.mean(axis) / b.mean(axis), paired=True, method="percentile", rng=rng
    ).confidence_interval
    assert ratio_of_means(ground, transfer)[1:] == pytest.approx(tuple(theirs), rel=0.01)


def test_one_trial_has_no_interval_and_free_sides_are_no_error():
    assert math.isnan(ratio_of_means([2], [1]).low)
    assert ratio_of_means([1, 2], [0, 0]) == (math.inf,) * 3
    assert ratio_of_means([0, 0], [0, 0]) == (1, 1, 1)


@pytest.mark.parametrize("costs", [([1], [1, 2]), ([1], [-1]), ([math.nan], [1])])
def test_bad_costs_are_refused(costs):
    with pytest.raises(InputError, match="cost of 0 or more"):
        ratio_of_means(*costs)


def test_one_miss_makes_the_ratio_zero_and_the_successes_stand_beside_it():
    rows = [cost_row("a", Cost(8, 80), Cost(2, 10), missed=trial == 0) for trial in range(4)]
    row = summarise(rows).iloc[0]
    assert (row.speedup, row.work_speedup_high, row.miss_rate) == (0, 0, 0.25)
    assert (row.success_speedup, row.success_work_speedup, row.repaid_after) == (4, 8, math.inf)


def test_discovery_is_repaid_by_whole_targets_and_stopped_runs_are_counted():
    rows = [
        cost_row("good", Cost(8, 80, reached_budget=True), Cost(2, 10), discovery=Cost(13, 70)),
        cost_row("stopped", Cost(8, 80), Cost(2, 10, reached_budget=True)),
    ]
    good, stopped = summarise(rows).itertuples()
    assert (good.repaid_after, good.work_repaid_after, good.ground_reached_budget, good.speedup) == (3, 1, 1, 4)
    assert (stopped.reached_budget, stopped.speedup, stopped.trials) == (1, 0, 1)


def test_trials_give_json_rows_and_a_longer_study_extends_a_shorter_one():
    def trial(seed):
        return [cost_row("a", Cost(np.float32(1), np.int64(seed)), Cost(1, 1), missed=np.False_)]

    rows = run_trials(trial, 5, seed=3)
    assert json.loads(json.dumps(rows)) == rows
    assert rows[:2] == run_trials(trial, 2, seed=3)
    assert [row["seed"] for row in rows] == draw_seeds(3, 5) != draw_seeds(4, 5)
