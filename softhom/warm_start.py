"""What lifted values save as a warm start for planning or for Q-learning, as a speedup ratio.

A map belongs to one target, so its fit is part of that target's cost. The ratio is given with the fit, and for the
warm start alone, which is what a map that is already at hand saves.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from abstraction import Family, Fitted, InputError, Model, Result, TransferMethod
from abstraction.core import Row
from abstraction.speedup import Estimator, Runner, draw_seeds, run_trials, summarise, with_provenance
from softhom.fitting.search import fit
from softhom.maps.soft_map import SoftMap, listed_pair


@dataclass(frozen=True)
class _WarmStart(TransferMethod, Fitted):
    """Plan or learn in the target from the values that a map lifts: one that is `at_hand`, or else a new one."""

    source: Model
    at_hand: SoftMap | None = None
    uses_sources = False

    def fit(self, sources: list[Model]) -> Fitted:
        return self

    def solve(self, target: Model, *, tol: float | None = None) -> Result:
        return target.solve(tol, initial=self._map(target).v)

    def for_learner(self, target: Model) -> dict[str, Any]:
        return {"initial": self._map(target)}

    def _map(self, target: Model) -> SoftMap:
        return self.at_hand or fit(target, self.source)


@dataclass(frozen=True)
class WarmStartTrial:
    """One trial of `speedup`, as a function from a seed to rows."""

    sources: Model | Family
    targets: Model | Family
    learning: bool = False

    def __call__(self, seed: int) -> list[Row]:
        target, source = listed_pair(*self.models(seed))
        methods = {
            "fit and warm start": _WarmStart(source),
            "warm start alone": _WarmStart(source, fit(target, source)),
        }
        return Estimator(self.learning).rows(methods, [], target, draw_seeds(seed, 3)[2])

    def models(self, seed: int) -> tuple[Model, Model]:
        """Returns the target and the source of this seed."""
        source_seed, target_seed = draw_seeds(seed, 2)
        return _drawn(self.targets, target_seed), _drawn(self.sources, source_seed)


def speedup(
    sources: Model | Family,
    targets: Model | Family | None = None,
    *,
    trials: int = 10,
    learning: bool = False,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """Returns the speedup from starting at what `fit` lifts, with the columns of `abstraction.speedup.summarise`.

    There are two rows: "fit and warm start", and "warm start alone". Either may be below 1. A planner saves little,
    since lifted values rank actions well but are not at the target's scale. A learner saves much only if the lifted
    policy is already within its tolerance.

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
