"""Soft homomorphisms: stochastic maps from a target's states onto a solved source's, and the policies they lift."""

import abstraction

if not hasattr(abstraction, "MDPTransferError"):
    raise ImportError(f"{abstraction.__file__} hides the package 'abstraction' of mdp-transfer; give it another name.")

from softhom.experience import Experience, LearnedMap, OnlineLearner, collect, learn, learn_source
from softhom.factored.coarsening import coarsen
from softhom.factored.scheme import Coarsening, Soft
from softhom.fitting.least_squares import least_squares
from softhom.fitting.search import fit
from softhom.guarantees.bounds import Bounds, bounds
from softhom.guarantees.open_loop import OpenLoopValues, open_loop_values
from softhom.guarantees.rounding import Rounding, rounded
from softhom.maps.adaptation import Adaptation
from softhom.maps.factored_map import FactoredMap
from softhom.maps.soft_map import SoftMap
from softhom.reuse import ReusableMap, reusable
from softhom.warm_start import WarmStartTrial, speedup

__all__ = [
    "Adaptation",
    "Bounds",
    "Coarsening",
    "Experience",
    "FactoredMap",
    "LearnedMap",
    "OnlineLearner",
    "OpenLoopValues",
    "ReusableMap",
    "Rounding",
    "Soft",
    "SoftMap",
    "WarmStartTrial",
    "bounds",
    "coarsen",
    "collect",
    "fit",
    "learn",
    "learn_source",
    "least_squares",
    "open_loop_values",
    "reusable",
    "rounded",
    "speedup",
]
