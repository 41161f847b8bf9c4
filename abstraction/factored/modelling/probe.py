"""The probe of a factored model, which calls its rules on a few states and never enumerates the rest."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction.core import FEW_STATES, FEW_VALUES, Moves, Payoffs, Probe, States
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.outcomes import Outcomes
from abstraction.factored.modelling.space import Codes
from abstraction.factored.modelling.steps import end_probabilities, expected_rewards, legal_actions, where_legal
from abstraction.runtime import Bools, Ints, limits

_SEARCHED_ROWS = 2**22  # A term with more combinations of parents is not searched for its extremes.
_ROWS_AT_ONCE = 2**15
_LINES = 4


class NetworkProbe(Probe):
    """Its states are the codes of all the model's features. Those that are not probed take random values."""

    def __init__(self, model: Network, features: Sequence[str]) -> None:
        self.model, self.features, self._scope = model, tuple(features), list(model.space.scope(features))
        declared = [model.features[name] for name in features]
        self.values = [own if isinstance(own, range) else pd.Index(own, tupleize_cols=False) for own in declared]
        self.guards = model.space.named(sorted({parent for term in model.legal_terms for parent in term.parents}))

    def sample(self) -> Codes:
        """Returns lines along each feature, through two corners, a few random states and the extremes of each term."""
        sizes = np.array(self.model.space.sizes)
        if prod(map(len, self.values)) <= FEW_STATES:
            return self.among([np.arange(len(values)) for values in self.values])
        bases = np.column_stack([0 * sizes, sizes - 1, self._random(_LINES), *self._peaks()])
        lines = []
        for feature in self._scope:
            even = np.linspace(0, sizes[feature] - 1, min(sizes[feature], FEW_VALUES)).round().astype(np.int64)
            near = bases[feature, :, None] + np.arange(-2, 3)
            codes = np.unique(np.append(even, near).clip(0, sizes[feature] - 1))
            lines.append(np.repeat(bases, len(codes), axis=1))
            lines[-1][feature] = np.tile(codes, bases.shape[1])
        return np.hstack(lines)

    def among(self, codes: Sequence[Ints]) -> Codes:
        shape = tuple(map(len, codes))
        limits.STATES.enforce(prod(shape), "Reading so many states")
        states = self._random(prod(shape))
        for feature, own, places in zip(self._scope, codes, np.indices(shape), strict=True):
            states[feature] = own[places.ravel()]
        return states

    def codes(self, states: Any = None) -> Codes:
        return (self.model.listed_codes if states is None else states)[self._scope]

    def payoffs(self, states: Any) -> Payoffs:
        legal = legal_actions(self.model, states)
        rewards, ends = expected_rewards(self.model, states, legal), end_probabilities(self.model, states, legal)
        return Payoffs(rewards.T, ends.T, legal.T)

    def moves(self, states: Any, rows: slice = slice(None), widest: float = np.inf) -> Moves:
        scope = self._scope[rows]
        factors = [factor for factor in self.model.factors if set(factor.writes) & set(scope)]
        waiting = np.arange(states.shape[1])
        parts: list[tuple[Any, ...]] = []
        for factor in factors:
            waiting = waiting[factor.widths(states[:, waiting]) <= widest]
        while len(waiting) or not parts:
            count = min((factor.n_fitting(states, waiting) for factor in factors), default=len(waiting))
            batch, waiting = waiting[:count], waiting[count:]
            some = states[:, batch]
            legal = legal_actions(self.model, some)
            going_on = legal * (1 - end_probabilities(self.model, some, legal))
            outcomes = {}
            for factor in factors:
                codes, probabilities = where_legal(factor, some, legal)
                outcomes[factor] = Outcomes(codes[np.isin(factor.writes, scope)], probabilities)
            for action in range(self.model.n_actions):
                used = [factor for factor in factors if factor.actions[action]]
                written = [feature for factor in used for feature in factor.writes if feature in scope]
                still = [feature for feature in scope if feature not in written]
                width = prod(len(outcomes[factor].probabilities) for factor in used)
                limits.TRANSITIONS.enforce(width * states.shape[1] * self.model.n_actions, "Reading these outcomes")
                staying = Outcomes(some[still][:, None], going_on[action][None])
                codes, probabilities = reduce(Outcomes.joined, (outcomes[factor] for factor in used), staying)
                slots, places = probabilities.nonzero()
                codes = codes[[(still + written).index(feature) for feature in scope]][:, slots, places]
                parts.append((batch[places] * self.model.n_actions + action, codes, probabilities[slots, places]))
        pairs, codes, probabilities = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        shape = states.shape[1] * self.model.n_actions, len(pairs)
        table = sp.csr_array((probabilities, (pairs, np.arange(len(pairs)))), shape)
        return Moves(table, np.arange(states.shape[1]), np.ascontiguousarray(codes))

    def encode(self, states: States) -> Codes:
        return self.model.codes(states, tuple(self._scope))

    def legal(self, states: States | None = None) -> Bools:
        if states is None:
            return legal_actions(self.model, self.model.listed_codes).T
        scope = self.model.space.scope(self.guards)
        known = self.model.codes(states, scope)
        codes = np.zeros((len(self.model.feature_names), known.shape[1]), np.int64)
        codes[list(scope)] = known
        return legal_actions(self.model, codes).T

    def _random(self, n: int) -> Codes:
        sizes = np.array(self.model.space.sizes, np.int64)[:, None]
        return np.random.default_rng(0).integers(sizes, size=(len(sizes), n))

    def _peaks(self) -> list[Codes]:
        """The states where a term of the rewards or ends stands out most. A sample would miss a single goal."""
        space, peaks = self.model.space, {}
        for term in self.model.reward_terms + self.model.end_terms:
            if term.parents and term.n_rows <= _SEARCHED_ROWS:
                numbers = np.empty(term.n_rows)
                for first in range(0, term.n_rows, _ROWS_AT_ONCE):
                    rows = np.arange(first, min(first + _ROWS_AT_ONCE, term.n_rows))
                    numbers[first : first + len(rows)] = term.unchecked(space.unravel(term.parents, rows))
                for codes in space.unravel(term.parents, np.array([numbers.argmax(), numbers.argmin()])).T:
                    state = self._random(1)[:, 0]
                    state[list(term.parents)] = codes
                    peaks[state[self._scope].tobytes()] = state
        return list(peaks.values())
