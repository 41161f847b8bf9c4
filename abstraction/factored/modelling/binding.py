"""Bind users' rules and terms to a model's features and actions, and settle which rule each action uses."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.factored.modelling.factors import Factor, Piece, Role
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Space
from abstraction.factored.modelling.sparse import SparseFactor
from abstraction.runtime import Bools, InputError, frozen, unknown


class Binder:
    """Turns rules into factors and terms into pieces. Those that are left with no action are dropped."""

    def __init__(self, space: Space, actions: tuple[Hashable, ...]) -> None:
        self._space, self._names = space, actions
        self._numbers = {name: number for number, name in enumerate(actions)}

    def pieces(self, terms: Any, role: Role) -> tuple[Piece, ...]:
        pieces = (
            Piece(term, self._space, self._mask(term.actions), self._names, role) for term in _all(terms, Term, role)
        )
        return tuple(piece for piece in pieces if frozen(piece.actions).any())

    def factors(self, rules: Any) -> tuple[Factor, ...]:
        listed = _all(rules, Rule, "rules")
        factors = [
            (SparseFactor if sp.issparse(rule.function) else Factor)(
                rule, self._space, self._mask(rule.actions), self._names
            )
            for rule in listed
        ]
        written = np.zeros((len(self._space.names), len(self._names)), bool)
        # Rules that name their actions go first, and the defaults take what is left.
        for rule, factor in zip(listed, factors, strict=True):
            if rule.actions is not None:
                self._claim(factor, written)
        overridden = written.copy()
        for rule, factor in zip(listed, factors, strict=True):
            if rule.actions is None:
                factor.actions &= ~overridden[list(factor.writes)].all(axis=0)
                self._claim(factor, written)
        return tuple(factor for factor in factors if frozen(factor.actions).any())

    def _claim(self, factor: Factor, written: Bools) -> None:
        for feature in factor.writes:
            if (twice := written[feature] & factor.actions).any():
                raise InputError(
                    f"Under action {self._names[twice.argmax()]!r}, two rules write {self._space.names[feature]!r}; "
                    "keep one. To override a default rule, override all the features that it writes."
                )
            written[feature] |= factor.actions

    def _mask(self, actions: Any) -> Bools:
        mask = np.full(len(self._names), actions is None)
        if actions is None:
            return mask
        is_name = isinstance(actions, str) or (isinstance(actions, tuple) and actions in self._numbers)
        for name in [actions] if is_name or not isinstance(actions, Iterable) else actions:
            if name not in self._numbers:
                raise unknown("action", name, self._names)
            mask[self._numbers[name]] = True
        return mask


def _all(given: Any, kind: type, argument: str) -> list[Any]:
    listed = list(given) if isinstance(given, Iterable) else [given]
    for item in listed:
        if not isinstance(item, kind):
            raise InputError(f"`{argument}` holds {item!r}; give a list of {kind.__name__} objects.")
    return listed
