"""`transfer`: fit any method on sources, and get a policy for a target."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

import gata
from abstraction import (
    Fitted,
    InputError,
    Model,
    Policy,
    Result,
    SizeLimitError,
    TransferMethod,
    counting,
    evaluate,
    true_loss,
)
from abstraction.core import Row, Wrapper, checked_model, checked_sources, from_rows, result_for
from abstraction.runtime import short_list
from abstraction.schemes import SchemeLike
from abstraction.speedup import measure_ground
from mdp_transfer.pipeline.methods import find_method

_IDLE_NAMES = ("noop", "no-op", "wait", "idle", "stay")
_COLUMNS = ("stage", "states", "features", "seconds", "loss", "start_loss", "loss_bound", "status")


@dataclass(frozen=True, eq=False, repr=False)
class Transfer(Wrapper):
    """A policy for the ground target, with the story of its transfer.

    It also has the attributes of the method's own result: `source` and `map` for a soft map, and `added` for GATA.

    Attributes:
        method: The name of the method.
        learned: What the method learned on the sources. Wherever GATA takes part, that is its features.
    """

    method: str
    fitted: Fitted
    fit_seconds: float
    solve_seconds: float

    @property
    def learned(self) -> Any:
        return getattr(self.fitted, "learned", self.fitted)

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The size, time and loss at each stage, then the baselines, of which the last is solving the ground target.

        It is worked out on first use, since it costs more than the transfer. Where the target is too large to measure
        a loss, the bound stands alone; and if there is no bound either, the `start_value` is simulated, with its 95%
        interval from `low` to `high`, beside those of doing nothing and of acting at random.
        """
        ground = {"stage": "ground"} | measure_ground(self.model)
        milestones = self.fitted.milestones(self.lifted, self.fit_seconds, self.solve_seconds)
        rows = [found._asdict() | self._losses(found.result) for found in milestones]
        if unknown := [row for row in rows if math.isnan(row.get("loss", 0)) and row["loss_bound"] == math.inf]:
            others = [{"stage": name, "result": rule, "status": "ok"} for name, rule in baselines(self.model).items()]
            for row in unknown + others:
                row.update(self._simulated(row["result"]))
            return from_rows([*rows, *others, ground], (*_COLUMNS[:-1], "start_value", "low", "high", "status"))
        return from_rows([*rows, ground], _COLUMNS)

    def _simulated(self, policy: Result) -> Row:
        try:
            found = evaluate(self.model, policy, episodes=200)
        except SizeLimitError as error:
            return {"status": str(error)}
        return {"start_value": found.start_value, "low": found.interval[0], "high": found.interval[1]}

    def _losses(self, policy: Result | None) -> Row:
        if policy is None:
            return {}
        try:
            loss, start_loss = true_loss(self.model, policy)
        except SizeLimitError:
            loss = start_loss = math.nan
        return {"loss": loss, "start_loss": start_loss, "loss_bound": policy.loss_bound}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "lifted" not in vars(self) or not hasattr(self.lifted, name):
            raise AttributeError(f"A transfer by the method {vars(self).get('method')!r} has no {name!r}.")
        return getattr(self.lifted, name)

    def __repr__(self) -> str:
        return f"Transfer(method={self.method!r}, features={short_list(self.features)})"


def baselines(model: Model) -> dict[str, Result]:
    """Returns policies to simulate: "no-op", if some action does nothing, and "random", among the legal actions."""
    rng, parts = np.random.default_rng(0), model.relations(model.sample_start(1, seed=0)).actions.sum(axis=1)
    idle = (parts == 0) | np.array([str(name).lower() in _IDLE_NAMES for name in model.actions])

    def preferring(liked: Any) -> Policy:
        def rule(states: pd.DataFrame) -> Any:
            legal = model.legal(states)
            return (legal * (1 + liked + rng.random(legal.shape))).argmax(axis=1)

        return Policy(model, rule)

    return ({"no-op": preferring(idle)} if idle.any() else {}) | {"random": preferring(0)}


def transfer(
    sources: Iterable[Model] | Model,
    target: Model,
    scheme: SchemeLike | None = None,
    *,
    method: str | TransferMethod | Callable[[list[Model], Model], Result] = "gata+soft",
    epsilon: float | None = None,
    learned: gata.LearnedFeatures | gata.LearnedPolicy | None = None,
) -> Transfer:
    """Get a policy for `target` from solved tasks.

    Args:
        sources: Any models.
        target: The task to act in.
        scheme: The scheme under which GATA learns its features: a name, a `Scheme` or a function. By default
            "q_star", and for "relational" always "pi_star".
        method: "gata" plans on the learned features, with repair. "soft" lifts a source's policy through a soft map.
            "gata+soft" maps the reduced target onto the reduced sources. "relational" learns a policy over
            relational features, and plans nothing in the target. Your own is a `TransferMethod`, or a function from
            the sources and the target to a result.
        epsilon: Drop the features whose effect is within this.
        learned: Features learned earlier, to use in place of learning them. Then only a soft map needs sources.

    Returns:
        A result for the target, whose `.stages` show what each step cost and lost.

    Example:
        >>> import domains
        >>> sources = [domains.load(f"color-counter:d={d}") for d in (3, 4)]
        >>> found = transfer(sources, domains.load("color-counter:d=1000"), "a_star", method="gata")
        >>> found.features, round(found.start_value, 2)
        (('X', 'Y'), 47.5)

    Reference:
        Walsh, Li and Littman, Transferring State Abstractions Between MDPs, 2006; Sorg and Singh, Transfer via Soft
        Homomorphisms, 2009.
    """
    models, target = checked_sources(sources), checked_model(target, "The target")
    if not models and not learned:
        raise InputError("There are no sources; give at least one model to transfer from.")
    is_used = False

    def fitter(sources: list[Model], **options: Any) -> Any:
        nonlocal is_used
        is_used = True
        if learned and learned.relational != options.get("relational", False):
            raise InputError('A relational policy and the method "relational" need each other; give both or neither.')
        return learned or gata.fit(sources, scheme, epsilon=epsilon, **options)

    chosen = find_method(method, fitter)
    with counting() as fitting:
        fitted = chosen.fit(models)
    if not is_used and (scheme not in (None, "q_star") or epsilon or learned):
        raise InputError(f"The method {chosen.name!r} takes no `scheme`, `epsilon` or `learned`; leave them out.")
    with counting() as solving:
        found = result_for(target, fitted.solve(target))
    return Transfer(found, chosen.name, fitted, fitting.seconds, solving.seconds)
