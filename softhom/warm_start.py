"""What lifted values save as a warm start for planning or for Q-learning, as a speedup ratio.

A map belongs to one target, so its fit is part of that target's cost. The ratio is given with the fit, and for the
warm start alone, which is what a map that is already at hand saves.
"""

from dataclasses import dataclass

import pandas as pd

from abstraction import planning
from abstraction.learning import learning_cost
from abstraction.model import Family, Model
from abstraction.runtime.errors import InputError
from abstraction.runtime.work import counting
from abstraction.speedup import Cost, Row, Runner, cost_row, draw_seeds, run_trials, summarise
from abstraction.speedup.provenance import with_provenance
from abstraction.tabular.mdp import MDP
from softhom.fitting.search import fit
from softhom.soft_map import SoftMap, listed_pair


@dataclass(frozen=True)
class WarmStartTrial:
    """One trial of `speedup`, as a function from a seed to rows."""

    sources: Model | Family
    targets: Model | Family
    learning: bool = False

    def __call__(self, seed: int) -> list[Row]:
        source_seed, target_seed, learning_seed = draw_seeds(seed, 3)
        target, source = listed_pair(_drawn(self.targets, target_seed), _drawn(self.sources, source_seed))
        with counting() as fitting:
            found = fit(target, source)
        # Work is samples in learning. The fit takes none, because it reads the model.
        fit_cost = Cost(fitting.seconds, 0 if self.learning else fitting.backups)
        cold, warm = (self._cost(target, initial, learning_seed) for initial in (None, found))
        whole = Cost(warm.seconds + fit_cost.seconds, warm.work + fit_cost.work, warm.reached_budget)
        return [cost_row("fit and warm start", cold, whole), cost_row("warm start alone", cold, warm)]

    def _cost(self, target: MDP, initial: SoftMap | None, seed: int) -> Cost:
        if self.learning:
            learned = learning_cost(target, seed=seed, initial=initial)
            return Cost(learned.seconds, learned.steps, learned.reached_budget)
        fresh = target.replace()  # So that neither side profits from what the other has cached on the model.
        with counting() as work:
            planning.solve(fresh, initial=None if initial is None else initial.v)
        return Cost(work.seconds, work.backups)


def speedup(
    sources: Model | Family,
    targets: Model | Family | None = None,
    *,
    trials: int = 10,
    learning: bool = False,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """The speedup from starting at the values that `fit` lifts, with the columns of `abstraction.speedup.summarise`.

    There are two rows: "fit and warm start", and "warm start alone". Either may be below 1.

    Args:
        sources: The source, or a family from which each trial draws one.
        targets: The target, or a family of them. By default the family of the sources.
        trials: The number of independent trials.
        learning: Whether the target is learned by Q-learning, and not planned in.
        seed: The same seed gives the same tasks and the same work.
        run: Something that works like `map`, to run the trials elsewhere.
    """
    trial = WarmStartTrial(sources, sources if targets is None else targets, learning)
    return with_provenance(summarise(run_trials(trial, trials, seed, run), seed), trial, seed)


def _drawn(tasks: Model | Family, seed: int) -> Model:
    if isinstance(tasks, Model):
        return tasks
    if not callable(tasks):
        raise InputError(f"Give a model, or a function from a seed to a model, not a {type(tasks).__name__}.")
    return tasks(seed)
