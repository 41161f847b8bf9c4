"""The speedup ratio of GATA, for each of some schemes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import pandas as pd

from abstraction import FIVE_CLASSES, Family, Fitted, InputError, Model, Scheme
from abstraction.core import Row
from abstraction.schemes import SchemeLike, as_scheme, named_schemes
from abstraction.speedup import Estimator, MethodTrial, Runner, run_trials, summarise, with_provenance
from gata.fitting import fit
from gata.learned import LearnedFeatures
from gata.method import Gata

Fitter = Callable[[list[Model]], LearnedFeatures]
Schemes = Iterable[SchemeLike] | Mapping[str, Fitter | str | Scheme]

COMPARED = (*FIVE_CLASSES, "structure")
"""The schemes that `speedup` compares by default."""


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
    max_loss: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.schemes, Mapping):
            object.__setattr__(self, "schemes", tuple(named_schemes(self.schemes).values()))
        self._trial()

    def __call__(self, seed: int) -> list[Row]:
        return self._trial()(seed)

    def models(self, seed: int) -> tuple[list[Model], Model]:
        """Returns the sources and the target of this seed."""
        return self._trial().models(seed)

    def _trial(self) -> MethodTrial:
        given = self.schemes if isinstance(self.schemes, Mapping) else named_schemes(self.schemes)
        methods = {name: self._method(scheme) for name, scheme in given.items()}
        estimator = Estimator(self.learning, self.tol, self.budget, self.max_loss)
        return MethodTrial(methods, self.family, self.targets, self.m, estimator)

    def _method(self, given: Any) -> Gata:
        if callable(given):
            return Gata(partial(_fit_with, given), self.repair)
        return Gata(partial(fit, scheme=given), self.repair, as_scheme(given).needs_sources)


def _fit_with(fitter: Fitter, sources: list[Model]) -> Fitted:
    """`compare` takes a dict of functions that give labels, so it is easy to give one here too."""
    advice = (
        "A function in a dict of `schemes` gets the list of sources and returns what gata.fit does. For one that gives "
        "labels, use a list, schemes=[function], or partial(gata.fit, scheme=function)."
    )
    try:
        found = fitter(sources)
    except (AttributeError, InputError, TypeError) as error:
        if "list" not in str(error):
            raise
        raise InputError(f"{advice} This one failed: {error}") from error
    if not isinstance(found, Fitted):
        raise InputError(f"{advice} This one gave a {type(found).__name__}.")
    return found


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
    max_loss: float | None = None,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """Measure the paper's speedup ratio. Each trial draws `m` sources and one target.

    Args:
        family: A function from a seed to a model, which gives the sources.
        targets: The family of the targets, if it is another: large tasks, say, where the sources are small.
        m: The number of sources in each trial.
        trials: The number of trials.
        schemes: A list of schemes, as for `fit`; or a dict from any names to functions of the sources, such as
            `partial(fit, scheme="a_star", votes=2)`.
        repair: Whether planning repairs its features. A learner has no model to certify with, so it never does.
        learning: Measure Q-learning on the target in place of planning.
        tol: The loss that counts as none. In planning, the solver's tolerance. In learning, the loss from the start
            within which the greedy policy must stay: by default 1% of the optimal value.
        budget: The most steps that a learner may take.
        max_loss: The loss that counts as success; both sides may then stop at it. With it, a target may be too large
            to solve: the policy's certificate decides, and the ratios are NaN.
        seed: The same seed gives the same table, apart from the seconds.
        run: Works like `map`, to run the trials elsewhere.

    Returns:
        The table of `summarise_speedup`, with the seed, the parameters and the versions in its `attrs`.

    Example:
        >>> import domains
        >>> speedup(domains.family("color-counter:d=3..4"), schemes=["a_star"], trials=2)["states"].item()
        4.0

    Reference:
        Walsh, Li and Littman, Transferring State Abstractions Between MDPs, 2006.
    """
    trial = SpeedupTrial(
        family,
        targets,
        m=m,
        schemes=schemes,
        repair=repair,
        learning=learning,
        tol=tol,
        budget=budget,
        max_loss=max_loss,
    )
    return with_provenance(summarise(run_trials(trial, trials, seed, run)), trial, seed)
