"""Rewards in a table of their own, by state, action, next state, or any of them together."""

from dataclasses import replace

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
    """The columns named for the transitions, and those named for the rewards."""
    own = {role: labels for role, labels in named.items() if role.startswith("rewards.") or role in ("reward", "cost")}
    others = {role: labels for role, labels in named.items() if role not in own}
    return others, {role.removeprefix("rewards."): labels for role, labels in own.items()}


def joined_rewards(sheet: Sheet, columns: Columns, table: Table, named: Named) -> Floats:
    """The reward of each row of `sheet`. What the table does not list pays 0, unless the table lists zeros too."""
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
    column, role = paid[0] if paid else (header[-1], "reward")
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
    if unknown or not keys or not paid:
        example = advice(**{"rewards.state": unknown[0]}) if unknown else advice(reward=column)
        raise InputError(
            f"{other.name} needs a reward, beside the state, the action or the next state. {other.found()} Say which "
            f"is which, as in {example}."
        )
    return keys, column, 1 if role == "reward" else -1
