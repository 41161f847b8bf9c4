"""How a source is restated in the target's terms: its actions, its pace and its unit of reward."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from abstraction.runtime.arrays import Floats, frozen
from abstraction.runtime.errors import InputError
from abstraction.tabular.mdp import MDP
from abstraction.tabular.validation import SUM_TOLERANCE, as_floats


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Target action a stands for source action b with chance `mixture[a, b]`, among those that are legal.

    The source moves with chance `pace` and otherwise stays. Either way it pays its reward times `reward_factor`,
    plus `reward_shift`.
    """

    mixture: Floats
    pace: float = 1.0
    reward_factor: float = 1.0
    reward_shift: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mixture", stochastic(self.mixture, "mixture"))
        if not (0 < self.pace <= 1 and 0 < self.reward_factor < np.inf and np.isfinite(self.reward_shift)):
            raise InputError(
                f"The pace is {self.pace}, the reward factor {self.reward_factor} and the shift {self.reward_shift}; "
                "give a pace above 0 and at most 1, a positive factor and a finite shift."
            )

    @classmethod
    def by_name(cls, target: MDP, source: MDP) -> Self:
        """Each action stands for the source's action of the same name, and nothing else changes."""
        if set(target.actions) != set(source.actions):
            only_target = [action for action in target.actions if action not in source.actions]
            only_source = [action for action in source.actions if action not in target.actions]
            raise InputError(
                f"Actions are matched by name, but the target alone has {only_target} and the source alone has "
                f"{only_source}. Rename them with replace(actions=...), or use softhom.fit, which matches them itself."
            )
        return cls(np.eye(source.n_actions)[[source.actions.index(action) for action in target.actions]])

    def apply(self, target: MDP, source: MDP) -> MDP:
        """The source with the target's actions, discount and horizon."""
        n_source, n_actions = source.n_states, target.n_actions
        if self.mixture.shape != (n_actions, source.n_actions):
            raise InputError(
                f"The mixture has shape {self.mixture.shape}; give {(n_actions, source.n_actions)}, a row per action "
                "of the target and a column per action of the source."
            )
        actions, stand_ins = np.nonzero(self.mixture)
        shares = self.mixture[actions, stand_ins] * source.available[:, stand_ins]
        totals = source.available @ self.mixture.T
        legal = totals > 0
        shares /= np.where(legal, totals, 1)[:, actions]
        states = np.arange(n_source)[:, None]
        pairs = (states * n_actions + actions).ravel(), (states * source.n_actions + stand_ins).ravel()
        blend = sp.csr_array((shares.ravel(), pairs), shape=(legal.size, source.rewards.size))
        moves = self.pace * (blend @ source.transitions)
        if self.pace < 1:
            stay = (1 - self.pace) * legal.ravel(), np.arange(legal.size) // n_actions, np.arange(legal.size + 1)
            moves = moves + sp.csr_array(stay, shape=moves.shape)
        moves.eliminate_zeros()
        rewards = (self.reward_factor * (blend @ source.rewards.ravel()) + self.reward_shift).reshape(legal.shape)
        ends = self.pace * (blend @ source.ends.ravel()).reshape(legal.shape)
        stranded = ~legal.any(axis=1, keepdims=True)  # None of its actions is in the mixture, so the episode ends.
        return MDP.trusted(
            moves,
            rewards * legal,
            target.discount,
            source.features,
            target.actions,
            legal | stranded,
            ends + stranded,
            source.start,
            target.horizon,
        )


def stochastic(values: object, name: str) -> Floats:
    """A read-only copy of a table whose rows are distributions, or an error that names the row."""
    table = as_floats(values, name)
    if table.ndim != 2 or not table.size:
        raise InputError(f"`{name}` has shape {table.shape}; give a table with a distribution in each row.")
    errors = np.abs(table @ np.ones(table.shape[1]) - 1)
    if not (table.min() >= 0 and errors.max() <= SUM_TOLERANCE):
        row = int((~(errors <= SUM_TOLERANCE) | (table < 0).any(axis=1)).argmax())
        raise InputError(
            f"Row {row} of `{name}` sums to {table[row].sum():.9g} and its least entry is {table[row].min():g}; "
            "give probabilities that sum to 1."
        )
    if errors.max() > 1e-13:
        table /= table.sum(axis=1, keepdims=True)
    return frozen(table)
