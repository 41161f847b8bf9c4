"""A model from a Python function that gives the outcomes of a step, explored breadth first from its start states."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from abstraction import MDP, InputError
from abstraction.runtime import checked_discount, checked_names, limits, pd, report
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes

EXPLORED_STATES = limits.Limit("MDP_TRANSFER_MAX_EXPLORED_STATES", 3_000_000, "states")
EXPLORED_OUTCOMES = limits.Limit("MDP_TRANSFER_MAX_EXPLORED_OUTCOMES", 50_000_000, "outcomes")
_BATCH = 20_000
_FIELDS = len(Outcomes._fields)


def from_successors(
    successors: Callable[[Any, Any], Iterable[tuple[Any, ...]] | None],
    start: Any,
    actions: Sequence[Hashable],
    discount: float = DEFAULT_DISCOUNT,
    *,
    features: Sequence[str] | None = None,
    horizon: int | None = None,
) -> MDP:
    """Returns the model over the states that can be reached from `start`, numbered as they are found.

    Args:
        successors: `successors(state, action)` gives the outcomes (probability, next state, reward), each optionally
            followed by `terminated`. It gives none where the action is illegal. States are any hashable values.
        start: One state, a list of equally likely states, or a dict from states to their probabilities.
        actions: The actions' names.
        features: Names for the parts of states that are tuples. Named tuples and frozen dataclasses have their own.
    """
    if not isinstance(actions, Iterable):
        raise InputError(f"`actions` is {actions!r}; list every action, and give no outcomes where one is illegal.")
    names, discount = checked_names(actions, "action"), checked_discount(discount)
    if not isinstance(start, Mapping):
        several = list(start) if isinstance(start, list | set | range) else [start]
        start = {state: count / len(several) for state, count in Counter(map(_checked_state, several)).items()}
    if not start or not names:
        raise InputError("There is nothing to explore; give at least one start state and one action.")
    states, outcomes = _explore(successors, list(start), names)
    if (stuck := np.bincount(outcomes.states, minlength=len(states)) == 0).any():
        raise InputError(
            f"The state {states[stuck.argmax()]!r} has no legal action, since none has outcomes. If it is final, end "
            "the steps into it with (probability, next state, reward, True)."
        )
    first = np.zeros(len(states))
    first[: len(start)] = list(start.values())
    return from_outcomes(outcomes, feature_table(states, features), names, discount, first, horizon)


def _explore(
    successors: Callable[[Any, Any], Any], states: list[Any], actions: Sequence[Any]
) -> tuple[list[Any], Outcomes]:
    numbers = {state: number for number, state in enumerate(states)}
    batches: list[Outcomes] = []
    flat: list[float] = []  # One outcome after another, since a tuple for each would set off the garbage collector.
    for number, state in enumerate(states):  # The list grows as we go.
        for choice, action in enumerate(actions):
            for outcome in _listed(successors(state, action)):
                try:
                    probability, successor, reward, ended = outcome if len(outcome) == 4 else (*outcome, False)
                    # What follows an end, or never happens, is not explored.
                    arrival = number if ended or probability == 0 else numbers.setdefault(successor, len(states))
                    flat += number, choice, float(probability), arrival, float(reward), bool(ended)
                except (TypeError, ValueError) as error:
                    raise InputError(
                        f"Action {action!r} in state {state!r} gave the outcome {outcome!r} ({error}); return a list "
                        "of (probability, next state, reward), with states that are hashable, such as tuples."
                    ) from None
                if arrival == len(states):
                    states.append(successor)
                if len(flat) == _BATCH * _FIELDS:  # Arrays take a fraction of the memory.
                    batches.append(_outcomes(flat))
                    flat.clear()
                    EXPLORED_STATES.enforce(len(states), "Exploring", "Check that the states are finitely many.")
                    EXPLORED_OUTCOMES.enforce(len(batches) * _BATCH, "Exploring")
                    report("Exploring states", number)
    return states, Outcomes.joined(*batches, _outcomes(flat))


def _outcomes(flat: list[float]) -> Outcomes:
    kinds = (np.int64, np.int64, np.float64, np.int64, np.float64, np.bool_)
    return Outcomes._make(np.array(flat[field::_FIELDS], kind) for field, kind in enumerate(kinds))


def _listed(given: Any) -> Iterable[Any]:
    if given is None:
        return ()
    return given if hasattr(given, "__iter__") else [given]


def _checked_state(state: object) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise InputError(f"The start state {state!r} is not hashable; use tuples, numbers or strings.") from None
    return state


def feature_table(states: list[Any], names: Sequence[str] | None = None) -> pd.DataFrame:
    """Returns a row per state, with a column for each part if the states are tuples or dataclasses."""
    # Column by column: a new object for each state would have the garbage collector search the whole program.
    first = states[0]
    if dataclasses.is_dataclass(first) and all(type(state) is type(first) for state in states):
        own = [field.name for field in dataclasses.fields(first)]
        parts = [[getattr(state, name) for state in states] for name in own]
    elif all(isinstance(state, tuple) and len(state) == len(first) for state in states):
        own = list(getattr(first, "_fields", None) or (f"x{part}" for part in range(len(first))))
        parts = [[state[part] for state in states] for part in range(len(own))]
    else:
        own, parts = ["state"], [states]
    if names is not None and len(checked_names(names, "feature")) != len(own):
        raise InputError(
            f"There are {len(names)} feature names, but the states share {len(own)} parts; name each part."
        )
    # A feature may not be missing, and None is a common way to say "holding nothing".
    columns = (["None" if value is None else value for value in part] for part in parts)
    return pd.DataFrame(dict(zip(names or own, columns, strict=True)))
