"""Tables, as CSV files or DataFrames: a model has a row per outcome, and a log a row per observed step.

A row that is `terminated` ends the episode, so its next state is not read. A `truncated` one is an ordinary step.
"""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from abstraction import MDP, InputError, estimate_model
from abstraction.core import SUM_TOLERANCE, States
from abstraction.learning import Estimate
from abstraction.runtime import Bools, Floats, Ints
from abstraction.tabular import DEFAULT_DISCOUNT, Outcomes, from_outcomes
from domains.readers.tables.cells import read_flags, read_names
from domains.readers.tables.columns import find_columns
from domains.readers.tables.numbers import read_numbers
from domains.readers.tables.sheet import Sheet, Table, open_sheet


def read_table(
    table: Table,
    discount: float = DEFAULT_DISCOUNT,
    *,
    horizon: int | None = None,
    start: States | None = None,
    ignore: Collection[str] = (),
) -> MDP:
    """The model in a CSV file or DataFrame, such as `MDP.to_frame` gives.

    Its columns are `state` and `next_state` (or `x` and `next_x` for each feature), `action`, `probability`, `reward`,
    and optionally `terminated` and `start`. `ignore` names columns to leave out. Without `probability` the table is
    a log: the result is the model of `read_log`, with a warning if some pairs were never tried.
    """
    rows = _read_rows(table, ignore)
    if "probability" in rows.roles:
        _check_model(rows)
        start = _start_column(rows) if start is None else start
        return from_outcomes(rows.outcomes, rows.features, rows.actions, discount, start, horizon)
    estimate = _estimate(rows, discount, horizon, start)
    if n_unseen := int((estimate.counts == 0).sum()):
        state, action = np.unravel_index(estimate.counts.argmin(), estimate.counts.shape)
        warnings.warn(
            f"{rows.sheet.name} is a log in which {n_unseen:,} of {estimate.counts.size:,} state-action pairs are "
            f"unseen, such as {rows.describe(int(state), int(action))}. They are illegal in the estimated model, and "
            "a state never left is a dead end. `domains.read_log(...).unseen` lists them.",
            stacklevel=2,
        )
    return estimate.mdp


def read_log(
    table: Table,
    discount: float = DEFAULT_DISCOUNT,
    *,
    horizon: int | None = None,
    start: States | None = None,
    ignore: Collection[str] = (),
) -> Estimate:
    """The model estimated from a log of steps, as `.mdp`, with `.counts` and the `.unseen` pairs.

    The columns are those of `read_table` without `probability`, and optionally `truncated` and `episode`.
    """
    rows = _read_rows(table, ignore)
    if "probability" in rows.roles:
        raise InputError(
            f"{rows.sheet.name} has the column {rows.roles['probability']!r}, so it is a model; use `read_table`, or "
            "leave that column out with `ignore`."
        )
    return _estimate(rows, discount, horizon, start)


@dataclass(frozen=True)
class _Rows:
    """A sheet with its states and actions numbered."""

    sheet: Sheet
    roles: dict[str, str]
    next_column: str
    features: pd.DataFrame
    actions: list[Any]
    outcomes: Outcomes
    start_weights: Floats | None

    def name(self, state: int) -> str:
        return ", ".join(f"{name}={values.iloc[state]}" for name, values in self.features.items())

    def describe(self, state: int, action: int) -> str:
        return f"action {self.actions[action]!r} at {self.name(state)}"


def _read_rows(table: Table, ignore: Collection[str]) -> _Rows:
    sheet = open_sheet(table)
    columns = find_columns(list(sheet.cells.columns), sheet.name, [ignore] if isinstance(ignore, str) else ignore)
    roles, n_rows = columns.roles, len(sheet.cells)
    is_log, everywhere = "probability" not in roles, np.ones(n_rows, bool)
    ended = _ended(sheet, roles)
    # In a model, a misspelt state shows as one that has no rows. In a log nothing else would reveal it.
    values = {
        name: read_names(sheet, [(now, everywhere), (then, ~ended)], check_spelling=is_log)
        for name, (now, then) in columns.features.items()
    }
    visited, features = _numbered(values, by_value=is_log)
    states, successors = visited[:n_rows], visited[:n_rows].copy()
    successors[~ended] = visited[n_rows:]
    choices, actions = _numbered({"action": read_names(sheet, [(roles["action"], everywhere)])}, by_value=is_log)
    numeric = {role: roles[role] for role in ("reward", "probability", "start") if role in roles}
    by_column = read_numbers(sheet, list(numeric.values()))
    numbers = {role: by_column[column] for role, column in numeric.items()}
    outcomes = Outcomes(
        states, choices, numbers.get("probability", 1.0 * everywhere), successors, numbers["reward"], ended
    )
    next_column = next(iter(columns.features.values()))[1]
    return _Rows(sheet, roles, next_column, features, actions["action"].tolist(), outcomes, numbers.get("start"))


def _ended(sheet: Sheet, roles: dict[str, str]) -> Bools:
    if "terminated" in roles or "done" not in roles:
        return read_flags(sheet, roles.get("terminated"))
    if "probability" not in roles and "truncated" not in roles:
        raise InputError(
            f"{sheet.name}, column {roles['done']!r}: this may mean that the task ended or that time ran out, which "
            "give different models. Name it terminated or truncated, or give both columns."
        )
    return read_flags(sheet, roles["done"]) & ~read_flags(sheet, roles.get("truncated"))


def _numbered(columns: dict[str, tuple[Ints, "pd.Index[Any]"]], by_value: bool) -> tuple[Ints, pd.DataFrame]:
    """A number for each distinct row of coded columns, and those rows: sorted, or in order of first appearance."""
    if len(columns) == 1:  # A user's own numbers are kept whatever the order of the rows.
        by_value |= all(
            name in ("state", "action") and names.dtype.kind in "iu" for name, (_, names) in columns.items()
        )
    numbers: Ints = np.zeros(1, np.int64)
    for codes, names in columns.values():
        ranks = pd.factorize(names, sort=True)[1].get_indexer(names) if by_value else np.arange(len(names))
        numbers = pd.factorize(numbers * len(names) + ranks[codes], sort=by_value)[0]
    example = np.empty(numbers.max() + 1, np.int64)
    example[numbers] = np.arange(len(numbers))
    return numbers, pd.DataFrame({name: names[codes[example]] for name, (codes, names) in columns.items()})


def _check_model(rows: _Rows) -> None:
    states, actions, probabilities, successors, _, ended = rows.outcomes
    sheet, column = rows.sheet, rows.roles["probability"]
    if (bad := (probabilities < 0) | (probabilities > 1 + SUM_TOLERANCE)).any():
        row = int(bad.argmax())
        problem = f"{rows.describe(states[row], actions[row])} has the probability {probabilities[row]:g}"
        raise sheet.mistake(row, column, f"{problem}; give a number from 0 to 1.")
    pairs = pd.factorize(states * len(rows.actions) + actions)[0]
    totals = np.bincount(pairs, probabilities)[pairs]
    if (bad := np.abs(totals - 1) > SUM_TOLERANCE).any():
        row = int(bad.argmax())
        labels = [str(label) for label in sheet.cells.index[pairs == pairs[row]][:11]]
        listed = ", ".join(labels[:10] + ["..."] * (len(labels) > 10))
        problem = f"the probabilities of {rows.describe(states[row], actions[row])} sum to {totals[row]:.9g}"
        raise sheet.mistake(row, column, f"{problem}; make them sum to 1 (rows {listed}). Fractions such as 1/3 work.")
    if (bad := ~ended & (np.bincount(states, minlength=len(rows.features)) == 0)[successors]).any():
        row = int(bad.argmax())
        raise sheet.mistake(
            row,
            rows.next_column,
            f"{rows.name(successors[row])} has no legal action, since no row starts there. Add its rows, or end the "
            "episode here with true in a column called terminated.",
        )


def _start_column(rows: _Rows) -> Floats | None:
    """The start distribution, from a weight that each state gives in one of its rows or repeats in all of them."""
    if (given := rows.start_weights) is None:
        return None
    column, states, weights = rows.roles["start"], rows.outcomes.states, np.zeros(len(rows.features))
    np.maximum.at(weights, states, given)
    if (bad := (given != 0) & (given != weights[states])).any() or not weights.any():
        raise rows.sheet.mistake(
            int(bad.argmax()), column, "give each state one weight of 0 or more, and some above 0."
        )
    return weights / float(weights.sum())


def _estimate(rows: _Rows, discount: float, horizon: int | None, start: States | None) -> Estimate:
    states, actions, _, successors, rewards, ended = rows.outcomes
    names: dict[str, Any] = {"features": rows.features, "action_names": rows.actions}
    if "truncated" in rows.roles:
        names["truncated"] = read_flags(rows.sheet, rows.roles["truncated"])
    if "episode" in rows.roles:
        names["episodes"] = rows.sheet.cells[rows.roles["episode"]]
    start = _start_column(rows) if start is None else start
    return estimate_model(
        states, actions, rewards, successors, ended, discount=discount, start=start, horizon=horizon, **names
    )
