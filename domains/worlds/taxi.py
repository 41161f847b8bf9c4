"""Dietterich's Taxi, with Gymnasium's rules and numbering, as a factored model."""

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.readers.gym import TAXI_ACTIONS, TAXI_FEATURES
from domains.worlds.distractors import distractor_parts

_ABOARD, _NO_STAND = 4, -1
_STANDS = np.full((5, 5), _NO_STAND)
_STANDS[[0, 0, 4, 4], [0, 4, 0, 3]] = range(4)
_WALL_TO_EAST = np.zeros((5, 5), bool)
_WALL_TO_EAST[:, 4] = _WALL_TO_EAST[:2, 1] = _WALL_TO_EAST[3:, 0] = _WALL_TO_EAST[3:, 2] = True
_WALL_TO_WEST = np.roll(_WALL_TO_EAST, 1, axis=1)


def taxi(distractors: int = 0) -> FactoredMDP:
    """Taxi as a factored model, with binary distractors.

    The map, rules and numbering are those of Gymnasium's Taxi-v4, and so are the values. But the features start
    independently, so the passenger may start at the destination, which Gymnasium excludes.

    Returns:
        A model with the features `row`, `column`, `passenger` (a stand from 0 to 3, or 4 aboard) and `destination`.
    """
    noise, noise_rules = distractor_parts(distractors)
    everything = list(TAXI_FEATURES)
    cell, scene = everything[:2], everything[:3]
    return FactoredMDP(
        features={**TAXI_FEATURES, **noise},
        actions=TAXI_ACTIONS,
        rules=[
            Rule("row", ["row"], lambda row: np.minimum(row + 1, 4), actions=["south"]),
            Rule("row", ["row"], lambda row: np.maximum(row - 1, 0), actions=["north"]),
            Rule("column", cell, lambda row, column: column + ~_WALL_TO_EAST[row, column], actions=["east"]),
            Rule("column", cell, lambda row, column: column - ~_WALL_TO_WEST[row, column], actions=["west"]),
            Rule("passenger", scene, _after_pickup, actions=["pickup"]),
            Rule("passenger", scene, _after_dropoff, actions=["dropoff"]),
            *noise_rules,
        ],
        rewards=[
            Term([], -1.0, actions=TAXI_ACTIONS[:4]),
            Term(scene, lambda *values: np.where(_can_board(*values), -1.0, -10.0), actions=["pickup"]),
            Term(everything, _dropoff_reward, actions=["dropoff"]),
        ],
        ends=[Term(everything, lambda *values: 1.0 * _delivers(*values), actions=["dropoff"])],
        start={"passenger": dict.fromkeys(range(4), 0.25)},
        discount=DEFAULT_DISCOUNT,
    )


def _can_board(row: Ints, column: Ints, passenger: Ints) -> Bools:
    return np.asarray(_STANDS[row, column] == passenger)


def _can_leave(row: Ints, column: Ints, passenger: Ints) -> Bools:
    return np.asarray((passenger == _ABOARD) & (_STANDS[row, column] != _NO_STAND))


def _delivers(row: Ints, column: Ints, passenger: Ints, destination: Ints) -> Bools:
    return np.asarray((passenger == _ABOARD) & (_STANDS[row, column] == destination))


def _after_pickup(row: Ints, column: Ints, passenger: Ints) -> Ints:
    return np.where(_can_board(row, column, passenger), _ABOARD, passenger)


def _after_dropoff(row: Ints, column: Ints, passenger: Ints) -> Ints:
    return np.where(_can_leave(row, column, passenger), _STANDS[row, column], passenger)


def _dropoff_reward(row: Ints, column: Ints, passenger: Ints, destination: Ints) -> Floats:
    elsewhere = np.where(_can_leave(row, column, passenger), -1.0, -10.0)
    return np.where(_delivers(row, column, passenger, destination), 20.0, elsewhere)
