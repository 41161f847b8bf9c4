"""Steps of uniformly random actions in a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abstraction.blocks import by_features, first_members
from abstraction.core import Model
from abstraction.learning.estimation.counting import checked_flags, estimate_model
from abstraction.learning.estimation.estimate import Estimate
from abstraction.runtime import Bools, InputError, Ints, add_work, checked_count, counting, report
from abstraction.tabular import DEFAULT_DISCOUNT


class Walk(NamedTuple):
    """Columns with an entry per step. Observations are arrays, and actions are numbered from 0."""

    observations: list[NDArray[Any]]
    actions: Ints
    rewards: list[float]
    arrivals: list[NDArray[Any]]
    terminated: list[bool]
    truncated: Bools


def random_walk(env: Any, n_steps: int, seed: int = 0) -> Walk:
    """Returns steps of uniformly random actions in an environment, which is reset as episodes end."""
    from gymnasium import spaces

    if not isinstance(space := getattr(env, "action_space", None), spaces.Discrete):
        raise InputError(f"The action space is {space!r}; give a Gymnasium environment with Discrete actions.")
    seed = checked_count(seed, "The seed", least=0)
    # Gymnasium seeds its generator as NumPy does, so the bare seed would tie our actions to its noise.
    actions = np.random.default_rng([seed, 1]).integers(int(space.n), size=n_steps)
    before, after, rewards, ended, cut = [], [], [], [], []
    observation = as_array(env.reset(seed=seed)[0])
    for step, action in enumerate(actions.tolist()):
        arrival, reward, terminated, truncated, _ = env.step(action + int(space.start))
        before.append(observation)
        after.append(as_array(arrival))
        rewards.append(reward)
        ended.append(terminated)
        cut.append(truncated)
        observation = as_array(env.reset()[0]) if terminated or truncated else after[-1]
        report("Collecting experience", step, n_steps)
    return Walk(before, actions, rewards, after, ended, checked_flags(cut, "truncated"))


def as_array(observation: Any) -> NDArray[Any]:
    """Returns a copy of one observation. Gymnasium's Dict and Tuple observations are laid end to end, keys in order."""
    if isinstance(observation, dict):
        observation = tuple(observation[key] for key in sorted(observation))
    if isinstance(observation, tuple):
        return np.concatenate([as_array(part).ravel() for part in observation])
    return np.array(observation)


def estimate_environment(
    env: Any, steps: int, *, discount: float | None = None, bins: int | Mapping[str, int] | None = None, seed: int = 0
) -> Estimate:
    """Returns the estimate from `steps` random steps in a Gymnasium environment, with `bins` as for `domains.read_log`.

    The features are the parts of an observation, named by a Dict's keys or else "observation0" and so on. An
    environment of `domains.as_env` gives its model's features, actions and discount; others have the discount 0.95.

    Example:
        >>> import gymnasium
        >>> estimate_environment(gymnasium.make("Blackjack-v1"), 100).feature_names
        ('observation0', 'observation1', 'observation2')
    """
    with counting() as work:
        walk = random_walk(env, checked_count(steps, "`steps`"), seed)
    add_work(steps=-work.steps)  # Whoever uses the estimate pays for its steps.
    seen = np.array([observation.ravel() for observation in (*walk.observations, *walk.arrivals)])
    model, names = getattr(env.unwrapped, "model", None), None
    if isinstance(model, Model) and env.observation_space is env.unwrapped.observation_space:
        table, names = _model_features(model, seen), model.actions
        discount = model.discount if discount is None else discount
    else:
        table = pd.DataFrame(seen, columns=list(observation_parts(env.observation_space.sample()).values()))
    left = np.r_[np.ones(steps, bool), ~np.array(walk.terminated, bool)]  # What follows an end is no state.
    numbers = np.zeros(2 * steps, np.int64)
    numbers[left] = labels = by_features(table := table[left])
    return estimate_model(
        *(numbers[:steps], walk.actions, walk.rewards, numbers[steps:], walk.terminated),
        discount=DEFAULT_DISCOUNT if discount is None else discount,
        features=table.iloc[first_members(labels)],
        action_names=names or range(first := int(env.action_space.start), first + int(env.action_space.n)),
        truncated=walk.truncated,
    ).binned(bins)


def _model_features(model: Model, seen: Ints) -> pd.DataFrame:
    """Such an environment shows a state's number, or the position of each feature's value."""
    if (values := model.feature_values) is None:
        return model.states(seen[:, 0])
    return pd.DataFrame({name: pd.Index(values[name])[places] for name, places in zip(values, seen.T, strict=True)})


def observation_parts(observation: Any, name: str = "") -> dict[tuple[Any, ...], str]:
    """Returns the keys that lead to each entry of `as_array`, and its name as a feature, as in `domains.read_log`."""
    if isinstance(observation, dict):
        parts = [(key, f"{name}_{key}" if name else str(key)) for key in sorted(observation)]
    elif isinstance(observation, tuple):
        parts = [(number, f"{name or 'observation'}{number}") for number in range(len(observation))]
    else:
        places = enumerate(np.ndindex(np.shape(observation)))
        return {place: f"{name or 'observation'}{n if np.size(observation) > 1 else ''}" for n, place in places}
    return {
        (key, *path): own for key, label in parts for path, own in observation_parts(observation[key], label).items()
    }
