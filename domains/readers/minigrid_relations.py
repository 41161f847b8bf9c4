"""A MiniGrid layout as relational features see it: cells, what is in them, and where they lie from the agent.

The agent sees the nine cells around it in its own frame, and the nearest thing of each type. Distances run between
cells that are neither wall nor lava.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.core import NONE, WORLD, Choice, Link, Pointer, Relations
from abstraction.runtime import pd
from domains.readers.minigrid_objects import NOWHERE, Objects

_HEADINGS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
_THINGS = ("goal", "key", "door", "ball", "box")
_DOORS = ("open", "closed", "locked")
_NEARBY = {  # Steps ahead and to the right.
    "here": (0, 0),
    "ahead": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
    "behind": (-1, 0),
    "ahead-left": (1, -1),
    "ahead-right": (1, 1),
    "behind-left": (-1, -1),
    "behind-right": (-1, 1),
}


class Scenery:
    """What never changes in a layout. Every layout has the same properties, whichever objects it holds."""

    def __init__(self, env: Any, objects: Objects, actions: Sequence[str]) -> None:
        self._width, self._height = env.width, env.height
        self._things = [(name, thing.type) for name, thing in zip(objects.names, objects.things, strict=True)]
        types = np.array([cell.type if cell else "" for cell in env.grid.grid])
        self._fixed = {name: (types == name)[None] for name in ("wall", "lava")}
        self._choices = tuple(Choice(name) for name in actions)
        across, down = (sp.eye_array(n, k=1) + sp.eye_array(n, k=-1) for n in (env.width, env.height))
        free = sp.diags_array(1.0 * ~np.isin(types, list(self._fixed)))
        self._steps = sp.csr_array(free @ sp.kronsum(across, down) @ free, dtype=np.float32)
        self._steps.eliminate_zeros()

    def describe(self, states: pd.DataFrame) -> Relations:
        """Returns the relations in these states."""
        n, n_cells = len(states), self._width * self._height
        agent, heading = states[["x", "y"]].to_numpy(), _HEADINGS[states["direction"].to_numpy()]
        right, carried = heading[:, ::-1] * (-1, 1), states["carrying"].to_numpy()
        cells = {name: np.zeros((n, n_cells), bool) for name in (*_THINGS, *(f"{state} door" for state in _DOORS))}
        facts = {f"carrying a {name}": np.zeros(n, bool) for name in ("key", "ball", "box")}
        positions = defaultdict[str, list[Any]](list)
        for name, kind in self._things:
            place = states[[f"{name}_x", f"{name}_y"]].to_numpy()
            rows, cell = np.flatnonzero(place[:, 0] != NOWHERE), self._cell(place)
            positions[kind].append(np.where(place == NOWHERE, np.nan, place))
            if kind in cells:
                cells[kind][rows, cell[rows]] = True
            for state in _DOORS if kind == "door" else ():
                cells[f"{state} door"][rows, cell[rows]] = states[f"{name}_state"].to_numpy()[rows] == state
            if f"carrying a {kind}" in facts:
                facts[f"carrying a {kind}"] |= carried == name
        facts |= {f"a door is {state}": np.asarray(cells[f"{state} door"].any(axis=1)) for state in _DOORS}
        return Relations(
            n,
            {WORLD: 1, "cell": n_cells},
            {(WORLD, name): values[:, None] for name, values in facts.items()}
            | {("cell", name): values for name, values in (self._fixed | cells).items()},
            self._choices,
            sp.eye_array(len(self._choices), format="csr"),
            links={("cell", "free cells"): Link("cell", self._steps)},
            pointers={
                (WORLD, f"{name}({{y}})"): Pointer("cell", self._cell(agent + ahead * heading + aside * right)[:, None])
                for name, (ahead, aside) in _NEARBY.items()
            },
            agent="here({y})",
            places={"agent": agent} | {kind: _nearest(positions[kind], agent) for kind in _THINGS},
            heading=heading,
        )

    def _cell(self, places: Any) -> Any:
        inside = ((places >= 0) & (places < (self._width, self._height))).all(axis=1)
        return np.where(inside, places[:, 1] * self._width + places[:, 0], NONE)


def _nearest(places: list[Any], agent: Any) -> Any:
    options = np.array([*places, np.full(agent.shape, np.nan)])
    distances = np.nan_to_num(np.abs(options - agent).sum(axis=2), nan=np.inf)
    return options[distances.argmin(axis=0), np.arange(len(agent))]
