import math

import pytest

import domains
import gata
from abstraction import InputError, Policy, SizeLimitError, true_loss
from mdp_transfer import speedup
from tests.mdp_transfer.running import run

pytestmark = pytest.mark.compiled

COUNTERS = domains.family("color-counter:d=3..4")
GRIDS = domains.family("gridworld:size=3,distractors=3")


def test_every_table_says_what_structure_gains_without_sources():
    own = gata.speedup(GRIDS, schemes=["structure"], trials=2)["work_speedup"].item()
    table = speedup(GRIDS, methods={"none": lambda sources, target: target.solve()}, trials=2)
    assert (table["work_speedup"].item(), table["work_speedup_of_structure"].item()) == (1, own)


def test_a_random_projection_of_the_same_size_does_not_learn_what_the_sources_teach():
    (row,) = gata.speedup(GRIDS, schemes=["q_star"], learning=True, trials=4).to_dict("records")
    assert row["miss_rate"] == 0
    assert row["miss_rate_of_random"] >= 0.5
    assert row["work_speedup_of_structure"] == row["work_speedup"]


def test_max_loss_decides_what_is_a_success():
    def idle(sources, target):
        return Policy(target, lambda states: "CounterUP", features=[])

    family = domains.family("color-counter:d=3")
    loss = true_loss(family(0), idle([], family(0)))[0]
    rates = [speedup(family, methods=[idle], trials=1, max_loss=share * loss)["miss_rate"][0] for share in (0.99, 1.01)]
    assert rates == [1, 0]
    with pytest.raises(InputError, match="above `max_loss`"):
        gata.speedup(family, tol=1, max_loss=0.5)


def test_certificates_judge_a_target_that_is_too_large_to_solve():
    huge, options = domains.family("color-counter:d=1000000"), {"schemes": ["a_star", "pi_star"], "trials": 2}
    with pytest.raises(SizeLimitError, match="max_loss"):
        gata.speedup(COUNTERS, huge, **options)
    table = gata.speedup(COUNTERS, huge, repair=False, max_loss=0.01, **options)
    assert table[["miss_rate", "ground_reached_budget"]].to_numpy().tolist() == [[0, 2], [1, 2]]
    assert all(map(math.isnan, table[["speedup", "work_speedup", "ground_work"]].to_numpy().ravel()))


def test_the_command_takes_max_loss_and_shows_the_baseline():
    status, out, _ = run("speedup gridworld:size=3,distractors=2 --scheme q_star --trials 2 --max-loss 0.1")
    assert (status, "structure" in out) == (0, True)


def test_a_method_that_gives_up_on_hard_targets_misses_them():
    def picky(sources, target):
        if target.n_states > 36:
            raise SizeLimitError("Too hard.")
        return target.solve()

    with pytest.warns(UserWarning, match="Too hard"):
        table = speedup(COUNTERS, methods=[picky], trials=6)
    assert (table["trials"][0], table["speedup"][0]) == (6, 0)
    assert 0 < table["miss_rate"][0] < 1
