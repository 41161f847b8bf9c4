"""Both papers in one pipeline: learn the features that matter, reduce the target, and map it onto a solved source."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

import gata
import softhom
from abstraction import MDP, InputError, Model, Result, SizeLimitError, solve, true_loss
from abstraction.model import States
from abstraction.result import Stage
from abstraction.runtime.arrays import Ints
from abstraction.runtime.progress import report
from abstraction.runtime.work import counting
from abstraction.speedup import Row
from mdp_transfer.measuring import measure_ground
from mdp_transfer.tables import from_rows

_COLUMNS = ("stage", "states", "features", "seconds", "loss", "start_loss", "loss_bound", "status")


@dataclass(frozen=True, eq=False, repr=False)
class Transfer(Result):
    """A policy for the ground target, lifted from a source. `v` and `q` are the source's values, seen through the map.

    Attributes:
        learned: What GATA learned on the sources.
        features: The target's features that were kept.
        source: The position of the chosen source among those given.
        map: The soft map from the reduced target onto that source's abstraction.
    """

    model: Model
    learned: gata.LearnedFeatures
    features: tuple[str, ...]
    source: int
    map: softhom.SoftMap
    _projection: Any
    _own_stages: tuple[Row, ...]

    @cached_property
    def loss_bound(self) -> float:
        """The Bellman certificate: in no state of the ground target does the policy lose more than this."""
        # Any values certify a policy. Those that it earns in the reduced target are often tighter than the map's.
        return float(min(self._lifted.loss_bound, self._projection.lift(self.map.evaluation).loss_bound))

    @property
    def start_value(self) -> float:
        """The map's estimate of the value from the start. `stages` has what the policy really loses."""
        return float(self._lifted.start_value)

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The size, time and loss at each stage, then two baselines: GATA with repair, and solving the ground target.

        It is worked out on first use, since it costs more than the transfer. The loss of "reduce target" is that of
        planning there. Where the target is too large to measure a loss, the bound stands alone.
        """
        learn, reduce, lift = self._own_stages
        ground = {"stage": "ground"} | measure_ground(self.model)
        planned = self._projection.lift(solve(self._projection.mdp))
        with counting() as work:
            plan = self.learned.solve(self.model)
        baseline = _stage_row("gata with repair", plan.n_states, plan.features, work.seconds)
        baseline["status"] = f"added {', '.join(plan.added)}" if plan.added else "ok"
        rows = [
            reduce | self._losses(planned, planned.loss_bound),
            lift | self._losses(self._lifted, self.loss_bound),
            baseline | self._losses(plan.lifted, plan.loss_bound),
        ]
        return from_rows([learn, *rows, ground], _COLUMNS)

    @cached_property
    def _lifted(self) -> Any:
        return self._projection.lift(self.map)

    def _losses(self, policy: Result, bound: float) -> Row:
        try:
            loss, start_loss = true_loss(self.model, policy)
        except SizeLimitError:
            loss = start_loss = math.nan
        return {"loss": loss, "start_loss": start_loss, "loss_bound": bound}

    def act(self, states: States, steps_to_go: int | None = None) -> Ints:
        actions: Ints = self._lifted.act(states, steps_to_go)
        return actions

    def _stage(self, steps_to_go: int | None) -> Stage:
        stage: Stage = self._lifted.at(steps_to_go)
        return stage

    def __repr__(self) -> str:
        return f"Transfer(features={list(self.features)}, source={self.source})"


def transfer(
    sources: Iterable[Model] | Model,
    target: Model,
    scheme: str = "q_star",
    *,
    epsilon: float = 0,
    learned: gata.LearnedFeatures | None = None,
) -> Transfer:
    """Solve `target` from the sources, without planning in it.

    GATA learns the features on the sources. Sources and target are projected on them, without repair, and the reduced
    target is mapped onto the abstracted source whose lifted policy is worth most there.

    Args:
        sources: Tabular or factored models.
        target: The task to act in. A factored one is not listed.
        scheme: The class of abstraction under which the features are learned.
        epsilon: Drop the features whose effect is within this.
        learned: Features learned earlier, to use in place of learning them.
    """
    models = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    if not models:
        raise InputError("There are no sources; give at least one model to transfer from.")
    with counting() as learning:
        learned = learned or gata.fit(models, scheme, epsilon=epsilon)
        abstracted = [learned.project(model).mdp.listed() for model in models]
    with counting() as reducing:
        projection = learned.project(target)
        reduced = projection.mdp.listed()
    with counting() as mapping:
        chosen, best_map = _best_map(reduced, abstracted)
    features = projection.features or ()
    stages = (
        _stage_row("learn features", sum(model.n_states for model in abstracted), learned.features, learning.seconds),
        _stage_row("reduce target", reduced.n_states, features, reducing.seconds),
        _stage_row("soft map", abstracted[chosen].n_states, features, mapping.seconds)
        | {"status": f"onto source {chosen}"},
    )
    return Transfer(target, learned, features, chosen, best_map, projection, stages)


def _best_map(target: MDP, sources: list[MDP]) -> tuple[int, softhom.SoftMap]:
    """The first of the sources whose lifted policy is worth most, and the map onto it."""

    def maps() -> Iterator[tuple[int, softhom.SoftMap]]:
        for position, source in enumerate(sources):
            report("Fitting a map onto each source", position, len(sources))
            yield position, softhom.fit(target, source)

    return max(maps(), key=lambda found: found[1].value)


def _stage_row(stage: str, states: int, features: tuple[str, ...], seconds: float) -> Row:
    return {"stage": stage, "states": states, "features": features, "seconds": seconds, "status": "ok"}
