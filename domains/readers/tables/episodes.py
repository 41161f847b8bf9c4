"""The episodes of a log: how they end, where they begin, and, with a row per step, where each step leads."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import Bools, Floats, Ints
from domains.readers.tables.cells import read_flags, read_times
from domains.readers.tables.columns import Columns
from domains.readers.tables.roles import CLOCK, COUNTER, advice
from domains.readers.tables.sheet import Sheet

STOPS = 'stops="terminated" or stops="truncated" (after a file\'s name, as in log.csv,stops=terminated)'


def end_flags(sheet: Sheet, roles: dict[str, str]) -> tuple[Bools, Bools]:
    """Returns which rows end the task, and which only end the record of it."""
    ended, cut, done = (read_flags(sheet, roles.get(role)) for role in ("terminated", "truncated", "done"))
    if "terminated" in roles:
        return ended, (cut | done) & ~ended
    if done.any() and not roles.keys() & {"truncated", "probability"}:
        raise InputError(
            f"{sheet.name}, column {roles['done']!r}: this may mean terminated or truncated, which give different "
            f"models. If the task ended, give {advice(terminated=roles['done'])}; if time ran out, "
            f"{advice(truncated=roles['done'])}."
        )
    return done & ~cut, cut


def has_end_flags(roles: dict[str, str]) -> bool:
    return bool(roles.keys() & {"terminated", "truncated", "done"})


def episode_labels(sheet: Sheet, columns: Columns) -> Ints:
    labels = np.zeros(len(sheet.cells), np.int64)
    for name in columns.episode:
        codes, values = pd.factorize(sheet.cells[name], use_na_sentinel=False)
        merged, names = pd.factorize(np.array([str(value).strip() for value in values.tolist()], object))
        if (
            blank := pd.Index(names).isin(["", "nan", "None", "<NA>"])[merged][codes]
        ).any() and name == columns.roles.get("episode"):
            raise sheet.mistake(int(blank.argmax()), name, "the cell is empty; give each row its episode.")
        labels = pd.factorize(labels * len(names) + merged[codes])[0] if labels.any() else merged[codes]
    return labels


def first_steps(sheet: Sheet, columns: Columns, ended: Bools) -> Bools | None:
    """Returns the rows that begin an episode, if a count of steps shows them."""
    name = columns.roles.get("step")
    if name is None or CLOCK.fullmatch(name) or (times := read_times(sheet.cells[name])) is None:
        return None
    if "episode" in columns.roles:
        return np.asarray(times == pd.Series(times).groupby(episode_labels(sheet, columns)).transform("min"))
    firsts = np.asarray(times == times.min())
    return firsts if firsts.sum() >= max(ended.sum(), 1) else None  # Otherwise the count runs on across episodes.


def without_blind_cuts(sheet: Sheet, columns: Columns) -> tuple[Sheet, Columns]:
    """Returns the sheet and its columns without the truncated steps that have no next state."""
    if "truncated" not in columns.roles:
        return sheet, columns
    ended, cut = end_flags(sheet, columns.roles)
    nexts = sheet.cells[[then for _, then in columns.features.values() if then]][blind := cut & ~ended]
    blind[blind.copy()] = (nexts.isna() | (nexts == "")).all(axis=1).to_numpy()
    if not blind.any() or blind.all():
        return sheet, columns
    return replace(sheet, cells=sheet.cells[~blind]), replace(columns, lacks_cuts=True)


def with_next_circumstances(sheet: Sheet, columns: Columns) -> tuple[Sheet, Columns]:
    """Returns the table with next values for circumstances in the state: time moves on, and a seed stays."""
    features, cells = dict(columns.features), sheet.cells
    for feature, (now, then) in columns.features.items():
        if then is None:
            later: Any = cells[now]
            if COUNTER.fullmatch(now) or CLOCK.fullmatch(now):
                times = read_times(later)
                if times is None or (np.diff(np.unique(times)) != 1).any() or times.min() % 1:
                    raise InputError(f"{sheet.name}, column {now!r} does not count steps; add the column 'next_{now}'.")
                later = (times.astype(np.int64) + 1).astype(str if sheet.separator else np.int64)
            cells, features[feature] = cells.assign(**{f"next_{now}": later}), (now, f"next_{now}")
    return replace(sheet, cells=cells), replace(columns, features=features)


def with_next_states(sheet: Sheet, columns: Columns, stops: str | None) -> tuple[Sheet, Columns]:
    """Returns a log with a row per step as one with a row per transition: each step leads to its episode's next row.

    An episode's last step is kept only if it is terminated, since nothing else says where it led.
    """
    roles = columns.roles
    order, follows = _in_order(sheet, columns)
    sheet = replace(sheet, cells=sheet.cells.iloc[order])
    # A row with no action holds an episode's last observation, and may hold the flags of the step into it.
    actions = sheet.cells[roles["action"]]
    closing = (actions.isna() | (actions == "")).to_numpy() | read_flags(sheet, roles.get("is_last"))
    ended, cut = end_flags(replace(sheet, separator=None) if closing[-1] else sheet, roles)  # Its flags may be empty.
    into_closing = follows & np.r_[closing[1:], False] & ~closing
    ended = ended | (into_closing & np.r_[ended[1:], False])
    over = closing | ((ended | cut) & ~into_closing)
    if "episode" in roles and (early := over & follows).any():
        raise sheet.mistake(
            int(early.argmax()),
            roles["episode"],
            f"the episode ends here, but has later rows. Put its rows in order, or name the column that does with "
            f"{advice(step='NAME')}.",
        )
    follows &= ~over
    _check_not_interleaved(sheet, columns, follows)
    if not has_end_flags(roles) and stops is None:
        _check_stops_are_cuts(sheet, columns, int((~follows & ~closing).sum()))
    if stops == "terminated":
        ended |= ~follows & ~cut
    if not (kept := np.flatnonzero(~closing & (follows | ended))).size:
        raise InputError(f"{sheet.name} has no step that ends or has a next row; add a column next_state.")
    # Names that no column has, since a header's are stripped.
    features = {name: (now, f" next_{now}") for name, (now, _) in columns.features.items()}
    added = {then: sheet.cells[now].array[kept + follows[kept]] for now, then in features.values()}
    flags = {"terminated": ended[kept], "truncated": ~np.r_[np.diff(kept) == 1, False] | ~follows[kept]}
    cells = sheet.cells.iloc[kept].assign(**added, **{f" {role}": values for role, values in flags.items()})
    others = {role: name for role, name in roles.items() if role != "done"} | {role: f" {role}" for role in flags}
    return replace(sheet, cells=cells), replace(
        columns, features=dict(features), roles=others, lacks_cuts=len(kept) < (~closing).sum()
    )


def _in_order(sheet: Sheet, columns: Columns) -> tuple[Ints, Bools]:
    """The rows episode by episode, and whether the row after each is its next step."""
    labels, name = episode_labels(sheet, columns), columns.roles.get("step", "")
    times: Floats | None = read_times(sheet.cells[name]) if name else None
    order = np.argsort(labels, kind="stable") if times is None else np.lexsort((times, labels))
    follows = np.diff(labels[order]) == 0
    if times is None:
        return order, np.r_[follows, False]
    is_count = not CLOCK.fullmatch(name)
    if (tied := follows & (np.diff(times[order]) == 0)).any() and (is_count or "episode" not in columns.roles):
        # The count starts again with each episode, so only the order of the rows tells them apart.
        row, order = int(order[tied.argmax()]), np.argsort(labels, kind="stable")
        rises, same = np.diff(times[order]), np.diff(labels[order]) == 0
        restarts = same & (rises <= 0) if is_count else same & (rises < 0)
        if "episode" in columns.roles or (times[order][1:][restarts] != times.min()).any():
            remedy = advice(episode=[*columns.episode, "NAME"])
            raise sheet.mistake(
                row, name, f"two rows have this step; name what tells their episodes apart, as in {remedy}."
            )
        follows = same & ~restarts
    rises = np.diff(times[order])
    if is_count and follows.any() and np.median(rises[follows]) == 1:
        follows &= rises == 1  # Rows are missing here.
    return order, np.r_[follows, False]


def _check_not_interleaved(sheet: Sheet, columns: Columns, follows: Bools) -> None:
    """A label such as patient_id that comes and goes within an episode may tell episodes apart."""
    for name in columns.identifiers:
        codes, labels = pd.factorize(sheet.cells[name])
        if len(labels) < len(codes) and (changes := follows[:-1] & (np.diff(codes) != 0)).any():
            remedy = f"If it labels episodes, give {advice(episode=[*columns.episode, name])}"
            problem = f"it changes within an episode. {remedy}; if not, {advice(ignore=name)}."
            raise sheet.mistake(int(changes.argmax()), name, problem)


def _check_stops_are_cuts(sheet: Sheet, columns: Columns, n_stops: int) -> None:
    if "episode" in columns.roles or n_stops > 1:
        raise InputError(
            f"{sheet.name} has a row per step, and does not say whether its episodes ended or were cut off. Add a "
            f"column terminated, or give {STOPS}. {sheet.found()}"
        )
    pairs = [*(now for now, _ in columns.features.values()), columns.roles["action"]]
    if "step" not in columns.roles and not sheet.cells.duplicated(pairs).any():
        raise InputError(
            f"{sheet.name} has no next_state column, and a row for each state and action, as a table of rewards has. "
            f"Give it as rewards=FILE beside the transitions. If its rows are steps, give {STOPS}. {sheet.found()}"
        )
