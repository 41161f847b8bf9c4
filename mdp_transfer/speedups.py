"""The speedup ratio over a sweep of targets and of the number of sources, as one study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

import gata
import softhom
from abstraction import Family, InputError, TransferMethod
from abstraction.core import Row
from abstraction.runtime import checked_count
from abstraction.schemes import named_schemes
from abstraction.speedup import Estimator, MethodTrial, Trial, draw_seeds, summarise, with_provenance
from mdp_transfer.pipeline import find_method
from mdp_transfer.studies import Study


def speedup(
    family: Family,
    targets: Family | Mapping[str, Family] | None = None,
    *,
    m: int | Iterable[int] = 3,
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    votes: int = 1,
    soft_map: bool = False,
    trials: int = 10,
    seed: int = 0,
    run: Study | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Measure the speedup ratio of GATA or of any transfer methods, for each family of targets and each `m`.

    Args:
        family: A function from a seed to a model, which gives the sources.
        targets: The family of the targets, if it is another, or a dict from names to several.
        m: The number of sources, or several numbers.
        methods: Transfer methods as for `transfer`, or a dict from row names to them, in place of GATA's schemes.
        votes: Keep a feature only if at least this many sources need it.
        soft_map: Measure `softhom.speedup` in place of GATA's. It takes one source.
        trials: The number of trials for each row.
        seed: The same seed gives the same table, apart from the seconds.
        run: The `Study` that runs the trials.
        options: Those of `gata.speedup`: `schemes`, `repair`, `learning`, `tol`, `budget` and `max_loss`.

    Returns:
        A row per family of targets, value of `m`, and scheme or method, which the column `scheme` names.
    """
    if isinstance(targets, list | tuple):
        raise InputError("Several families of targets need names; give a dict, such as {'small': ..., 'large': ...}.")
    named = targets if isinstance(targets, Mapping) else {"": targets or family}
    counts = [1] if soft_map else list(m) if isinstance(m, Iterable) else [m]
    if not named or not counts:
        raise InputError("There is nothing to measure; give at least one family of targets and one value of m.")
    if methods is not None and (soft_map or votes != 1 or options.keys() - {"learning", "tol", "budget", "max_loss"}):
        raise InputError("With `methods`, give no options but `learning`, `tol`, `budget` and `max_loss`.")
    if soft_map and (options.keys() - {"learning"} or m not in (1, 3)):
        raise InputError("`soft_map` takes one source and no option but `learning`; for more, use methods=['soft'].")
    if votes != 1:
        schemes = gata.SpeedupTrial(family, **options).schemes
        if soft_map or isinstance(schemes, Mapping):
            raise InputError("`votes` needs schemes given by name; leave it out, or pass it to your own `fit`.")
        options["schemes"] = {
            name: partial(gata.fit, scheme=scheme, votes=votes) for name, scheme in named_schemes(schemes).items()
        }

    def trial(tasks: Family, count: int) -> Trial:
        if methods is not None:
            return MethodTrial(_named_methods(methods), family, tasks, count, Estimator(**options))
        if soft_map:
            return softhom.WarmStartTrial(family, tasks, **options)
        return gata.SpeedupTrial(family, None if tasks == family else tasks, m=count, **options)

    cells = {f"{name} m={count}".strip(): (name, count) for name in named for count in counts}
    sweep = _Sweep({cell: trial(named[name], count) for cell, (name, count) in cells.items()})
    seeds = draw_seeds(seed, checked_count(trials, "The number of trials"))
    found = (run or Study())(sweep, [f"{cell} seed={own}" for cell in cells for own in seeds])
    tables = []
    for position, (name, count) in enumerate(cells.values()):
        if rows := [row for rows in found[position * trials : (position + 1) * trials] for row in rows]:
            table = summarise(rows, seed)
            tables.append(pd.concat([pd.DataFrame({"target": name, "m": count}, table.index), table], axis=1))
    return with_provenance(pd.concat(tables, ignore_index=True), sweep, seed)


def _named_methods(methods: Any) -> dict[str, TransferMethod]:
    if isinstance(methods, Mapping):
        return {name: find_method(method, gata.fit) for name, method in methods.items()}
    several = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
    found = [find_method(method, gata.fit) for method in several]
    if len(named := {method.name: method for method in found}) < len(found):
        raise InputError("Two methods have the same name; give a dict from row names to methods.")
    return named


@dataclass(frozen=True)
class _Sweep:
    """Runs the task "CELL seed=N"."""

    trials: dict[str, Any]

    def __call__(self, task: str) -> list[Row]:
        cell, _, seed = task.rpartition(" seed=")
        return list(self.trials[cell](int(seed)))

    def models(self, task: str) -> Any:
        cell, _, seed = task.rpartition(" seed=")
        return self.trials[cell].models(int(seed))
