"""The speedup ratio of GATA: the expected cost of a target without transfer, over its expected cost with it.

Both sides use the same solver or learner, the same tolerance, and a fresh copy of the target, so that neither gains
from what the other listed. The transfer side pays for projection, certificate and repair. Discovery is reported apart.
"""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, TypeVar

import pandas as pd

from abstraction.learning import learning_cost, q_learning
from abstraction.model import Family, Model
from abstraction.partitions import FIVE_CLASSES
from abstraction.planning import precise
from abstraction.runtime.arguments import checked_count
from abstraction.runtime.errors import InputError, unknown
from abstraction.runtime.work import counting
from abstraction.speedup import Cost, Row, Runner, cost_row, run_trials, summarise
from abstraction.speedup.provenance import with_provenance
from abstraction.tabular.mdp import MDP
from abstraction.verbs import solve
from gata.fitting import SCHEMES, fit
from gata.learned import LearnedFeatures, LearnedTree
from gata.studies.draws import attempt, check_families, draw_tasks, is_miss

Fitter = Callable[[list[Model]], LearnedFeatures]
Schemes = Iterable[str] | Mapping[str, Fitter]

COMPARED = (*FIVE_CLASSES, "structure")
"""The schemes that `speedup` compares by default."""

_Input = TypeVar("_Input")
_Answer = TypeVar("_Answer")

_Transfer = Callable[[LearnedFeatures], tuple[Cost, bool, Row]]
"""Gives the cost of one target with transfer, whether it missed, and further columns for its row."""


@dataclass(frozen=True)
class SpeedupTrial:
    """One trial of `speedup`, with the same arguments. Called with a seed, it gives a plain row for each scheme."""

    family: Family
    targets: Family | None = None
    _: KW_ONLY
    m: int = 3
    schemes: Schemes = COMPARED
    repair: bool = True
    learning: bool = False
    tol: float | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        check_families(self.family, self.targets)
        checked_count(self.m, "The number of sources m")
        if self.budget is not None and not self.learning:
            raise InputError("`budget` limits the steps of a learner; leave it out, or use learning=True.")
        if not isinstance(self.schemes, Mapping):
            names = (self.schemes,) if isinstance(self.schemes, str) else tuple(dict.fromkeys(self.schemes))
            if strangers := [name for name in names if name not in SCHEMES]:
                raise unknown("scheme", strangers[0], SCHEMES)
            object.__setattr__(self, "schemes", names)
        if not self.schemes:
            raise InputError("There is no scheme to measure; name at least one.")

    def __call__(self, seed: int) -> list[Row]:
        sources, target = draw_tasks(self.family, self.targets, self.m, seed)
        ground, transfer = self._learning(target, seed) if self.learning else self._planning(target)
        size = {"ground_states": float(min(target.n_listed, sys.float_info.max))}
        rows, outcomes = [], dict[object, tuple[Cost, bool, Row]]()
        for name in self.schemes:
            fitter = self.schemes[name] if isinstance(self.schemes, Mapping) else partial(fit, scheme=name)
            learned, discovery = _timed(fitter, lambda: [source.replace() for source in sources])
            # Schemes that keep the same features do the same work on the target, so it is measured once.
            # Finding the structure of a table is work of its own.
            alone = isinstance(learned, LearnedTree) or (learned.scheme == "structure" and isinstance(target, MDP))
            key = name if alone else learned.features_of(target)
            if key not in outcomes:
                outcomes[key] = transfer(learned)
            cost, missed, details = outcomes[key]
            discovery = Cost() if learned.scheme == "structure" else discovery
            rows.append(cost_row(name, ground, cost, missed=missed, discovery=discovery) | size | details)
        return rows

    def _planning(self, target: Model) -> tuple[Cost, _Transfer]:
        best, ground = _timed(lambda model: solve(model, self.tol), target.replace)

        def transfer(learned: LearnedFeatures) -> tuple[Cost, bool, Row]:
            plan, cost = _timed(lambda model: attempt(learned, model, self.repair, self.tol), target.replace)
            details = {"states": plan.n_states if plan else None, "added": len(plan.added) if plan else 0}
            return cost, is_miss(plan, lambda: best, self.tol), details

        return ground, transfer

    def _learning(self, target: Model, seed: int) -> tuple[Cost, _Transfer]:
        def cost_through(blocks: Any) -> Cost:
            q_learning(target, blocks, steps=1)  # Loads the kernels.
            cost = learning_cost(target, blocks, tolerance=self.tol, budget=self.budget, seed=seed, best=best)
            return Cost(cost.seconds, cost.steps, cost.reached_budget)

        def transfer(learned: LearnedFeatures) -> tuple[Cost, bool, Row]:
            blocks, projecting = _timed(learned.project, lambda: target)
            cost = cost_through(blocks)
            details = {"states": blocks.n_states, "added": 0}
            return cost._replace(seconds=cost.seconds + projecting.seconds), cost.reached_budget, details

        best = precise(target.listed())
        return cost_through(None), transfer


def speedup(
    family: Family,
    targets: Family | None = None,
    *,
    m: int = 3,
    trials: int = 10,
    schemes: Schemes = COMPARED,
    repair: bool = True,
    learning: bool = False,
    tol: float | None = None,
    budget: int | None = None,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """Measure the paper's speedup ratio. Each trial draws `m` sources and one target.

    Args:
        family: A function from a seed to a model, which gives the sources.
        targets: The family of the targets, if it is another: large tasks, say, where the sources are small.
        m: The number of sources in each trial.
        trials: The number of trials.
        schemes: Names of schemes, or a dict from any names to functions like `partial(fit, scheme="a_star", votes=2)`.
        repair: Whether planning repairs its features. A learner has no model to certify with, so it never does.
        learning: Measure Q-learning on the target in place of planning.
        tol: The loss that counts as none. In planning, the solver's tolerance. In learning, the loss from the start
            within which the greedy policy must stay: by default 1% of the optimal value.
        budget: The most steps that a learner may take.
        seed: The same seed gives the same table, apart from the seconds.
        run: Works like `map`, to run the trials elsewhere.

    Returns:
        The table of `summarise_speedup`, with the seed, the parameters and the versions in its `attrs`.
    """
    trial = SpeedupTrial(
        family, targets, m=m, schemes=schemes, repair=repair, learning=learning, tol=tol, budget=budget
    )
    return with_provenance(summarise_speedup(run_trials(trial, trials, seed, run)), trial, seed)


def summarise_speedup(rows: list[Row]) -> pd.DataFrame:
    """A row per scheme from the rows of trials.

    It has the columns of `abstraction.speedup.summarise`, and the means of `ground_states`, of the `states` planned or
    learned in, and of the number of features `added` by repair.
    """
    summary = summarise(rows)
    sizes = pd.DataFrame(rows).set_index("scheme")[["ground_states", "states", "added"]].astype(float)
    return summary.join(sizes.groupby("scheme").mean(), on="scheme")


def _timed(job: Callable[[_Input], _Answer], fresh_input: Callable[[], _Input]) -> tuple[_Answer, Cost]:
    """A job's answer and cost. Compiling is not counted, and a run that had to import something is only a warm-up."""
    while True:
        given, n_modules = fresh_input(), len(sys.modules)
        with counting() as work:
            answer = job(given)
        if len(sys.modules) == n_modules:
            return answer, Cost(work.seconds, work.backups + work.steps)
