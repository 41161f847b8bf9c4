import json
import pickle
from functools import partial

import numpy as np
import pytest

import gata
from abstraction import InputError, solve
from abstraction.speedup.trials import draw_seeds
from domains import family

SMALL, LARGER = family("color-counter:d=2"), family("color-counter:d=4")


def without_seconds(rows):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in rows]


@pytest.mark.compiled
def test_the_table_has_the_five_classes_and_structure():
    table = gata.speedup(SMALL, family("color-counter:d=30"), m=2, trials=2).set_index("scheme")
    assert table.index.tolist() == ["model", "q_pi", "q_star", "a_star", "pi_star", "structure"]
    assert table["states"].tolist() == [3600, 3600, 120, 4, 4, 3600]
    assert table["added"].tolist() == [0, 0, 0, 0, 1, 0]
    work = table["work_speedup"]
    assert work["a_star"] > work["q_star"] > work["model"] == work["structure"] == 1
    assert work["a_star"] > work["pi_star"] > 1  # Repair is paid for.
    assert table.loc["structure", "discovery_work"] == 0 < table.loc["a_star", "discovery_work"]


def test_pi_star_without_repair_has_a_ratio_of_zero():
    table = gata.speedup(SMALL, LARGER, m=1, trials=2, schemes=["a_star", "pi_star"], repair=False)
    assert table["miss_rate"].tolist() == [0, 1]
    assert table["speedup"][0] > table["speedup"][1] == 0


def test_a_loose_bound_alone_is_no_miss():
    blind = {"blind": lambda sources: gata.LearnedFeatures("pi_star", ("gate",))}
    tasks = family("rare-feature:chance=0,signs=2,distractors=100")
    assert gata.speedup(tasks, m=1, trials=1, schemes=blind, repair=False)["miss_rate"][0] == 0
    nothing = {"nothing": lambda sources: gata.LearnedFeatures("pi_star", ())}
    assert gata.speedup(tasks, m=1, trials=1, schemes=nothing, repair=False)["miss_rate"][0] == 1
    chain = family("nchain:n=5,slip=0", discount=0.5)
    assert nothing["nothing"]([]).solve(chain(0), repair=False).loss_bound > 1
    assert gata.speedup(chain, m=1, trials=1, schemes=nothing, repair=False, tol=20)["miss_rate"][0] == 0


def test_a_trial_is_picklable_and_its_rows_are_plain_and_repeatable():
    trial = gata.SpeedupTrial(SMALL, LARGER, m=2, schemes={"voted": partial(gata.fit, scheme="a_star", votes=2)})
    rows = trial(7)
    assert without_seconds(json.loads(json.dumps(rows))) == without_seconds(pickle.loads(pickle.dumps(trial))(7))


def test_schemes_share_the_ground_side_and_the_timing_of_equal_features():
    rows = gata.SpeedupTrial(SMALL, m=1, schemes=["model", "structure", "a_star"])(0)
    assert len({row["ground_seconds"] for row in rows}) == 1
    assert len({row["seconds"] for row in rows}) == len({row["states"] for row in rows}) == 2


def test_trials_go_through_the_given_runner():
    seen = []
    gata.speedup(
        SMALL, m=1, trials=2, schemes="a_star", run=lambda trial, seeds: seen.extend(seeds) or map(trial, seeds)
    )
    assert seen == draw_seeds(0, 2)


@pytest.mark.compiled
def test_learning_is_faster_through_the_features_and_stopped_runs_are_reported():
    small, large = family("gridworld:size=3,distractors=1"), family("gridworld:size=3,distractors=5")
    row = gata.speedup(small, large, m=1, trials=3, schemes="q_star", learning=True).iloc[0]
    assert (row.miss_rate, row.states) == (0, 9)
    assert row.work_speedup > 3
    row = gata.speedup(small, large, m=1, trials=2, schemes="q_star", learning=True, budget=10).iloc[0]
    assert (row.trials, row.reached_budget, row.ground_reached_budget, row.speedup) == (2, 2, 2, 0)


@pytest.mark.compiled
def test_the_miss_rate_is_what_the_family_predicts_and_repair_never_misses():
    tasks = family("rare-feature:chance=0.33")
    table = gata.miss_rates(tasks, m=[1, 2], votes=[1, 2], trials=100)
    predicted = [0.33 * 0.67, 0.33 * 0.67**2, 0.33 * (1 - 0.33**2)]
    assert ((table["miss_rate_low"] < predicted) & (predicted < table["miss_rate_high"])).all()
    assert table["bound"].tolist() == pytest.approx([2 / 4, 2 * 4 / 27, 1])
    assert gata.speedup(tasks, m=1, trials=20, schemes="q_star")[["miss_rate", "added"]].gt(0).to_numpy().tolist() == [
        [False, True]
    ]


def test_the_bound_is_the_worst_case_over_all_chances():
    from scipy.stats import binom

    chances = np.linspace(0, 1, 10001)
    for m in (1, 2, 7, 40):
        assert gata.miss_bound(1, m) == pytest.approx((chances * (1 - chances) ** m).max(), rel=1e-4)
        assert gata.miss_bound(1, m, votes=3) >= (chances * binom.cdf(2, m, chances)).max()


@pytest.mark.parametrize(("n", "risk"), [(1, 0.3), (4, 0.05), (10, 0.01), (3, 0.2)])
def test_the_sources_needed_are_the_fewest_that_meet_the_risk(n, risk):
    assert gata.sources_needed(n, risk) == next(m for m in range(1, 999) if gata.miss_bound(n, m) <= risk)
    m = gata.sources_needed(n, risk, confidence=0.95)
    assert 2**n * np.exp(-risk * m) <= 0.05 < 2**n * np.exp(-risk * (m - 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gata.speedup("color-counter"), "domains.family"),
        (lambda: gata.speedup(lambda seed: seed), "not a model"),
        (lambda: gata.speedup(SMALL, schemes=["astar"]), "Did you mean"),
        (lambda: gata.speedup(SMALL, trials=0), "number of trials"),
        (lambda: gata.speedup(SMALL, budget=10), "learning=True"),
        (lambda: gata.miss_rates(SMALL, m=2, votes=3), "more votes"),
        (lambda: gata.sources_needed(3, 5), "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_tables_record_their_seed():
    assert gata.speedup(SMALL, m=1, trials=1, schemes="structure", seed=5).attrs["seed"] == 5
    assert gata.miss_rates(SMALL, m=1, trials=1, seed=6).attrs["seed"] == 6


@pytest.mark.parametrize("labels", [lambda mdp: mdp.features["X"], lambda mdp: [0], lambda mdp: solve(mdp).policy])
def test_a_function_for_labels_in_place_of_a_fitter_is_explained(labels):
    with pytest.raises(InputError, match=r"schemes=\[function\]"):
        gata.speedup(SMALL, schemes={"mine": labels}, trials=1)
