"""Features and factored models, state by state."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from abstraction import MDP, FactoredMDP
from abstraction.runtime import Ints


def projected(mdp: MDP, features: Iterable[str]) -> Ints:
    """The partition in which states that agree on these features share a block."""
    table, numbers = mdp.features, dict[tuple[Any, ...], int]()
    rows = zip([0] * mdp.n_states, *(table[name].tolist() for name in features), strict=True)
    return np.array([numbers.setdefault(row, len(numbers)) for row in rows])


@lru_cache(16)
def listed_by_hand(model: FactoredMDP) -> MDP:
    """The table of a model from the strategies: each feature has one rule per action, and all parts are tables."""
    parts = model.arguments
    names = list(parts["features"])
    states = [dict(zip(names, values, strict=True)) for values in product(*parts["features"].values())]
    columns = {name: [state[name] for state in states] for name in names}
    shape = len(states), model.n_actions
    moves, rewards, legal, going_on = np.ones((*shape, len(states))), np.zeros(shape), np.ones(shape), np.ones(shape)
    for (s, state), (a, action) in product(enumerate(states), enumerate(model.actions)):
        for rule, probabilities in _entries(parts["rules"], state, action):
            moves[s, a] *= [probabilities.get(value, 0) for value in columns[rule.writes]]
        rewards[s, a] = sum(value for _, value in _entries(parts["rewards"], state, action))
        legal[s, a] = all(value for _, value in _entries(parts["available"], state, action))
        for _, probability in _entries(parts["ends"], state, action):
            going_on[s, a] *= 1 - probability
    moves *= going_on[:, :, None]
    return MDP(moves, rewards, model.discount, columns, model.actions, legal > 0, 1 - going_on, horizon=model.horizon)


def _entries(parts: Iterable[Any], state: dict[str, Any], action: object) -> Iterable[tuple[Any, Any]]:
    """Each rule or term that applies to the action, with its table's entry for the state."""
    for part in parts:
        if part.actions is None or action in part.actions:
            key, table = tuple(state[name] for name in part.parents), dict[Any, Any](part.function)
            yield part, table[key[0] if len(key) == 1 else key]
