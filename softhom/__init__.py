"""Soft homomorphisms: stochastic maps from a target's states onto a solved source's, and the policies they lift."""

from softhom.adaptation import Adaptation
from softhom.fitting.search import fit
from softhom.programme.least_squares import least_squares
from softhom.soft_map import SoftMap

__all__ = ["Adaptation", "SoftMap", "fit", "least_squares"]
