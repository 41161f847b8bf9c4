"""A MiniGrid layout as a model. It needs the "minigrid" extra.

The moves are the environment's own. Success pays 1, and the discount stands in for MiniGrid's count of steps, which
would otherwise be part of every state. The agent sees the whole state, not MiniGrid's partial view.
"""

from __future__ import annotations

import copy
import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike

from abstraction import MDP, InputError, Model
from abstraction.core import Relations, Seed, States, Step, as_table
from abstraction.runtime import Bools, add_work, checked_count, checked_discount, checked_horizon, missing_extra, pd
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.readers.gym import make_env
from domains.readers.minigrid_objects import GridState, Objects, state_of
from domains.readers.minigrid_relations import Scenery
from domains.readers.simulator import from_simulator


class _Layout:
    """Our own copy of an environment, which always starts as it is now. Its table is explored at most once."""

    def __init__(self, env: Any) -> None:
        self.env = env = copy.deepcopy(env)
        # Drawing the agent's view would be most of a step's cost.
        env.render_mode, env.gen_obs, env._reward = None, dict, lambda: 1.0
        self.objects, self.action_space = Objects.of(env), env.action_space
        self.np_random = env.np_random  # Exploring watches it for draws.
        self.start = self.state = self.objects.state(env)
        self.actions = tuple(env.actions(number).name for number in range(int(env.action_space.n)))
        self.scenery = Scenery(env, self.objects, self.actions)

    def reset(self, seed: int | None = None) -> None:
        self.restore(self.start)

    def restore(self, state: GridState) -> None:
        self.state = state
        self.objects.restore(self.env, state)

    def step(self, action: int) -> tuple[Any, ...]:
        step: tuple[Any, ...] = self.env.step(action)
        self.state = self.objects.state(self.env)
        return step

    @cached_property
    def table(self) -> MDP:
        began, features = time.perf_counter(), self.objects.features
        mdp = from_simulator(self, lambda: self.state, self.restore, features=features, actions=self.actions)
        add_work(seconds=began - time.perf_counter())  # Loading a model is no part of what is timed.
        return mdp


class MiniGrid(Model):
    """One layout of a MiniGrid environment. It can be sampled at once, and is explored when its table is needed.

    The features are `x`, `y`, `direction` and `carrying`; for each object `key_x` and `key_y`, or the like; and for a
    door `door_state`. Walls and lava belong to the layout. Actions keep Gymnasium's numbers.
    """

    def __init__(self, layout: _Layout, discount: float = DEFAULT_DISCOUNT, horizon: int | None = None) -> None:
        self._layout, self.actions = layout, layout.actions
        self.discount, self.horizon = checked_discount(discount), checked_horizon(horizon)

    @classmethod
    def from_env(cls, env: Any) -> Self:
        """Returns the model of an environment's present layout, which starts in its present state."""
        core = env.unwrapped
        state_of(core)
        if hasattr(core, "instrs"):
            raise InputError(
                "A BabyAI mission remembers its progress outside the grid; use domains.from_simulator with a state "
                "that holds it."
            )
        return cls(_Layout(core))

    @classmethod
    def from_id(cls, name: str, options: Mapping[str, Any]) -> Self:
        """Returns the model of the layout that `reset` gives for the option `seed`, by default 0."""
        try:
            import minigrid  # noqa: F401 (It registers the environments.)
        except ImportError:
            raise missing_extra("minigrid", "Loading a MiniGrid environment") from None
        others = dict(options)
        seed = checked_count(others.pop("seed", 0), "The seed", least=0)
        env = make_env(name, others)
        env.reset(seed=seed)
        return cls.from_env(env)

    def listed(self) -> MDP:
        return self._table

    @cached_property
    def _table(self) -> MDP:
        return self._layout.table.replace(discount=self.discount, horizon=self.horizon)

    def replace(self, **changes: Any) -> Self:
        if strangers := changes.keys() - {"discount", "horizon"}:
            raise InputError(f"A MiniGrid model has no {min(strangers)!r} to replace; change its table, .listed().")
        return type(self)(self._layout, changes.get("discount", self.discount), changes.get("horizon", self.horizon))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(self._layout.objects.features)

    @property
    def feature_values(self) -> dict[str, Any]:
        return self._layout.objects.values(self._layout.env)

    def states(self, states: States | None = None) -> pd.DataFrame:
        table = None if states is None else as_table(states, self.feature_names)
        return super().states(states) if table is None else table.reset_index(drop=True)

    def relations(self, states: States) -> Relations:
        return self._layout.scenery.describe(self.states(states))

    def sample_start(self, n: int = 1, seed: Seed = None) -> pd.DataFrame:
        return pd.DataFrame([self._layout.start] * checked_count(n, "n"), columns=list(self.feature_names))

    def legal(self, states: States) -> Bools:
        return np.ones((len(self.states(states)), self.n_actions), bool)

    def is_terminal(self, states: States) -> Bools:
        return np.zeros(len(self.states(states)), bool)  # The agent can always turn.

    def step(self, states: States, actions: ArrayLike, seed: Seed = None) -> Step:
        layout, table, rows = self._layout, self.states(states), []
        layout.np_random = layout.env.np_random = np.random.default_rng(seed)
        for state, action in zip(table.itertuples(False, None), self._actions_for(actions, len(table)), strict=True):
            layout.restore(state)
            _, reward, ended, *_ = layout.step(action)
            rows.append((layout.state, reward, ended))
        add_work(steps=len(rows))
        nexts, rewards, ends = zip(*rows, strict=True) if rows else ((), (), ())
        return Step(pd.DataFrame(nexts, columns=table.columns), np.array(rewards, float), np.array(ends, bool))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (cloudpickle.dumps(self._layout), self.discount, self.horizon)  # It holds lambdas.

    def __repr__(self) -> str:
        env, horizon = self._layout.env, "" if self.horizon is None else f", horizon={self.horizon}"
        task = f"{type(env).__name__.removesuffix('Env')} {env.width}x{env.height}"
        return f"MiniGrid({task}, reward 1 on success, discount={self.discount:g} in place of the step count{horizon})"


def _rebuilt(layout: bytes, discount: float, horizon: int | None) -> MiniGrid:
    return MiniGrid(cloudpickle.loads(layout), discount, horizon)
