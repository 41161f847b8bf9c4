"""Gymnasium environments that have a transition table, `env.unwrapped.P`.

States and actions keep Gymnasium's numbers. Termination belongs to the transition, not to the state entered. A time
limit truncates episodes but is no part of the task, so it sets no horizon.
"""

import inspect
import warnings
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abstraction import MDP, InputError
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.worlds.taxi import TAXI_ACTIONS, TAXI_FEATURES

_ACTIONS = {
    "TaxiEnv": TAXI_ACTIONS,
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
}


def from_gymnasium(env: Any, /, discount: float = DEFAULT_DISCOUNT, horizon: int | None = None, **options: Any) -> MDP:
    """The model of a Gymnasium environment, given as an object, or as an id with `options` for `gymnasium.make`."""
    if options and not isinstance(env, str):
        raise InputError(f"The option {min(options)} needs an environment's id; this environment is already made.")
    core = _unwrapped(_make(env, options) if isinstance(env, str) else env)
    name = type(core).__name__
    _check_switches(core, options)
    if not hasattr(core, "P"):
        raise InputError(
            f"{name} has no transition table (`env.unwrapped.P`), as Taxi, FrozenLake and CliffWalking have. "
            "Record its steps and estimate a model with `domains.read_log`."
        )
    if getattr(core, "fickle_passenger", False):
        raise InputError(
            "With fickle_passenger, Taxi's table does not describe its behaviour: the destination changes outside the "
            "table, by a flag that the state does not show. Load it without fickle_passenger."
        )
    try:
        n_states, n_actions = int(core.observation_space.n), int(core.action_space.n)
        outcomes = Outcomes.from_rows(
            [(s, a, *outcome) for s in range(n_states) for a in range(n_actions) for outcome in core.P[s][a]]
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name}'s table cannot be read ({error!r}). It needs Discrete spaces, and for each state and action "
            "P[state][action] = [(probability, next state, reward, terminated), ...]."
        ) from None
    if (outside := ~outcomes.ended & ((outcomes.successors < 0) | (outcomes.successors >= n_states))).any():
        raise InputError(f"{name}'s table leads to state {outcomes.successors[outside][0]}, which is not in its space.")
    actions: Sequence[Hashable] = _ACTIONS.get(name, range(n_actions))
    start = getattr(core, "initial_state_distrib", None)
    return from_outcomes(outcomes, _features(core, n_states), actions, discount, start, horizon)


def _make(name: str, options: dict[str, Any]) -> Any:
    import gymnasium

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # An outdated id is an error, which says the same.
            return gymnasium.make(name, **options)
    except (gymnasium.error.Error, ImportError, LookupError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split()).partition(" was raised from")[0].rstrip(".")
        raise InputError(f"Gymnasium cannot make {name!r}: {cause}. Check its name and options.") from None


def _check_switches(core: Any, options: dict[str, Any]) -> None:
    """Python takes any text as true, so is_slippery=no would give a slippery lake."""
    for key, parameter in inspect.signature(type(core)).parameters.items():
        if isinstance(parameter.default, bool) and options.get(key, False) not in (False, True):
            raise InputError(f"{key} is {options[key]!r}; give true or false.")


def _unwrapped(env: Any) -> Any:
    """The environment inside wrappers that leave the task as it is."""
    import gymnasium
    from gymnasium import wrappers

    harmless = (
        *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker),
        *(wrappers.RecordEpisodeStatistics, wrappers.RenderCollection, wrappers.RecordVideo, wrappers.HumanRendering),
    )
    while isinstance(env, gymnasium.Wrapper):
        if not isinstance(env, harmless):
            raise InputError(
                f"The wrapper {type(env).__name__} may change the task, and the table would not show it; "
                "pass `env.unwrapped` to read the task without it."
            )
        env = env.env
    return env


def _features(core: Any, n_states: int) -> pd.DataFrame:
    states = np.arange(n_states)
    if type(core).__name__ == "TaxiEnv":
        return pd.DataFrame([tuple(core.decode(state)) for state in range(n_states)], columns=list(TAXI_FEATURES))
    shape: Any = (
        (core.nrow, core.ncol) if hasattr(core, "nrow") and hasattr(core, "ncol") else getattr(core, "shape", ())
    )
    if len(shape) == 2 and shape[0] * shape[1] == n_states:
        return pd.DataFrame({"row": states // shape[1], "column": states % shape[1]})
    return pd.DataFrame({"state": states})
