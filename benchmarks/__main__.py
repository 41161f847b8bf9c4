"""Run every benchmark, or those named: `python -m benchmarks solving partitions`."""

import importlib
import sys
from collections.abc import Iterator

from benchmarks.harness import Row, main

NAMES = (
    "solving",
    "partitions",
    "soft_maps",
    "transfer",
    "factored",
    "learning",
    "distances",
    "loading",
    "rddl",
    "commands",
)


def rows() -> Iterator[Row]:
    if strangers := set(sys.argv[1:]) - set(NAMES):
        raise SystemExit(f"There is no benchmark {min(strangers)!r}; choose from {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        yield from importlib.import_module(f"benchmarks.{name}").rows()


if __name__ == "__main__":
    main(rows)
