"""The rules of Cat-and-Mouse, for any number of games at once.

A cat of size 1 and a mouse of size 0.5 live in a 10×10 room. The cat steps 1 in the direction that it chooses, and the
mouse 0.5 in a random one, each with Gaussian noise of 0.2 on both axes. A step that would cross a wall is cancelled.
When the two overlap the cat earns 1, and both go to new places, drawn uniformly.
"""

import numpy as np

from abstraction.runtime import Floats, Ints, kernel

ACTIONS = ("north", "south", "east", "west")
ROOM = 10.0

_HEADINGS = np.array([[0.0, 1.0], [0.0, -1.0], [1.0, 0.0], [-1.0, 0.0]])
_SIZES = np.array([1.0, 0.5])  # Of the cat and of the mouse; each one's stride is its size.
_REACH = _SIZES.sum() / 2
_NOISE = 0.2


class Games:
    """Independent games. `places` (games, 2, 2) holds the centre (x, y) of the cat and then of the mouse."""

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.places = self._scattered(count)

    def offsets(self) -> Floats:
        """What each cat sees: its own place less the mouse's."""
        return np.asarray(self.places[:, 0] - self.places[:, 1])

    def step(self, actions: Ints) -> Floats:
        """Move every game on, and return the rewards."""
        count, rewards = len(actions), np.empty(len(actions))
        _move(self.places, actions, self.rng.random(count), self.rng.standard_normal((count, 2, 2)), rewards)
        if len(caught := rewards.nonzero()[0]):
            self.places[caught] = self._scattered(len(caught))
        return rewards

    def _scattered(self, count: int) -> Floats:
        return np.asarray(_SIZES[:, None] / 2 + self.rng.random((count, 2, 2)) * (ROOM - _SIZES[:, None]))


@kernel
def _move(places: Floats, actions: Ints, whims: Floats, noise: Floats, rewards: Floats) -> None:
    for game in range(len(actions)):
        for animal in range(2):
            heading, size = actions[game] if animal == 0 else int(4 * whims[game]), _SIZES[animal]
            x = places[game, animal, 0] + size * _HEADINGS[heading, 0] + _NOISE * noise[game, animal, 0]
            y = places[game, animal, 1] + size * _HEADINGS[heading, 1] + _NOISE * noise[game, animal, 1]
            if min(x, y) >= size / 2 and max(x, y) <= ROOM - size / 2:
                places[game, animal, 0], places[game, animal, 1] = x, y
        apart = max(abs(places[game, 0, 0] - places[game, 1, 0]), abs(places[game, 0, 1] - places[game, 1, 1]))
        rewards[game] = 1.0 if apart < _REACH else 0.0
