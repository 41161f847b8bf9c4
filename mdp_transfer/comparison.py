"""`compare`: a table of schemes on one model, or on many."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import domains
from abstraction import Family, InputError, Model, Scheme, speedup
from abstraction.core import Row, from_rows
from abstraction.runtime import checked_amount, checked_count, pd
from abstraction.schemes import SchemeLike, named_schemes, require_approximate
from mdp_transfer.measuring import INTERVAL, measure_schemes

if TYPE_CHECKING:
    from mdp_transfer.studies import Study

Schemes = SchemeLike | Iterable[SchemeLike] | Mapping[str, SchemeLike]

COLUMNS = (
    *("scheme", "epsilon", "states", "features", "build_seconds", "plan_seconds"),
    *("loss", "start_loss", "loss_bound", "epsilon_bound", "frontier", "status"),
)


def compare(
    mdp: Model | Family | Sequence[Model],
    schemes: Schemes | None = None,
    *,
    epsilon: float | Iterable[float] = 0,
    max_loss: float | None = None,
    max_states: int | None = None,
    from_start: bool = False,
    trials: int | None = None,
    seed: int = 0,
    run: Study | None = None,
) -> pd.DataFrame:
    """A row for the ground model, and one for each scheme at each epsilon.

    Args:
        mdp: Any model; or a list or a family of them, whose rows then say their `task` and `seed`.
        schemes: Names, `Scheme`s, functions from an MDP to a label per state, or a dict from row names to them.
            By default the five classes and "homomorphism", and for a factored model "structure".
        epsilon: A value or several to sweep. A scheme that is exact only gets one row.
        max_loss: Add a row for each approximate scheme: the fewest blocks found with at most this certified loss.
        max_states: Add a row for each approximate scheme: the least loss found with at most this many blocks.
        from_start: Let `max_loss`, `max_states` and the frontier go by the loss from the start, not the worst state's.
        trials: How many tasks to take from a family. By default all that a list or folder holds, or else 10.
        seed: The seed of the first task. The others follow it.
        run: The `Study` that runs the tasks.

    Returns:
        `states`; the `features` needed to tell the blocks apart; `build_seconds`, with any solve that the scheme needs;
        `plan_seconds` in the abstract MDP; the lifted policy's true `loss` at the worst state and `start_loss` from the
        start; its certificate `loss_bound`; the scheme's own `epsilon_bound`; and whether the row is on the `frontier`,
        where no other row is at once as small and as good, and better at one. A scheme past its limit of size or work
        keeps its row, and `status` says why; where the model is factored, the row has the features that suffice and the
        size of their projection.

        Of an estimate from a log, the schemes get the pooled counts of the features that pass its tests, and
        `start_loss_low` and `start_loss_high` are a 95% interval.

    Example:
        >>> import domains
        >>> compare(domains.load("color-counter:d=5"), ["q_star", "a_star"])["states"].tolist()
        [100, 20, 4]

    Reference:
        Li, Walsh and Littman, Towards a Unified Theory of State Abstraction for MDPs, 2006.
    """
    return measure(mdp, schemes, epsilon, max_loss, max_states, from_start, trials, seed, run).to_frame()


@dataclass(frozen=True)
class Measured:
    """The rows of a comparison. The command prints them as they are, and so need not wait for pandas."""

    rows: list[Row]
    trial: _Trial | None = None
    seed: int = 0

    @property
    def columns(self) -> tuple[str, ...]:
        interval = INTERVAL if any(INTERVAL[0] in row for row in self.rows) else ()
        return (*(("task", "seed") if self.trial else ()), *COLUMNS[:-2], *interval, *COLUMNS[-2:])

    def to_frame(self) -> pd.DataFrame:
        table = from_rows(self.rows, self.columns)
        return speedup.with_provenance(table, self.trial, self.seed) if self.trial else table


def measure(
    mdp: Model | Family | Sequence[Model],
    schemes: Schemes | None,
    epsilon: float | Iterable[float],
    max_loss: float | None,
    max_states: int | None,
    from_start: bool,
    trials: int | None,
    seed: int,
    run: Study | None,
) -> Measured:
    """Returns the rows of `compare`, which describes the arguments."""
    if schemes is not None:
        import softhom  # noqa: F401  (It registers the scheme "soft".)
    named, requests = None if schemes is None else named_schemes(schemes), _requests(epsilon, max_loss, max_states)
    if named and not any(scheme.approximate for scheme in named.values()) and requests not in ([{}], [{"epsilon": 0}]):
        require_approximate(next(iter(named.values())))
    requests = [request | {"from_start": True} for request in requests] if from_start else requests
    if isinstance(mdp, Model) and trials is None and run is None:
        return Measured(measure_schemes(mdp, named, requests))

    from mdp_transfer.studies import Study

    tasks = [mdp] if isinstance(mdp, Model) else mdp
    if not callable(tasks) and (isinstance(tasks, str) or not isinstance(tasks, Sequence) or not tasks):
        raise InputError(f"Cannot compare on {tasks!r}; give a model, a list of them or a family (see `domains.load`).")
    size = tasks.size if isinstance(tasks, domains.NamedFamily) else None if callable(tasks) else len(tasks)
    first = checked_count(seed, "The seed", least=0)
    count = checked_count((size or 10) if trials is None else trials, "The number of trials")
    trial = _Trial(tasks, named, requests)
    rows = [row for found in (run or Study())(trial, range(first, first + count)) for row in found]
    for row in rows:  # JSON, in which a study passes its rows, has no tuples.
        row["features"] = None if row.get("features") is None else tuple(row["features"])
    return Measured(rows, trial, seed)


@dataclass(frozen=True)
class _Trial:
    family: Family | Sequence[Model]
    schemes: dict[str, Scheme] | None
    requests: list[Row]

    def __call__(self, seed: int) -> list[Row]:
        family, model = self.family, self.models(seed)
        number = seed if callable(family) else seed % len(family)
        task = family.name(number) if isinstance(family, domains.NamedFamily) else f"task {number}"
        return [{"task": task, "seed": seed} | row for row in measure_schemes(model, self.schemes, self.requests)]

    def models(self, seed: int) -> Model:
        return self.family(seed) if callable(self.family) else self.family[seed % len(self.family)]


def _requests(epsilon: float | Iterable[float], max_loss: float | None, max_states: int | None) -> list[Row]:
    """The options of `abstract` for each row of an approximate scheme."""
    sweep = epsilon if isinstance(epsilon, Iterable) and not isinstance(epsilon, str) else [epsilon]
    requests: list[Row] = [{"epsilon": value} for value in sorted({checked_amount(one, "epsilon") for one in sweep})]
    outcomes = {"max_loss": max_loss, "max_states": max_states}
    return (requests + [{name: value} for name, value in outcomes.items() if value is not None]) or [{}]
