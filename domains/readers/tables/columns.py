"""What each column of a table means, judged by its name without regard to letter case, spaces or underscores.

Bookkeeping such as a time or a note is left out. Any other column that we cannot place is an error, since it may be a
misspelt `probability` or half of a feature.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from abstraction import InputError

EXPECTED_HEADER = "state,action,next_state,probability,reward"

_SPELLINGS = {
    "action": "action actions actionid act a",
    "reward": "reward rewards r",
    "probability": "probability probabilities prob p chance",
    "terminated": "terminated terminal terminals termination terminations ends",
    "truncated": "truncated truncation truncations timeout timeouts",
    "done": "done dones",
    "start": "start",
    "episode": "episode episodeid",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Only a small t is time: a capital one often stands for the transition probability.
_BOOKKEEPING = re.compile(
    r"[#\s]*|unnamed.*|(.*[\s_])?(id|index|step|time|date)|(?-i:t)|time_?(step|stamp)|datetime|seed|run|trial"
    r"|(note|comment|remark|description|memo|info)s?",
    re.IGNORECASE,
)
_NEXT = re.compile(r"next[\s_.-]?(.+)|(.+?)(?:[\s_.-]?next|[\s_.-]prime|['’′])", re.IGNORECASE | re.DOTALL)
# Other names for the state and the next state. They count only where no column has a partner by the rule above.
_STATE_PAIRS = [
    pair.split()
    for pair in (
        "from to",
        "fromstate tostate",
        "statefrom stateto",
        "state newstate",
        "currentstate nextstate",
        "s s2",
    )
]


@dataclass(frozen=True)
class Columns:
    """The columns of each feature, now and next, and the column that plays each role."""

    features: dict[str, tuple[str, str]]
    roles: dict[str, str]


def header_likeness(cells: Sequence[str]) -> int:
    """How many of an action, a reward and a next state a line names. One alone may be a title or a row of data."""
    roles = {_ROLES.get(_plain(cell)) for cell in cells}
    score = ("action" in roles) + ("reward" in roles) + bool(any(map(_stem, cells)) or _state_pair(cells))
    return score if score > 1 else 0


def find_columns(header: Sequence[str], table: str, ignore: Collection[str] = ()) -> Columns:
    names = [name for name in header if name not in ignore]
    features = _features(names) or _state_pair(names)
    paired = {name for pair in features.values() for name in pair}
    for needed in ("action", "reward"):
        # In a log of (s, a, r, s′, a′), the action has a partner but is no feature.
        holders = [name for name in names if _ROLES.get(_plain(name)) == needed]
        if holders and paired.issuperset(holders) and holders[-1] in features:
            del features[holders[-1]]
            paired.remove(holders[-1])
    roles: dict[str, str] = {}
    for name in names:
        role = _ROLES.get(_plain(name))
        if name in paired or (role is None and _BOOKKEEPING.fullmatch(name) and not _stem(name)):
            continue
        if name.endswith(" ") and name.strip() in paired and role is None:
            raise InputError(f"{table} has two columns called {name.strip()!r}; rename or remove one.")
        if role is None:
            raise InputError(f"{table}, column {name!r}: {_why_unknown(name, names)}")
        if roles.setdefault(role, name) != name:
            raise InputError(
                f"{table}: the columns {roles[role]!r} and {name.strip()!r} both give the {role}; remove one."
            )
    present = {*roles, "state"} if features else roles
    if missing := [role for role in ("state", "action", "reward") if role not in present]:
        raise InputError(f"{table} has no {missing[0]} column; give it a header such as {EXPECTED_HEADER}.")
    return Columns(features, roles)


def _features(names: list[str]) -> dict[str, tuple[str, str]]:
    """Each column that has a partner such as next_x, x_next or x′, in the table's order."""
    loosely = {_plain(name): name for name in reversed(names)}
    partners: dict[str, str] = {}
    for name in names:
        if (stem := _stem(name)) and name not in partners:
            now = stem if stem in names else loosely.get(_plain(stem))
            if now is not None and now != name and now not in partners.values():
                partners.setdefault(now, name)
    return {"state" if _plain(now) == "state" else now: (now, partners[now]) for now in names if now in partners}


def _state_pair(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    loosely = {_plain(name): name for name in reversed(names)}
    for now, then in _STATE_PAIRS:
        if now in loosely and then in loosely:
            return {"state": (loosely[now], loosely[then])}
    return {}


def _why_unknown(name: str, names: list[str]) -> str:
    if _plain(name) in ("state", "s"):
        return f"there is no column 'next_{name.strip()}' to go with it; give the next state's column that name."
    if _plain(name) in ("cost", "costs"):
        return "rewards are maximised, so change the sign of each cost and call the column reward."
    if stem := _stem(name):
        return f"there is no column {stem!r} to go with it; add one."
    if nearest := get_close_matches(_plain(name), _SPELLINGS, n=1, cutoff=0.75):
        return f"no column has this name. Did you mean {nearest[0]!r}?"
    taken = {_ROLES.get(_plain(other)) for other in names}
    return (
        f"its meaning is unknown. If it describes the state, add the column 'next_{name}'; if not, remove it, or "
        f"give it one of the names {', '.join(role for role in _SPELLINGS if role not in taken)}."
    )


def _stem(name: str) -> str | None:
    match = _NEXT.fullmatch(name.strip())
    return match and (match[1] or match[2])


def _plain(name: str) -> str:
    return re.sub(r"[\s_.:#-]", "", name).casefold()
