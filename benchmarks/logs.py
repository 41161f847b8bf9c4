"""Relevant features from logs: how often they come out right, what the plans earn, and what it all costs.

`python -m benchmarks.logs taxi scale` runs some parts only. The seeds start at 1,000; the tests use lower ones.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import domains
import gata
from abstraction import solve
from benchmarks import logs_worlds as worlds
from benchmarks.harness import Row, main, verify
from benchmarks.logs_worlds import BLACKJACK, NOISE, TAXI
from mdp_transfer.theory.claims.evidence import is_false_alarm, null_log

SEEDS = range(1000, 1020)


def timed_fit(log: pd.DataFrame) -> tuple[float, gata.LearnedFeatures]:
    began = time.process_time()
    learned = gata.fit([domains.read_log(log, discount=0.95)], "model")
    return time.process_time() - began, learned


def taxi() -> Iterator[Row]:
    timed_fit(worlds.taxi_log(0, 2000))
    right, slowest, values = 0, 0.0, []
    for log in map(worlds.taxi_log, SEEDS):
        seconds, learned = timed_fit(log)
        right, slowest = right + (learned.features == TAXI), max(slowest, seconds)
        by_hand = domains.read_log(log, ignore=[prefix + name for name in NOISE for prefix in ("", "next_")])
        plans = learned.solve(domains.read_log(log)), solve(by_hand)
        values.append([plan.on(worlds.taxi()).start_value for plan in plans])
    ours, theirs = np.transpose(values)
    case = "noisy Taxi, 20,000 steps, 80% random"
    yield Row("exactly the right features", case, right, "of 20", at_least=19)
    note = f"it earns {ours.mean():.3g} on average, and the optimum {solve(worlds.taxi()).start_value:.3g}"
    shortfall = 100 * ((theirs - ours) / np.abs(theirs)).max()
    yield Row("worst shortfall against dropping noise by hand", case, shortfall, "%", at_most=2, note=note)
    yield Row("slowest fit, with reading", case, slowest, at_most=5)


def features() -> Iterator[Row]:
    cases = {
        "noisy Taxi, 90% random": (partial(worlds.taxi_log, random=0.9), TAXI, 19),
        "noisy Taxi, all random: about 5 deliveries": (partial(worlds.taxi_log, random=1), TAXI, None),
        "Blackjack with 3 junk bits, 20,000 steps": (worlds.blackjack_log, BLACKJACK, 19),
        "an exogenous reward, 20,000 steps": (worlds.exogenous_log, ("place",), 19),
        "its control: the weather moves the goal": (
            partial(worlds.exogenous_log, interaction=1.5),
            ("place", "weather", "season"),
            19,
        ),
        "an exclusive or among 8 bits, 5,000 steps": (worlds.parity_log, ("bit0", "bit1"), 19),
        "an exclusive or among 50 bits": (partial(worlds.parity_log, n_junk=48), ("bit0", "bit1"), 19),
        "features that matter through next values": (worlds.windy_log, ("place", "wind", "season"), 19),
    }
    for case, (make, wanted, least) in cases.items():
        right = sum(timed_fit(make(seed))[1].features == wanted for seed in SEEDS)
        yield Row("exactly the right features", case, right, "of 20", at_least=least)


def nulls() -> Iterator[Row]:
    seeds = range(1000, 2000)
    yield Row("noise called relevant", "1,000 null logs", sum(map(is_false_alarm, seeds)) / 10, "%", at_most=5)
    kept = sum(not set(null_log(seed).structure()) <= {"x"} for seed in seeds)
    yield Row("noise kept, also where there are too few steps to tell", "1,000 null logs", kept / 10, "%")


def uncertainty() -> Iterator[Row]:
    lured = np.zeros(2)
    for log in (domains.read_log(worlds.lure_log(seed)) for seed in SEEDS):
        lured += [result.policy.any() for result in (gata.fit([log], "model").solve(log), solve(log))]
    note = f"without caution, {lured[1]:.0f}"
    yield Row("plans lured", "20 poor actions tried about twice", lured[0], "of 20", at_most=2, note=note)
    for n_steps in (1000, 10_000):
        covered = np.zeros(2)
        for seed in range(1000, 1100):
            world, steps = worlds.drawn_log(seed, n_steps)
            plan = gata.fit([log := domains.read_log(steps)], "model").solve(log)
            real = plan.on(world.replace(start=np.bincount(log.features["x"], log.start, 20)))
            truths = (plan.interval, real.start_value), (plan.loss_interval, real.start_loss)
            covered += [low - 1e-6 <= truth <= high + 1e-6 for (low, high), truth in truths]
        for what, count in zip(("value", "loss"), covered, strict=True):
            yield Row(f"95% intervals that hold the true {what}", f"random models, {n_steps:,} steps", count, "of 100")


def learning() -> Iterator[Row]:
    def measured(source: object, trials: int, budget: int) -> "pd.Series[float]":
        options = {"m": 1, "schemes": ["model"], "learning": True, "budget": budget, "seed": 1000}
        return gata.speedup(source, lambda _: worlds.noisy_taxi(), trials=trials, **options).iloc[0]

    row = measured(lambda seed: domains.read_log(worlds.taxi_log(seed)), 3, 300_000_000)
    verify(row["discovery_work"] >= 20_000, "the log's steps were not charged")
    note = (
        f"{row['work_speedup_low']:.3g} to {row['work_speedup_high']:.3g}; {row['ground_work']:,.0f} steps against "
        f"{row['work']:,.0f}; the log is repaid after {row['work_repaid_after']:.0f} target; "
        f"{row['ground_reached_budget']} ground runs stopped"
    )
    yield Row("fewer steps of Q-learning", "noisy Taxi, 3 trials", row["work_speedup"], "x", at_least=20, note=note)
    row = measured(lambda seed: domains.read_log(worlds.scrambled(worlds.taxi_log(seed))), 1, 30_000_000)
    yield Row("fewer steps of Q-learning", "its control: scrambled rewards", row["work_speedup"], "x", at_most=1)


def scale() -> Iterator[Row]:
    timed_fit(worlds.windy_log(0))
    times = []
    for n_steps in (250_000, 500_000, 1_000_000):
        seconds, learned = timed_fit(worlds.windy_log(1000, n_steps, n_junk=47))
        verify(learned.features == ("place", "wind", "season"), f"{n_steps:,} steps keep {learned.features}")
        times.append(seconds)
        yield Row("read and fit", f"50 features, {n_steps:,} steps", seconds, at_most=60)
    yield Row("growth of the time", "four times the steps", times[-1] / times[0], "x", at_most=5)


def rows() -> Iterator[Row]:
    for part in (taxi, features, nulls, uncertainty, learning, scale):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            yield from part()


if __name__ == "__main__":
    main(rows)
