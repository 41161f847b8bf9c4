"""Cat-and-Mouse as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np

from abstraction import InputError
from abstraction.runtime import Floats
from domains.cat_and_mouse.rules import ACTIONS, ROOM, Games


class CatAndMouse(gymnasium.Env[Floats, Any]):
    """Catch a wandering mouse, again and again: the task never ends.

    The observation is the cat's (x, y) less the mouse's. Actions 0 to 3 go north, south, east and west.
    """

    def __init__(self) -> None:
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self.observation_space = gymnasium.spaces.Box(-ROOM, ROOM, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._game = Games(1, self.np_random)
        return self._game.offsets()[0], {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if np.ndim(action) or action not in range(len(ACTIONS)):
            raise InputError(f"The action is {action!r}; give 0, 1, 2 or 3 for {', '.join(ACTIONS)}.")
        reward = self._game.step(np.array([action], np.int64))[0]
        return self._game.offsets()[0], float(reward), False, False, {}
