"""How a source is restated in the target's terms: its actions, its pace and its unit of reward."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, InputError, Model
from abstraction.core import SUM_TOLERANCE
from abstraction.runtime import Floats, as_floats, frozen

Matching = tuple[int, ...]
"""For each action of the target, the number of the source's action; one past the last means "stay"."""


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Target action a stands for source action b with probability `mixture[a, b]`, among those that are legal.

    The last column is one more action, "stay", which goes nowhere and pays the state's least reward. The source moves
    with probability `pace`. Whether it moves or not, it may end as usual, and it pays its reward times `reward_factor`,
    plus `reward_shift`.
    """

    mixture: Floats
    pace: float = 1.0
    reward_factor: float = 1.0
    reward_shift: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mixture", stochastic(self.mixture, "mixture"))
        if not (0 <= self.pace <= 1 and 0 < self.reward_factor < np.inf and np.isfinite(self.reward_shift)):
            raise InputError(
                f"The pace is {self.pace}, the reward factor {self.reward_factor} and the shift {self.reward_shift}; "
                "give a pace from 0 to 1, a positive factor and a finite shift."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.mixture, self.pace, self.reward_factor, self.reward_shift)

    @classmethod
    def by_name(cls, target: Model, source: MDP) -> Self:
        """Returns the adaptation that only pairs each action with the source's of the same name."""
        if set(target.actions) != set(source.actions):
            only_target = [action for action in target.actions if action not in source.actions]
            only_source = [action for action in source.actions if action not in target.actions]
            raise InputError(
                f"Actions are matched by name, but the target alone has {only_target} and the source alone has "
                f"{only_source}. Rename them with replace(actions=...), or use softhom.fit, which matches them itself."
            )
        return cls(one_hot([source.actions.index(action) for action in target.actions], source))

    def apply(self, target: Model, source: MDP) -> MDP:
        """Returns the source with the target's actions, discount and horizon."""
        if self.mixture.shape != (target.n_actions, source.n_actions + 1):
            raise InputError(
                f"The mixture has shape {self.mixture.shape}; give {(target.n_actions, source.n_actions + 1)}: a row "
                "per action of the target, a column per action of the source, and a last column for staying."
            )
        is_same = source.actions == target.actions and np.array_equal(self.mixture, np.eye(*self.mixture.shape))
        if not (is_same and (self.pace, self.reward_factor, self.reward_shift) == (1, 1, 0)):
            source = self.restate(source, target.actions)
        return source.replace(discount=target.discount, horizon=target.horizon)

    def restate(self, source: MDP, actions: tuple[Hashable, ...] | None = None) -> MDP:
        """Returns the source with one action per row of the mixture."""
        n_source, n_actions = source.n_states, len(self.mixture)
        moving, staying = self.mixture[:, :-1], self.mixture[:, -1]
        totals = source.available @ moving.T + staying
        legal = totals > 0
        totals[~legal] = 1
        own, stand_ins = np.nonzero(moving)
        shares = moving[own, stand_ins] * source.available[:, stand_ins] / totals[:, own]
        states = np.arange(n_source)[:, None]
        pairs = (states * n_actions + own).ravel(), (states * source.n_actions + stand_ins).ravel()
        blend = sp.csr_array((shares.ravel(), pairs), shape=(legal.size, source.rewards.size))

        least = np.min(source.rewards, axis=1, where=source.available, initial=np.inf, keepdims=True)
        rewards = (blend @ source.rewards.ravel()).reshape(legal.shape) + least * staying / totals
        ends = np.asarray(blend @ source.ends.ravel()).reshape(legal.shape)
        stays = self.pace * staying / totals + (1 - self.pace) * np.maximum(legal - ends, 0)
        moves = with_loops(self.pace * (blend @ source.transitions), stays)
        stranded = ~legal.any(axis=1, keepdims=True)  # None of its actions is in the mixture, so the episode ends.
        return MDP.trusted(
            moves,
            (self.reward_factor * rewards + self.reward_shift) * legal,
            source.discount,
            source.features,
            actions or tuple(range(n_actions)),
            legal | stranded,
            np.where(stranded, 1.0, ends),
            source.start,
            source.horizon,
        )


class Rewards(NamedTuple):
    """The range of a model's rewards, and whether its episodes can end."""

    low: float
    high: float
    ends: bool

    @classmethod
    def of(cls, mdp: MDP) -> Self:
        paid = mdp.rewards[mdp.available]
        return cls(float(paid.min()), float(paid.max()), bool(mdp.ends.any()))

    @property
    def scale(self) -> float:
        return max(self.high, -self.low) or 1.0

    def shift_freely(self, other: "Rewards", target: Model) -> bool:
        """Returns whether both have a range that a shift leaves as good as it was. An episode's end pins 0."""
        return target.residuals_certify and all(
            not own.ends and own.high - own.low > 1e-9 * own.scale for own in (self, other)
        )


def reward_units(
    target: Model, source: MDP, ours: Rewards, theirs: Rewards, matching: Matching = ()
) -> list[Adaptation]:
    """Returns the source's rewards stretched to the target's range; and as they are, if an exact map may need that."""
    as_is = Adaptation(one_hot(matching or [source.n_actions] * target.n_actions, source))
    factor, shift = ours.scale / theirs.scale, 0.0
    if ours.shift_freely(theirs, target):
        factor = (ours.high - ours.low) / (theirs.high - theirs.low)
        shift = ours.low - factor * theirs.low
    if abs(factor - 1) < 1e-12 and abs(shift) < 1e-12 * ours.scale:
        return [as_is]
    stretched, slack = replace(as_is, reward_factor=factor, reward_shift=shift), 1e-9 * ours.scale
    covered = theirs.low - slack <= ours.low and ours.high <= theirs.high + slack
    return [stretched, as_is] if covered and factor > 1e-3 else [stretched]


def named_matching(target: Model, source: MDP) -> Matching | None:
    """Returns the matching by name, if the source has every action of the target."""
    known = set(target.actions) <= set(source.actions)
    return tuple(map(source.actions.index, target.actions)) if known else None


def with_stand_ins(adaptation: Adaptation) -> Adaptation:
    """Returns the same adaptation, but where the source lacks an action, a random legal one stands in for it."""
    mixture = adaptation.mixture * (1 - 1e-12)
    mixture[:, :-1] += 1e-12 / (mixture.shape[1] - 1)
    return replace(adaptation, mixture=mixture)


def one_hot(matching: Sequence[int], source: MDP) -> Floats:
    """Returns the mixture in which target action a stands for source action `matching[a]` alone."""
    return np.eye(source.n_actions + 1)[list(matching)]


def with_loops(moves: sp.csr_array, probabilities: Floats) -> sp.csr_array:
    """Returns `moves`, with a further probability (S, A) that each pair stays where it is."""
    if probabilities.any():
        states = np.arange(probabilities.size) // probabilities.shape[1]
        moves = moves + sp.csr_array(
            (probabilities.ravel(), states, np.arange(probabilities.size + 1)), shape=moves.shape
        )
    return moves


def stochastic(values: object, name: str) -> Floats:
    """Returns a read-only copy of a table whose rows are distributions, or an error that names the row."""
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


def sparse_stochastic(values: Any, name: str) -> sp.csr_array:
    """As `stochastic`, for a SciPy sparse table."""
    table = sp.csr_array(values, dtype=float, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    totals = table.sum(axis=1)
    if (invalid := ~(np.abs(totals - 1) <= SUM_TOLERANCE) | ((table < 0).sum(axis=1) > 0)).any():
        row = int(invalid.argmax())
        raise InputError(
            f"Row {row} of `{name}` sums to {totals[row]:.9g} and its least entry is {table[[row]].min():g}; "
            "give probabilities that sum to 1."
        )
    if np.abs(totals - 1).max() > 1e-13:
        table.data /= np.repeat(totals, np.diff(table.indptr))
    return table
