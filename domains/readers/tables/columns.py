"""What each column of a table means: as the user says, or else as its name does.

A column that we cannot place is an error, since it may be a misspelt `probability` or half of a feature.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice, repeat
from typing import Any

from abstraction import InputError
from domains.readers.tables.roles import (
    CIRCUMSTANCE,
    CLOCK,
    COUNTER,
    IDENTIFIER,
    REMARK,
    ROLES,
    RUN,
    STATE_PART,
    Label,
    Named,
    advice,
    plain,
    role_of,
    state_pair,
    stem,
)
from domains.readers.tables.sheet import Sheet

_EXPORTED = ["probability", "reward", "terminated", "start"]

Features = dict[str, tuple[str, str | None]]


@dataclass(frozen=True)
class Columns:
    """A table's columns by their meaning.

    Attributes:
        features: The columns of each feature, now and next. With a row per step there is no next.
        roles: The column that plays each other role. That of "step" orders the rows of an episode.
        episode: The columns that together label an episode, or a run of them.
        circumstances: Columns such as a time or a seed, which are left out unless they matter.
        identifiers: Other columns that are named as an id.
        is_exported: Whether `to_frame` wrote the table, so that names are spelt as they are meant.
        lacks_cuts: Whether the last steps of truncated episodes were left out, for want of a next state.
    """

    features: Features
    roles: dict[str, str]
    episode: Sequence[str] = ()
    circumstances: Sequence[str] = ()
    identifiers: Sequence[str] = ()
    is_exported: bool = False
    lacks_cuts: bool = False


def find_columns(sheet: Sheet, named: Named, needs_reward: bool = True) -> Columns:
    given = located(sheet, named)
    header = [name for name in sheet.cells.columns if name not in given.get("ignore", ())]
    if not given.keys() - {"ignore"} and (exported := _as_exported(header)):
        return exported
    taken = {name for names in given.values() for name in names}
    features = _features(sheet, [name for name in header if name not in taken], given)
    taken |= {name for pair in features.values() for name in pair if name}
    roles = {role: names[0] for role, names in given.items() if role not in ("state", "next_state", "ignore")}
    circumstances, strangers = [], []
    for name in header:
        role = role_of(name)
        if name in taken or (role is None and REMARK.fullmatch(name)) or role_of(stem(name) or "") == "action":
            continue
        if role is None and CIRCUMSTANCE.fullmatch(name) and not stem(name):
            circumstances.append(name)
        elif name.endswith(" ") and name.strip() in taken and role in (None, "state", "next_state"):
            raise InputError(f"{sheet.name} has two columns called {name.strip()!r}; rename or remove one.")
        elif role in (None, "state", "next_state"):
            strangers.append(name)
        elif role not in given and roles.setdefault(role or "", name) != name:
            both = f"the columns {roles[role or '']!r} and {name.strip()!r} both give the {role}"
            raise InputError(f"{sheet.name}: {both}; leave one out with {advice(ignore=name)}.")
    if "reward" in given or "cost" in given:
        roles.pop("cost" if "reward" in given else "reward", None)
    _check_complete(sheet, features, roles, strangers, needs_reward, given)
    clocks = [name for kind in (COUNTER, CLOCK) for name in header if kind.fullmatch(name)]
    episode = [*given.get("episode", [roles["episode"]] if "episode" in roles else []), *filter(RUN.fullmatch, header)]
    ids = [name for name in header if IDENTIFIER.fullmatch(name) and name not in {*taken, *roles.values(), *episode}]
    return Columns(features, ({"step": clocks[0]} if clocks else {}) | roles, episode, circumstances, ids)


def located(sheet: Sheet, named: Named) -> dict[str, list[str]]:
    """Returns the columns that the user means. Positions count from 0, unless they can only count from 1."""
    header = list(sheet.cells.columns)
    loosely = {plain(name): name for name in reversed(header)}
    positions = [label for labels in named.values() for label in labels if isinstance(label, int)]
    first = int(len(header) in positions and 0 not in positions)

    def column(role: str, label: Label) -> str | None:
        if isinstance(label, int) and 0 <= label - first < len(header):
            return header[label - first]
        name = label if label in header else loosely.get(plain(str(label)))
        if name is None and role != "ignore":
            raise InputError(
                f"{sheet.name} has no column {label!r} for the {role}; name one that it has. {sheet.found()}"
            )
        return str(name) if name is not None else None

    given = {
        role: [name for label in labels if (name := column(role, label)) is not None] for role, labels in named.items()
    }
    chosen = [name for role, names in given.items() for name in names if role != "step"]
    if twice := [name for name in chosen if chosen.count(name) > 1]:
        raise InputError(f"{sheet.name}, column {twice[0]!r} is named twice; give it one role.")
    return {role: names for role, names in given.items() if names}


def _as_exported(header: list[str]) -> Columns | None:
    """The layout of `to_frame`, which positions decide, so that a feature may have any name."""
    bare = [name.rstrip(" ") for name in header]
    n_settings = 2 if bare[-2:] == ["discount", "horizon"] else int(bare[-1:] == ["discount"])
    n = (len(header) - n_settings - len(_EXPORTED)) // 2
    expected = [*bare[:n], "action", *(f"next_{name}".rstrip(" ") for name in bare[:n]), *_EXPORTED]
    if n < 0 or bare[: len(header) - n_settings] != expected:
        return None
    features: Features = {name: (name, header[n + 1 + place]) for place, name in enumerate(header[:n])}
    return Columns(
        features, {bare[place]: header[place] for place in (n, *range(2 * n + 1, len(header)))}, is_exported=True
    )


def _features(sheet: Sheet, free: list[str], given: dict[str, list[str]]) -> Features:
    nows, thens = given.get("state", []), given.get("next_state", [])
    partners = _partners([*nows, *free])
    for role in ("action", "reward"):  # In a log of (s, a, r, s′, a′), the action has a partner but is no feature.
        holders = [name for name in free if role_of(name) == role]
        if holders and role not in given and all(name in partners or name in partners.values() for name in holders):
            partners.pop(holders[-1], None)
    if thens or (nows and not partners.keys() & nows):
        # One side of the step is named, or both. The other has a usual name, or the table has a row per step.
        nows = nows or [name for name in free if role_of(name) == "state" or STATE_PART.fullmatch(name)]
        thens = thens or [name for name in free if role_of(name) == "next_state"]
        lasting = [name for name in nows if len(nows) > len(thens) and CIRCUMSTANCE.fullmatch(name)]
        if nows and thens and len(nows) - len(lasting) != len(thens):
            raise InputError(f"{sheet.name}: the state is {nows} and the next state {thens}; name as many for each.")
        partners |= dict(zip([name for name in nows if name not in lasting], thens, strict=False))
    elif pair := state_pair([name for name in free if name not in {*partners, *partners.values()}]):
        return {"state": pair} | {now: (now, then) for now, then in partners.items()}
    if not partners and not nows:
        return {name.lower(): (name, None) for name in free if role_of(name) == "state" or STATE_PART.fullmatch(name)}
    order = [*nows, *(name for name in free if name in partners and name not in nows)]
    # A lone column keeps its name, unless that only says which end of the step it is, as "src" beside "dst" does.
    is_renamed = len(order) == 1 and "state" in given and not _names_a_feature(order[0], partners.get(order[0]))
    return {"state" if is_renamed or plain(now) == "state" else now: (now, partners.get(now)) for now in order}


def _names_a_feature(now: str, then: str | None) -> bool:
    return not now.isdecimal() and role_of(now) != "state" and (then is None or plain(stem(then) or "") == plain(now))


def _partners(names: list[str]) -> dict[str, str]:
    """Each column that has a partner such as next_x, x_next or x′."""
    loosely = {plain(name): name for name in reversed(names)}
    partners: dict[str, str] = {}
    for name in names:
        if (root := stem(name)) and name not in partners:
            now = root if root in names else loosely.get(plain(root))
            if now is not None and now != name and now not in partners.values():
                partners.setdefault(now, name)
    return partners


def _check_complete(
    sheet: Sheet,
    features: Features,
    roles: dict[str, str],
    strangers: list[str],
    needs_reward: bool,
    given: dict[str, list[str]],
) -> None:
    has_next = any(then for _, then in features.values())
    names_next = has_next or "next_state" in given or any(role_of(name) == "next_state" for name in sheet.cells.columns)
    strangers = [name for name in strangers if features or role_of(name) != "next_state"]
    lacks = {
        "state": not features,
        "action": "action" not in roles,
        "next_state": not names_next and bool(roles.keys() & {"probability", "count"} or not features),
        "reward": needs_reward and not roles.keys() & {"reward", "cost"},
    }
    if missing := [role for role, is_missing in lacks.items() if is_missing]:
        spare = [] if names_next else ["next_state"]
        spare += [] if roles.keys() & {"probability", "count", "episode"} else ["probability"]
        example = _example(missing, spare, strangers, len(given.get("state", given.get("next_state", features))) or 1)
        if missing == ["state", "next_state"] and "episode" in roles and strangers:  # Perhaps a row per step.
            missing, example = ["state"], {"state": strangers}
        named: dict[str, Any] = {role: names if len(names) > 1 else names[0] for role, names in given.items()}
        elsewhere = " Rewards in a second file are given as rewards=FILE." * lacks["reward"]
        raise InputError(
            f"{sheet.name} has no {' or '.join(missing)} column. {sheet.found()} Say which is which, as in "
            f"{advice(**named | example)}.{elsewhere}"
        )
    if strangers:
        why = _why_unknown(strangers[0], [now for now, _ in features.values()], roles, has_next)
        raise InputError(f"{sheet.name}, column {strangers[0]!r}: {why} {sheet.found()}")
    if {"reward", "cost"} <= roles.keys():
        raise InputError(f"{sheet.name} has a reward and a cost; choose one, as in {advice(reward=roles['reward'])}.")
    if has_next and (alone := [now for now, then in features.values() if not (then or CIRCUMSTANCE.fullmatch(now))]):
        raise InputError(f"{sheet.name}, column {alone[0]!r} has no next value; add the column 'next_{alone[0]}'.")


def _example(missing: list[str], spare: list[str], strangers: list[str], n_features: int) -> dict[str, Any]:
    """A guess at the unknown columns, by the usual order: the missing roles, and the spare ones that have room."""
    widths = {"state": n_features, "action": 1, "next_state": n_features, "probability": 1, "reward": 1}
    wanted = set(missing)
    for role in spare:
        if sum(widths[other] for other in {*wanted, role}) <= len(strangers):
            wanted.add(role)
    names = chain(strangers, repeat("NAME"))
    return {
        role: list(islice(names, width)) if width > 1 else next(names)
        for role, width in widths.items()
        if role in wanted
    }


def _why_unknown(name: str, state: list[str], roles: dict[str, str], has_next: bool) -> str:
    leave = f"leave it out with {advice(ignore=name)}."
    if root := stem(name):
        return f"there is no column {root!r} to go with it; add one, or {leave}"
    if nearest := get_close_matches(plain(name), sorted({*ROLES} - {*roles, "state"}), n=1, cutoff=0.75):
        return f"no column has this name. Did you mean {nearest[0]!r}? Say so with {advice(**{nearest[0]: name})}."
    if has_next:
        return (
            f"its meaning is unknown. If it describes the state, add the column 'next_{name}'. If not, give its role, "
            f"such as count or, with {advice(probability=name)}, probability; or {leave}"
        )
    return (
        f"its meaning is unknown. Give its role, as in {advice(next_state=name)}; make it part of the state with "
        f"{advice(state=[*state, name])}; or {leave}"
    )
