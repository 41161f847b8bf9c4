"""Rules and terms bound to a model: evaluated on arrays of codes, on demand, and checked as they are.

A rule or term need be valid only where one of its actions is legal. Elsewhere a harmless value stands in.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from abstraction.core import SUM_TOLERANCE
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Codes, Scope, Space
from abstraction.runtime import Bools, Floats, InputError, Ints, MDPTransferError, limits

SMALL_TABLE = 1024
"""A rule or term with at most this many rows is tabulated once, and looked up from then on."""

ROWS = limits.Limit("MDP_TRANSFER_MAX_RULE_ROWS", 100_000_000, "combinations of parent values")

Needed = Callable[[], Bools]
"""Says which rows matter. It is asked only if some row is invalid."""

_Value = TypeVar("_Value")


class Local(ABC, Generic[_Value]):
    """A function of a few features, for some actions."""

    subject: str
    guards: "tuple[Piece, ...]" = ()

    def __init__(self, source: Rule | Term, space: Space, actions: Bools, names: tuple[Hashable, ...]) -> None:
        self.function, self.space, self.actions, self._action_names = source.function, space, actions, names
        self.parents = space.scope(source.parents)
        self.n_rows = space.count(self.parents)
        self._is_small = self.n_rows <= SMALL_TABLE
        self._is_table = isinstance(self.function, Mapping) and bool(self.parents)

    def at(self, states: Codes, needed: Needed | None = None) -> _Value:
        """The value in states given by the codes of all features."""
        return self.given(states[list(self.parents)], needed)

    def within(self, scope: Scope, codes: Codes) -> _Value:
        """The value for these codes of a scope that holds the parents."""
        return self.given(codes[[scope.index(parent) for parent in self.parents]])

    def given(self, codes: Codes, needed: Needed | None = None) -> _Value:
        """The value for these codes of the parents."""
        if self._valid_table is not None:
            return self._take(self._valid_table, self.space.ravel(self.parents, codes))
        return self._evaluate(codes, needed or (lambda: self._perhaps_legal(codes)))

    def unchecked(self, codes: Codes) -> _Value:
        """The value from a fresh call, with harmless values where it is invalid."""
        return self._evaluate(codes, lambda: np.zeros(1, bool))

    def table(self) -> _Value:
        """The value for every combination of the parents, the first changing slowest."""
        ROWS.enforce(self.n_rows, f"Tabulating {self.subject}")
        return self.given(self.space.grid(self.parents))

    def described_by(self) -> Any:
        """Its values. If they are too many, a sample of them and the function itself."""
        if self.n_rows * len(self.parents) <= 2**22:
            return self.parents, self.actions, self.unchecked(self.space.grid(self.parents))
        sample = np.random.default_rng(0).integers(self.space.shape(self.parents), size=(1000, len(self.parents)))
        return self.parents, self.actions, self.unchecked(sample.T), self.function

    def check(self) -> None:
        """Raise any fault that is cheap to find before use."""
        if self._is_small and self._valid_table is None:
            self.table()

    @property
    def is_tabulated(self) -> bool:
        """Whether it is small and valid everywhere, so that its values are looked up."""
        return self._valid_table is not None

    @cached_property
    def _valid_table(self) -> _Value | None:
        if not self._is_small:
            return None
        try:
            return self._evaluate(self.space.grid(self.parents), lambda: np.ones(self.n_rows, bool))
        except InputError:  # The fault is raised if a state that matters ever meets it.
            return None

    @abstractmethod
    def _evaluate(self, codes: Codes, needed: Needed) -> _Value: ...

    @abstractmethod
    def _take(self, table: _Value, rows: Codes) -> _Value: ...

    def _call(self, codes: Codes) -> Any:
        if not callable(self.function):
            return self.function
        try:
            with np.errstate(all="ignore"):
                return self.function(*self.space.values(self.parents, codes))
        except (MDPTransferError, MemoryError):
            raise
        except Exception as error:
            raise self.fault(
                f"raised {type(error).__name__}: {error}",
                f"It is called with one array for each of {list(self.space.named(self.parents))}; "
                "use np.where, & and | in place of if, and and or.",
            ) from error

    def _entries(self, codes: Codes, needed: Needed) -> tuple[list[Any], Codes]:
        """The entries of a user's table that these rows use (None if absent), and the entry of each row."""
        distinct, rows = np.unique(codes, axis=1, return_inverse=True)
        keys = zip(*(column.tolist() for column in self.space.values(self.parents, distinct)), strict=True)
        entries = [self.function.get(key, self.function.get(key[0]) if len(key) == 1 else None) for key in keys]
        absent = np.array([entry is None for entry in entries], bool)[rows]
        if (row := _first(absent, needed)) is not None:
            raise self.fault("has no entry", "Add one to its table.", codes[:, row])
        return entries, rows

    def _numbers(self, numbers: Any, n_rows: int) -> Floats:
        try:
            if numbers is None:
                raise TypeError("it is None")
            return np.broadcast_to(np.asarray(numbers, np.float64), n_rows)
        except (TypeError, ValueError) as error:
            raise self.fault(f"gives no number per row ({error})", "Give a number or an array.") from None

    def _perhaps_legal(self, codes: Codes) -> Bools:
        """Where no single condition rules out all of our actions, whatever the other features are."""
        legal = np.ones((int(self.actions.sum()), codes.shape[1]), bool)
        for guard in self.guards:
            if (applies := guard.actions[self.actions]).any() and ROWS.allows(guard.n_rows):
                shared = tuple(feature for feature in guard.parents if feature in self.parents)
                rows = self.space.ravel(shared, codes[[self.parents.index(feature) for feature in shared]])
                legal[applies] &= guard.reduced(shared, np.max).ravel()[rows] != 0
        return np.asarray(legal.any(axis=0))

    def fault(self, problem: str, remedy: str, codes: Codes | None = None) -> InputError:
        first, *others = np.flatnonzero(self.actions)
        action = f"{self._action_names[first]!r}" + (f" (and {len(others)} more)" if others else "")
        where = f" where {self.space.describe(self.parents, codes)}" if codes is not None and self.parents else ""
        return InputError(f"Under action {action}{where}, {self.subject} {problem}. {remedy}")


class Factor(Local[Outcomes]):
    """A rule: the distribution of the next codes of `writes`, given the codes of `parents`."""

    def __init__(self, rule: Rule, space: Space, actions: Bools, names: tuple[Hashable, ...]) -> None:
        super().__init__(rule, space, actions, names)
        self.writes = space.scope(rule.writes)
        if not self.writes:
            raise InputError("A rule writes no feature; name the feature whose next value it gives.")
        self.subject = f"the rule for {', '.join(map(repr, space.named(self.writes)))}"

    @cached_property
    def width(self) -> int:
        """About the most outcomes in a row, judged from a sample of rows. It serves only to estimate costs."""
        if self._valid_table is not None:
            return len(self._valid_table.probabilities)
        sizes = np.array(self.space.shape(self.parents), np.int64)[:, None]
        sample = np.random.default_rng(0).integers(sizes, size=(len(sizes), 64))
        return len(self.unchecked(sample).probabilities)

    def widths(self, states: Codes) -> Ints:
        """About how many outcomes each of these states has."""
        return np.full(states.shape[1], self.width)

    def n_fitting(self, states: Codes, rows: Ints) -> int:
        """How many of these rows of `states` to evaluate at once. Rows are padded to the widest of them."""
        return len(rows)

    def marginal(self, features: Scope, scope: Scope, codes: Codes) -> Outcomes:
        """The outcomes of those written features that are among `features`, for these codes of `scope`."""
        outcomes = self.within(scope, codes)
        places = [place for place, feature in enumerate(self.writes) if feature in features]
        return (
            outcomes
            if len(places) == len(self.writes)
            else Outcomes(outcomes.codes[places], outcomes.probabilities).merged()
        )

    def _take(self, table: Outcomes, rows: Codes) -> Outcomes:
        return table.take(rows)

    def _evaluate(self, codes: Codes, needed: Needed) -> Outcomes:
        pairs = self._table_pairs(codes, needed) if self._is_table else self._pairs(self._call(codes))
        n_rows = codes.shape[1]
        nexts = np.empty((len(self.writes), len(pairs), n_rows), np.int64)
        probabilities = np.empty((len(pairs), n_rows))
        for slot, (values, probability) in enumerate(pairs):
            probabilities[slot] = self._numbers(probability, n_rows)
            for place, value in enumerate(values):
                feature = self.space.features[self.writes[place]]
                try:
                    nexts[place, slot] = feature.encode(value)
                except (TypeError, ValueError) as error:
                    raise self.fault(f"gives no value per row ({error})", "Give a value or an array.") from None
                if (row := _first((nexts[place, slot] < 0) & (probabilities[slot] != 0), needed)) is not None:
                    stranger = value if isinstance(value, tuple) else np.broadcast_to(value, n_rows).tolist()[row]
                    remedy = f"The values of {feature.name!r} are {feature.choices()}."
                    raise self.fault(f"gives the value {stranger!r}", remedy, codes[:, row])
        np.maximum(nexts, 0, out=nexts)
        return Outcomes(nexts, self._distributions(probabilities, codes, needed)).merged()

    def _distributions(self, probabilities: Floats, codes: Codes, needed: Needed) -> Floats:
        least, totals = probabilities.min(axis=0), probabilities.sum(axis=0)
        negative = ~(least >= -1e-12)  # 1 − .9 − .1 is just below 0.
        if (row := _first(negative, needed)) is not None:
            raise self.fault(f"gives the probability {least[row]}", "Give a number from 0 to 1.", codes[:, row])
        invalid = negative | ~(np.abs(totals - 1) <= SUM_TOLERANCE)
        if (row := _first(invalid, needed)) is not None:
            problem = f"has probabilities that sum to {totals[row]:.9g}"
            raise self.fault(problem, "They must sum to 1; give the probability of ending in `ends`.", codes[:, row])
        if invalid.any():
            probabilities[:, invalid] = 0
            probabilities[0, invalid] = totals[invalid] = 1
        return np.asarray(np.maximum(probabilities, 0) / totals)

    def _pairs(self, outcomes: Any) -> list[tuple[tuple[Any, ...], Any]]:
        """Outcomes in any accepted form, as pairs of a value per written feature and a probability."""
        if isinstance(outcomes, Mapping):
            outcomes = list(outcomes.items())
        pairs = outcomes if isinstance(outcomes, list) else [(outcomes, 1.0)]
        if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise self.fault("gives a list of something else than outcomes", "List (next value, probability) pairs.")
        if len(self.writes) == 1:
            return [((value,), probability) for value, probability in pairs]
        if not all(isinstance(values, tuple | list) and len(values) == len(self.writes) for values, _ in pairs):
            raise self.fault("does not give a value per feature", f"Give tuples of {len(self.writes)} next values.")
        return [(tuple(values), probability) for values, probability in pairs]

    def _table_pairs(self, codes: Codes, needed: Needed) -> list[tuple[tuple[Any, ...], Any]]:
        entries, rows = self._entries(codes, needed)
        listed = [[] if entry is None else self._pairs(entry) for entry in entries]
        width = max([1, *map(len, listed)])
        values, probabilities = np.empty((width, len(self.writes), len(listed)), object), np.zeros((width, len(listed)))
        for entry, pairs in enumerate(listed):
            for slot, (outcome, probability) in enumerate(pairs):
                probabilities[slot, entry] = self._numbers(probability, 1)[0]
                for place, value in enumerate(outcome):
                    values[slot, place, entry] = value
        return [(tuple(values[slot][:, rows]), probabilities[slot, rows]) for slot in range(width)]


Role = Literal["rewards", "available", "ends"]

_REMEDIES = {
    "rewards": "Give a finite number, and mark illegal actions with `available`.",
    "available": "Give True or False.",
    "ends": "Give a number from 0 to 1.",
}


class Piece(Local[Floats]):
    """A term: a number for each combination of `parents`. A condition for legality is 1 or 0."""

    def __init__(self, term: Term, space: Space, actions: Bools, names: tuple[Hashable, ...], role: Role) -> None:
        super().__init__(term, space, actions, names)
        self.role, self.subject = role, f"the `{role}` term on {list(space.named(self.parents))}"

    def reduced(self, scope: Scope, reduce: Callable[..., Any]) -> Floats:
        """The table over `scope`, some of the parents in their order, with the others reduced away."""
        axes = tuple(axis for axis, feature in enumerate(self.parents) if feature not in scope)
        return np.asarray(reduce(self.table().reshape(self.space.shape(self.parents)), axis=axes))

    def _take(self, table: Floats, rows: Codes) -> Floats:
        return table[rows]

    def _evaluate(self, codes: Codes, needed: Needed) -> Floats:
        if self._is_table:
            entries, rows = self._entries(codes, needed)
            numbers = self._numbers([0 if entry is None else entry for entry in entries], len(entries))[rows]
        else:
            numbers = self._numbers(self._call(codes), codes.shape[1])
        if self.role == "rewards":
            valid = np.isfinite(numbers)
        elif self.role == "ends":
            valid = (numbers >= 0) & (numbers <= 1 + SUM_TOLERANCE)
        else:
            valid = (numbers == 0) | (numbers == 1)
        if (row := _first(~valid, needed)) is not None:
            raise self.fault(f"is {numbers[row]}", _REMEDIES[self.role], codes[:, row])
        return np.where(valid, np.minimum(numbers, 1) if self.role == "ends" else numbers, 0.0)


def _first(invalid: Bools, needed: Needed) -> int | None:
    """The first invalid row that matters."""
    if invalid.any() and (invalid := invalid & needed()).any():
        return int(invalid.argmax())
    return None
