"""Whole commands, from the shell's prompt to the answer, and how soon they obey Ctrl-C."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, best_time, main, verify

COMMAND = str(Path(sys.executable).with_name("mdp-transfer"))
TAXI = "compare gym:Taxi-v4 --discount 0.95 --format json"
LONG_JOBS = (
    "solve gridworld:size=1500,at_goal=continue --discount 0.9999",
    "solve sysadmin:machines=20",
    "compare random:states=2000000",
    "compare random:states=1500 --scheme metric --epsilon 0.1",
    "transfer gridworld:size=150 --source gridworld:size=15",
    "speedup color-counter --target color-counter:d=300 --learning",
    "verify",
)


def run(line: str, **environment: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, text=True, env=os.environ | environment)
    verify(done.returncode == 0, f"{line}: {done.stderr}")
    return done


def seconds_to_stop(line: str, after: float) -> float:
    job = subprocess.Popen(
        [COMMAND, *line.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=obey
    )
    time.sleep(after)
    job.send_signal(signal.SIGINT)
    began = time.perf_counter()
    verify(job.wait() in (130, -signal.SIGINT), f"{line} ended with {job.returncode}, and not through Ctrl-C")
    return time.perf_counter() - began


def obey() -> None:
    """A process started in the background ignores Ctrl-C, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def rows() -> Iterator[Row]:
    yield Row("command", "--help", best_time(lambda: run("--help"))[0], at_most=0.3)
    with tempfile.TemporaryDirectory() as cache:
        first, done = best_time(lambda: run(TAXI, NUMBA_CACHE_DIR=cache), repeats=1)
        verify("Compiling" in done.stderr, "the first run did not say that it was compiling")
        later, done = best_time(lambda: run(TAXI, NUMBA_CACHE_DIR=cache), budget=6)
    blocks = {row["scheme"]: row["states"] for row in json.loads(done.stdout)}
    verify((blocks["model"], blocks["q_star"]) == (500, 301), f"Taxi has {blocks}")
    yield Row("command", "compare on Taxi", later, at_most=1)
    yield Row("command", "compare on Taxi, first run", first, at_most=6)
    yield Row("command", "verify", best_time(lambda: run("verify"), repeats=2, budget=200)[0], at_most=60)
    with tempfile.TemporaryDirectory() as folder:
        for option, limit in ((" --quick", 45), ("", 300)):
            seconds, _ = best_time(
                lambda option=option: run(f"reproduce{option} --output {folder}/page.html"), repeats=1
            )
            yield Row("command", f"reproduce{option}", seconds, at_most=limit)
    for line in LONG_JOBS:
        yield Row("Ctrl-C", line, max(seconds_to_stop(line, after) for after in (2, 3.5, 5)), at_most=1)


if __name__ == "__main__":
    main(rows)
