"""A scheme, a transfer method and a kind of model, as a user would write them: from the public names alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abstraction import MDP, Fitted, Model, Policy, Scheme, TransferMethod, solve


@dataclass(frozen=True)
class Street(Model):
    """Walk to the last house, past a lamp that can be switched at a cost. It never builds the same table twice."""

    houses: int = 4
    discount: float = 0.9
    horizon: int | None = None
    actions = ("walk", "switch")

    def listed(self):
        house, lamp = np.divmod(np.arange(2 * self.houses), 2)
        last = house == self.houses - 1
        arrivals = np.column_stack([np.where(last, 0, 2 * house + 2) + lamp, 2 * house + 1 - lamp])
        rewards, features = np.column_stack([last * 5.0, -1.0 - lamp]), pd.DataFrame({"house": house, "lamp": lamp})
        moves = np.eye(len(house))[arrivals]
        return MDP(moves, rewards, self.discount, features, self.actions, start=0, horizon=self.horizon)

    def replace(self, **changes):
        return replace(self, **changes)


class ByValue(Scheme):
    name = "by_value"
    needs_solution = True

    def blocks(self, problem, epsilon):
        return problem.best.v.round(6)


def by_value(mdp):
    return solve(mdp, 1e-9).v.round(6)


@dataclass(frozen=True)
class Habit(Fitted):
    action: int

    def solve(self, target, *, tol=None):
        return Policy(target, lambda states: self.action, features=[])


class CommonestAction(TransferMethod):
    def fit(self, sources):
        return Habit(int(np.bincount(np.concatenate([solve(source).policy for source in sources])).argmax()))


def always_switch(sources, target):
    return Policy(target, lambda states: "switch", features=[])
