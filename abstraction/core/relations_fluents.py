"""`Relations` from fluents: named functions of typed objects, such as running(computer).

A fluent of several arguments is a property of their combination, so that alive(x, y) makes a kind of object "x, y".
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.core.relations import NONE, SEVERAL, WORLD, Choice, Key, Link, Pointer, Relations
from abstraction.runtime import Floats, pd

Signature = tuple[str, ...]
"""The types of a fluent's arguments."""

_COORDINATE = re.compile(r"(.*?)(?:^|[_ -])(?:(x|col|column)|y|row)", re.IGNORECASE)


class Fluent(NamedTuple):
    """For each combination of arguments, the last changing fastest: a value, or the feature that replaces it."""

    signature: Signature
    values: NDArray[Any]
    features: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Fluents:
    """A model in terms of fluents.

    Attributes:
        counts: The number of objects of each type.
        fluents: By name. One with no features never changes, and may be a relation between two kinds.
        actions: For each action its parts: a name, a signature, and the number of a combination of arguments.
        places: The two features that are the coordinates of each thing, the agent first.
    """

    counts: Mapping[str, int]
    fluents: Mapping[str, Fluent]
    actions: Sequence[Sequence[tuple[str, Signature, int]]]
    places: Mapping[str, list[str]] = field(default_factory=dict)

    def describe(self, states: pd.DataFrame, expected: Callable[[], Mapping[str, Floats]] = dict) -> Relations:
        """Returns the relations in these states. `expected` gives features' expected values after doing nothing."""
        columns = _as_columns(states)
        values = self._values(columns, len(states))
        pointers = dict(self._pointers(values))
        return Relations(
            len(states),
            {_kind(signature): self._size(signature) for signature in self._kinds},
            self._properties(values),
            *self._choices,
            links=self._links,
            pointers=pointers,
            places={name: np.column_stack([columns[axis] for axis in axes]) for name, axes in self.places.items()},
            expected=partial(self._expected, expected, len(states)),
        )

    def _values(self, columns: Mapping[str, NDArray[Any]], n: int) -> dict[str, NDArray[Any]]:
        found = {}
        for name, (_, values, features) in self.fluents.items():
            if any(feature in columns for feature in features):
                pairs = zip(features, values, strict=True)
                found[name] = np.column_stack([columns[f] if f in columns else np.full(n, value) for f, value in pairs])
            elif self.fluents[name].signature in self._kinds:
                found[name] = values[None]
        return found

    def _expected(self, expected: Callable[[], Mapping[str, Floats]], n: int) -> dict[Key, Floats]:
        values = self._values(columns := expected(), n)
        changing = [name for name in values if not columns.keys().isdisjoint(self.fluents[name].features)]
        return self._properties({name: values[name] for name in changing})

    def _properties(self, values: Mapping[str, NDArray[Any]]) -> dict[Key, NDArray[Any]]:
        return {(_kind(self.fluents[name].signature), name): array for name, array in values.items()}

    def _pointers(self, values: Mapping[str, NDArray[Any]]) -> Iterator[tuple[Key, Pointer]]:
        for name, array in values.items():
            for first, rest in self._splits(self.fluents[name].signature):
                if rest and array.dtype == bool:
                    marked = array.reshape(len(array), self._size(first), self._size(rest))
                    counts = marked.sum(axis=2)
                    numbers = np.where(counts == 1, marked.argmax(axis=2), np.where(counts, SEVERAL, NONE))
                    phrase = f"{name}({{x}}, {{y}})" if first else f"{name}({{y}})"
                    yield (_kind(first), phrase), Pointer(_kind(rest), numbers)

    @cached_property
    def _kinds(self) -> list[Signature]:
        """The world, each type, and each combination that has a changing fluent, an action or a number."""
        found = [(), *((name,) for name in self.counts)]
        found += [signature for parts in self.actions for _, signature, _ in parts]
        found += [signature for signature, values, named in self.fluents.values() if named or values.dtype != bool]
        return list(dict.fromkeys(found))

    @cached_property
    def _choices(self) -> tuple[tuple[Choice, ...], sp.csr_array]:
        numbers: dict[Choice, int] = {}
        taken = [
            numbers.setdefault(Choice(name, _kind(signature), number), len(numbers))
            for parts in self.actions
            for name, signature, number in parts
        ]
        starts = np.cumsum([0, *map(len, self.actions)])
        return tuple(numbers), sp.csr_array((np.ones(len(taken)), taken, starts), (len(self.actions), len(numbers)))

    @cached_property
    def _links(self) -> dict[Key, Link]:
        links = {}
        for phrase, back, source, target, pairs in self._relations():
            links[_kind(source), phrase] = Link(_kind(target), sp.csr_array(pairs, dtype=np.float32))
            if back:
                links[_kind(target), back] = Link(_kind(source), sp.csr_array(pairs.T, dtype=np.float32))
        return links

    def _relations(self) -> Iterator[tuple[str, str, Signature, Signature, Any]]:
        """Each fixed relation's phrase, that of its inverse, the kinds that it joins, and its matrix."""
        for name, (signature, values, features) in self.fluents.items():
            is_property = signature in self._kinds and len(set(signature)) == len(signature)
            for source, target in [] if features or is_property else self._splits(signature):
                if source and target:
                    phrases = f"{name}({{x}}, {{y}})", f"{name}({{y}}, {{x}})"
                    pairs = sp.csr_array(values.reshape(self._size(source), -1).astype(bool))
                    yield *phrases, source, target, pairs
                    for kind, axis in self._axes() if source == target else ():
                        if source == (kind[axis],) and kind.count(kind[axis]) == 1:  # It moves along that axis.
                            before, after = (sp.eye_array(self._size(part)) for part in (kind[:axis], kind[axis + 1 :]))
                            yield *phrases, kind, kind, sp.kron(sp.kron(before, pairs), after)
        for kind, axis in self._axes():
            own = np.indices([self.counts[name] for name in kind])[axis].ravel()
            pairs = sp.eye_array(self.counts[kind[axis]], format="csr")[own]
            role = kind[axis] if kind.count(kind[axis]) == 1 else f"argument {axis + 1}"
            # The way back sums over a whole row, which grows with the task. It is given only where actions need it.
            is_needed = any(signature == (kind[axis],) for parts in self.actions for _, signature, _ in parts)
            back = f"{{x}} the {role} of ({_kind(kind)}) {{y}}" * is_needed
            yield f"{{y}} the {role} of {{x}}", back, kind, (kind[axis],), pairs

    def _axes(self) -> list[tuple[Signature, int]]:
        return [(kind, axis) for kind in self._kinds if len(kind) > 1 for axis in range(len(kind))]

    def _splits(self, signature: Signature) -> list[tuple[Signature, Signature]]:
        halves = [(signature[:cut], signature[cut:]) for cut in range(len(signature))]
        return [(first, rest) for first, rest in halves if first in self._kinds and rest in self._kinds]

    def _size(self, signature: Signature) -> int:
        return prod(self.counts[name] for name in signature)


def fluents_by_name(
    features: Sequence[str],
    groups: Mapping[str, str],
    actions: Sequence[Hashable],
    edges: Sequence[tuple[str, str]] = (),
) -> Fluents:
    """Returns the fluents that a model's names suggest. `edges` lead from a feature to one that it affects.

    A group is a fluent of objects, which its features name last: "c1" in running(c1), "3" in machine3. An action that
    ends in an object's name is about it. Features that end in x and y, or in column and row, are coordinates.
    """
    members: dict[str, dict[str, str]] = {}
    groups = groups or _families(features)
    for feature, group in groups.items():
        label = _split(feature)[1]
        members.setdefault(group, {})[feature if label in members.get(group, ()) else label] = feature
    types: dict[frozenset[str], tuple[str, list[str]]] = {}  # Groups over the same objects share a type.
    fluents = {name: Fluent((), np.zeros(1), [name]) for name in features if name not in groups}
    objects: dict[str, tuple[str, int]] = {}
    for group, named in members.items():
        kind, labels = types.setdefault(frozenset(named), (group, list(named)))
        fluents[group] = Fluent((kind,), np.zeros(len(labels)), [named[label] for label in labels])
        objects |= {named[label]: (kind, number) for number, label in enumerate(labels)}
    counts = {kind: len(labels) for kind, labels in types.values()}
    for parent, child in edges:
        if parent in objects and child in objects and objects[parent] != objects[child]:
            (source, row), (target, column) = objects[parent], objects[child]
            name = "affects" if len(counts) == 1 else f"{source} affects {target}"
            if name not in fluents:
                fluents[name] = Fluent((source, target), np.zeros(counts[source] * counts[target], bool))
            fluents[name].values[row * counts[target] + column] = True
    about = {label: ((kind,), at) for kind, labels in reversed(types.values()) for at, label in enumerate(labels)}
    parts = [
        [(name, *about[label]) if name and label in about else (str(action), (), 0)]
        for action, (name, label) in zip(actions, map(_split, actions), strict=True)
    ]
    return Fluents(counts, fluents, parts, _places([name for name in features if name not in groups]))


def _families(features: Sequence[str]) -> dict[str, str]:
    """Groups for a model that declares none: features that differ only in a number or in their brackets."""
    stems = {name: _split(name)[0] for name in features if re.search(r"\d$|\(.*\)$", name)}
    counts = Counter(stems.values())
    return {name: stem for name, stem in stems.items() if stem and counts[stem] > 1 and stem not in features}


def _split(name: Hashable) -> tuple[str, str]:
    """A name without its object, and the object."""
    if isinstance(name, tuple) and len(name) > 1:
        return str(name[0]), ",".join(map(str, name[1:]))
    found = re.fullmatch(r"(.*?)\((.*)\)|(.*)[_ -](.+)|(.*?)(\d+)|()(.*)", str(name), re.DOTALL)
    first, second = [part for part in found.groups() if part is not None] if found else ("", "")
    return first, second


def _places(features: Sequence[str]) -> dict[str, list[str]]:
    axes: dict[str, dict[bool, str]] = {}
    for name in features:
        if found := _COORDINATE.fullmatch(name):
            axes.setdefault(found[1] or "agent", {})[bool(found[2])] = name
    names = sorted(axes, key=lambda thing: thing != "agent")
    return {thing: [axes[thing][True], axes[thing][False]] for thing in names if len(axes[thing]) == 2}


def _as_columns(states: pd.DataFrame) -> dict[str, NDArray[Any]]:
    if states.dtypes.nunique() == 1:  # One conversion is much quicker than one for each column.
        return dict(zip(states.columns, states.to_numpy().T, strict=True))
    return {name: states[name].to_numpy() for name in states.columns}


def _kind(signature: Signature) -> str:
    return ", ".join(signature) or WORLD
