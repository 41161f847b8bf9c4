"""What an environment's table does not say: where `reset` starts, and whether `step` keeps to the table.

Both are found on a copy, so the user's environment stays as it is. Gymnasium's own methods are known to keep to it.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from abstraction import InputError
from abstraction.runtime import Floats, as_floats
from abstraction.tabular import Outcomes

_RESETS = 20_000
_STEPS = 5_000
_LONGEST_EPISODE = 200
_DEVIATIONS = 5  # So many standard errors are not chance.
_REMEDY = (
    "Explore its steps with `domains.from_simulator(env, get_state, set_state)`, or pass `env.P` to read the table as "
    "it is."
)


def start_of(env: Any, states: Sequence[Hashable]) -> Floats | None:
    """The distribution of `reset`: the declared one or a uniform one if resets agree with it, or else their shares."""
    declared: Any = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if not (owners := _owners(env, "reset")) or (declared is not None and _is_gymnasiums(owners[0])):
        return None if declared is None else as_floats(declared, "initial_state_distrib")
    own, numbers = _copied(env), {state: number for number, state in enumerate(states)}
    seen = Counter(_reset(own, seed=None if draw else 0) for draw in range(_RESETS))
    if strangers := [state for state in seen if state not in numbers]:
        raise InputError(f"{type(env).__name__}.reset gave {strangers[0]!r}, which is no state of its table. {_REMEDY}")
    shares = np.bincount([numbers[state] for state in seen], list(seen.values()), len(states)) / _RESETS
    candidates = [np.full(len(states), 1 / len(states)), (shares > 0) / len(seen)]
    for exact in [np.asarray(declared, float)] * (np.shape(declared) == shares.shape) + candidates:
        # Pearson's statistic has a degree of freedom for each possible state but one.
        possible, freedom = exact > 0, (exact > 0).sum() - 1
        statistic = _RESETS * ((shares - exact)[possible] ** 2 / exact[possible]).sum()
        if not shares[~possible].any() and statistic <= freedom + _DEVIATIONS * np.sqrt(2 * freedom):
            return exact
    return shares


def check_step(env: Any, states: Sequence[Hashable], actions: Sequence[Hashable], outcomes: Outcomes) -> None:
    """Refuse an environment that overrides an inherited `step`, or whose random steps contradict its table."""
    name, owners = type(env).__name__, _owners(env, "step")
    builders = [kind for kind in owners[1:] if "P" in vars(kind) or "__init__" in vars(kind) or _is_gymnasiums(kind)]
    if builders or "step" in vars(env):
        raise InputError(f"{name} overrides `step`, so the table that it inherits may not describe it. {_REMEDY}")
    # A wrapper's own table may be that of binned observations, which steps cannot be held to.
    if not owners or _is_gymnasiums(owners[0]) or not _owners(env, "reset") or hasattr(env, "env"):
        return
    with suppress(NotImplementedError):
        for (state, action), seen in _walk(_copied(env), states, actions, outcomes).items():
            if problem := _contradiction(
                seen, outcomes.take((outcomes.states == state) & (outcomes.actions == action))
            ):
                place = f"action {actions[action]!r} in state {states[state]!r}"
                raise InputError(f"{name}.step does not keep to its table: {place} {problem}. {_REMEDY}")


def _walk(
    env: Any, states: Sequence[Hashable], actions: Sequence[Hashable], outcomes: Outcomes
) -> dict[tuple[int, int], list[tuple[int, float]]]:
    """The arrivals and rewards of random legal steps, by pair. An end is the arrival −1, and no state −2."""
    numbers, rng = {state: number for number, state in enumerate(states)}, np.random.default_rng(1)
    legal = np.zeros((len(states), len(actions)), bool)
    legal[outcomes.states, outcomes.actions] = True
    seen, state = defaultdict(list), numbers[_reset(env, seed=0)]
    for count in range(1, _STEPS):
        action = int(rng.choice(np.flatnonzero(legal[state])))
        observation, reward, ended, *rest = env.step(actions[action])
        arrival = -1 if ended else numbers.get(_key(observation), -2)
        seen[state, action].append((arrival, float(reward)))
        is_over = arrival < 0 or (len(rest) > 1 and rest[0]) or count % _LONGEST_EPISODE == 0
        state = numbers.get(_reset(env), 0) if is_over else arrival
    return seen


def _contradiction(seen: list[tuple[int, float]], listed: Outcomes) -> str | None:
    arrivals, rewards = np.array(seen).T
    places, weights = np.where(listed.ended, -1, listed.successors), listed.probabilities / listed.probabilities.sum()
    for place in np.union1d(places, arrivals):
        expected, observed = weights[places == place].sum(), np.mean(arrivals == place)
        # Bernstein's inequality, which also holds for rare outcomes.
        excess, variance = len(seen) * abs(observed - expected), len(seen) * expected * (1 - expected)
        if (observed and not expected) or excess**2 > (_DEVIATIONS + 1) ** 2 * (variance + excess / 3) + 1e-9:
            event = "ended" if place == -1 else "led to one state"
            return f"{event} in {observed:.0%} of {len(seen)} steps, where the table has {expected:.0%}"
    # The table may hold the mean of a random reward, so only a steady difference counts.
    gaps = rewards[:, None] - listed.rewards + np.where(arrivals[:, None] == places, 0, np.inf)
    gaps = gaps[np.arange(len(seen)), np.abs(gaps).argmin(axis=1)]
    noise = _DEVIATIONS * gaps.std() / np.sqrt(len(seen)) + 1e-6 * np.abs(rewards).max()
    if len(seen) >= 30 and abs(gaps.mean()) > noise:
        return f"paid {gaps.mean():+.4g} beside the table's reward"
    return None


def _owners(env: Any, method: str) -> list[type]:
    """The classes that define a method, from the one whose definition counts. Gymnasium's bases only pass it on."""
    kinds = [kind for kind in type(env).__mro__ if method in vars(kind)]
    passes_on = hasattr(env, "env") and method == "reset"
    return [kind for kind in kinds if passes_on or kind.__module__ not in ("gymnasium.core", "gym.core")]


def _is_gymnasiums(kind: type) -> bool:
    return kind.__module__.startswith(("gymnasium.envs.", "gym.envs."))


def _copied(env: Any) -> Any:
    core = getattr(env, "unwrapped", env)
    shared = [env.P, *(getattr(core, name, None) for name in ("window", "window_surface", "clock"))]
    try:
        own = copy.deepcopy(env, {id(part): part for part in shared})
    except (TypeError, copy.Error) as error:
        raise InputError(f"{type(env).__name__} cannot be copied to try its `reset` ({error}). {_REMEDY}") from None
    vars(getattr(own, "unwrapped", own))["render_mode"] = None
    return own


def _reset(env: Any, seed: int | None = None) -> Hashable:
    try:
        result = env.reset() if seed is None else env.reset(seed=seed)
    except TypeError:  # The older interface takes no seed.
        result = env.reset()
    return _key(result[0] if isinstance(result, tuple) and isinstance(result[-1], dict) else result)


def _key(observation: Any) -> Hashable:
    """An observation as a key of the table."""
    if isinstance(observation, np.ndarray):
        return observation.item() if observation.size == 1 else tuple(observation.ravel().tolist())
    return observation if isinstance(observation, Hashable) else repr(observation)
