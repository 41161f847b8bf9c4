"""The jobs of `benchmarks.scaling`: what to call, on what, and how much longer ten times the size has to take."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import abstraction as ab
import domains
import gata
import mdp_transfer
import softhom
from benchmarks import logs_worlds, models
from benchmarks.wide_models import TABULAR
from mdp_transfer import plots, theory
from mdp_transfer.commands.app import app
from mdp_transfer.pipeline import baselines

SCHEMES = ("model", "homomorphism", "q_pi", "q_star", "a_star", "pi_star")


class Job(NamedTuple):
    """`call(make(size))`, of which only the call is timed."""

    name: str
    case: str
    size: int
    make: Callable[[int], Any]
    call: Callable[[Any], Any]
    needs: float = 10


def jobs() -> Iterator[Job]:
    for group in planning, abstracting, factored, learning, transferring, soft_maps, beyond_tables:
        yield from group()
    for group in reading, drawing, commands:
        yield from group()


def each(case: str, size: int, make: Callable[[int], Any], calls: dict[str, Any], needs: float = 10) -> Iterator[Job]:
    """Several calls on one input, which is made once at each size."""
    remembered = lru_cache(2)(make)
    return (Job(name, case, size, remembered, call, needs) for name, call in calls.items())


def world(spec: str, **options: Any) -> Callable[[int], Any]:
    """The built-in world with the size in place of {}, or its square root in place of {side}."""
    return lambda size: domains.load(spec.format(size, side=round(size**0.5)), **options)


def planning() -> Iterator[Job]:
    calls = {
        "solve": ab.solve,
        "precise": ab.precise,
        "evaluate": lambda mdp: ab.evaluate(mdp, np.full(mdp.rewards.shape, 1 / mdp.n_actions)),
    }
    for case, make in TABULAR.items():
        yield from each(case, 10_000, make, calls)
    yield Job("solve", "steps of a horizon", 3000, lambda n: TABULAR["queue, γ .999"](200).replace(horizon=n), ab.solve)
    calls = {
        "backup": lambda best: ab.backup(best.model, best.v),
        "loss_bound": lambda best: ab.loss_bound(best.model, best),
        "true_loss": lambda best: ab.true_loss(best.model, best),
        "Solution.to_frame": lambda best: best.to_frame(),
    }
    for case in "100 actions", "horizon 1000":
        yield from each(case, 2500, lambda size, case=case: ab.solve(TABULAR[case](size)), calls)


def abstracting() -> Iterator[Job]:
    def lifted(mdp: ab.MDP, scheme: str, **options: Any) -> float:
        found = ab.abstract(mdp, scheme, **options)
        return found.lift(ab.solve(found.mdp)).loss_bound

    for case in "dense rows", "100 actions", "γ .9999", "chain that ends, γ .999", "shortest path, γ 1", "horizon 1000":
        calls = {f"abstract {scheme}": partial(ab.abstract, scheme=scheme) for scheme in SCHEMES}
        yield from each(case, 2500, TABULAR[case], calls)
    for case in "dense rows", "100 actions", "γ .9999":
        calls = {
            f"abstract {name}, ε .05, lift": partial(lifted, scheme=name, epsilon=0.05) for name in ("model", "q_star")
        }
        calls["abstract max_states"] = partial(ab.abstract, scheme="q_star", max_states=20)
        calls["abstract max_loss"] = partial(ab.abstract, scheme="q_star", max_loss=1.0)
        yield from each(case, 2500, TABULAR[case], calls)
    calls = {
        f"check {name}": lambda mdp, name=name: ab.check(mdp, mdp.features["x"] * 1000 + mdp.features["y"], name)
        for name in SCHEMES
    }
    calls["Abstraction"] = lambda mdp: ab.Abstraction(mdp, mdp.features["x"]).mdp
    calls["project"] = lambda mdp: ab.project(mdp, ["x", "y"]).mdp
    calls["minimal_features"] = lambda mdp: ab.minimal_features(mdp, mdp.features["x"])
    yield from each("grid with noise", 400, lambda n: world("gridworld:size={side},distractors=4")(n).listed(), calls)
    yield Job(
        "minimal_features", "many features", 30, _with_bits, lambda mdp: ab.minimal_features(mdp, np.arange(2000))
    )
    yield Job("distances", "states", 15, models.random_model, ab.distances, needs=100)
    yield Job("distances", "actions", 10, partial(models.random_model, 30), ab.distances)


def _with_bits(count: int) -> ab.MDP:
    bits = np.random.default_rng(1).integers(2, size=(2000, count))
    return models.random_model(2000).replace(features=pd.DataFrame(bits).add_prefix("bit"))


def factored() -> Iterator[Job]:
    signals = ["signal1", "signal2", "signal3"]
    yield Job("FactoredMDP", "many features", 100, int, world("planted:irrelevant={}"))
    calls = {
        "project": lambda model: ab.project(model, signals).mdp,
        "abstract structure": partial(ab.abstract, scheme="structure"),
        "FactoredMDP.dependency_graph": lambda model: model.dependency_graph(),
        "q_learning": lambda model: ab.q_learning(model, signals, steps=1000),
    }
    yield from each("many features", 100, world("planted:irrelevant={}"), calls)
    calls = {
        "FactoredMDP.listed": lambda model: model.listed(),
        "FactoredMDP.reachable": lambda model: model.reachable(),
        "solve": ab.solve,
    }
    for name, call in calls.items():
        yield Job(name, "factored, γ .9999", 400, world("gridworld:size={side},distractors=4", discount=0.9999), call)
    yield Job("solve", "factored, actions", 30, world("planted:relevant=6,irrelevant=3,actions={}"), ab.solve)


def learning() -> Iterator[Job]:
    def log(steps: int) -> list[Any]:
        rng = np.random.default_rng(1)
        return [rng.integers(top, size=steps) for top in (steps // 50, 4, 3, steps // 50)]

    for case in "dense rows", "100 actions", "shortest path, γ 1":
        calls = {
            "q_learning": lambda mdp: ab.q_learning(mdp, steps=mdp.transitions.nnz),
            "fixed_point": lambda mdp: ab.fixed_point(mdp, np.arange(mdp.n_states) // 4),
            "policy_search": lambda mdp: ab.policy_search(mdp, np.arange(mdp.n_states) % 3, max_evaluations=5),
            "learning_cost": lambda mdp: ab.learning_cost(mdp, budget=mdp.transitions.nnz),
        }
        yield from each(case, 1000, TABULAR[case], calls)
    yield Job("estimate_model", "steps", 100_000, log, lambda columns: ab.estimate_model(*columns, discount=0.9))


def transferring() -> Iterator[Job]:
    def fitted(model: Any, **options: Any) -> Any:
        return gata.fit([model], **options)

    calls = {f"gata.fit {name}": partial(fitted, scheme=name) for name in ("model", "q_pi", "a_star", "structure")}
    calls["gata.fit tree"] = partial(fitted, tree=True)
    calls["compare"] = mdp_transfer.compare
    calls["transfer"] = lambda target: mdp_transfer.transfer([domains.load("gridworld:size=5,distractors=2")], target)
    yield from each("grid with noise", 100, world("gridworld:size={side},distractors=3"), calls)
    yield Job("gata.fit", "many features", 30, _with_bits, fitted)
    yield Job("gata.fit tree", "many features", 30, _with_bits, partial(fitted, tree=True))
    yield Job("gata.fit", "sources", 5, lambda m: [domains.load(f"planted:seed={seed}") for seed in range(m)], gata.fit)
    learned = gata.fit([domains.load("rare-feature:chance=0")])
    yield Job(
        "LearnedFeatures.solve",
        "many features",
        50,
        world("rare-feature:chance=1,signs=2,distractors={}"),
        learned.solve,
    )
    family, grids = domains.family("color-counter"), domains.family("gridworld:size=4..6")
    calls = {
        "gata.speedup": lambda trials: gata.speedup(family, trials=trials, schemes=["q_star"]),
        "gata.miss_rates": lambda trials: gata.miss_rates(family, m=(1, 2), trials=trials),
        "softhom.speedup": lambda trials: softhom.speedup(grids, trials=trials),
        "mdp_transfer.speedup": lambda trials: mdp_transfer.speedup(family, trials=trials, schemes=["model"]),
    }
    yield from each("trials", 2, int, calls)
    yield Job("sources_needed", "features", 1000, int, lambda count: gata.sources_needed(count, 0.01, 0.95))
    yield Job(
        "theory.classify",
        "examples",
        10,
        int,
        lambda count: theory.classify(lambda mdp: mdp.rewards.argmax(axis=1), examples=count),
    )


def soft_maps() -> Iterator[Job]:
    source = domains.load("gridworld:size=4", discount=0.9999)
    calls = {
        "softhom.least_squares": lambda target: softhom.least_squares(target, source),
        "softhom.fit": lambda target: softhom.fit(target, source),
        "softhom.reusable": lambda target: softhom.reusable(target, source, target.rewards[:, 0], source.rewards[:, 0]),
    }
    yield from each("grid, γ .9999", 100, world("gridworld:size={side}", discount=0.9999), calls)
    for fit in softhom.least_squares, softhom.fit:
        name, call = f"softhom.{fit.__name__}", partial(_from_eight_states, fit)
        yield Job(name, "dense rows", 500, TABULAR["dense rows"], call)
        yield Job(name, "actions", 3, partial(models.random_model, 50), call, needs=100)  # Each against each.

    def uniform(size: int) -> softhom.SoftMap:
        target = world("gridworld:size={side}")(size)
        return softhom.SoftMap(target, source, np.full((target.n_states, 16), 1 / 16))

    calls = {
        "softhom.bounds": softhom.bounds,
        "softhom.rounded": softhom.rounded,
        "softhom.open_loop_values": lambda found: softhom.open_loop_values(found, ["north"] * 20),
        "plots.soft_map": lambda found: plots.save_figure(plots.soft_map(found), "map.png"),
    }
    yield from each("grid", 1000, uniform, calls)
    collect = partial(softhom.collect, domains.as_env(domains.load("gridworld:size=8")))
    yield Job("softhom.collect", "steps", 2000, int, collect)
    calls = {"softhom.learn": lambda steps: softhom.learn(steps, source), "softhom.learn_source": softhom.learn_source}
    yield from each("steps", 2000, collect, calls)


def _from_eight_states(fit: Callable[..., Any], target: ab.MDP) -> Any:
    return fit(target, models.random_model(8, target.n_actions))


def beyond_tables() -> Iterator[Job]:
    """Transfer to targets that are never enumerated, and from sources that are only logs."""
    coarse = domains.load("pendulum:resolution=31")
    calls = {
        "softhom.fit": lambda target: softhom.fit(target, coarse),
        "softhom.coarsen": lambda target: softhom.coarsen(target, 1000),
    }
    yield from each("resolution", 300, world("pendulum:resolution={}"), calls)
    yield Job("compare", "past enumeration", 100_000, world("color-counter:d={}"), mdp_transfer.compare)

    ring = world("sysadmin:machines={}", horizon=20)
    learned = cache(lambda: gata.fit([ring(5)], relational=True))

    def acting(target: ab.Model) -> Any:
        return learned().solve(target, repair=False).act(target.sample_start(200, seed=0))

    yield Job("LearnedPolicy.solve, act", "objects", 20, ring, acting, needs=100)  # The actions grow with them.
    yield Job("gata.fit relational", "sources", 1, lambda m: [ring(4)] * m, partial(gata.fit, relational=True))
    at_random = baselines(ring(20))["random"]
    yield Job("evaluate", "episodes", 200, int, lambda n: ab.evaluate(at_random.model, at_random, episodes=n))
    calls = {"gata.fit": lambda log: gata.fit([log]), "compare": mdp_transfer.compare}
    for name, call in calls.items():
        yield Job(name, "steps of a log", 10_000, lambda n: domains.read_log(logs_worlds.taxi_log(0, n)), call)


def reading() -> Iterator[Job]:
    def written(mdp: ab.MDP) -> ab.MDP:
        mdp_transfer.save(mdp, f"{mdp.n_states}.npz")
        mdp_transfer.export(mdp, f"{mdp.n_states}.csv")
        return mdp

    calls = {
        "MDP": lambda mdp: ab.MDP(mdp.transitions, mdp.rewards, 0.9),
        "save": lambda mdp: mdp_transfer.save(mdp, "saved.npz"),
        "load": lambda mdp: mdp_transfer.load(f"{mdp.n_states}.npz"),
        "export": lambda mdp: mdp_transfer.export(mdp, "exported.csv"),
        "read_table": lambda mdp: domains.read_table(f"{mdp.n_states}.csv"),
        "to_arrays, from_arrays": lambda mdp: domains.from_arrays(
            *domains.to_arrays(mdp, "pymdptoolbox")[:2], 0.9, "pymdptoolbox"
        ),
        "as_env": lambda mdp: softhom.collect(domains.as_env(mdp), 100),
    }
    for case in "dense rows", "100 actions":
        yield from each(case, 500, lambda size, case=case: written(TABULAR[case](size)), calls)
    yield Job("read_log", "steps", 20_000, _log_frame, domains.read_log)
    yield Job("from_gymnasium", "lake", 5000, int, TABULAR["lake, γ 1"])
    yield Job(
        "from_successors",
        "ring",
        3000,
        int,
        lambda n: domains.from_successors(lambda s, a: [(1.0, (s + a) % n, 1.0)], 0, [1, 7]),
    )


def _log_frame(steps: int) -> pd.DataFrame:
    rng, tops = np.random.default_rng(1), {"state": steps // 100, "action": 4, "reward": 3, "next_state": steps // 100}
    return pd.DataFrame({name: rng.integers(top, size=steps) for name, top in tops.items()})


def drawing() -> Iterator[Job]:
    def drawn(plot: Callable[..., Any]) -> Callable[[Any], None]:
        return lambda given: plots.save_figure(plot(given), "figure.png")

    yield Job(
        "plots.grid",
        "cells",
        200,
        lambda n: ab.solve(world("gridworld:size={side}")(n)),
        drawn(lambda best: plots.grid(best.model, policy=best)),
    )
    yield Job("plots.dependency_graph", "features", 6, world("planted:irrelevant={}"), drawn(plots.dependency_graph))


def commands() -> Iterator[Job]:
    def run(line: str, size: int) -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            app(line.format(size, side=round(size**0.5)).split(), standalone_mode=False)

    lines = {
        "solve random:states={},actions=100 --discount 0.9999 --policy policy.csv": 300,
        "solve nchain:n=50 --horizon {} --policy policy.csv": 50,
        "solve gridworld:size={side} --scheme q_star --epsilon 0.1 --blocks blocks.csv": 2000,
        "compare four-rooms:size={side} --discount 0.9999": 400,
        "compare minefield --horizon {}": 100,
        "compare --family planted --trials {}": 1,
        "transfer planted:irrelevant={} --source planted": 50,
        "transfer pendulum:resolution={side} --source pendulum:resolution=31": 4000,
        "transfer sysadmin:machines={} --horizon 10 --source sysadmin:machines=4 --method relational": 3,
        "compare color-counter:d={}": 100_000,
        "speedup color-counter --target color-counter:d={side} --trials 2": 400,
        "speedup rare-feature --misses --trials {}": 2,
        "verify -k certificate --examples {}": 3,
    }
    for line, size in lines.items():
        yield Job("command", line.replace("{}", "N").replace("{side}", "√N"), size, int, partial(run, line))

    def logged(steps: int) -> int:
        logs_worlds.taxi_log(0, steps).to_csv(f"log{steps}.csv", index=False)
        return steps

    for line in "compare log{}.csv", "transfer --source log{}.csv":
        yield Job("command", line.replace("{}", " of N steps"), 10_000, logged, partial(run, line))
