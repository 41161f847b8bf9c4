"""Gymnasium environments that have a transition table `P`, and such tables on their own.

States and actions keep Gymnasium's numbers. Termination belongs to the transition, not to the state entered. A time
limit truncates episodes but is no part of the task, so it sets no horizon unless it is asked for as an option.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from abstraction import InputError, Model
from abstraction.runtime import Records, pd, records
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.readers.gym_behaviour import check_step, start_of
from domains.readers.successors import feature_table

if TYPE_CHECKING:
    from domains.readers.minigrid import MiniGrid

TAXI_FEATURES = {"row": range(5), "column": range(5), "passenger": range(5), "destination": range(4)}
TAXI_ACTIONS = ("south", "north", "east", "west", "pickup", "dropoff")

_ACTIONS = {
    "TaxiEnv": TAXI_ACTIONS,
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
}


def from_gymnasium(
    env: Any, /, discount: float = DEFAULT_DISCOUNT, horizon: int | None = None, **options: Any
) -> Model:
    """Read an environment, or an id with `options` for `gymnasium.make`, or a bare table `P`.

    States and actions keep Gymnasium's order. Taxi's features are `row`, `column`, `passenger` and `destination`, and
    FrozenLake and CliffWalking have `row` and `column`. Only the option `max_episode_steps` sets a horizon.

    A `reset` of your own is called 20,000 times on a copy. Unless the results agree with `initial_state_distrib` or are
    uniform, their shares are the start, each with a standard error under 0.004.

    Returns:
        The `MDP` of the table, which starts as `reset` does; a bare table starts anywhere. A MiniGrid environment gives
        the model of its layout.

    Example:
        >>> from_gymnasium({0: {0: [(0.5, 0, 1, False), (0.5, 0, 0, True)]}}, discount=1)
        MDP(1 states, 1 actions, discount=1)
    """
    if options and not isinstance(env, str):
        raise InputError(f"The option {min(options)} needs an environment's id; this environment is already made.")
    horizon = (
        options.get("max_episode_steps") if horizon is None and options.get("max_episode_steps") != -1 else horizon
    )
    if isinstance(env, Mapping | list | tuple):
        states, actions, outcomes = _read_table(env, None, None, "The table P")
        return from_outcomes(outcomes, feature_table(states), actions, discount, None, horizon)
    if isinstance(env, str) and is_minigrid(env):
        return _minigrid().from_id(env, options).replace(discount=discount, horizon=horizon)
    core = _holder(make_env(env, options) if isinstance(env, str) else env)
    if any(kind.__name__ == "MiniGridEnv" for kind in type(core).__mro__):
        return _minigrid().from_env(core).replace(discount=discount, horizon=horizon)
    name = type(core).__name__
    _check_switches(core, options)
    if not hasattr(core, "P"):
        raise InputError(
            f"{name} has no transition table (`env.unwrapped.P`), as Taxi, FrozenLake and CliffWalking have. Explore "
            "it with `domains.from_simulator`, or record its steps and estimate a model with `domains.read_log`."
        )
    if getattr(core, "fickle_passenger", False):
        raise InputError(
            "With fickle_passenger, Taxi's table does not describe its behaviour: the destination changes outside the "
            "table, by a flag that the state does not show. Load it without fickle_passenger."
        )
    spaces = (_members(getattr(core, space, None)) for space in ("observation_space", "action_space"))
    states, actions, outcomes = _read_table(core.P, next(spaces), next(spaces), f"{name}'s table")
    names: Sequence[Hashable] = _ACTIONS[name] if len(_ACTIONS.get(name, ())) == len(actions) else actions
    mdp = from_outcomes(outcomes, _features(core, states), names, discount, start_of(core, states), horizon)
    check_step(core, states, actions, outcomes)
    return mdp


def is_minigrid(name: str) -> bool:
    return name.rpartition(":")[2].lower().startswith(("minigrid-", "babyai-"))


def _minigrid() -> type[MiniGrid]:
    from domains.readers.minigrid import MiniGrid  # It makes its environments here, and only its users need it.

    return MiniGrid


def _members(space: Any) -> list[int] | None:
    """The values of a Discrete space."""
    if not isinstance(getattr(space, "n", None), Integral):
        return None
    first = int(getattr(space, "start", 0))
    return list(range(first, first + int(space.n)))


def _read_table(
    table: Any, states: Sequence[Any] | None, actions: Sequence[Any] | None, name: str
) -> tuple[list[Any], list[Any], Outcomes]:
    """The states, actions and outcomes of P. An action that it does not list is illegal."""

    def items(part: Any) -> Any:
        return part.items() if isinstance(part, Mapping) else enumerate(part)

    def numbered(keys: list[Any]) -> dict[Hashable, int]:
        distinct: list[Any] = list(dict.fromkeys(keys))
        are_whole = all(isinstance(key, Integral) for key in distinct)
        return {key: number for number, key in enumerate(sorted(distinct) if are_whole else distinct)}

    try:
        listed = [(s, a, outcomes) for s, choices in items(table) for a, outcomes in items(choices)]
        places = numbered([*(states or ()), *(state for state, _ in items(table))])
        moves = numbered([*(actions or ()), *(action for _, action, _ in listed)])
        rows = [
            (places[s], moves[a], p, places[s] if ended or not p else places.get(arrival, -1), reward, ended)
            for s, a, outcomes in listed
            for p, arrival, reward, ended in (each if len(each) == 4 else (*each, False) for each in outcomes)
        ]
        outcomes = Outcomes.from_rows(rows)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be read ({error!r}). For each state and action it needs "
            "P[state][action] = [(probability, next state, reward, terminated), ...]."
        ) from None
    if not rows:
        raise InputError(f"{name} has no outcomes; give at least one.")
    if (outside := outcomes.successors < 0).any():
        state = list(places)[outcomes.states[outside.argmax()]]
        raise InputError(f"{name} leads from state {state!r} to one that is not in its space; add that state.")
    # A state that is only entered as the episode ends needs no outcomes, but keeps its number.
    idle = np.setdiff1d(np.arange(len(places)), np.r_[outcomes.states, outcomes.successors])
    finals = Outcomes.from_rows([(state, 0, 1, state, 0, True) for state in idle])
    return list(places), list(moves), Outcomes.joined(outcomes, finals)


def make_env(name: str, options: dict[str, Any]) -> Any:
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


def _holder(env: Any) -> Any:
    """The environment, or the wrapper with a table of its own, inside wrappers that leave the task as it is."""
    import gymnasium
    from gymnasium import wrappers

    harmless = (
        *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker),
        *(wrappers.RecordEpisodeStatistics, wrappers.RenderCollection, wrappers.RecordVideo, wrappers.HumanRendering),
    )
    while isinstance(env, gymnasium.Wrapper) and not hasattr(env, "P"):
        if not isinstance(env, harmless):
            raise InputError(
                f"The wrapper {type(env).__name__} may change the task, and the table would not show it; "
                "pass `env.unwrapped` to read the task without it."
            )
        env = env.env
    return env


def _features(core: Any, keys: list[Any]) -> pd.DataFrame | Records:
    states, n_states = np.arange(len(keys)), len(keys)
    if keys != list(range(n_states)):
        return feature_table(keys)
    if type(core).__name__ == "TaxiEnv":
        columns = np.transpose([tuple(core.decode(state)) for state in range(n_states)])
        return records(**dict(zip(TAXI_FEATURES, columns, strict=True)))
    shape: Any = (
        (core.nrow, core.ncol) if hasattr(core, "nrow") and hasattr(core, "ncol") else getattr(core, "shape", ())
    )
    if isinstance(shape, tuple | list) and len(shape) == 2 and shape[0] * shape[1] == n_states:
        return records(row=states // shape[1], column=states % shape[1])
    return records(state=states)
