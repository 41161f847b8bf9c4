"""GATA on targets that cannot be listed, and its speedup over our own best ground solve.

Run with `python -m benchmarks.transfer`.
"""

from collections.abc import Iterator

import numpy as np

import domains
import gata
from abstraction import Model, counting, solve
from abstraction.speedup.trials import draw_seeds
from benchmarks.harness import Row, in_fresh_process, main, verify

SMALL_WORLDS = "color-counter:d=2..6"


def rows() -> Iterator[Row]:
    yield from never_listed(SMALL_WORLDS, "color-counter:d=1000000", "color-counter:d=2")
    yield from never_listed(
        "gridworld:size=3..6,distractors=100", "gridworld:size=20,distractors=100", "gridworld:size=20"
    )
    yield from growing_speedup()
    yield from nothing_to_gain()
    yield from rare_features()


def never_listed(sources: str, target: str, same_values: str) -> Iterator[Row]:
    small = domains.load(same_values).listed()
    megabytes, (seconds, fitting, bound, policy) = in_fresh_process(transfer, sources, target, small)
    best = solve(small)
    verify(bound <= 1e-6, f"{target} is not certified")
    verify(np.allclose(best.q[np.arange(small.n_states), policy], best.v, rtol=0, atol=2e-6), f"{target}: bad actions")
    note = f"fitting took {fitting:.3f} s of it"
    yield Row("fit, load, solve and certify", target, seconds, at_most=1, note=note)
    yield Row("peak memory", target, megabytes, "MB", at_most=500)


def transfer(sources: str, target: str, small: Model) -> tuple[float, float, float, np.ndarray]:
    """The seconds in all and for fitting, the bound, and the actions in the states of `small`."""
    family = domains.family(sources)
    gata.fit([family(9)], "a_star").solve(family(8))
    with counting() as whole:
        with counting() as fitting:
            learned = gata.fit([family(seed) for seed in range(3)], "a_star")
        plan = learned.solve(domains.load(target))
    states = small.listed().features.reindex(columns=plan.model.feature_names, fill_value=0)
    return whole.seconds, fitting.seconds, plan.loss_bound, plan.act(states)


def growing_speedup() -> Iterator[Row]:
    for d, trials in [(10, 20), (30, 20), (100, 10), (300, 5), (1000, 3)]:
        targets = domains.family(f"color-counter:d={d}")
        found = gata.speedup(domains.family(SMALL_WORLDS), targets, schemes="a_star", trials=trials).iloc[0]
        verify(found.miss_rate == 0 and found.states == 4, f"a_star at d = {d}")
        yield speedup_row("speedup of a_star", f"color-counter:d={d}", found, 200 if d == 1000 else None)


def nothing_to_gain() -> Iterator[Row]:
    targets = domains.family("color-counter:d=100")
    found = gata.speedup(domains.family(SMALL_WORLDS), targets, schemes="pi_star", repair=False).iloc[0]
    note = f"miss rate {found.miss_rate:g}"
    yield Row("speedup of pi_star, no repair", "color-counter:d=100", found.speedup, "x", at_most=0, note=note)
    for sources, targets in [
        ("random:states=50", "random:states=20000"),
        ("gridworld:size=3..6", "gridworld:size=100"),
        ("sysadmin:machines=3..5", "sysadmin:machines=10"),
    ]:
        found = gata.speedup(domains.family(sources), domains.family(targets), schemes="a_star", trials=20).iloc[0]
        verify(found.miss_rate == 0 and found.states == found.ground_states, f"{targets} has something to drop")
        yield speedup_row("speedup with nothing to drop", targets, found, 0.8)


def rare_features(chance: float = 0.2, draws: int = 1000) -> Iterator[Row]:
    spec = f"rare-feature:chance={chance}"
    family, misses = domains.family(spec), {True: 0, False: 0}
    for seed in draw_seeds(0, draws):
        *sources, target = map(family, draw_seeds(seed, 3))
        learned, best = gata.fit(sources, "q_star"), solve(target)
        unforeseen = "sign1" in target.structure() and not any("sign1" in source.structure() for source in sources)
        for repair in misses:
            chosen = best.q[np.arange(len(best.v)), learned.solve(target, repair).policy]
            misses[repair] += (missed := bool((chosen < best.v - 1e-5).any()))
            verify(repair or missed == unforeseen, f"draw {seed} missed for another reason than an unforeseen sign")
    predicted = chance * (1 - chance) ** 2
    expected, spread = draws * predicted, 3 * (draws * predicted * (1 - predicted)) ** 0.5
    case, unit = f"{spec}, m = 2", f"of {draws}"
    yield Row("misses with repair", case, misses[True], unit, at_most=0)
    limits = {"at_least": round(expected - spread), "at_most": round(expected + spread)}
    yield Row("misses without repair", case, misses[False], unit, **limits, note=f"{expected:.0f} predicted")


def speedup_row(job: str, case: str, found, at_least: float | None) -> Row:
    note = f"95%: {found.speedup_low:.3g} to {found.speedup_high:.3g}; {found.work_speedup:.3g}x in backups"
    return Row(job, case, found.seconds, "s", "ground solve", found.ground_seconds, at_least, note=note)


if __name__ == "__main__":
    main(rows)
