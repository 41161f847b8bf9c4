"""A continuous task that shares nothing with Cat-and-Mouse but its four directions."""

from typing import Any

import gymnasium
import numpy as np

_STRIDES = np.array([[0, 60], [0, -60], [90, 0], [-90, 0]])
_SIZE = np.array([1100, 700])
_DOCK = np.array([650, 300])
_SENSORS = np.array([[1e-3, 40], [5e-4, -25]])


class Docking(gymnasium.Env[Any, Any]):
    """Steer to a dock on a 1100×700 mm table. A step costs 3 ± 2; docking pays 250 and ends the episode.

    The two sensors mix the axes, and differ in scale by a factor of 40,000.
    """

    def __init__(self) -> None:
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.Box(-1e5, 1e5, (2,), np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._place = self.np_random.random(2) * _SIZE
        return self._place @ _SENSORS, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._place, docked = _moved(self._place, action, self.np_random)
        reward = 250.0 if docked else self.np_random.normal(-3, 2)
        return self._place @ _SENSORS, reward, bool(docked), False, {}


def docking_score(policy: Any) -> float:
    """How often a policy docks, as a share of how often heading straight for the dock does."""
    return _docking_rate(lambda places: policy(places @ _SENSORS)) / _docking_rate(_straight)


def _docking_rate(steer: Any) -> float:
    rng = np.random.default_rng(0)
    places, count = rng.random((200, 2)) * _SIZE, 0
    for _ in range(100):
        places, docked = _moved(places, steer(places), rng)
        places[docked] = rng.random((docked.sum(), 2)) * _SIZE
        count += docked.sum()
    return float(count)


def _straight(places: Any) -> Any:
    x, y = ((places - _DOCK) / [90, 60]).T
    return np.where(np.abs(x) > np.abs(y), 2 + (x > 0), y > 0)


def _moved(places: Any, actions: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    places = np.clip(places + _STRIDES[actions] + rng.normal(0, 15, places.shape), 0, _SIZE)
    return places, (np.abs(places - _DOCK) < [70, 50]).all(axis=-1)
