"""The pool of candidate features: all that a small grammar gives, the simplest first, without repeats.

A feature is a repeat if it has the same values as a simpler one in a sample of the sources' states. The method is that
of Bonet, Francès and Geffner, Learning Features and Abstract Actions for Computing Generalized Plans, 2019.

The grammar has properties, their negations and pairs; the steps to go; offsets from the agent; counts, shares and
thresholds over a relation or its inverse, to depth 2; means over all objects; any of these at a fluent that marks one
place, or after an idle step; distances and counts along a fixed relation; and the number of earlier objects in the same
state, which keeps two elevators from moving in lockstep.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from abstraction.core import SEVERAL, WORLD
from gata.relational.features import TRUTH, Feature, Values
from gata.relational.search import reachable

Priced = tuple[float, Feature]
"""A feature after its complexity: about the number of names in it."""

_MOST_COMPLEX = 4.0


def pool(samples: list[Values], size: int) -> dict[Feature, float]:
    """Returns up to `size` features that vary in the samples and that a choice can have, with their complexities."""
    grammar, order = _Grammar(samples), count()
    waiting = [(cost, next(order), feature) for cost, feature in grammar.primitives()]
    heapq.heapify(waiting)
    found: dict[Feature, float] = {}
    seen, orderings = set(), set()
    while waiting and len(found) < size:
        cost, _, feature = heapq.heappop(waiting)
        arrays = [sample(feature) for sample in samples]
        flat = np.concatenate([sample.in_each_state(feature).ravel() for sample in samples])
        key = feature.kind, hash(flat.tobytes())
        if key in seen or not _varies(flat):
            for sample in samples:
                del sample.known[feature]
            continue
        seen.add(key)
        # A number that is fixed in each source could only tell the sources apart.
        if feature.kind in grammar.chosen_kinds and feature.operation != "least" and any(map(_varies, arrays)):
            ranks = np.unique(flat, return_inverse=True)[1]  # Values in the same order say the same.
            ranks = ranks if ranks[np.argmax(ranks != ranks[0])] > ranks[0] else ranks.max() - ranks
            if (key := (feature.kind, hash(ranks.tobytes()))) not in orderings:
                orderings.add(key)
                found[feature] = cost + grammar.surcharge(feature)
        is_truth = bool(((flat == 0) | (flat == 1)).all())
        for extra, larger in grammar.extensions(feature, is_truth):
            if cost + extra <= _MOST_COMPLEX:
                heapq.heappush(waiting, (cost + extra, next(order), larger))
    return found


class _Grammar:
    """The features that can be made from what all the samples have."""

    def __init__(self, samples: list[Values]) -> None:
        self._samples = samples
        self._all = every = [sample.relations for sample in samples]
        self._first = first = every[0]
        self.chosen_kinds = {WORLD} | {choice.kind for each in every for choice in each.choices}
        self._links = {key: link.target for key, link in first.links.items() if all(key in r.links for r in every)}
        # Where chains lead back to their start, the closure is a sum over nearly everything, and grows with the task.
        self._orders = {
            key
            for key, target in self._links.items()
            if key[0] == target
            and not any((reachable(each.links[key].pairs) * each.links[key].pairs.T).count_nonzero() for each in every)
        }
        self._markers = {
            key: pointer.target
            for key, pointer in first.pointers.items()
            if all(key in each.pointers and (each.pointers[key].numbers != SEVERAL).all() for each in every)
            and any(_varies(each.pointers[key].numbers, 0) for each in every)
        }
        self._simple: list[tuple[Feature, bool]] = []

    def primitives(self) -> Iterator[Priced]:
        """The features that have no parts."""
        first, every = self._first, self._all
        if all(np.isfinite(sample.steps_to_go).all() for sample in self._samples):
            yield 1, Feature("steps")
        for name in list(first.places)[1:]:
            for axis in ("along x", "along y") if first.heading is None else ("ahead", "to the right"):
                if all(name in each.places for each in every):
                    yield 1, Feature("offset", name=name, value=axis)
        for key in first.properties:
            if not all(key in each.properties for each in every):
                continue
            if all(each.properties[key].dtype.kind in "biuf" for each in every):
                yield 1, Feature("is", *key)
            else:
                for value in sorted({str(value) for each in every for value in each.properties[key].flat}):
                    yield 1, Feature("equals", *key, value=value)
            if all(key in sample.expected for sample in self._samples):
                yield 1.5, Feature("next", *key)
        yield from ((2, Feature("degree", *key)) for key in self._links)
        if any(np.diff(each.actions.indptr).max() > 1 for each in every):  # Some action takes several choices.
            kinds = [kind for kind in sorted(self.chosen_kinds) if all(kind in each.sizes for each in every)]
            yield from ((1, Feature("twins", kind)) for kind in kinds)

    def extensions(self, feature: Feature, is_truth: bool) -> Iterator[Priced]:
        """The features that have this one as a part, after what each adds to its complexity."""
        operation, kind, parts = feature.operation, feature.kind, (feature,)
        wording = TRUTH * is_truth
        if kind == WORLD or operation == "twins":
            return
        if operation in ("is", "equals", "not"):
            yield from self._pairs(feature, is_truth)
        if operation == "count" and feature.parts[0].operation in ("is", "equals", "next"):
            yield from ((0.25, Feature("least", kind, "", parts, str(number))) for number in (1, 2, 3, 4))
        for (source, name), target in self._markers.items():
            if target == kind and operation != "not" and not (operation == "times" and is_truth):
                is_relative = operation == "distance" and self._first.agent is not None and source == WORLD
                yield 0.25 if is_relative else 0.5, Feature("change" if is_relative else "at", source, name, parts)
        is_searched, depth = feature.uses("closure", "distance"), _depth(feature)
        for (source, name), target in self._links.items():
            if target == kind and depth < 2:
                yield from ((1, Feature(way, source, name, parts, wording)) for way in ("count", "share")[is_searched:])
                # Chains cost less than single steps: in a small source they look alike, but only chains scale.
                if source == target and not depth and (source, name) in self._orders:
                    yield 0.75, Feature("closure", source, name, parts, wording)
                if source == target and not depth and is_truth:
                    yield 0.75, Feature("distance", source, name, parts)
        if not depth:  # A mean over a small task says little about a large one, so it must earn its place.
            yield 2, Feature("mean", WORLD, "", parts, wording)

    def surcharge(self, feature: Feature) -> float:
        """What a feature pays beyond its complexity, because it fits small sources by accident or adds little."""
        is_conjunction = feature.operation == "times" and feature.value == TRUTH  # The ranker can form it itself.
        return 2.0 * (is_conjunction or self._reads_a_constant(feature))

    def _reads_a_constant(self, feature: Feature) -> bool:
        """A number that is fixed for each object can stand for the object's name."""
        if feature.operation != "is":
            return any(map(self._reads_a_constant, feature.parts))
        values = self._first.properties[feature.kind, feature.name]
        return len(values) == 1 and values.dtype.kind == "f"

    def _pairs(self, feature: Feature, is_truth: bool) -> Iterator[Priced]:
        if is_truth and feature.operation != "not":
            yield 0.25, Feature("not", feature.kind, "", (feature,))
        for other, is_other_truth in self._simple:
            if other.kind == feature.kind and is_truth and is_other_truth:
                yield 1, Feature("times", feature.kind, "", (other, feature), TRUTH)
            elif other.kind == feature.kind and (is_truth or is_other_truth):
                yield 1.25, Feature("times", feature.kind, "", (other, feature) if is_truth else (feature, other))
        self._simple.append((feature, is_truth))


def _depth(feature: Feature) -> int:
    """How many fixed relations the feature follows, one after another."""
    follows = feature.operation in ("degree", "count", "share", "closure", "distance")
    return follows + max(map(_depth, feature.parts), default=0)


def _varies(array: Any, axis: int | None = None) -> bool:
    return bool((array.min(axis) < array.max(axis)).any())
