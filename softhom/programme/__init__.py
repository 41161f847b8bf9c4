"""The least-squares programme over row-stochastic maps, and its solvers."""
