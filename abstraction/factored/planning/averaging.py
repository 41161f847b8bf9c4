"""The model over the kept features, in which the dropped ones are uniform at every step.

Rewards are averaged, and an action is legal where it is legal for all dropped values. Rules and ends that read the same
dropped feature are correlated by it, so they are averaged together, into one rule.
"""

from collections.abc import Iterator
from functools import partial, reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from abstraction.factored.modelling.factors import ROWS, Factor, Piece
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.rules import Rule, Term
from abstraction.factored.modelling.space import Codes, Scope, Space
from abstraction.factored.planning.tensors import Tensor, survival, union
from abstraction.runtime import Bools, Floats, add_work

_ROWS_AT_ONCE = 2**17
_Network = TypeVar("_Network", bound=Network)


def averaged_model(model: _Network, kept: Scope, reachable_only: bool) -> _Network:
    space, names, given = model.space, model.space.named(kept), model.arguments

    def named(actions: Bools) -> list[Any]:
        return [model.actions[action] for action in np.flatnonzero(actions)]

    def term(piece: Piece, reduce: Any) -> Term:
        if set(kept).issuperset(piece.parents):
            return Term(space.named(piece.parents), piece.function, named(piece.actions))
        return table_term(Tensor.of(piece).onto(kept, reduce), piece.actions)

    def table_term(tensor: Tensor, actions: Bools) -> Term:
        return Term(space.named(tensor.scope), partial(_look_up, space, tensor), named(actions))

    rules = [
        Rule(space.named(factor.writes), space.named(factor.parents), factor.function, named(factor.actions))
        for factor in model.factors
        if set(kept).issuperset(factor.writes + factor.parents)
    ]
    ends = [term(piece, np.mean) for piece in model.end_terms if set(kept).issuperset(piece.parents)]
    for bundle, actions in bundles(model, kept):
        ROWS.enforce(bundle.size, "Averaging over the dropped features", "Keep more features.")
        if bundle.factors:
            rules.append(Rule(space.named(bundle.writes), space.named(bundle.parents), bundle, named(actions)))
        if bundle.ends:
            scope, going_on = survival(space, map(Tensor.of, bundle.ends)).onto(kept, np.mean)
            ends.append(table_term(Tensor(scope, np.asarray(1 - going_on)), actions))
    return model.replace(
        rules=rules,
        rewards=[term(piece, np.mean) for piece in model.reward_terms],
        available=[term(piece, np.min) for piece in model.legal_terms],
        ends=ends,
        reachable_only=reachable_only,
        **{part: {name: given[part][name] for name in names if name in given[part]} for part in _BY_FEATURE},
    )


_BY_FEATURE = ("features", "start", "groups")


class Bundle:
    """Rules and ends that share dropped parents. Called as a rule, it gives the outcomes if the episode goes on."""

    def __init__(self, space: Space, kept: Scope, parts: tuple[Factor | Piece, ...]) -> None:
        self._space = space
        self.factors = [part for part in parts if isinstance(part, Factor)]
        self.ends = [part for part in parts if isinstance(part, Piece)]
        self.writes = tuple(feature for factor in self.factors for feature in factor.writes if feature in kept)
        scope = union(part.parents for part in parts)
        self.parents = tuple(feature for feature in scope if feature in kept)
        self.dropped = tuple(feature for feature in scope if feature not in kept)

    @property
    def size(self) -> int:
        """About how many outcomes the average takes in."""
        return self._space.count(self.parents + self.dropped) * prod(factor.width for factor in self.factors)

    def __call__(self, *values: Any) -> list[tuple[Any, Floats]]:
        space = self._space
        codes = _encoded(space, self.parents, values)
        n_rows, n_dropped = codes.shape[1], space.count(self.dropped)
        total = Outcomes(np.zeros((len(self.writes), 0, n_rows), np.int64), np.zeros((0, n_rows)))
        stride = max(1, _ROWS_AT_ONCE // n_rows)
        for first in range(0, n_dropped, stride):
            more = self._outcomes(codes, space.unravel(self.dropped, np.arange(first, min(first + stride, n_dropped))))
            probabilities = np.concatenate([total.probabilities, more.probabilities])
            total = Outcomes(np.concatenate([total.codes, more.codes], axis=1), probabilities).merged()
        add_work(backups=n_rows * n_dropped)
        total.probabilities[0, ~total.probabilities.any(axis=0)] = 1  # It always ends there, so any outcome will do.
        nexts = [tuple(space.values(self.writes, slot)) for slot in total.codes.transpose(1, 0, 2)]
        shares = total.probabilities / total.probabilities.sum(axis=0)
        return [(each if len(each) > 1 else each[0], share) for each, share in zip(nexts, shares, strict=True)]

    def _outcomes(self, codes: Codes, dropped: Codes) -> Outcomes:
        """For each row of kept parents, the outcomes under all of these dropped values side by side."""
        n_rows, scope = codes.shape[1], self.parents + self.dropped
        both = np.concatenate([np.tile(codes, dropped.shape[1]), np.repeat(dropped, n_rows, axis=1)])
        nexts, probabilities = reduce(
            Outcomes.joined, (factor.marginal(self.writes, scope, both) for factor in self.factors)
        )
        for end in self.ends:
            probabilities = probabilities * (1 - end.within(scope, both))
        return Outcomes(nexts.reshape(len(nexts), -1, n_rows), probabilities.reshape(-1, n_rows))


def bundles(model: Network, kept: Scope) -> list[tuple[Bundle, Bools]]:
    """The rules and ends that bear on kept features but involve dropped ones, in bundles, each with its actions."""
    stay = set(kept)
    parts: list[Factor | Piece] = [
        *(f for f in model.factors if stay.intersection(f.writes) and not stay.issuperset(f.writes + f.parents)),
        *(term for term in model.end_terms if not stay.issuperset(term.parents)),
    ]
    found: dict[tuple[int, ...], Bools] = {}
    for action in range(model.n_actions):
        reads = {number: set(part.parents) - stay for number, part in enumerate(parts) if part.actions[action]}
        for members in _connected(reads):
            found.setdefault(members, np.zeros(model.n_actions, bool))[action] = True
    return [(Bundle(model.space, kept, tuple(parts[n] for n in members)), mask) for members, mask in found.items()]


def _connected(reads: dict[int, set[int]]) -> Iterator[tuple[int, ...]]:
    """The groups of keys that are linked by what they read."""
    while reads:
        first, features = reads.popitem()
        members = [first]
        while linked := [number for number, others in reads.items() if others & features]:
            members += linked
            features = features.union(*map(reads.pop, linked))
        yield tuple(sorted(members))


def _encoded(space: Space, scope: Scope, values: tuple[Any, ...]) -> Codes:
    rows = [space.features[feature].encode(column) for feature, column in zip(scope, values, strict=True)]
    return np.array(rows) if rows else np.zeros((0, 1), np.int64)


def _look_up(space: Space, tensor: Tensor, *values: Any) -> Floats:
    return np.asarray(tensor.array[tuple(_encoded(space, tensor.scope, values))])
