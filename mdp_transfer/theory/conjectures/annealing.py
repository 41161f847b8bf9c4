"""Local search among the examples of any strategy, as a Hypothesis backend.

An example is the list of numbers that its strategy drew, and a neighbour has a few of them changed: a reward, a
successor, a label. The strategy then builds it as usual, so whatever structure it plants is kept.

The walk is simulated annealing at one temperature (Löscher and Sagonas, "Targeted Property-Based Testing", 2017). It
climbs √value · value/bound. On the ratio alone it settles on tiny models, in which whole numbers leave no small step.
Every tenth step starts from the best value/bound instead, so that a bound which fails only at small values is caught.

Hypothesis documents its backends, but has no public way to read the numbers that its own search drew (`data.nodes`),
nor to leave some draws to it (`HypothesisProvider`). Only this module uses those two.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from random import Random
from typing import Any, NamedTuple

from hypothesis.control import current_build_context
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, HypothesisProvider

from mdp_transfer.theory.conjectures.outcome import Margin

BACKEND = "mdp-transfer"

_TEMPERATURE = 0.03  # A step that loses this share of the height is taken about once in e times.
_ONE_MORE = 0.6  # The probability that a step changes one more number.
_SMALL_STEPS = 0.5  # The share of changes that go to a near value; the others go to any.
_POLISH_EVERY = 10
_TIE = 1 - 1e-9

_walk: ContextVar["Walk"] = ContextVar("walk")


class _Spot(NamedTuple):
    """An example: the numbers that were drawn, what tells it from other examples, and how well it did."""

    numbers: Sequence[Any] = ()
    identity: object = None
    score: float = 0.0


class Walk:
    """Where the search stands. It is told how each example did, and inside `leading` it chooses the next ones."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.here = self.best = self.origin = _Spot()
        self.changed: set[int] = set()
        self.in_vain = Counter[int]()  # For each place, how many changes in a row left the example as it was.
        self.steps = 0

    def tell(self, margin: Margin, identity: object = None) -> None:
        """Move to the example that is being tested, or stay."""
        nodes = current_build_context().data.nodes
        drawn = [node.value for node in nodes if not node.was_forced and isinstance(node.value, int | float)]
        for place in self.changed:
            self.in_vain[place] = self.in_vain[place] + 1 if identity == self.origin.identity else 0
        if margin.closeness >= self.best.score * _TIE:
            self.best = _Spot(drawn, identity, max(margin.closeness, self.best.score))
        height = margin.closeness * math.sqrt(margin.size or margin.closeness)
        allowance = self.random.random() ** _TEMPERATURE if self.steps else 1
        if height >= self.here.score * allowance * _TIE and not self._is_polishing:
            self.here = _Spot(drawn, identity, height)

    def step(self) -> Iterator[tuple[Any, bool]]:
        """Returns the numbers of the example to start from, each with whether to change it."""
        self.steps += 1
        self.origin, self.changed = self.best if self._is_polishing else self.here, set()
        # Many numbers go unused, such as those of an absent state, and a draw costs more than most checks.
        odds = [1 / (1 + self.in_vain[place]) for place in range(len(self.origin.numbers))]
        while odds and (not self.changed or self.random.random() < _ONE_MORE):
            self.changed.update(self.random.choices(range(len(odds)), odds))
        return iter([(number, place in self.changed) for place, number in enumerate(self.origin.numbers)])

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Returns a block in which tests with `backend=BACKEND` draw the neighbours of this walk."""
        AVAILABLE_PROVIDERS[BACKEND] = f"{__name__}.{Neighbour.__name__}"
        token = _walk.set(self)
        try:
            yield
        finally:
            _walk.reset(token)

    @property
    def _is_polishing(self) -> bool:
        return self.steps % _POLISH_EVERY == 1


class Neighbour(HypothesisProvider):
    """Draws one neighbour. A number that no longer fits its place, and any text, is drawn afresh."""

    def __init__(self, data: Any, /) -> None:
        super().__init__(data)
        self.random, self.numbers = _walk.get().random, _walk.get().step()

    def draw_boolean(self, p: float = 0.5) -> bool:
        old, change = next(self.numbers, (None, True))
        return old != change if type(old) is bool and 0 < p < 1 else self.random.random() < p

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **rest: Any) -> int:
        old, change = next(self.numbers, (None, True))
        low, high = -math.inf if min_value is None else min_value, math.inf if max_value is None else max_value
        if type(old) is int and (not change or self.random.random() < _SMALL_STEPS):
            new = old + (self.random.choice((-1, 1)) if change else 0)
            if low <= new <= high:
                return new
        if min_value is None or max_value is None:
            return super().draw_integer(min_value, max_value, **rest)
        return self.random.randint(min_value, max_value)

    def draw_float(self, *, min_value: float = -math.inf, max_value: float = math.inf, **rest: Any) -> float:
        old, change = next(self.numbers, (None, True))
        if type(old) is float:
            reach = max_value - min_value if max_value - min_value < math.inf else abs(old) + 1
            new = old + self.random.gauss() * reach * 100 ** -self.random.random() if change else old
            if min_value < new < max_value and abs(new) >= rest["smallest_nonzero_magnitude"]:
                return new
            if not change and min_value <= old <= max_value:
                return old
        return super().draw_float(min_value=min_value, max_value=max_value, **rest)
