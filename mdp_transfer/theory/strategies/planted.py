"""Models built around a partition that is in a given class, and usually in no finer one.

- model: the states of a block take the reward and the block probabilities of its first state, but enter other members.
- q_pi: such a model, in which half of each step goes to one of two states whose value no policy changes. States of one
  block choose between those differently, and their rewards make up the difference.
- q_star, a_star, pi_star: the moves are free. Q* is drawn with the pattern that the class asks for, and the rewards
  follow from it, as R = Q* − γPV*.

With ε, whatever the class compares is then raised by 0, ε/2 or ε in each state and action.
"""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Literal, NamedTuple, Unpack

import numpy as np
from hypothesis import strategies as st

from abstraction import FIVE_CLASSES, MDP, InputError
from abstraction.runtime import Bools, Floats, Ints, checked_count, unknown
from mdp_transfer.theory import oracles
from mdp_transfer.theory.strategies.sketches import DISCOUNTS, Options, Sketch, sketches, whole_numbers

Ties = Literal["whole", "common"]


class Planted(NamedTuple):
    """A model, and a partition of its states in which some block has more than one."""

    mdp: MDP
    labels: Ints


def planted(
    *schemes: str, ties: Ties = "whole", epsilon: float = 0.0, **options: Unpack[Options]
) -> st.SearchStrategy[Planted]:
    """Returns a strategy for models with a partition in one of these classes; by default, in any of the five.

    Args:
        schemes: Names from `FIVE_CLASSES`. A "q_pi" model has two states more than the options say.
        ties: Whether the states of an a_star or pi_star block share their "whole" set of optimal actions, or only
            have one in "common".
        epsilon: The states of a block meet the class's condition within this, and often no more closely.
        options: Those of `mdps`. Only "model" can be planted under a horizon or at discount 1.
    """
    chosen = schemes or FIVE_CLASSES
    if strangers := [name for name in chosen if name not in FIVE_CLASSES]:
        raise unknown("class", strangers[0], FIVE_CLASSES)
    if ties not in ("whole", "common"):
        raise unknown("kind of ties", ties, ["whole", "common"])
    checked_count(options.get("min_states", 2), "`min_states`", least=2)
    drawn = sketches(**options)
    if set(chosen) != {"model"} and (any(options.get("horizons", ())) or 1 in options.get("discounts", DISCOUNTS)):
        raise InputError('Only "model" can be planted under a horizon or at discount 1; it is in every class.')
    if not isinstance(epsilon, Real) or not 0 <= epsilon < np.inf:
        raise InputError(f"`epsilon` is {epsilon!r}; give a number from 0 up.")
    if not epsilon:
        return st.builds(partial(_plant, ties), st.sampled_from(chosen), drawn)
    # As many are drawn for every size, so that a state can come or go without disturbing the other arguments.
    halves = whole_numbers((2, options.get("max_states", 5) + 2, options.get("max_actions", 3)), 0, 2)
    return st.builds(partial(_plant_within, ties, epsilon), st.sampled_from(chosen), drawn, halves)


def merging_labels(blocks: Ints) -> Ints:
    """Labels numbered from 0, with fewer blocks than states."""
    labels = np.unique(blocks, return_inverse=True)[1]
    return np.asarray(labels % max(len(blocks) - 1, 1))


def rewards_for(v: Ints, gaps: Ints, moves: Floats, discount: float) -> Floats:
    """The rewards under which V* is `v`, and each action falls short of it by its gap."""
    return np.asarray(v[:, None] - gaps - discount * moves @ v)


def _plant(ties: Ties, scheme: str, sketch: Sketch) -> Planted:
    labels = merging_labels(sketch.block)
    leader = (labels[:, None] == labels).argmax(axis=1)
    if scheme in ("model", "q_pi"):
        parts = _bisimilar_moves(sketch, labels, leader), sketch.reward[leader], sketch.legal[leader]
        return Planted(sketch.model(*parts), labels) if scheme == "model" else _with_sinks(sketch, labels, *parts)
    # The sketch's rewards serve as gaps: a state's best actions have none.
    offered = np.where(sketch.legal, sketch.reward, -9)
    gaps = (np.minimum(offered.max(axis=1, keepdims=True) - offered, 4) + 1) // 2
    best = gaps[leader] == 0
    if scheme == "q_star":
        gaps, legal = gaps[leader], sketch.legal[leader]
    else:
        if ties == "common":
            best &= best.cumsum(axis=1) == best.sum(axis=1, keepdims=True)
        gaps, legal = np.where(best, 0, sketch.reward % 3 + (ties == "whole")), sketch.legal | best
    moves, v = sketch.moves(), sketch.value if scheme == "pi_star" else sketch.value[leader]
    return Planted(sketch.model(moves, rewards_for(v, gaps, moves, sketch.discount), legal), labels)


def _plant_within(ties: Ties, epsilon: float, scheme: str, sketch: Sketch, halves: Ints) -> Planted:
    mdp, labels = _plant(ties, scheme, sketch)
    raised, strayed = epsilon * halves[:, : mdp.n_states, : mdp.n_actions] / 2
    moves = oracles.moves(mdp)
    if scheme == "model":  # Moving half of ε from each of two distributions leaves them within ε in L1.
        share, elsewhere = np.minimum(strayed / 2, 1)[..., None], np.eye(mdp.n_states)[sketch.value % mdp.n_states]
        moves, rewards = (1 - share) * moves + share * elsewhere[:, None], mdp.rewards + raised
    elif scheme == "q_pi":
        rewards = mdp.rewards + (1 - mdp.discount) * raised
    else:
        q = oracles.optimal_q(mdp)[0]
        v = q.max(axis=1, keepdims=True)
        q = v - (v - q) * epsilon / 2 + raised  # With gaps near ε, the states of a block can prefer different actions.
        rewards = np.where(mdp.available, q - mdp.discount * moves @ q.max(axis=1), 0).round(10)
    return Planted(sketch.model(moves, rewards, mdp.available), labels)


def _bisimilar_moves(sketch: Sketch, labels: Ints, leader: Ints) -> Floats:
    members, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)

    def some_member(successors: Ints) -> Ints:
        block = labels[successors[leader]]
        return np.asarray(members[(sizes.cumsum() - sizes)[block] + successors % sizes[block]])

    first, second = some_member(sketch.first), some_member(sketch.second)
    return replace(
        sketch, first=first, second=second, probability=sketch.probability[leader], ending=sketch.ending[leader]
    ).moves()


def _with_sinks(sketch: Sketch, labels: Ints, moves: Floats, rewards: Ints, legal: Bools) -> Planted:
    n_states, n_actions = rewards.shape
    worth, sink = np.array([0, 4]), (sketch.value[:, None] + sketch.reward) % 2
    table = np.zeros((n_states + 2, n_actions, n_states + 2))
    table[:n_states] = np.dstack([moves, np.eye(2)[sink]]) / 2
    table[n_states:, :, n_states:] = np.eye(2)[:, None]
    staying = np.outer((1 - sketch.discount) * worth, np.ones(n_actions))
    pays = np.vstack([rewards - sketch.discount * worth[sink] / 2, staying])
    offered = np.vstack([legal, np.eye(1, n_actions, dtype=bool).repeat(2, axis=0) | legal.all()])
    return Planted(sketch.model(table, pays, offered), np.append(labels, labels.max() + np.array([1, 2])))
