"""A study runs independent tasks. Its rows do not depend on where they ran, in what order, or in how many sittings."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

from abstraction import InputError
from abstraction.core import Row
from abstraction.runtime import checked_count, report
from abstraction.speedup import describe
from abstraction.storage import FilePath
from mdp_transfer.studies.record import Record, Task, read_record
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
        """The rows of each task, in order, as the built-in `map` would give them."""
        wanted, self.failures = list(tasks), {}
        record = None if self.record is None else Record(self.record, describe(job))
        finished = dict(record.finished) if record else {}
        missing = [task for task in dict.fromkeys(wanted) if task not in finished]
        report("Tasks", 0, len(missing))
        for done, (task, rows, error) in enumerate(self._outcomes(job, missing), start=1):
            if error is not None:
                self.failures[task] = error
            else:
                finished[task] = rows
                if record:
                    record.add(task, rows)
            report("Tasks", done, len(missing))
        failed = [task for task in missing if task in self.failures]
        if failed and not finished.keys() & set(wanted):
            raise InputError(f"Every task failed. Task {failed[0]}: {self.failures[failed[0]]}")
        for task in failed:
            warnings.warn(f"Task {task} failed and is left out: {self.failures[task]}", stacklevel=2)
        return [finished.get(task, []) for task in wanted]

    def saved_rows(self) -> pd.DataFrame:
        """Every row in the record, with its `task`, whether or not the study is finished."""
        if self.record is None:
            raise InputError("This study keeps no rows; give it a file as `record`.")
        parameters, finished = read_record(self.record)
        table = pd.DataFrame([{"task": task} | row for task, rows in finished.items() for row in rows])
        table.attrs["parameters"] = parameters
        return table

    def _outcomes(self, job: Job, tasks: list[Task]) -> Iterator[Outcome]:
        if self.scheduler and tasks:
            return on_cluster(job, tasks, self.scheduler)
        return in_processes(job, tasks, self.workers) if self.workers > 1 else here(job, tasks)
