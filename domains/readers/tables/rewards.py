"""Rewards in a table of their own, by state, action, next state, or any of them together."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import Floats
from domains.readers.tables.cells import read_keys
from domains.readers.tables.columns import Columns, located
from domains.readers.tables.numbers import read_numbers
from domains.readers.tables.roles import REMARK, Named, advice, plain, role_of, state_pair, stem
from domains.readers.tables.sheet import Sheet, Table, open_sheet


def split_names(named: Named) -> tuple[Named, Named]:
    """Returns the columns named for the transitions, and those named for the rewards."""
    own = {role: labels for role, labels in named.items() if role.startswith("rewards.") or role in ("reward", "cost")}
    others = {role: labels for role, labels in named.items() if role not in own}
    return others, {role.removeprefix("rewards."): labels for role, labels in own.items()}


def joined_rewards(sheet: Sheet, columns: Columns, table: Table, named: Named) -> Floats:
    """Returns the reward of each row of `sheet`. What the table does not list pays 0, unless it lists zeros too."""
    if own := [name for role, name in columns.roles.items() if role in ("reward", "cost")]:
        raise InputError(f"{sheet.name} has rewards of its own; leave them out with {advice(ignore=own[0])}.")
    labels = [label for given in named.values() for label in given]
    other = open_sheet(table, [*labels, *sheet.cells.columns] if sheet.has_header else labels)
    other = other if other.separator else replace(other, name="The table of rewards")
    keys, column, sign = _matched(other, columns, named)
    pays = sign * read_numbers(other, [column])[column]
    ours = pd.MultiIndex.from_arrays([read_keys(sheet, name) for name in keys.values()])
    theirs = pd.MultiIndex.from_arrays([read_keys(other, name) for name in keys])
    for level, (name, partner) in enumerate(keys.items()):
        if (lost := ~theirs.get_level_values(level).isin(ours.levels[level]) & (pays != 0)).any():
            problem = f"{theirs[int(lost.argmax())][level]!r} is not in the column {partner!r} of {sheet.name}"
            raise other.mistake(int(lost.argmax()), name, f"{problem}, so nothing would pay this reward; match them.")
    firsts = ~theirs.duplicated()
    listed, amounts = theirs[firsts], pays[firsts]
    if (clash := amounts[listed.get_indexer(theirs)] != pays).any():
        raise other.mistake(int(clash.argmax()), column, "an earlier row gives this another reward; keep one.")
    found = listed.get_indexer(ours)
    if (found < 0).any() and (pays == 0).any():
        problem = f"{other.name} has no reward for {ours[int(found.argmin())]}, though it lists others of 0; add it."
        raise sheet.mistake(int(found.argmin()), next(iter(keys.values())), problem)
    return np.where(found < 0, 0.0, amounts[found])


def _matched(other: Sheet, columns: Columns, named: Named) -> tuple[dict[str, str], str, int]:
    """The transitions' column for each key of the rewards, and the rewards' own column and sign."""
    nows, thens = (list(map(str, side)) for side in zip(*columns.features.values(), strict=True))
    sides = {"state": nows, "action": [columns.roles["action"]], "next_state": thens}
    header, given = list(other.cells.columns), located(other, named)
    paid = [(name, role) for role in ("reward", "cost") for name in given.get(role, [])]
    paid += [(name, role_of(name) or "") for name in header if role_of(name) in ("reward", "cost")]
    nameless = [
        name for name in header if not (role_of(name) or REMARK.fullmatch(name) or name in chain(*given.values()))
    ]
    column, role = paid[0] if paid else ((nameless if other.has_header and nameless else header)[-1], "reward")
    keys = {name: partner for side in sides for name, partner in zip(given.get(side, []), sides[side], strict=False)}
    free = [
        name for name in header if name not in (column, *keys, *given.get("ignore", [])) and not REMARK.fullmatch(name)
    ]
    if not other.has_header and not keys and len(free) in (len(nows), len(nows) + 1, 2 * len(nows) + 1):
        return (
            dict(zip(free, [name for side in sides.values() for name in side], strict=False)),
            column,
            1 if role == "reward" else -1,
        )
    same = {plain(name): name for side in sides.values() for name in side}
    pair = dict(zip(state_pair(free) or (), ("state", "next_state"), strict=False))
    for name in free:
        side = pair.get(name) or ("next_state" if role_of(stem(name) or "") == "state" else role_of(name) or "")
        if len(sides.get(side, [])) == 1 or plain(name) in same:
            keys[name] = sides[side][0] if name in pair and len(nows) == 1 else same.get(plain(name)) or sides[side][0]
    unknown = [name for name in free if name not in keys]
    if not paid:
        example = advice(reward=column if column in nameless else "NAME")
        raise InputError(f"{other.name} has no reward column. {other.found()} Add one or name it, as in {example}.")
    if unknown:
        why = _why_no_key(unknown[0], [side for side, names in sides.items() if not {*names} <= {*keys.values()}])
        raise InputError(f"{other.name} has no use for its column {unknown[0]!r}. {other.found()} {why}")
    if not keys:
        raise InputError(f"{other.name} has no state, action or next state to pay for; add one. {other.found()}")
    return keys, column, 1 if role == "reward" else -1


def _why_no_key(name: str, open_sides: list[str]) -> str:
    leave = f"leave it out with {advice(**{'rewards.ignore': name})}."
    role = role_of(name)
    if role in ("reward", "cost"):
        return f"Another column gives the reward already; {leave}"
    if role not in (None, "state", "action", "next_state"):
        return f"A table of rewards cannot give this. Put it in the table of transitions, and here {leave}"
    if not open_sides:
        return f"Its meaning is unknown; {leave}"
    side = role if role in open_sides else open_sides[0]
    return f"Its meaning is unknown. Give its role, as in {advice(**{f'rewards.{side}': name})}; or {leave}"
