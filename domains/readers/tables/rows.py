"""A table of any layout as outcomes, with its states and actions numbered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.runtime import Bools, Floats, Ints, unknown
from abstraction.tabular import Outcomes
from domains.readers.tables.cells import read_flags, read_names
from domains.readers.tables.columns import Columns, find_columns
from domains.readers.tables.episodes import end_flags, with_next_circumstances, with_next_states, without_blind_cuts
from domains.readers.tables.numbers import read_numbers
from domains.readers.tables.rewards import joined_rewards, split_names
from domains.readers.tables.roles import Named, advice, plain
from domains.readers.tables.sheet import Sheet, Table, open_sheet


@dataclass(frozen=True)
class Rows:
    """The outcomes in a sheet, an entry per row. Their probabilities are counts where the table gives none."""

    sheet: Sheet
    columns: Columns
    features: pd.DataFrame
    actions: list[Any]
    outcomes: Outcomes
    truncated: Bools
    start_weights: Floats | None
    settings: dict[str, float]

    def name(self, state: int) -> str:
        return ", ".join(f"{name}={values.iloc[state]}" for name, values in self.features.items())

    def describe(self, state: int, action: int) -> str:
        return f"action {self.actions[action]!r} at {self.name(state)}"

    def into_dead_ends(self) -> Bools:
        """Returns which rows lead to a state in which no row starts."""
        states, _, weights, successors, _, ended = self.outcomes
        return np.asarray(~ended & (weights > 0) & (np.bincount(states, weights, len(self.features)) == 0)[successors])


def read_rows(table: Table, named: Named, header: list[str] | None, rewards: Table | None, stops: str | None) -> Rows:
    if stops not in (None, "terminated", "truncated"):
        raise unknown("value of `stops`", stops, ("terminated", "truncated"))
    named, for_rewards = (named, {}) if rewards is None else split_names(named)
    if strays := [role for role in named if role.startswith("rewards.")]:
        raise InputError(f"A column is named for {strays[0]}, but there is no table of rewards; give rewards=FILE.")
    sheet = open_sheet(table, [label for labels in named.values() for label in labels], header)
    columns = find_columns(sheet, named, needs_reward=rewards is None)
    if not columns.features:  # An exported model of one state needs no feature.
        sheet, columns = (
            replace(sheet, cells=sheet.cells.assign(state="0")),
            replace(columns, features={"state": ("state", "state")}),
        )
    elif any(then for _, then in columns.features.values()):
        sheet, columns = with_next_circumstances(*without_blind_cuts(sheet, columns))
    else:
        sheet, columns = with_next_states(sheet, columns, stops)
    roles, n_rows = columns.roles, len(sheet.cells)
    numeric = [
        role for role in ("reward", "cost", "probability", "count", "start", "discount", "horizon") if role in roles
    ]
    if "is_last" in roles and "discount" in roles:  # RLDS gives each step a discount that only repeats its flags.
        numeric.remove("discount")
    numbers: dict[str, Floats] = {}
    if "start" in roles and str(sheet.cells[roles["start"]].iloc[0]).strip().isalpha():
        numbers["start"] = read_flags(sheet, roles[numeric.pop(numeric.index("start"))]).astype(np.float64)
    by_column = read_numbers(sheet, [roles[role] for role in numeric])
    numbers |= {role: by_column[roles[role]] for role in numeric}
    if rewards is not None:
        numbers["reward"] = joined_rewards(sheet, columns, rewards, for_rewards)
    weights = numbers.get("probability", numbers.get("count", np.ones(n_rows)))
    is_log, everywhere = not roles.keys() & {"probability", "count"}, np.ones(n_rows, bool)
    ended, truncated = end_flags(sheet, roles)
    going = ~ended & (weights != 0)
    values = {
        name: read_names(
            sheet, [(now, everywhere), (str(then), going)], not columns.is_exported, "probability" in roles
        )
        for name, (now, then) in columns.features.items()
    }
    visited, features = _numbered(values, by_value=is_log)
    states, successors = visited[:n_rows], visited[:n_rows].copy()
    successors[going] = visited[n_rows:]
    # In CRAAM's files, a state without rows is final.
    if stops == "terminated" or (stops is None and not is_log and "idstateto" in map(plain, sheet.cells.columns)):
        is_left = np.bincount(states, minlength=len(features)) > 0
        ended = ended | (~is_left[successors] & ~truncated)
        successors = np.where(ended, states, successors)
        is_left[successors] = True
        renumbered, features = np.cumsum(is_left) - 1, features[is_left].reset_index(drop=True)
        states, successors = renumbered[states], renumbered[successors]
    names = read_names(sheet, [(roles["action"], everywhere)], check_spelling=not columns.is_exported)
    choices, actions = _numbered({"action": names}, by_value=is_log)
    pays = numbers["reward"] if "reward" in numbers else 0.0 - numbers["cost"]
    outcomes = Outcomes(states, choices, weights, successors, pays, ended)
    settings = sheet.settings | {
        role: _constant(sheet, roles[role], numbers[role]) for role in numbers.keys() & {"discount", "horizon"}
    }
    return Rows(
        sheet, columns, features, actions["action"].tolist(), outcomes, truncated, numbers.get("start"), settings
    )


def _constant(sheet: Sheet, column: str, values: Floats) -> float:
    if (differs := values != values[0]).any():
        problem = f"a model has only one; give each row the same, or leave it out with {advice(ignore=column)}."
        raise sheet.mistake(int(differs.argmax()), column, problem)
    return float(values[0])


def _numbered(columns: dict[str, tuple[Ints, "pd.Index[Any]"]], by_value: bool) -> tuple[Ints, pd.DataFrame]:
    """A number for each distinct row of coded columns, and those rows: sorted, or in order of first appearance."""
    if len(columns) == 1:  # A user's own numbers are kept whatever the order of the rows.
        by_value |= all(
            name in ("state", "action") and names.dtype.kind in "iu" for name, (_, names) in columns.items()
        )
    numbers: Ints = np.zeros(1, np.int64)
    for codes, names in columns.values():
        ranks = pd.factorize(names, sort=True)[1].get_indexer(names) if by_value else np.arange(len(names))
        if (int(numbers.max()) + 1) * len(names) >= 2**63:
            numbers = pd.factorize(numbers, sort=by_value)[0]
        numbers = numbers * len(names) + ranks[codes]
    numbers = pd.factorize(numbers, sort=by_value)[0]
    example = np.empty(numbers.max() + 1, np.int64)
    example[numbers] = np.arange(len(numbers))
    return numbers, pd.DataFrame({name: names[codes[example]] for name, (codes, names) in columns.items()})
