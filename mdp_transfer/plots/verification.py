"""The picture of a verification."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from mdp_transfer.plots.canvas import axes_or_new, finish, literal, require

_COLOURS = {"holds": "C0", "refuted, as listed": "0.6", "not as expected": "C3"}


def claims(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Returns axes with the rows of `verify`: a bar for the non-trivial share, and beside it a bound's ratio."""
    require(table, ["claim", "result", "as_expected", "examples", "nontrivial"], "verify")
    ax, places = axes_or_new(ax, (9, 1.5 + 0.19 * len(table))), range(len(table))
    kinds = table["result"].replace("refuted", "refuted, as listed").where(table["as_expected"], "not as expected")
    bars = ax.barh(places, table["nontrivial"].fillna(0), color=[_COLOURS[kind] for kind in kinds])
    ax.bar_label(bars, [f"of {count:,}" for count in table["examples"]], padding=6, fontsize=7)
    ax.set_yticks(places, map(literal, table["claim"]), fontsize=8)
    for label, expected in zip(ax.get_yticklabels(), table["as_expected"], strict=True):
        label.set_color("black" if expected else _COLOURS["not as expected"])
    ax.set(xlim=(0, 1.2), xticks=[0, 0.25, 0.5, 0.75, 1], ylim=(len(table) - 0.4, -0.6))
    key = {kind: Patch(color=_COLOURS[kind]) for kind in kinds}
    ax.legend(key.values(), key, loc="lower left", bbox_to_anchor=(0, 1), ncols=len(key), frameon=False)
    if "ratio" in table and table["ratio"].notna().any():
        _ratios(ax.inset_axes((1.04, 0, 0.7, 1), sharey=ax), table["ratio"], [_COLOURS[kind] for kind in kinds])
    return finish(ax, "share of examples that were non-trivial", "")


def _ratios(ax: Axes, ratios: "pd.Series[float]", colours: list[str]) -> None:
    """A bar that passes the line at 1 is a broken bound. It is cut short, and its label has the figure."""
    bars = ax.barh(range(len(ratios)), ratios.fillna(0).clip(upper=1.15), color=colours)
    ax.bar_label(bars, ["" if pd.isna(ratio) else f"{ratio:.3g}" for ratio in ratios], padding=4, fontsize=7)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set(xlim=(0, 1.35), xticks=[0, 0.5, 1])
    ax.tick_params(labelleft=False)
    finish(ax, "largest value/bound", "")
