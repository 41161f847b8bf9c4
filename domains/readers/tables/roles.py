"""The roles that a column can play, and the names under which the field's tools and courses write them.

Names are compared without regard to letter case, spaces or underscores.
"""

import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral

from abstraction import InputError
from abstraction.runtime import unknown

Label = str | int
ColumnNames = Mapping[str, Label | Sequence[Label]] | Sequence[str]
"""The user's word on the columns: from roles to names or positions, or a name for each column in order."""

Named = dict[str, tuple[Label, ...]]

_SPELLINGS = {
    "state": "state states s st observation observations obs currentstate stateid idstate",
    "next_state": "nextstate newstate tostate stateto idstateto endstate targetstate destinationstate resultstate "
    "resultingstate successor successorstate nextobs nextobservation newobs newobservation st+1 stp1 sp",
    "action": "action actions actionid idaction actionname actiontaken act acts a at",
    "reward": "reward rewards r rt rt+1 rew rews immediatereward expectedreward r(s) r(s,a) r(s,a,s')",
    "cost": "cost costs",
    "probability": "probability probabilities prob probs proba pr p chance transitionprobability transitionprob "
    "transprob p(s'|s,a) p(s,a,s') t(s,a,s')",
    "count": "count counts frequency freq visits occurrences",
    "terminated": "terminated terminateds terminal terminals termination terminations isterminal absorbing ends",
    "truncated": "truncated truncateds truncation truncations timeout timeouts timelimittruncated",
    "done": "done dones isdone",
    "is_last": "islast",
    "start": "start",
    "episode": "episode episodes episodeid episodeindex episodenumber ep epsid trajectory trajectoryid traj trajid",
    "discount": "discount gamma",
    "horizon": "horizon",
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings.split()}
ROLES = (*_SPELLINGS, "step", "ignore")
_SEVERAL = ("state", "next_state", "episode", "ignore")

# Names that mean the state or the next state only beside each other.
_PAIRS = "from/to source/target source/destination s/s2 s/s1 s0/s1 s1/s2 st/st1 state1/state2 state/next obs/obs2"
_BEFORE = (
    "fromstate",
    "statefrom",
    "idstatefrom",
    "startstate",
    "sourcestate",
    "prevstate",
    "previousstate",
    "oldstate",
)
_NEXT = re.compile(r"next[\s_.-]?(.+)|(.+?)(?:[\s_.-]?next|[\s_.-]?prime|['’′_])", re.IGNORECASE | re.DOTALL)
STATE_PART = re.compile(r"(state|obs|observation)s?([\s_./\[].+|[0-9]+)", re.IGNORECASE)

# Only a small t is time: a capital one often stands for the transition probability.
COUNTER = re.compile(r"(?-i:t)|(time|episode)?[\s_]?steps?([\s_]?(id|index|number))?", re.IGNORECASE)
CLOCK = re.compile(r"time([\s_]?stamp)?|date[\s_]?(time)?", re.IGNORECASE)
RUN = re.compile(r"(seed|run|trial|env|worker)([\s_]?(id|index))?", re.IGNORECASE)
IDENTIFIER = re.compile(r"(.+[\s_])?id", re.IGNORECASE)
# These are left out unless the outcomes depend on them.
CIRCUMSTANCE = re.compile(
    rf"{COUNTER.pattern}|{CLOCK.pattern}|{RUN.pattern}|.+[\s_](id|index|step|time|date)", re.IGNORECASE
)
# These say nothing of the task: row numbers, notes, and what the agent thought or had earned.
REMARK = re.compile(
    r"[#\s]*|unnamed.*|(row[\s_]?)?(id|index)|idoutcome|is[\s_]?first|(note|comment|remark|description|memo|info)s?"
    r"|epsilon|q[\s_]?values?|td[\s_]?error|action[\s_]?(prob|probability|logp)|log[\s_]?prob|return"
    r"|(total|cumulative|cum|episode)[\s_]?(reward|return)",
    re.IGNORECASE,
)


def plain(name: str) -> str:
    return re.sub(r"[\s_.:#{}-]", "", name).replace("’", "'").replace("′", "'").casefold()


def role_of(name: str) -> str | None:
    return _ROLES.get(plain(name))


def stem(name: str) -> str | None:
    """Returns the x of next_x, x_next or x′."""
    match = _NEXT.fullmatch(name.strip())
    return match and (match[1] or match[2])


def state_pair(names: Sequence[str]) -> tuple[str, str] | None:
    """Returns the columns of the state and the next state, where one is not named after the other."""
    loosely = {plain(name): name for name in reversed(names)}
    for now, then in (pair.split("/") for pair in _PAIRS.split()):
        if now in loosely and then in loosely:
            return loosely[now], loosely[then]
    states = [name for name in names if role_of(name) == "state"]
    nexts = [name for name in names if role_of(name) == "next_state" or role_of(stem(name) or "") == "state"]
    both = [name for name in names if plain(name) in _BEFORE][:1] or states[:1]
    if both:  # Beside prev_state, the state is the next one.
        both += [name for name in nexts + states * (both[0] not in states) if name != both[0]]
    return (both[0], both[1]) if len(both) > 1 else None


def checked_columns(columns: ColumnNames | None, ignore: Collection[str] = ()) -> tuple[Named, list[str] | None]:
    """Returns the labels given for each role, and the names given for all the columns in order."""
    named: Named = {"ignore": (ignore,) if isinstance(ignore, str) else tuple(ignore)}
    if isinstance(columns, list | tuple):
        return named, [str(name) for name in columns]
    if not isinstance(columns, Mapping | None):
        raise InputError(f'`columns` is {columns!r}; give a dict such as {{"state": "src"}}, or a list of all names.')
    for key, given in (columns or {}).items():
        file, dot, word = str(key).rpartition("rewards.")
        role = plain(word) if plain(word) in ROLES else role_of(word)
        if role is None or file:
            raise unknown("role for a column", key, ROLES)
        labels = tuple(given) if isinstance(given, list | tuple | range) else (given,)
        if len(labels) != 1 and role not in _SEVERAL:
            raise InputError(f"{len(labels)} columns are named for the {role}; name one.")
        positions = (
            int(str(label)) if isinstance(label, Integral) or str(label).isdecimal() else None for label in labels
        )
        checked = (str(label) if place is None else place for label, place in zip(labels, positions, strict=True))
        named[dot + role] = (*named.get(dot + role, ()), *checked)
    return named, None


def advice(**columns: str | Sequence[str]) -> str:
    """Returns the option that names some columns, as it is written in Python and on the command line."""
    typed = (f"{role}={names if isinstance(names, str) else ','.join(names)}" for role, names in columns.items())
    options = " ".join(f"--column {shlex.quote(text)}" for text in typed)
    return f"columns={json.dumps(columns, ensure_ascii=False)} or {options}"
