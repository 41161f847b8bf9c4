"""Sorg and Singh's Figure 6: a 10×10 gridworld's values, carried to Cat-and-Mouse by a learned map."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import domains
import softhom
from abstraction import MDP, InputError, estimate_model, solve
from abstraction.core import Row
from abstraction.runtime import Floats, Ints, checked_count, unknown
from abstraction.speedup import Runner, run_trials
from abstraction.tabular import listed

METHODS = ("batch", "online", "no transfer")
_SPAN = 21  # Rounded offsets run from −10 to 10.

Policy = Callable[[Floats], Any]


def figure6(
    runs: int = 20,
    evaluation_steps: int = 1_000_000,
    samples: Sequence[int] = (1000, 2000, 5000, 10_000, 30_000),
    *,
    methods: Sequence[str] | Mapping[str, Sequence[int]] = METHODS,
    source_samples: int | None = 200_000,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """Learning curves on Cat-and-Mouse: a row per method and number of samples.

    The methods are "batch" (`softhom.learn`), "online" (`softhom.OnlineLearner`, each step used once) and
    "no transfer" (planning on a model counted over rounded offsets); the baselines "random" and "chase" are added.
    The columns are the `mean`, `lower_quartile`, `median` and `upper_quartile` over runs of the reward per step, and
    `share`, the median over that of "chase".

    Args:
        runs: The number of independent runs.
        evaluation_steps: The steps over which each frozen policy is scored.
        samples: The numbers of random steps after which the policies are frozen.
        methods: The methods to run, or a dict from them to their own numbers of samples.
        source_samples: The random steps from which each run learns the gridworld's model; None gives it the true one.
        seed: The same seed gives the same table.
        run: A `map` that may spread the runs over processes.
    """
    asked = methods if isinstance(methods, Mapping) else dict.fromkeys(methods, samples)
    sizes = {name: sorted({checked_count(size, "A number of samples") for size in own}) for name, own in asked.items()}
    if not sizes or not all(sizes.values()):
        raise InputError("`samples` or `methods` is empty; give at least one method and one number of steps.")
    if strangers := [method for method in methods if method not in METHODS]:
        raise unknown("method", strangers[0], METHODS)
    if source_samples is not None:
        checked_count(source_samples, "source_samples")
    trial = partial(_one_run, sizes, checked_count(evaluation_steps, "evaluation_steps"), source_samples)
    rows = pd.DataFrame(run_trials(trial, checked_count(runs, "runs"), seed, run))
    rewards = rows.groupby(["method", "samples"], sort=False)["reward"]
    quartiles = {
        "lower_quartile": rewards.quantile(0.25),
        "median": rewards.median(),
        "upper_quartile": rewards.quantile(0.75),
    }
    table = pd.DataFrame({"mean": rewards.mean(), **quartiles}).reset_index()
    return table.assign(share=table["median"] / rows.loc[rows["method"] == "chase", "reward"].median())


def _one_run(sizes: dict[str, list[int]], evaluation_steps: int, source_samples: int | None, seed: int) -> list[Row]:
    from domains.cat_and_mouse import CatAndMouse, average_reward, chase

    every = sorted({size for own in sizes.values() for size in own})
    source, steps = _source(source_samples, seed), softhom.collect(CatAndMouse(), every[-1], seed)
    learners = {"batch": _batch, "online": _online, "no transfer": _no_transfer}
    score = partial(average_reward, steps=evaluation_steps, seed=seed + 1)
    scores = {name: [score(policy) for policy in learners[name](steps, source, sizes[name])] for name in sizes}
    scores |= {"random": [score(None)] * len(every), "chase": [score(chase)] * len(every)}
    return [
        {"method": method, "samples": size, "reward": reward}
        for method, rewards in scores.items()
        for size, reward in zip(sizes.get(method, every), rewards, strict=True)
    ]


def _source(samples: int | None, seed: int) -> MDP:
    """The gridworld, or its model as counted from steps spread evenly over its states and actions."""
    grid = listed(domains.load("gridworld:size=10"))
    if samples is None:
        return grid
    rng, tries = np.random.default_rng([seed, 2]), -(-samples // grid.rewards.size)
    counts = rng.multinomial(tries, grid.transitions.toarray())
    pairs, arrivals = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), grid.n_states)
    paid = rng.random(len(pairs)) < grid.rewards.ravel()[pairs]  # A step pays 1 or nothing.
    return estimate_model(*np.divmod(pairs, grid.n_actions), paid, arrivals, discount=grid.discount).mdp


def _batch(steps: softhom.Experience, source: MDP, sizes: list[int]) -> Iterator[Policy | None]:
    for size in sizes:  # Before the first catch there is nothing to learn, and the cat goes on at random.
        yield softhom.learn(steps[:size], source) if steps.rewards[:size].any() else None


def _online(steps: softhom.Experience, source: MDP, sizes: list[int]) -> Iterator[Policy]:
    learner = softhom.OnlineLearner(source, memory=0, warm_up=min(sizes[0], 500))
    for done, size in zip([0, *sizes], sizes, strict=False):
        new = steps[done:size]
        for step in zip(new.observations, new.actions, new.rewards, new.next_observations, strict=True):
            learner.update(*step)
        yield learner.map


def _no_transfer(steps: softhom.Experience, source: MDP, sizes: list[int]) -> Iterator[Policy]:
    cells = pd.DataFrame({"cell": range(_SPAN**2)})
    for size in sizes:
        seen = steps[:size]
        columns = _cells(seen.observations), seen.actions, seen.rewards, _cells(seen.next_observations)
        policy = solve(estimate_model(*columns, discount=source.discount, features=cells).mdp).policy
        yield partial(_by_cell, policy)


def _cells(offsets: Floats) -> Ints:
    return np.asarray((np.rint(offsets).astype(np.int64) + _SPAN // 2) @ [_SPAN, 1])


def _by_cell(policy: Ints, offsets: Floats) -> Ints:
    return np.asarray(policy[_cells(offsets)])
