"""What a model is made of, in terms that carry over to another size: objects, their properties, and their relations."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.runtime import Floats, Ints

WORLD = ""
"""The kind that has one object, the task as a whole."""

NONE, SEVERAL = -1, -2
"""What a pointer holds where it has no object, or more than one."""

Key = tuple[str, str]
"""A kind of object, and the name of something that each object of that kind has."""


class Link(NamedTuple):
    """A relation that never changes: `pairs[x, y]` is 1 where it leads from x to the object y of the kind `target`."""

    target: str
    pairs: sp.csr_array


class Pointer(NamedTuple):
    """A relation that leads from each object to at most one of the kind `target`: its number, (states, objects)."""

    target: str
    numbers: Ints


class Choice(NamedTuple):
    """A part of an action: its name without its arguments, and the object that it is about."""

    name: str
    kind: str = WORLD
    number: int = 0


@dataclass(frozen=True, eq=False)
class Relations:
    """Some states of a model, described by objects. An array that is the same in all the states may have one row.

    The names of links and pointers are phrases in which {x} is where they start and {y} where they lead.

    Attributes:
        n_states: The number of states described.
        sizes: The number of objects of each kind, `WORLD` included.
        properties: Numbers, truth values or names, (states, objects).
        choices: What actions are made of.
        actions: The choices that each action takes together, (actions, choices). Doing nothing takes none.
        links: The relations that never change, each in both directions.
        pointers: The relations that mark one object, such as the cell that holds the robot.
        agent: The name of the world's pointer to where the agent is, if there is one.
        places: The coordinates of some things, (states, 2) and NaN where they have none. The first is the agent.
        heading: The step that takes the agent forward, (states, 2), if it faces a way.
        expected: Gives the expected value of some properties after a step in which nothing is done.
    """

    n_states: int
    sizes: Mapping[str, int]
    properties: Mapping[Key, NDArray[Any]]
    choices: tuple[Choice, ...]
    actions: sp.csr_array
    links: Mapping[Key, Link] = field(default_factory=dict)
    pointers: Mapping[Key, Pointer] = field(default_factory=dict)
    agent: str | None = None
    places: Mapping[str, Floats] = field(default_factory=dict)
    heading: Floats | None = None
    expected: Callable[[], Mapping[Key, Floats]] = dict
