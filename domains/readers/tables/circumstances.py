"""Columns such as a time or a seed are left out of a log's state. That is refused if the outcomes depend on them."""

import numpy as np
import pandas as pd

from abstraction import InputError
from abstraction.learning import depends_on
from abstraction.tabular import Outcomes
from domains.readers.tables.cells import read_times
from domains.readers.tables.columns import Columns
from domains.readers.tables.roles import advice, plain
from domains.readers.tables.sheet import Sheet

_MOST_ROWS = 50_000  # Of a longer log, a sample is tested.


def check_circumstances(sheet: Sheet, columns: Columns, steps: Outcomes) -> None:
    for name in columns.circumstances:
        # A row of counts stands for that many steps.
        totals = steps.probabilities.cumsum()
        chosen = np.random.default_rng(0).choice(int(totals[-1]), min(int(totals[-1]), _MOST_ROWS), replace=False)
        rows = totals.searchsorted(np.sort(chosen), "right")
        cells, sample = sheet.cells[name].iloc[rows], steps.take(rows)
        times = read_times(cells)
        values = pd.factorize(cells if times is None else times, sort=times is not None, use_na_sentinel=False)[0]
        # Of the steps at a time limit, only those that end may be left.
        if columns.lacks_cuts and sample.ended[latest := values == values.max()].all():
            sample, values = sample.take(~latest), values[~latest]
        if depends_on(sample, values, ask_if_short=plain(name) in ("t", "time")):
            state = [now for now, _ in columns.features.values()]
            leave = advice(step=name) if name == columns.roles.get("step") else advice(ignore=name)
            raise InputError(
                f"{sheet.name}, column {name!r}: what an action leads to or pays seems to depend on it. Make it part "
                f"of the state with {advice(state=[*state, name])}, or average over it with {leave}."
            )
