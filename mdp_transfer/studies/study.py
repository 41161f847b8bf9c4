"""A study runs independent tasks. Its rows do not depend on where they ran, in what order, or in how many sittings."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from abstraction import InputError
from abstraction.core import Row
from abstraction.runtime import checked_count, report
from abstraction.speedup import describe, fingerprint
from abstraction.storage import FilePath
from mdp_transfer.studies.record import Record, Task, opened, read_record
from mdp_transfer.studies.workers import Job, Outcome, here, in_processes, on_cluster


@dataclass
class Study:
    """Where and how tasks run. Pass it as `run=` to `compare`, `verify`, or the speedups of `gata` and `softhom`.

    A task that fails gives a warning and no rows, and the others go on. If every task fails, InputError is raised.

    Attributes:
        workers: The number of processes on this machine.
        scheduler: The address of a Dask scheduler, to run on its cluster.
        record: A file that keeps each task's rows as it finishes. The same study, run again, does only what is missing.
        failures: After a run, the error of each task that failed.
    """

    workers: int = 1
    scheduler: str | None = None
    record: FilePath | None = None
    failures: dict[Task, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if checked_count(self.workers, "The number of workers") > 1 and self.scheduler:
            raise InputError("A cluster has its own workers; give either a scheduler or a number of workers.")

    def __call__(self, job: Job, tasks: Iterable[Task]) -> list[list[Row]]:
        """Returns the rows of each task, in order, as the built-in `map` would give them."""
        wanted, self.failures = list(tasks), {}
        if self.record is None:
            finished = dict(self._run(job, wanted))
        else:
            with opened(self.record, describe(job)) as record:
                finished = self._resume(job, wanted, record)
        failed = [task for task in dict.fromkeys(wanted) if task in self.failures]
        if failed and not finished.keys() & set(wanted):
            raise InputError(f"Every task failed. Task {failed[0]}: {self.failures[failed[0]]}")
        for task in failed:
            warnings.warn(f"Task {task} failed and is left out: {self.failures[task]}", stacklevel=2)
        return [finished.get(task, []) for task in wanted]

    def saved_rows(self) -> pd.DataFrame:
        """Returns every row in the record, with its `task`, whether or not the study is finished."""
        if self.record is None:
            raise InputError("This study keeps no rows; give it a file as `record`.")
        parameters, finished = read_record(self.record)
        table = pd.DataFrame([{"task": task} | row for task, entry in finished.items() for row in entry["rows"]])
        table.attrs["parameters"] = parameters
        return table

    def _run(self, job: Job, tasks: list[Task]) -> Iterator[tuple[Task, list[Row]]]:
        distinct = list(dict.fromkeys(tasks))
        report("Tasks", 0, len(distinct))
        for done, (task, rows, error) in enumerate(self._outcomes(job, distinct), start=1):
            if error is None:
                yield task, rows
            else:
                self.failures[task] = error
            report("Tasks", done, len(distinct))

    def _resume(self, job: Job, wanted: list[Task], record: Record) -> dict[Task, list[Row]]:
        code, saved = fingerprint(job), record.finished
        finished = {task: saved[task]["rows"] for task in wanted if task in saved}
        marked = [task for task in saved if "fingerprint" in saved[task]]
        # A study that only adds tasks checks one of the others, so that a record never holds two studies.
        checked = [task for task in marked if task in finished] or marked[:1]
        for task, rows, error in self._outcomes(partial(_fingerprinted, job, code, run=False), checked):
            if error is None:
                record.refuse_if_different(saved[task]["fingerprint"], rows[0])
            else:  # Nothing vouches for its rows, so it runs again.
                finished.pop(task, None)
        missing = [task for task in wanted if task not in finished]
        for task, (mark, *rows) in self._run(partial(_fingerprinted, job, code), missing):
            record.add(task, rows, mark)
            finished[task] = rows
        return finished

    def _outcomes(self, job: Job, tasks: list[Task]) -> Iterator[Outcome]:
        if self.scheduler and tasks:
            return on_cluster(job, tasks, self.scheduler)
        return in_processes(job, tasks, self.workers) if self.workers > 1 and tasks else here(job, tasks)


def _fingerprinted(job: Job, code: str, task: Task, run: bool = True) -> list[Row]:
    """The fingerprint of what a task runs on, and then its rows. A job shows its models with a method `models`."""
    models = job.models(task) if hasattr(job, "models") else ()
    return [{"family": fingerprint(models), "code or settings": code}, *(job(task) if run else ())]
