"""The timing rules, on jobs that report made-up seconds."""

from itertools import count, cycle

import pytest

from abstraction.runtime import add_work
from abstraction.speedup import ratio_of_means, timing
from abstraction.speedup.timing import run_in_turns, without_waiting
from abstraction.speedup.trials import Cost


@pytest.fixture(autouse=True)
def idle_machine(monkeypatch):
    monkeypatch.setattr(timing, "_seconds_kept_waiting", lambda: 0.0)


def costing(seconds, log=None, name=None):
    def job():
        if log is not None:
            log.append(name)
        return None, Cost(next(seconds))

    return job


@pytest.mark.parametrize(("backwards", "order"), [(False, "abbaab"), (True, "baabba")])
def test_the_order_alternates_and_steady_jobs_stop_early(backwards, order):
    log = []
    run_in_turns({name: costing(cycle([1]), log, name) for name in "ab"}, backwards)
    assert "".join(log) == order


def test_a_slow_start_and_a_burst_of_load_favour_neither_side():
    machine = iter([9, 1, 1, 3, 3, *[1] * 99])
    found = run_in_turns({name: costing(machine) for name in "ab"})
    assert [cost.seconds for _, cost in found.values()] == [1, 1]


def test_noise_that_stays_is_reported_and_widens_the_interval():
    ((_, cost),) = run_in_turns({"a": costing(cycle([1, 2, 3]))}).values()
    assert (cost.seconds, cost.noise > 0.1) == (1, True)
    assert ratio_of_means([1.05] * 5, [1] * 5).low > 1
    assert ratio_of_means([1] * 5, [1] * 5, noise=0.1)[1:] == pytest.approx([0.822, 1.217], abs=0.02)  # e^±0.196


def test_a_job_that_remembers_its_answer_is_charged_its_first_run():
    costs = iter([Cost(5, 100), *[Cost(0.1, 0)] * 99])
    assert run_in_turns({"a": lambda: (None, next(costs))})["a"][1] == Cost(5, 100)


@pytest.mark.parametrize(("waited", "used", "charged"), [(3, 1, 1), (3, 4, 4), (1, 0, 3)])
def test_only_waiting_for_a_core_during_the_job_is_not_charged(waited, used, charged, monkeypatch):
    monkeypatch.setattr(timing, "_seconds_kept_waiting", count(0, waited).__next__)
    monkeypatch.setattr(timing.time, "thread_time", count(0, used).__next__)
    monkeypatch.setattr(timing.time, "perf_counter", count(0, 4).__next__)
    assert without_waiting(lambda: (None, Cost(4)))[1].seconds == charged


def test_a_run_during_which_the_program_was_suspended_is_repeated():
    runs = iter([120, 0.001, 0.001])

    def job():
        add_work(seconds=(seconds := next(runs)))
        return None, Cost(seconds)

    assert run_in_turns({"a": job})["a"][1].seconds == 0.001
