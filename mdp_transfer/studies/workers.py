"""Run tasks here, in worker processes, or on a Dask cluster, and give each outcome as it arrives."""

import json
import os
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any, NamedTuple

from abstraction import InputError, MDPTransferError, watching
from abstraction.core import Row
from abstraction.runtime import missing_extra
from mdp_transfer.studies.record import Task

Job = Callable[[Any], list[Row]]

_LOST_WORKER = "its worker process died, perhaps for lack of memory"


class Outcome(NamedTuple):
    task: Task
    rows: list[Row]
    error: str | None = None


def attempt(job: Job, task: Task) -> Outcome:
    """The task's rows, or why it failed. They pass through JSON, so that they are the same when read from a record."""
    try:
        return Outcome(task, json.loads(json.dumps(job(task), default=_plain)))
    except Exception as error:
        return Outcome(task, [], str(error) if isinstance(error, MDPTransferError) else _with_place(error))


def _with_place(error: Exception) -> str:
    """The error and its line, in the user's own code where that is known, since a worker shows no traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if "site-packages" not in frame.filename] or frames)[-1]
    return f"{error!r} at {os.path.basename(frame.filename)}, line {frame.lineno}"


def here(job: Job, tasks: list[Task]) -> Iterator[Outcome]:
    return (attempt(job, task) for task in tasks)


def in_processes(job: Job, tasks: list[Task], workers: int) -> Iterator[Outcome]:
    """Through joblib. A worker that dies takes the pool with it, so the tasks then under way are retried one by one."""
    import joblib

    def pooled(batch: list[Task]) -> Iterator[Outcome]:
        pool = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, pre_dispatch=2 * workers)
        yield from pool(joblib.delayed(_in_worker)(job, task) for task in batch)

    waiting = dict.fromkeys(tasks)
    while waiting:
        try:
            for outcome in pooled(list(waiting)):
                del waiting[outcome.task]
                yield outcome
        except BrokenExecutor:
            for suspect in list(waiting)[: 2 * workers]:
                del waiting[suspect]
                try:
                    yield from pooled([suspect])
                except BrokenExecutor as error:
                    yield Outcome(suspect, [], _why_broken(error))


def _why_broken(error: BrokenExecutor) -> str:
    """A worker that cannot import what a task needs sends its traceback. One that was killed sends nothing."""
    lines = str(error.__cause__ or "").strip("\"'\n").splitlines()
    return f"its worker could not load it: {lines[-1]}" if lines else _LOST_WORKER


def on_cluster(job: Job, tasks: list[Task], scheduler: str) -> Iterator[Outcome]:
    """Through Dask, whose scheduler gives the tasks of a lost worker to the others."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("dask", "Running on a cluster") from None
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler} ({error}); check the address.") from None
    with client:
        futures = {client.submit(_in_worker, job, task, pure=False): task for task in tasks}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:  # The job's own errors are caught in the worker; these are the cluster's.
                lost = isinstance(error, distributed.KilledWorker)
                yield Outcome(futures[future], [], _LOST_WORKER if lost else repr(error))


def _in_worker(job: Job, task: Task) -> Outcome:
    os.environ.setdefault("MDP_TRANSFER_THREADS", "1")  # The other cores have workers of their own.
    with watching(None):
        return attempt(job, task)


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else str(value)
