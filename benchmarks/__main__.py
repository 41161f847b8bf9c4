"""Run every benchmark, or those named: `python -m benchmarks solving partitions`."""

import subprocess
import sys

NAMES = (
    "solving",
    "partitions",
    "soft_maps",
    "transfer",
    "pays",
    "relational",
    "null_speedups",
    "factored",
    "learning",
    "distances",
    "loading",
    "logs",
    "rddl",
    "rddl_episodes",
    "census",
    "claims",
    "commands",
    "scaling",
)


def main() -> None:
    """Each gets a process of its own, so that none inherits another's memory, and a wrong answer stops only one."""
    if strangers := set(sys.argv[1:]) - set(NAMES):
        raise SystemExit(f"There is no benchmark {min(strangers)!r}; choose from {', '.join(NAMES)}.")
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    if failed:
        raise SystemExit(f"These benchmarks did not finish: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
