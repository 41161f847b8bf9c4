"""Measurements over families of tasks: the speedup that GATA gives, and how often it misses."""
