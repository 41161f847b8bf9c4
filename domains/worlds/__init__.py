"""The built-in worlds. Each is a function whose keywords are the parameters of its spec."""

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
