"""Soft homomorphisms: stochastic maps from a target's states onto a solved source's, and the policies they lift."""

from softhom.adaptation import Adaptation
from softhom.fitting.search import FittedMap, fit
from softhom.guarantees.bounds import Bounds, bounds
from softhom.guarantees.open_loop import OpenLoopValues, open_loop_values
from softhom.guarantees.rounding import Rounding, rounded
from softhom.programme.least_squares import least_squares
from softhom.reuse import ReusableMap, reusable
from softhom.soft_map import SoftMap
from softhom.warm_start import WarmStartTrial, speedup

__all__ = [
    "Adaptation",
    "Bounds",
    "FittedMap",
    "OpenLoopValues",
    "ReusableMap",
    "Rounding",
    "SoftMap",
    "WarmStartTrial",
    "bounds",
    "fit",
    "least_squares",
    "open_loop_values",
    "reusable",
    "rounded",
    "speedup",
]
