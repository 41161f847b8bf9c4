"""The state of a MiniGrid environment as features: reading it, and putting it back."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from abstraction import InputError

NOWHERE = -1
"""Both coordinates of an object that is carried, in a box, or gone."""


_SCENERY = ("wall", "floor", "lava")


GridState = tuple[Hashable, ...]


def state_of(env: Any) -> dict[str, Any]:
    """Returns the features of a live MiniGrid environment's present state, for a result's `act`."""
    core = getattr(env, "unwrapped", env)
    if not hasattr(core, "agent_dir") or not hasattr(core, "grid"):
        raise InputError(f"A {type(core).__name__} is no MiniGrid environment; explore it with from_simulator first.")
    if core.agent_pos is None:
        raise InputError("The environment has no episode yet; call reset() first.")
    objects = Objects.of(core)
    return dict(zip(objects.features, objects.state(core), strict=True))


class Objects:
    """The objects of one layout by name: their type, with their colour and then a number where others share it."""

    def __init__(self, env: Any) -> None:
        found = [(cell, place) for place, cell in enumerate(env.grid.grid) if cell and cell.type not in _SCENERY]
        found += [(env.carrying, NOWHERE)] * (env.carrying is not None)
        for thing, _ in found:  # The list grows as we go.
            found += [(thing.contains, NOWHERE)] * (thing.contains is not None)
        found.sort(key=lambda pair: _identity(pair[0]))
        self.things, self._places = [thing for thing, _ in found], [place for _, place in found]
        self.names = _distinct([(thing.type, f"{thing.color}_{thing.type}") for thing in self.things])
        self.features = ["x", "y", "direction", "carrying"]
        for name, thing in zip(self.names, self.things, strict=True):
            self.features += [f"{name}_x", f"{name}_y", *[f"{name}_state"] * (thing.type == "door")]

    @staticmethod
    def of(env: Any) -> "Objects":
        """Kept on the grid, which lasts for one episode, so that names stay the same as objects move or vanish."""
        if not hasattr(env.grid, "named_objects"):
            env.grid.named_objects = Objects(env)
        return env.grid.named_objects  # type: ignore[no-any-return]

    def values(self, env: Any) -> dict[str, Any]:
        """The values that each feature can take."""
        own = {"x": range(env.width), "y": range(env.height), "direction": range(4)}
        by_suffix = {"x": range(NOWHERE, env.width), "y": range(NOWHERE, env.height)}
        others = by_suffix | {"carrying": ("nothing", *self.names), "state": ("open", "closed", "locked")}
        return {name: own.get(name) or others[name.rpartition("_")[2]] for name in self.features}

    def state(self, env: Any) -> GridState:
        cells, width, (x, y) = env.grid.grid, env.width, env.agent_pos
        state: list[Hashable] = [int(x), int(y), int(env.agent_dir), "nothing"]
        for number, thing in enumerate(self.things):
            place = self._places[number]
            if thing is env.carrying:
                place, state[3] = NOWHERE, self.names[number]
            elif place == NOWHERE or cells[place] is not thing:
                place = cells.index(thing) if thing in cells else NOWHERE
            self._places[number] = place
            state += (NOWHERE, NOWHERE) if place == NOWHERE else (place % width, place // width)
            if thing.type == "door":
                state.append("open" if thing.is_open else "locked" if thing.is_locked else "closed")
        return tuple(state)

    def restore(self, env: Any, state: GridState) -> None:
        cells, values = env.grid.grid, iter(state[4:])
        env.agent_pos, env.agent_dir, env.carrying, env.step_count = state[:2], state[2], None, 0
        for thing, place in zip(self.things, self._places, strict=True):
            if place != NOWHERE and cells[place] is thing:
                cells[place] = None
        for number, thing in enumerate(self.things):
            x, y = thing.cur_pos = next(values), next(values)
            self._places[number] = NOWHERE if x == NOWHERE else y * env.width + x
            if x != NOWHERE:
                cells[self._places[number]] = thing
            elif self.names[number] == state[3]:
                env.carrying = thing
            if thing.type == "door":
                door = next(values)
                thing.is_open, thing.is_locked = door == "open", door == "locked"


def _distinct(choices: list[tuple[str, str]]) -> list[str]:
    short_counts, long_counts = (Counter(pair[side] for pair in choices) for side in (0, 1))
    names, seen = [], Counter[str]()
    for short, long in choices:
        seen[long] += 1
        names.append(short if short_counts[short] == 1 else long if long_counts[long] == 1 else f"{long}{seen[long]}")
    return names


def _identity(thing: Any) -> tuple[Any, ...]:
    return thing.type, thing.color, [] if thing.init_pos is None else list(thing.init_pos)
