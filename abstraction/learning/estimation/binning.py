"""Real-valued features in bins that hold equally many of a log's states."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from abstraction.blocks import count_blocks
from abstraction.core import States, by_name
from abstraction.learning.estimation.independence import jointly, ranks
from abstraction.runtime import Floats, InputError, checked_count, unknown
from abstraction.tabular import Outcomes

_FEWEST_BINS, _MOST_BINS = 4, 16
_ENOUGH_TRIES = 10  # With this many steps to each value and action, whole numbers are counted one by one.
_BY_CHANCE = 0.1
_LABEL = re.compile(r"s|obs|observation|(.*[\s_])?(state|id|index)", re.IGNORECASE)


class Bins(NamedTuple):
    """The `edges` between bins, each of which belongs to the bin above it, and the median of each bin."""

    edges: Floats
    middles: Floats

    def middle_of(self, values: Any) -> Floats:
        """Returns the median of each value's bin. The outer bins have no end."""
        if not np.isfinite(numbers := _as_numbers(pd.Series(values))).all():
            raise InputError("A binned feature has a value that is no finite number; give one in every state.")
        return self.middles[self.edges.searchsorted(numbers, "right")]


def choose_bins(features: pd.DataFrame, steps: Outcomes, bins: int | Mapping[str, int] | None) -> dict[str, Bins]:
    """Returns the bins of each feature that is named in `bins`, or else is a quantity with too many values to count."""
    if isinstance(bins, Mapping):
        for name in bins.keys() - set(features.columns):
            raise unknown("feature", name, list(features.columns))
        counts = dict(bins)
    else:
        n_steps = int(steps.probabilities.sum())
        many = max(2 * _MOST_BINS, n_steps**0.5)
        real = [name for name, column in features.items() if _is_real_valued(column, many)]
        whole = [name for name, column in features.items() if _is_whole(column) and column.nunique() > many]
        real += [name for name in whole if _is_amount(features[name], steps, only_if_sparse=bins is None)]
        if bins is not None and not real:  # Nothing else can be meant.
            real = whole
        # A regression on d features is best served by about n^(1/(d + 2)) bins each (Györfi et al., 2002, chapter 4).
        usual = int(np.clip(round(n_steps ** (1 / (len(real) + 2))), _FEWEST_BINS, _MOST_BINS))
        counts = dict.fromkeys(map(str, real), usual if bins is None else checked_count(bins, "`bins`", least=0))
    return {name: _bins(features[name], n) for name, n in counts.items() if checked_count(n, "`bins`", least=0)}


def in_bins(states: States, bins: Mapping[str, Bins]) -> States:
    """Returns the states, with the median of its bin for each real value."""
    if not bins or (named := by_name(states)) is None:
        return states
    table = named if isinstance(named, pd.DataFrame) else pd.DataFrame([named])
    return table.assign(**{name: own.middle_of(table[name]) for name, own in bins.items() if name in table})


def _is_real_valued(column: "pd.Series[Any]", many: float) -> bool:
    """Whether it is mostly numbers, some of them fractions, and too many for each to be counted on its own."""
    if column.dtype.kind not in "fO" or len(values := column.drop_duplicates()) <= many:
        return False
    if not np.isfinite(_as_numbers(values.iloc[:_MOST_BINS])).any():  # Names are told quickly.
        return False
    numbers = (numbers := _as_numbers(values))[np.isfinite(numbers)]
    return bool(len(numbers) > len(values) / 2 and (numbers % 1).any())


def _is_whole(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "iu" or (column.dtype.kind == "f" and bool((column % 1 == 0).all()))


def _is_amount(column: "pd.Series[Any]", steps: Outcomes, only_if_sparse: bool) -> bool:
    """Whether whole numbers measure something, as a price does. Bins would merge unrelated states if they are labels.

    Labels are told by the column's name, or because a value and an action lead to the same other value again.
    """
    if _LABEL.fullmatch(str(column.name)):
        return False
    codes = ranks(column.to_numpy())
    pairs = jointly(codes[steps.states], steps.actions)
    if only_if_sparse and steps.probabilities.sum() >= _ENOUGH_TRIES * count_blocks(pairs):
        return False
    if not (moves := ~steps.ended & (codes[steps.states] != codes[steps.successors])).any():
        return True
    n_moves, pairs = steps.probabilities[moves].sum(), ranks(pairs[moves])
    repeats = n_moves - count_blocks(pairs)
    alike = n_moves - count_blocks(jointly(pairs, codes[steps.successors[moves]]))
    return bool(alike <= _BY_CHANCE * repeats)


def _as_numbers(column: "pd.Series[Any]") -> Floats:
    """NaN for what is no number. A file's "1.50" is read as a name, and may have a decimal comma."""
    if column.dtype.kind not in "biuf":
        texts = column.astype(str).str.normalize("NFKC").str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
        column = pd.to_numeric(texts, errors="coerce")
    return column.to_numpy(float, na_value=np.nan)


def _bins(column: "pd.Series[Any]", count: int) -> Bins:
    if not (are_finite := np.isfinite(values := _as_numbers(column))).all():
        raise InputError(
            f"The feature {column.name!r} is to be binned, but has the value {column[~are_finite].tolist()[0]!r}; "
            "give a finite number there, or read the log with `domains.read_log(..., bins=0)`."
        )
    values, count = np.sort(values), min(count, len(values))
    firsts = np.unique(values.searchsorted(values[np.arange(count) * len(values) // count]))
    return Bins(values[firsts[1:]], values[(firsts + np.r_[firsts[1:], len(values)] - 1) // 2])
