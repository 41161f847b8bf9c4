"""Bellman backups over all states of a factored model, one action at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from abstraction.factored.modelling.factors import Piece
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.steps import no_legal_action
from abstraction.factored.planning.contraction import Contraction
from abstraction.factored.planning.schedule import Schedule
from abstraction.factored.planning.tensors import Tensor, combined, rounding_error, survival
from abstraction.runtime import Bools, Floats, InputError, Ints, limits

Decisions = Ints | Floats
"""An action for each state, (S,), or a probability for each state and action, (S, A)."""


class Bellman:
    """The backups of one model. Memory is a few value vectors, whatever the number of actions."""

    def __init__(self, model: Network, schedule: Schedule | None = None) -> None:
        space, everything = model.space, model.space.everything
        self.model = model
        schedule = schedule or Schedule(model, everything)
        self._contraction, self.cost = Contraction(schedule), schedule.cost
        self._payoffs, self._survivals = [], []
        self.reward_scale = 0.0
        """At least the size of any reward."""
        for actions, terms in _by_actions(model.reward_terms):
            rewards = combined(space, [Tensor.of(term) for term in terms])
            self._payoffs.append((actions, rewards.over(everything)))
            self.reward_scale += sum(float(np.abs(term.table()).max()) for term in terms)  # Terms may cancel.
        conditions = [
            (actions, combined(space, [Tensor.payoff(term) for term in terms]).over(everything))
            for actions, terms in _by_actions(model.legal_terms)
        ]
        self._payoffs += conditions
        self._check_legal_actions(conditions)
        for actions, terms in _by_actions(model.end_terms):
            self._survivals.append((actions, survival(space, map(Tensor.of, terms)).over(everything)))
        self.ends = any((probabilities < 1).any() for _, probabilities in self._survivals)

    def columns(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        """Each action, in no fixed order, with its R + γ·P·values; −inf where it is illegal."""
        for actions, expected in self._contraction.expectations(self.model.discount * values):
            for action in actions:
                column = expected.array if action == actions[-1] else expected.array.copy()
                for users, probabilities in self._survivals:
                    if users[action]:
                        column *= probabilities
                for users, payoff in self._payoffs:
                    if users[action]:
                        column += payoff
                yield action, column.reshape(-1)

    def table(self, values: Floats) -> Floats:
        """All the columns, (S, A)."""
        limits.CELLS.enforce(len(values) * self.model.n_actions, "The Q table of this model")
        q = np.empty((self.model.n_actions, len(values)))
        for action, column in self.columns(values):
            q[action] = column
        return q.T

    def best(self, values: Floats, choices: Ints | None = None) -> Floats:
        """The greedy backup. `choices`, if given, is filled with the lowest of the best actions."""
        best = np.full(len(values), -np.inf)
        for action, column in self.columns(values):
            if choices is not None:
                choices[(column > best) | ((column == best) & (action < choices))] = action
            np.maximum(best, column, out=best)
        return best

    def following(self, values: Floats, policy: Decisions) -> Floats:
        """The backup of a policy."""
        total = np.zeros(len(values))
        for action, column in self.columns(values):
            shares = policy == action if policy.ndim == 1 else policy[:, action]
            total += np.where(shares > 0, column, 0) * shares
            if total.min() == -np.inf:
                raise InputError(
                    f"The policy takes action {self.model.actions[action]!r}, which is illegal where "
                    f"{self._describe(int(total.argmin()))}; choose a legal one."
                )
        return total

    def rounding(self, values: Floats) -> float:
        """An allowance for the rounding in a backup of these values."""
        return 2 * rounding_error(self.model.space.everything, float(np.abs(values).max()) + self.reward_scale)

    def _check_legal_actions(self, conditions: list[tuple[Bools, Floats]]) -> None:
        best = np.array(-np.inf)
        for action in range(self.model.n_actions):
            best = np.maximum(best, sum(payoff for users, payoff in conditions if users[action]))
        if best.min() == -np.inf:
            raise no_legal_action(self._describe(int(np.broadcast_to(best, self.model.space.sizes).argmin())))

    def _describe(self, state: int) -> str:
        space = self.model.space
        return space.describe(space.everything, space.unravel(space.everything, np.array([state]))[:, 0])


def _by_actions(terms: Sequence[Piece]) -> list[tuple[Bools, list[Piece]]]:
    """Terms for the same actions are combined once, and not in every backup."""
    groups: dict[bytes, list[Piece]] = {}
    for term in terms:
        groups.setdefault(term.actions.tobytes(), []).append(term)
    return [(group[0].actions, group) for group in groups.values()]
