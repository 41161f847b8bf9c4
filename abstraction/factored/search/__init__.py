"""Heuristic search, which solves just the states that an optimal policy meets."""
