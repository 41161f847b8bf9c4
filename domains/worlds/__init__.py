"""The built-in worlds. Each is a function whose keywords are the parameters of its spec.

Unless a world says otherwise, its discount is 0.95 and its start is uniform. The papers' own worlds are reconstructed
from their text. Upworld, NChain and Minefield follow Abel, Hershkowitz and Littman, Near Optimal Behavior via
Approximate State Abstraction, with that paper's sizes and discount.

`distractors=n` adds the bits `noise1` to `noiseN`, on which nothing else depends. The first is a fair coin, and each
later one takes the value of the one before.

In a world with a `resolution`, each feature takes that many values, numbered from 0. Except in the queue they are the
points of an even grid, and a step that lands between two goes to either, as in linear interpolation.
"""

from domains.worlds.chains import counter, nchain
from domains.worlds.coffee import coffee
from domains.worlds.color_counter import color_counter
from domains.worlds.control import mountain_car, pendulum, savings, tandem_queue
from domains.worlds.grids import four_rooms, gridworld, minefield, upworld
from domains.worlds.random_models import planted, random_model, rare_feature
from domains.worlds.sysadmin import sysadmin
from domains.worlds.taxi import taxi
from domains.worlds.theorem2 import theorem2_source, theorem2_target

__all__ = [
    "coffee",
    "color_counter",
    "counter",
    "four_rooms",
    "gridworld",
    "minefield",
    "mountain_car",
    "nchain",
    "pendulum",
    "planted",
    "random_model",
    "rare_feature",
    "savings",
    "sysadmin",
    "tandem_queue",
    "taxi",
    "theorem2_source",
    "theorem2_target",
    "upworld",
]
