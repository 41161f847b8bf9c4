"""The model of any environment whose state can be read and restored, found by trying each action in each state."""

import copy
import inspect
import pickle
import random
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from abstraction import MDP, InputError
from abstraction.runtime import checked_count
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.readers.minigrid_objects import state_of as grid_state
from domains.readers.successors import from_successors

_REPEATED_STEPS = 20_000  # So many first steps are taken twice, to notice a source of randomness that we cannot watch.
_CHECKED_STEPS = 2_000
_RESETS_PER_SAMPLE = 20
_FORGOTTEN = (
    "goes otherwise from a restored state; let get_state and set_state cover all that the environment remembers"
)

_EXPLORED = WeakKeyDictionary[Any, tuple[Callable[..., Any], tuple[str, ...]]]()

_Outcome = tuple[Hashable, float, bool]


def from_simulator(
    env: Any,
    get_state: Callable[..., Any],
    set_state: Callable[..., Any],
    discount: float = DEFAULT_DISCOUNT,
    *,
    features: Sequence[str] | None = None,
    actions: Sequence[Hashable] | None = None,
    horizon: int | None = None,
    samples: int = 200,
    seed: int = 0,
) -> MDP:
    """Explore an environment breadth first, from the states that its `reset` gives. It is left in one of them.

    A deterministic environment gives its exact model. For a random one each action is tried `samples` times in each
    state, and a warning says that the model is an estimate. A time limit sets no horizon.

    A state that leaves something out is detected only in a deterministic environment. States are numbered as they are
    found, so give a result's `act` the features from `state_of`, and not a bare observation.

    Args:
        env: An environment with Gymnasium's `reset` and `step`, and a Discrete `action_space`.
        get_state: `get_state(env)` gives all that the future depends on: a number, text, or a tuple, list, array or
            dict of them. The parts become features. A bound method, which takes no `env`, will do too.
        set_state: `set_state(env, state)` restores it.
        discount: The model's discount.
        features: Names for the parts of a state. A dict or a named tuple has its own.
        actions: Names for the actions, in order. By default their numbers.
        horizon: The number of steps in an episode, or None for no limit.
        samples: How often each action is tried in each state, if the environment is random.
        seed: Seeds the first `reset`.

    Returns:
        The table over the states that were found.

    Example:
        >>> import gymnasium
        >>> lake = gymnasium.make("FrozenLake-v1", is_slippery=False).unwrapped
        >>> from_simulator(lake, lambda env: env.s, lambda env, s: setattr(env, "s", s))
        MDP(11 states, 4 actions, discount=0.95)
    """
    simulator = _Simulator(env, get_state, set_state, checked_count(seed, "The seed", least=0))
    names = simulator.actions if actions is None else tuple(actions)
    if len(names) != len(simulator.actions):
        raise InputError(f"There are {len(names)} action names for {len(simulator.actions)} actions; give one each.")
    numbers, samples = dict(zip(names, simulator.actions, strict=True)), checked_count(samples, "`samples`")
    start = simulator.start_distribution(samples)

    def explored(outcomes: Callable[[Hashable, int], list[tuple[Any, ...]]]) -> MDP:
        def successors(state: Hashable, action: Hashable) -> list[tuple[Any, ...]]:
            return outcomes(state, numbers[action])

        return from_successors(
            successors, start, names, discount, features=features or simulator.names, horizon=horizon
        )

    try:
        mdp = explored(simulator.only_outcome)
        simulator.require_no_draw()
        if not simulator.agrees_with_episodes():
            raise _IsRandom
    except _IsRandom:
        if len(start) == 1:
            simulator.rule_out_memory()
        simulator.reset()
        mdp = explored(lambda state, action: simulator.sampled_outcomes(state, action, samples))
        if not simulator.has_varied and not simulator.agrees_with_episodes():
            raise InputError(f"A step {_FORGOTTEN}, or raise `samples` if it is seldom random.") from None
    estimated = [f"its steps from {samples:,} samples each"] * simulator.has_varied
    estimated += [f"its start from {samples * _RESETS_PER_SAMPLE:,} resets"] * (len(start) > 1)
    if estimated:
        warnings.warn(f"The simulator is random, so the model estimates {' and '.join(estimated)}.", stacklevel=2)
    simulator.reset()
    with suppress(TypeError):  # Not every object can be referred to weakly.
        _EXPLORED[getattr(env, "unwrapped", env)] = get_state, mdp.feature_names
    return mdp


def state_of(env: Any) -> dict[str, Any]:
    """Returns the features of a live environment's present state, for a result's `act`.

    The environment is MiniGrid's, or one that `from_simulator` has explored.
    """
    core = getattr(env, "unwrapped", env)
    if not isinstance(core, Hashable) or core not in _EXPLORED:
        return grid_state(env)
    get_state, names = _EXPLORED[core]
    state: Any = _hashable(_given_env(get_state, env, "get_state")())
    is_whole = not isinstance(state, tuple) or len(state) != len(names)
    return dict(zip(names, (state,) if is_whole else state, strict=True))


class _IsRandom(Exception):
    """A step drew a random number, or gave two outcomes."""


class _Simulator:
    """An environment seen through hashable states."""

    def __init__(self, env: Any, get_state: Callable[..., Any], set_state: Callable[..., Any], seed: int) -> None:
        space = getattr(env, "action_space", None)
        if space is None or not hasattr(space, "n") or getattr(space, "shape", None):
            raise InputError(f"The action space is {space!r}; give an environment with Discrete actions.")
        first = int(getattr(space, "start", 0))
        self.env, self.actions = env, tuple(range(first, first + int(space.n)))
        self._get, self._set = _given_env(get_state, env, "get_state"), _given_env(set_state, env, "set_state", None)
        self._originals: dict[Hashable, Any] = {}
        self._steps, self._seed, self.has_varied = 0, seed, False
        env.reset(seed=seed)
        state = self._get()
        self.names = list(map(str, state)) if isinstance(state, Mapping) else None
        self._generators = list(_generators(env))
        self._draws = self._generator_states()

    def reset(self) -> Hashable:
        self.env.reset()
        self._draws = self._generator_states()
        return self._state()

    def start_distribution(self, samples: int) -> dict[Hashable, float]:
        seen = Counter([self._state(), *(self.reset() for _ in range(samples - 1))])
        if len(seen) > 1:
            seen.update(self.reset() for _ in range(samples * (_RESETS_PER_SAMPLE - 1)))
        return {state: count / seen.total() for state, count in seen.items()}

    def only_outcome(self, state: Hashable, action: int) -> list[tuple[Any, ...]]:
        outcome = self._try(state, action, watch=True)
        self._steps += 1
        if self._steps <= _REPEATED_STEPS and self._try(state, action, watch=True) != outcome:
            raise _IsRandom
        if self._steps % 500 == 0:
            self.require_no_draw()
        return [(1.0, *outcome)]

    def sampled_outcomes(self, state: Hashable, action: int, samples: int) -> list[tuple[Any, ...]]:
        self._restore(state, verify=True)
        seen = Counter(self._try(state, action) for _ in range(samples))
        self.has_varied |= len(seen) > 1
        return [(count / samples, *outcome) for outcome, count in seen.items()]

    def require_no_draw(self) -> None:
        if self._generator_states() != self._draws:
            raise _IsRandom

    def agrees_with_episodes(self) -> bool:
        """Whether each step of some real episodes goes the same way again from its restored state."""
        taken = self._episodes()
        shuffled = (taken[number] for number in np.random.default_rng(0).permutation(len(taken)))
        return all(self._try(state, action) == outcome for state, action, outcome in shuffled)

    def rule_out_memory(self) -> None:
        """Outcomes that differ are not random if no generator moved and real episodes repeat themselves."""
        if self._generator_states() == self._draws and self._episodes() == self._episodes():
            raise InputError(f"Episodes repeat themselves, but a step {_FORGOTTEN}.")

    def _episodes(self) -> list[tuple[Hashable, int, _Outcome]]:
        """Random steps, the same at every call, with nothing restored."""
        rng, state, taken = np.random.default_rng(self._seed), self.reset(), []
        for action in rng.choice(self.actions, _CHECKED_STEPS).tolist():
            outcome = self._step(action)
            taken.append((state, action, outcome))
            state = self.reset() if outcome[2] or rng.random() < 0.005 else outcome[0]
        self.reset()
        return taken

    def _try(self, state: Hashable, action: int, watch: bool = False) -> _Outcome:
        self._restore(state, verify=watch and self._steps < _CHECKED_STEPS)
        outcome = self._step(action)
        if outcome[2]:  # Many environments remember that they have ended.
            if watch:
                self.require_no_draw()
            self.reset()
        return outcome

    def _restore(self, state: Hashable, verify: bool) -> None:
        self._set(copy.deepcopy(self._originals[state]) if state in self._originals else state)
        if verify and self._state() != state:
            raise InputError(f"After set_state with {state!r}, get_state gives {self._state()!r}; make them agree.")

    def _step(self, action: int) -> _Outcome:
        _, reward, terminated, *_ = self.env.step(action)
        return None if terminated else self._state(), float(reward), bool(terminated)

    def _state(self) -> Hashable:
        state = self._get()
        with suppress(TypeError):
            hash(state)
            return state  # type: ignore[no-any-return]
        key = _hashable(state)
        if key not in self._originals:
            self._originals[key] = copy.deepcopy(state)
        return key

    def _generator_states(self) -> list[Any]:
        return [read() for read in self._generators]


def _hashable(state: Any) -> Hashable:
    if isinstance(state, np.ndarray):
        state = state.tolist()
    if isinstance(state, Mapping):
        state = list(state.values())
    if isinstance(state, list | tuple):
        return tuple(map(_hashable, state))
    if isinstance(state, set):
        return frozenset(state)
    if not isinstance(state, Hashable):
        raise InputError(f"A state holds a {type(state).__name__}; give numbers or text, in tuples, lists or dicts.")
    return state


def _given_env(function: Callable[..., Any], env: Any, name: str, *others: Any) -> Callable[..., Any]:
    """`function`, with `env` as its first argument if it takes one."""
    for first in ((env,), ()):
        with suppress(TypeError):
            inspect.signature(function).bind(*first, *others)
            return partial(function, *first)
    raise InputError(f"`{name}` must be a function of {'(env, state)' if others else '(env)'}.")


def _generators(env: Any) -> Iterator[Callable[[], Any]]:
    """Ways to read the state of the global random generators, and of those that `env` or its wrappers hold."""
    held: list[Any] = [np.random.get_bit_generator()]  # type: ignore[attr-defined]
    yield random.getstate
    while env is not None:
        held += vars(env).values()
        env = vars(env).get("env")
    for value in held:
        if isinstance(value, random.Random):
            yield value.getstate
        elif isinstance(value, np.random.Generator | np.random.RandomState | np.random.BitGenerator):
            yield partial(pickle.dumps, value)
