"""The picture of a verification."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from mdp_transfer.plots.canvas import axes_or_new, finish, literal, require

_COLOURS = {"holds": "C0", "refuted, as listed": "0.6", "not as expected": "C3"}


def claims(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Returns axes with the rows of `verify`: a bar for the non-trivial share, and a diamond for a bound's ratio."""
    require(table, ["claim", "result", "as_expected", "examples", "nontrivial"], "verify")
    ax, places = axes_or_new(ax, (8, 1.2 + 0.19 * len(table))), range(len(table))
    kinds = table["result"].replace("refuted", "refuted, as listed").where(table["as_expected"], "not as expected")
    bars = ax.barh(places, table["nontrivial"].fillna(0), color=[_COLOURS[kind] for kind in kinds])
    ax.bar_label(bars, [f"of {count:,}" for count in table["examples"]], padding=6, fontsize=7)
    ax.set_yticks(places, map(literal, table["claim"]), fontsize=8)
    for label, expected in zip(ax.get_yticklabels(), table["as_expected"], strict=True):
        label.set_color("black" if expected else _COLOURS["not as expected"])
    ax.set(xlim=(0, 1.12), ylim=(len(table) - 0.4, -0.6))
    key: dict[str, Any] = {kind: Patch(color=_COLOURS[kind]) for kind in kinds}
    if "ratio" in table and table["ratio"].notna().any():
        (key["largest value/bound"],) = ax.plot(table["ratio"].clip(upper=1.1), places, "D", color="C1", markersize=5)
    return finish(ax, "share of examples that were non-trivial", "", key)
