"""Relational features: small expressions that give a number for each state and each object of one kind."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abstraction import InputError
from abstraction.core import WORLD, Link, Pointer, Relations
from gata.relational.search import distances, reachable

Numbers = NDArray[np.float32]
"""A row per state, or one row for all, and a column per object."""

MISSING = -np.inf
"""The value of a feature that does not apply: it is about another kind of object, or about one that is not there."""

TRUTH = "truth"
"""The `value` of a feature whose parts are true or false, which changes only its wording."""

_SIGHT = 3  # Offsets are clipped to this, so that a large grid has no values that a small one lacks.
_VARIABLES = "xyzuvw"


class Feature(NamedTuple):
    """An `operation` on other features, for the objects of one `kind`. `name` is that of a property or a relation."""

    operation: str
    kind: str = WORLD
    name: str = ""
    parts: tuple["Feature", ...] = ()
    value: str = ""

    def sentence(self, depth: int = 0) -> str:
        """Returns the feature in words. x is the object that the action is about."""
        operation = OPERATIONS[self.operation]
        x, y = (_VARIABLES[level % len(_VARIABLES)] for level in (depth, depth + 1))
        phrase = operation.phrase_for_truth if self.value == TRUTH else operation.phrase
        return phrase.format(
            *(part.sentence(depth + ("{y}" in phrase)) for part in self.parts),
            x=x,
            y=y,
            name=self.name.replace("{x}", x).replace("{y}", y),
            of="" if self.kind == WORLD else f"({x})",
            value=self.value,
        )

    def uses(self, *operations: str) -> bool:
        """Returns whether any of these operations occurs in the feature."""
        return self.operation in operations or any(part.uses(*operations) for part in self.parts)

    @classmethod
    def from_plain(cls, given: Any) -> "Feature":
        """Returns the feature that was saved as nested tuples or lists."""
        operation, kind, name, parts, value = given
        if len(parts) != OPERATIONS[operation].n_parts:
            raise ValueError(f"{operation!r} has {len(parts)} parts")
        return cls(operation, str(kind), str(name), tuple(map(cls.from_plain, parts)), str(value))


class Values:
    """Works out features in some states, each once. `steps_to_go` is one number for all, or one for each."""

    def __init__(self, relations: Relations, steps_to_go: Any = None) -> None:
        self.relations, self.steps_to_go = relations, np.inf if steps_to_go is None else steps_to_go
        self.known: dict[Feature, Numbers] = {}

    def __call__(self, feature: Feature) -> Numbers:
        if feature not in self.known:
            parts = [self(part) for part in feature.parts]
            try:
                found = OPERATIONS[feature.operation].function(self, feature, *parts)
            except KeyError:
                raise InputError(
                    f'The model lacks what the feature "{feature.sentence()}" needs; give a task of the same domain as '
                    "the sources, loaded in the same way."
                ) from None
            self.known[feature] = np.asarray(found, np.float32)
        return self.known[feature]

    def in_each_state(self, feature: Feature) -> Numbers:
        """Returns the feature with a row for each state, even if all are the same."""
        return np.broadcast_to(self(feature), (self.relations.n_states, self(feature).shape[1]))

    def table(self, names: Sequence[str], features: Sequence[Feature]) -> Numbers:
        """Returns whether each choice has each of these names, and then its features, (states, choices, columns)."""
        choices = self.relations.choices
        named, kinds, objects = (np.array([choice[part] for choice in choices]) for part in range(3))
        table = np.full((len(names) + len(features), self.relations.n_states, len(choices)), MISSING, np.float32)
        table[: len(names)] = np.array(names)[:, None, None] == named
        for cells, feature in zip(table[len(names) :], features, strict=True):
            if feature.kind == WORLD:
                cells[:] = self(feature)
            elif (about := kinds == feature.kind).any():
                cells[:, about] = self(feature)[:, objects[about]]
        return np.ascontiguousarray(table.transpose(1, 2, 0))

    @cached_property
    def expected(self) -> Any:
        return self.relations.expected()

    def link(self, feature: Feature) -> Link:
        return self.relations.links[feature.kind, feature.name]

    def pointer(self, feature: Feature) -> Pointer:
        return self.relations.pointers[feature.kind, feature.name]

    def property(self, feature: Feature) -> NDArray[Any]:
        return self.relations.properties[feature.kind, feature.name]


def _count(values: Values, feature: Feature, part: Numbers) -> Any:
    return (values.link(feature).pairs @ part.T).T


def _degrees(values: Values, feature: Feature) -> Any:
    return np.diff(values.link(feature).pairs.indptr)


def _share(values: Values, feature: Feature, part: Numbers) -> Any:
    return _count(values, feature, part) / np.maximum(_degrees(values, feature), 1)


def _at(values: Values, feature: Feature, part: Numbers) -> Any:
    numbers = values.pointer(feature).numbers
    return np.where(numbers < 0, MISSING, part[np.arange(len(part))[:, None], np.maximum(numbers, 0)])


def _change(values: Values, feature: Feature, part: Numbers) -> Any:
    here = _at(values, feature._replace(name=values.relations.agent or ""), part)
    there = _at(values, feature, part)
    return 1.0 * (there > here) - (there < here)


def _offset(values: Values, feature: Feature) -> Any:
    places, heading = values.relations.places, values.relations.heading
    gap = np.asarray(places[feature.name], float) - next(iter(places.values()))
    ahead = np.array([[1, 0]]) if heading is None else heading
    axis = ahead if feature.value in ("ahead", "along x") else ahead[:, ::-1] * (-1, 1)
    return np.nan_to_num((gap * axis).sum(axis=1, keepdims=True).clip(-_SIGHT, _SIGHT), nan=MISSING)


def _twins(values: Values, feature: Feature) -> Any:
    """Objects in the same state would all do the same, unless something tells them apart."""
    relations = values.relations
    facts = [array for (kind, _), array in relations.properties.items() if kind == feature.kind]
    facts += [pointer.numbers for (kind, _), pointer in relations.pointers.items() if kind == feature.kind]
    same = np.tri(relations.sizes[feature.kind], k=-1, dtype=bool)[None]
    for fact in facts:
        same = same & (fact[:, :, None] == fact[:, None, :])
    return same.sum(axis=2)


def _closure(values: Values, feature: Feature, part: Numbers) -> Any:
    return (reachable(values.link(feature).pairs) @ part.T).T


def _distance(values: Values, feature: Feature, part: Numbers) -> Any:
    return distances(values.link(feature).pairs, part > 0)


class Operation(NamedTuple):
    """How a feature is worked out from its parts, and how it is worded: for numbers, and for a part that is a `TRUTH`.

    A phrase that has {y} is about other objects, and so are its parts.
    """

    function: Callable[..., Any]
    n_parts: int
    phrase: str
    phrase_for_truth: str = ""


OPERATIONS = {
    "steps": Operation(lambda values, _: np.log(np.reshape(values.steps_to_go, (-1, 1))), 0, "the steps to go"),
    "is": Operation(Values.property, 0, "{name}{of}"),
    "equals": Operation(lambda values, f: values.property(f).astype(str) == f.value, 0, "{name}{of} is {value}"),
    "next": Operation(lambda values, f: values.expected[f.kind, f.name], 0, "{name}{of} after an idle step"),
    "degree": Operation(lambda values, f: _degrees(values, f)[None], 0, "the number of {y} with {name}"),
    "offset": Operation(_offset, 0, "the offset of the {name} {value}"),
    "twins": Operation(_twins, 0, "the number of earlier objects in the same state as {x}"),
    "not": Operation(lambda values, _, part: 1 - part, 1, "not {0}"),
    "times": Operation(lambda values, _, one, other: one * other, 2, "{0} if {1}", "{0} and {1}"),
    "least": Operation(lambda values, f, part: np.clip(part - int(f.value) + 1, 0, 1), 1, "({0}) is at least {value}"),
    "mean": Operation(
        lambda values, _, part: part.mean(axis=1, keepdims=True),
        1,
        "the mean over all {y} of {0}",
        "the share of all {y} where {0}",
    ),
    "count": Operation(_count, 1, "the sum over {y} with {name} of {0}", "the number of {y} with {name} where {0}"),
    "share": Operation(_share, 1, "the mean over {y} with {name} of {0}", "the share of {y} with {name} where {0}"),
    "closure": Operation(
        _closure,
        1,
        "the sum over {y} along chains of {name} of {0}",
        "the number of {y} along chains of {name} where {0}",
    ),
    "distance": Operation(_distance, 1, "the distance along {name} from {x} to a {y} where {0}"),
    "at": Operation(_at, 1, "for {y} with {name}: {0}"),
    "change": Operation(_change, 1, "for {y} with {name}, against the agent's place: {0}"),
}
