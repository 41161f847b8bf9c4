"""Models from tables: a model's table has a row per outcome, and a log a row per observed step.

A row that is `terminated` ends the episode, so its next state is not read. A `truncated` one is an ordinary step.
"""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from abstraction import MDP, InputError, Model, estimate_model
from abstraction.core import SUM_TOLERANCE, States
from abstraction.learning import Estimate
from abstraction.runtime import Floats
from abstraction.tabular import DEFAULT_DISCOUNT, from_outcomes, listed
from domains.readers.tables.circumstances import check_circumstances
from domains.readers.tables.episodes import STOPS, episode_labels, first_steps, has_end_flags
from domains.readers.tables.numbers import written_decimals
from domains.readers.tables.roles import ColumnNames, advice, checked_columns
from domains.readers.tables.rows import Rows, read_rows
from domains.readers.tables.sheet import Table


def read_table(
    table: Table,
    discount: float | None = None,
    *,
    horizon: int | None = None,
    start: States | None = None,
    columns: ColumnNames | None = None,
    rewards: Table | None = None,
    stops: str | None = None,
    ignore: Collection[str] = (),
) -> MDP:
    """Read the model in a CSV file or DataFrame, such as `MDP.to_frame` gives.

    Repeated outcomes add. Probabilities that sum to 1 within the rounding of their digits, such as three of 0.33, are
    scaled. States and actions are numbered in order of appearance, or of size if they are whole numbers. A state that
    occurs only after an end is left out, so look states up by name. A feature's values become numbers or booleans only
    if all are plainly written as such, so `NA`, `007` and `1.10` keep their names.

    A table of `rewards` without a header has its keys in the order state, action, next state, and then the reward. What
    it does not list pays 0, unless it lists zeros too. In `columns`, its own are `rewards.state` and so on.

    Args:
        table: Its columns are `state` and `next_state` (or `x` and `next_x` for each feature), `action`, `probability`
            or `count`, `reward`, and optionally `terminated` and `start`. With no probability or count it is a log.
        discount: By default the table's own, or 0.95.
        horizon: By default the table's own, if it has one.
        start: As for `MDP`. By default the column `start`, or where a log's episodes began, or else uniform.
        columns: The name or position of each column that has no usual name, as in {"state": "src"}. A state may have a
            list of them. A list in place of the dict names all the columns in order.
        rewards: A second table with the rewards, by state, action or next state.
        stops: "terminated" if the task has ended wherever the table stops: at a state in which no row starts, or at an
            episode's last row. "truncated" if a log was only cut off there.
        ignore: Columns to leave out.

    Returns:
        The model. Of a log it is the table of `read_log`, with a warning if some pairs were never tried.

    Example:
        >>> import pandas as pd
        >>> rows = pd.DataFrame({"src": "on", "action": "wait", "dst": "on", "p": [0.33] * 3, "reward": 1})
        >>> read_table(rows, 0.9, columns={"state": "src", "next_state": "dst"})
        MDP(1 states, 1 actions, discount=0.9)
    """
    rows = read_rows(table, *checked_columns(columns, ignore), rewards, stops)
    return listed(_model(rows, _task(rows, discount, horizon, start), stops))


def read_model(
    table: Table,
    discount: float | None = None,
    *,
    horizon: int | None = None,
    columns: ColumnNames | None = None,
    rewards: Table | None = None,
    stops: str | None = None,
) -> Model:
    """Returns the model as `read_table` does, but that of a log keeps its counts."""
    rows = read_rows(table, *checked_columns(columns, ()), rewards, stops)
    return _model(rows, _task(rows, discount, horizon, None), stops)


def _model(rows: Rows, task: dict[str, Any], stops: str | None) -> Model:
    if "probability" in rows.columns.roles:
        outcomes = rows.outcomes._replace(probabilities=_probabilities(rows))
        _check_states_have_rows(rows)
        return from_outcomes(outcomes.take(outcomes.probabilities > 0), rows.features, rows.actions, **task)
    estimate = _estimate(rows, task, stops).binned()
    counts = estimate.counts
    # A table of counts leaves out its illegal pairs, as one of probabilities does.
    if not counts.all() and ("count" not in rows.columns.roles or rows.into_dead_ends().any()):
        state, action = divmod(int(counts.argmin()), estimate.n_actions)
        warnings.warn(
            f"{rows.sheet.name} is a log in which {(counts == 0).sum():,} of {counts.size:,} state-action pairs are "
            f"unseen, such as {replace(rows, features=estimate.features).describe(state, action)}. They are illegal in "
            "the estimated table, and a state never left is a dead end. `domains.read_log(...).unseen` lists them.",
            stacklevel=3,
        )
    return estimate.mdp if estimate.is_exhaustive else estimate


def read_log(
    table: Table,
    discount: float | None = None,
    *,
    horizon: int | None = None,
    start: States | None = None,
    columns: ColumnNames | None = None,
    rewards: Table | None = None,
    stops: str | None = None,
    ignore: Collection[str] = (),
    bins: int | Mapping[str, int] | None = None,
) -> Estimate:
    """Estimate a model from a log of steps. The other arguments are those of `read_table`.

    The log has no `probability`, and may have `truncated`, `episode` and `step`. Without next states, each step leads
    to its episode's next row. It may also be a dict of arrays, or a dataset or episodes of Minari or d3rlpy.

    Rows follow `step` or `t` if there is one, and a row with no action is a last observation. A truncated step with no
    next state is left out. States and actions are numbered in sorted order. A time, seed or id is left out of the
    state, and refused if a test on up to 50,000 steps shows that outcomes depend on it; a weak effect may pass.

    A column with more than 32 values, and more than the square root of the steps, is cut into equally full bins. Whole
    numbers are not if they have 10 steps to each value and action, or if they number the states. A plan acts on the raw
    values, and its table gives each bin of x as `x_from` ≤ x < `x_below`.

    Args:
        bins: The number of bins for each feature with very many numbers, or for those named in a dict; 0 for none.
            By default from 4 to 16, more for a long log with few such features, and none for numbers of states.

    Returns:
        An `Estimate`: a model with its table as `.mdp`, its `.counts` and its `.unseen` pairs.

    Example:
        >>> steps = {"observations": ["a", "b"], "actions": [0, 0], "rewards": [0, 4], "terminals": [False, True]}
        >>> round(read_log(steps, discount=0.5).solve().start_value, 4)
        2.0
    """
    rows = read_rows(table, *checked_columns(columns, ignore), rewards, stops)
    if column := rows.columns.roles.get("probability"):
        raise InputError(
            f"{rows.sheet.name} has the column {column!r}, so it is a model; use `read_table`, or leave that column "
            f"out with {advice(ignore=column)}."
        )
    return _estimate(rows, _task(rows, discount, horizon, start), stops).binned(bins)


def _task(rows: Rows, discount: float | None, horizon: int | None, start: States | None) -> dict[str, Any]:
    """The discount, horizon and start: as given, or else as the table has them."""
    own = rows.settings.get("horizon")
    return {
        "discount": rows.settings.get("discount", DEFAULT_DISCOUNT) if discount is None else discount,
        "horizon": (int(own) if own and own.is_integer() else own) if horizon is None else horizon,
        "start": _start_column(rows) if start is None else start,
    }


def _probabilities(rows: Rows) -> Floats:
    """The probabilities, scaled where they were rounded. A pair that has only zeros is illegal."""
    states, actions, probabilities, *_ = rows.outcomes
    sheet, column = rows.sheet, rows.columns.roles["probability"]
    if (bad := (probabilities < 0) | (probabilities > 1 + SUM_TOLERANCE)).any():
        row = int(bad.argmax())
        problem = f"{rows.describe(states[row], actions[row])} has the probability {probabilities[row]:g}"
        raise sheet.mistake(row, column, f"{problem}; give a number from 0 to 1, or {advice(count=column)}.")
    pairs = pd.factorize(states * len(rows.actions) + actions)[0]
    totals = np.bincount(pairs, probabilities)[pairs]
    if not (off := (np.abs(totals - 1) > SUM_TOLERANCE) & (totals > 0)).any():
        return probabilities
    decimals = written_decimals(sheet, column, off)
    if (wrong := np.flatnonzero(off)[~rows.outcomes.take(off).are_rounded(decimals)]).size:
        row = int(wrong[0])
        labels = [str(label) for label in sheet.cells.index[pairs == pairs[row]][:11]]
        listed = ", ".join(labels[:10] + ["..."] * (len(labels) > 10))
        problem = f"the probabilities of {rows.describe(states[row], actions[row])} sum to {totals[row]:.9g}"
        remedy = f"make them sum to 1 (rows {listed})."
        if "episode" in rows.columns.roles:
            remedy += f" If the table is a log, give {advice(ignore=column)}."
        elif rows.columns.circumstances:
            state = [*(now for now, _ in rows.columns.features.values()), rows.columns.circumstances[0]]
            remedy += f" If they differ by {state[-1]!r}, give {advice(state=state)}."
        raise sheet.mistake(row, column, f"{problem}; {remedy}")
    return probabilities / np.where(off, totals, 1)


def _check_states_have_rows(rows: Rows) -> None:
    if (bad := rows.into_dead_ends()).any():
        row = int(bad.argmax())
        raise rows.sheet.mistake(
            row,
            str(next(iter(rows.columns.features.values()))[1]),
            f"{rows.name(rows.outcomes.successors[row])} has no legal action, since no row starts there. Add its rows, "
            'or if such states are final, give stops="terminated" (after a file\'s name, model.csv,stops=terminated).',
        )


def _start_column(rows: Rows) -> Floats | None:
    """The start distribution, from a weight that each state gives in one of its rows or repeats in all of them."""
    if (given := rows.start_weights) is None:
        return None
    column, states, weights = rows.columns.roles["start"], rows.outcomes.states, np.zeros(len(rows.features))
    np.maximum.at(weights, states, given)
    if (bad := (given != 0) & (given != weights[states])).any() or not weights.any():
        raise rows.sheet.mistake(
            int(bad.argmax()), column, "give each state one weight of 0 or more, and some above 0."
        )
    if not rows.columns.roles.keys() & {"probability", "count"} and (given != weights[states]).any():
        weights[:] = np.bincount(states, given, len(weights))  # In a log, it marks the first step of each episode.
    return weights / float(weights.sum())


def _estimate(rows: Rows, task: dict[str, Any], stops: str | None) -> Estimate:
    states, actions, counts, successors, rewards, ended = rows.outcomes
    sheet, roles = rows.sheet, rows.columns.roles
    firsts = None
    if "count" in roles:
        if (bad := (counts < 0) | (counts % 1 != 0)).any():
            remedy = f"give a whole number, or {advice(probability=roles['count'])}."
            raise sheet.mistake(int(bad.argmax()), roles["count"], f"{counts[bad.argmax()]:g} is no count; {remedy}")
        task = task | {"counts": counts}
    elif task["start"] is None and (firsts := first_steps(sheet, rows.columns, ended)) is not None:
        task = task | {"start": np.bincount(states[firsts], minlength=len(rows.features)) / firsts.sum()}
    elif task["start"] is None:
        task = task | {"truncated": rows.truncated if has_end_flags(roles) else None}
        task |= {"episodes": episode_labels(sheet, rows.columns) if "episode" in roles else None}
    check_circumstances(sheet, rows.columns, rows.outcomes)
    if stops is None and not has_end_flags(roles) and rewards.min() < 0:
        _check_dead_ends_are_cuts(rows)
    names: dict[str, Any] = {"features": rows.features, "action_names": rows.actions}
    estimate = estimate_model(states, actions, rewards, successors, ended, **task, **names)
    return estimate if firsts is None else replace(estimate, n_episodes=int(firsts.sum()))


def _check_dead_ends_are_cuts(rows: Rows) -> None:
    """A log without flags that stops again and again in one state may well have reached its goal there."""
    into = rows.outcomes.take(rows.into_dead_ends())
    if (entries := np.bincount(into.successors, into.probabilities, 1)).max() > 1:
        raise InputError(
            f"{rows.sheet.name} enters {rows.name(int(entries.argmax()))} {entries.max():,.0f} times and never leaves, "
            f"and does not say whether the task ended there. Add a column terminated, or give {STOPS}."
        )
