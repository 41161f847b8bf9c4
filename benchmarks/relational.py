"""Relational transfer on tasks that others wrote: the competitions' RDDL, and MiniGrid."""

from collections.abc import Iterator

import numpy as np

import domains
import gata
from abstraction import Model, Result, evaluate, learning_cost
from benchmarks.harness import Row, best_time, main, verify
from mdp_transfer import speedup
from mdp_transfer.pipeline import baselines
from tests.domains.rddl.against_simulator import Simulator
from tests.gata.relational.tasks import Shuffled, succeeds

# The sources' instances, and the value to reach in instance 10.
RDDL = {
    "SysAdmin_MDP_ippc2011": ((1, 2), 620),
    "GameOfLife_MDP_ippc2011": ((1, 2, 3), 500),
    "AcademicAdvising_MDP_ippc2014": ((1, 2), -105),
    "CrossingTraffic_MDP_ippc2014": ((1, 2, 3, 4), -14),
    "Wildfire_MDP_ippc2014": ((1, 2), -10_700),
    "Tamarisk_MDP_ippc2014": ((1,), -1200),
    "Elevators_MDP_ippc2011": ((1, 2, 3, 4), -68),
    "SkillTeaching_MDP_ippc2011": ((1, 2, 3, 4), -250),
}
SET_ASIDE = (8, 9)  # The settings were chosen on instances 5 and 10, and on MiniGrid seeds below 10,000.
UNSEEN = range(10_000, 10_100)
BUDGET = 20_000_000
MINIGRID = {
    "DoorKey-16x16": (["DoorKey-5x5", "DoorKey-6x6", "DoorKey-8x8", "DoorKey-8x8"] * 10, 95),
    "LavaGapS7": (["LavaGapS5", "LavaGapS6"] * 10, 90),
    "SimpleCrossingS11N5": (["SimpleCrossingS9N1", "SimpleCrossingS9N2", "SimpleCrossingS9N3"] * 10, 70),
}


def _earned(model: Model, policy: Result) -> tuple[float, float]:
    """The mean of 200 episodes, and the radius of its 95% interval."""
    found = evaluate(model, policy, episodes=200, seed=0)
    return found.start_value, found.interval[1] - found.start_value


def _in_their_simulator(instance: str, policy: Result) -> tuple[float, float]:
    simulators, model = [Simulator(instance, seed) for seed in range(200)], policy.model
    states, earned = [simulator.reset() for simulator in simulators], np.zeros(len(simulators))
    for steps_to_go in range(model.horizon, 0, -1):
        actions = policy.act(states, steps_to_go)
        steps = [simulator.step(model.actions[action]) for simulator, action in zip(simulators, actions, strict=True)]
        states = [state for state, _, _ in steps]
        earned += [reward for _, reward, _ in steps]
    return earned.mean(), 1.97 * earned.std(ddof=1) / np.sqrt(len(earned))


def _text(value: float, radius: float) -> str:
    return f"{value:,.1f} ± {radius:,.1f}"


def rddl_rows(domain: str) -> Iterator[Row]:
    numbers, goal = RDDL[domain]
    sources = [domains.load(f"rddl:{domain}/{number}") for number in numbers]
    seconds, learned = best_time(lambda: gata.fit(sources, relational=True), repeats=1)
    yield Row("fit", domain, seconds, at_most=60, note=f"{len(learned.features)} features")
    for number in (*SET_ASIDE, 10):
        target = domains.load(f"rddl:{domain}/{number}")
        value, radius = _earned(target, policy := learned.solve(target, repair=False))
        plain = max(_earned(target, rule) for rule in baselines(target).values())
        note = f"{_text(value, radius)}; better of no-op and random {_text(*plain)}"
        least = goal - radius if number == 10 else None
        yield Row("value", f"{domain}/{number}", value, "", at_least=least, note=note)
    states = target.step(target.sample_start(2000, seed=0), 0, seed=0).states
    yield Row("an action", f"{domain}/10", best_time(lambda: policy.act(states))[0] / 2, "ms", at_most=1)
    if domain.startswith(("SysAdmin", "Wildfire")):
        theirs, error = _in_their_simulator(f"{domain}/10", policy)
        verify(abs(theirs - value) < 2 * np.hypot(error, radius), f"{domain} earns {theirs} in pyRDDLGym")
        yield Row("value in pyRDDLGym", f"{domain}/10", theirs, "", note=_text(theirs, error))
    if not domain.startswith("Tamarisk"):  # Its source has too many transitions for a table of rewards.
        misled = _misled(sources, relational=True)
        value, radius = _earned(target, misled.solve(target, repair=False))
        most = plain[0] + np.hypot(radius, plain[1])
        yield Row("control: shuffled rewards", f"{domain}/10", value, "", at_most=most, note=_text(value, radius))


def minigrid_rows(world: str) -> Iterator[Row]:
    names, goal = MINIGRID[world]
    sources = [domains.load(f"gym:MiniGrid-{name}-v0,seed={seed}") for seed, name in enumerate(names)]
    seconds, learned = best_time(lambda: gata.fit(sources, relational=True), repeats=1)
    yield Row("fit", f"{len(sources)} layouts, for {world}", seconds, note="with exploring them")
    yield Row("successes", world, sum(succeeds(learned, world, seed) for seed in UNSEEN), "of 100", at_least=goal)
    misled = _misled(sources, relational=True)
    yield Row("control: shuffled rewards", world, sum(succeeds(misled, world, seed) for seed in UNSEEN), "of 100")


def _misled(sources: list[Model], relational: bool) -> gata.LearnedPolicy:
    return gata.fit([Shuffled(source) for source in sources], relational=relational)


def learning_rows() -> Iterator[Row]:
    small, large = (domains.family(f"gym:MiniGrid-DoorKey-{size}-v0") for size in ("8x8", "16x16"))
    targets: dict[int, Model] = {}
    methods = {"relational": "relational", "shuffled rewards": gata.Relational(_misled)}
    table = speedup(
        small,
        lambda seed: targets.setdefault(seed, large(seed)),
        m=10,
        methods=methods,
        learning=True,
        budget=BUDGET,
        trials=3,
    )
    for row in table.to_dict("records"):
        note = f"{row['work']:,.0f} steps against {row['ground_work']:,.0f}; miss rate {row['miss_rate']:.0%}"
        least = 20 if row["scheme"] == "relational" else None
        yield Row("Q-learning speedup", row["scheme"], row["work_speedup"], "x", at_least=least, note=note)
    # Plain Q-learning hardly ever finds the reward. Starting from the largest possible value explores much better.
    steps = np.mean([learning_cost(target, initial=1.0).steps for target in targets.values()])
    yield Row("Q-learning speedup", "over an optimistic start", steps / table["work"][0], "x", at_least=20)


def rows() -> Iterator[Row]:
    for domain in RDDL:
        yield from rddl_rows(domain)
    for world in MINIGRID:
        yield from minigrid_rows(world)
    yield from learning_rows()


if __name__ == "__main__":
    main(rows)
