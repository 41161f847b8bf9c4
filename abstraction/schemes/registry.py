"""Schemes by name."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from abstraction.runtime import InputError, unknown
from abstraction.schemes.built_in import AStar, Bisimulation, Homomorphism, Metric, PiStar, QPi, QStar, Structure
from abstraction.schemes.scheme import FunctionScheme, Scheme

FIVE_CLASSES = ("model", "q_pi", "q_star", "a_star", "pi_star")
"""The five classes of abstraction, finest first. Each implies the next."""

SchemeLike = str | Scheme | Callable[..., Any]
"""A scheme, its name, or a function from an MDP to a label for each state."""

_BUILT_IN = (Bisimulation(), QPi(), QStar(), AStar(), PiStar(), Homomorphism(), Metric(), Structure())
_registered: dict[str, Scheme] = {scheme.name: scheme for scheme in _BUILT_IN}

SCHEMES = MappingProxyType(_registered)
"""Every scheme that has a name."""


def register_scheme(scheme: Scheme) -> Scheme:
    """Let a scheme's name stand for it wherever one is asked for. Returns the scheme."""
    if not isinstance(scheme, Scheme) or not isinstance(getattr(scheme, "name", None), str):
        raise InputError("Only a scheme with a `name` can be registered; give an instance of a subclass of Scheme.")
    if scheme.name in (own.name for own in _BUILT_IN):
        raise InputError(f"The name {scheme.name!r} is that of a built-in scheme; give yours another.")
    _registered[scheme.name] = scheme
    return scheme


def as_scheme(given: object) -> Scheme:
    """The scheme that a name or a function stands for."""
    if isinstance(given, Scheme):
        return given
    if isinstance(given, type) and issubclass(given, Scheme):
        raise InputError(f"{given.__name__} is a class; give an instance, {given.__name__}().")
    if callable(given):
        return FunctionScheme(given)
    if not isinstance(given, str) or given not in SCHEMES:
        raise unknown("scheme", given, SCHEMES)
    return SCHEMES[given]


def named_schemes(given: SchemeLike | Iterable[SchemeLike] | Mapping[str, SchemeLike]) -> dict[str, Scheme]:
    """One scheme or several, by the names of their rows in a table."""
    if isinstance(given, Mapping):
        return {name: as_scheme(scheme) for name, scheme in given.items()}
    named: dict[str, Scheme] = {}
    for scheme in map(as_scheme, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]):
        named[scheme.name if named.get(scheme.name, scheme) == scheme else f"{scheme.name} {len(named) + 1}"] = scheme
    return named


def require_approximate(scheme: Scheme) -> None:
    if not scheme.approximate:
        others = ", ".join(name for name, other in SCHEMES.items() if other.approximate)
        raise InputError(
            f"The scheme {scheme.name!r} is exact only; leave out epsilon, max_loss and max_states, or choose from "
            f"{others}. A function of your own gets epsilon if it has a parameter of that name."
        )
