"""Benchmarks against other tools. `python -m benchmarks` runs them all, `python -m benchmarks.solving` one."""
