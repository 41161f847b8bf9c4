"""All that a path through a tree says about one feature, as one short condition."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self


@dataclass(frozen=True)
class Condition:
    """The value is among `inside` (if that is known), not among `outside`, over `above`, and at most `at_most`."""

    inside: tuple[Hashable, ...] | None = None
    outside: tuple[Hashable, ...] = ()
    above: float = -math.inf
    at_most: float = math.inf

    def after(self, values: tuple[Hashable, ...], at_most: float | None, passed: bool) -> Self:
        """What is known after one more test."""
        if at_most is not None:
            if passed:
                return replace(self, at_most=min(at_most, self.at_most))
            return replace(self, above=max(at_most, self.above))
        if passed:
            return replace(self, inside=tuple(value for value in values if self.inside is None or value in self.inside))
        return replace(self, outside=(*self.outside, *values))

    def describe(self, feature: str) -> str:
        if self.inside is not None:
            return _membership(feature, [v for v in self.inside if v not in self.outside and self._spans(v)], "=", "in")
        excluded = [value for value in dict.fromkeys(self.outside) if self._spans(value)]
        if len(excluded) == 1 and isinstance(excluded[0], bool):
            return f"{feature} = {not excluded[0]}"
        parts = [self._interval(feature), _membership(feature, excluded, "≠", "not in") if excluded else ""]
        return " and ".join(filter(None, parts))

    def _spans(self, value: Hashable) -> bool:
        return not isinstance(value, Real) or self.above < float(value) <= self.at_most

    def _interval(self, feature: str) -> str:
        if self.above == -math.inf:
            return "" if self.at_most == math.inf else f"{feature} ≤ {self.at_most}"
        if self.at_most == math.inf:
            return f"{feature} > {self.above}"
        if isinstance(self.above, int) and self.at_most == self.above + 1:
            return f"{feature} = {self.at_most}"
        return f"{self.above} < {feature} ≤ {self.at_most}"


def _membership(feature: str, values: list[Hashable], one: str, several: str) -> str:
    if len(values) == 1:
        return f"{feature} {one} {values[0]}"
    return f"{feature} {several} {{{', '.join(map(str, values))}}}"
