"""`transfer`: fit any method on sources, and get a policy for a target."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

import gata
from abstraction import Fitted, InputError, Model, Result, SizeLimitError, TransferMethod, counting, true_loss
from abstraction.core import Row, Wrapper, checked_model, checked_result, checked_sources
from abstraction.runtime import short_list
from abstraction.schemes import SchemeLike
from mdp_transfer.measuring import measure_ground
from mdp_transfer.methods import find_method
from mdp_transfer.tables import from_rows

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
        a loss, the bound stands alone.
        """
        ground = {"stage": "ground"} | measure_ground(self.model)
        milestones = self.fitted.milestones(self.lifted, self.fit_seconds, self.solve_seconds)
        return from_rows([*(found._asdict() | self._losses(found.result) for found in milestones), ground], _COLUMNS)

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


def transfer(
    sources: Iterable[Model] | Model,
    target: Model,
    scheme: SchemeLike = "q_star",
    *,
    method: str | TransferMethod | Callable[[list[Model], Model], Result] = "gata+soft",
    epsilon: float | None = None,
    learned: gata.LearnedFeatures | None = None,
) -> Transfer:
    """Get a policy for `target` from solved tasks.

    Args:
        sources: Any models.
        target: The task to act in.
        scheme: The scheme under which GATA learns its features: a name, a `Scheme` or a function.
        method: "gata" plans on the learned features, with repair. "soft" lifts a source's policy through a soft map.
            "gata+soft" maps the reduced target onto the reduced sources. Your own is a `TransferMethod`, or a function
            from the sources and the target to a result.
        epsilon: Drop the features whose effect is within this.
        learned: Features learned earlier, to use in place of learning them.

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
    if not models:
        raise InputError("There are no sources; give at least one model to transfer from.")
    is_used = False

    def fitter(sources: list[Model]) -> gata.LearnedFeatures:
        nonlocal is_used
        is_used = True
        return learned or gata.fit(sources, scheme, epsilon=epsilon)

    chosen = find_method(method, fitter)
    with counting() as fitting:
        fitted = chosen.fit(models)
    if not is_used and (scheme != "q_star" or epsilon or learned):
        raise InputError(f"The method {chosen.name!r} takes no `scheme`, `epsilon` or `learned`; leave them out.")
    with counting() as solving:
        found = checked_result(
            fitted.solve(target), "let the method's `solve` return one, such as Policy(target, rule)"
        )
    return Transfer(found, chosen.name, fitted, fitting.seconds, solving.seconds)
