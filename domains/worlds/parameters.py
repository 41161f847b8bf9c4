"""Checks of the worlds' parameters, made before any memory is taken."""

import numpy as np

from abstraction import InputError
from abstraction.runtime import checked_count, limits

FEATURES = limits.Limit("MDP_TRANSFER_MAX_WORLD_FEATURES", 10_000, "features")


def checked_index(index: object, name: str, count: int) -> int:
    if (number := checked_count(index, name, least=0)) >= count:
        raise InputError(f"{name} is {number}; give a whole number from 0 to {count - 1}.")
    return number


def numbered_features(prefix: str, count: object, name: str, least: int = 0) -> list[str]:
    """The names prefix1, prefix2, ... of as many features as the parameter `name` asks for."""
    FEATURES.enforce(number := checked_count(count, name, least), "This world")
    return [f"{prefix}{index + 1}" for index in range(number)]


def generator(seed: object) -> np.random.Generator:
    return np.random.default_rng(checked_count(seed, "seed", least=0))


def check_table_size(n_states: int, outcomes_per_state: int) -> None:
    limits.STATES.enforce(n_states, "This world")
    limits.TRANSITIONS.enforce(n_states * outcomes_per_state, "This world")
