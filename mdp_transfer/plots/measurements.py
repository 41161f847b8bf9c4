"""Pictures of measurements: losses, speedups, miss rates and learning curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from abstraction.runtime import unknown
from mdp_transfer.plots.canvas import axes_or_new, finish, literal, require, styles

_SWEPT = {"ground_states": "states of the target", "m": "sources, m", "scheme": ""}


def size_against_loss(table: pd.DataFrame, ax: Axes | None = None, *, loss: str = "loss") -> Axes:
    """The rows of `compare`, a series per scheme. For one task a grey line joins the frontier."""
    require(table, ["scheme", "states", loss], "compare")
    ax, series = axes_or_new(ax), {}
    measured = table.dropna(subset=["states", loss]).astype({"states": float}).sort_values("states", kind="stable")
    finite = np.isfinite(measured[loss])
    ceiling = 1.15 * (measured[loss][finite].max() or 1.0)
    one_task = "task" not in table or table["task"].nunique() == 1
    if one_task:
        lowest = measured[finite].groupby("states")[loss].min().cummin()
        ax.step(lowest.index, lowest, where="post", color="0.85", linewidth=3, zorder=0)
    for scheme, style in zip(table["scheme"].unique(), styles(), strict=False):
        if not (rows := measured[measured["scheme"] == scheme]).empty:
            (series[scheme],) = ax.plot(rows["states"], rows[loss].clip(upper=ceiling), linestyle="none", **style)
    if not finite.all():
        ax.axhline(ceiling, color="0.6", linestyle=":")
        ax.annotate("infinite", (1, ceiling), xycoords=("axes fraction", "data"), ha="right", va="top", color="0.4")
    ax.set_ylim(-0.04 * ceiling, 1.04 * ceiling)  # No loss is negative, even where all are 0.
    _logarithmic(ax, "x")
    return finish(ax, "states", {"loss": "loss at the worst state"}.get(loss, loss.replace("_", " ")), series)


def speedup(table: pd.DataFrame, ax: Axes | None = None, *, against: str | None = None, ratio: str = "speedup") -> Axes:
    """The rows of `speedup` with their 95% intervals. A ratio of 0, which a miss causes, is a cross on the floor.

    Args:
        table: What `speedup` returns.
        ax: Where to draw.
        against: "ground_states", "m" or "scheme". By default, whichever the table sweeps.
        ratio: "speedup" for seconds, "work_speedup" for counted work, or either with the prefix "success_".
    """
    require(table, ["scheme", ratio, f"{ratio}_low", f"{ratio}_high"], "speedup")
    swept = [name for name in ("ground_states", "m") if name in table and table[name].nunique() > 1]
    against = against or next(iter(swept), "scheme")
    if against not in _SWEPT or against not in table:
        raise unknown("column to plot against", against, [name for name in _SWEPT if name in table])
    others = [name for name in ("target", "m") if name in table and table[name].nunique() > 1]
    others = [name for name in others if name != {"ground_states": "target"}.get(against, against)]
    ax, series = axes_or_new(ax), {}
    schemes = list(table["scheme"].unique())
    groups = table.groupby(["scheme", *others], sort=False)
    for place, ((key, rows), style) in enumerate(zip(groups, styles(), strict=False)):
        rows = rows.sort_values(against)
        x = rows["scheme"].map(schemes.index) if against == "scheme" else rows[against]
        # Series stand a little apart, or one's interval would hide another's.
        aside = (place - (len(groups) - 1) / 2) * min(0.04, 0.3 / len(groups)) * bool(against != "scheme" or others)
        x = x * np.exp(aside) if against == "ground_states" else x + aside
        name = ", ".join([str(key[0]), *(f"{column}={value}" for column, value in zip(others, key[1:], strict=True))])
        series[name] = _with_intervals(ax, x, rows[rows[ratio] > 0].reindex(rows.index), ratio, style)
        missed = x[rows[ratio] == 0]
        ax.plot(missed, np.full(len(missed), 0.02), "x", color=style["color"], transform=ax.get_xaxis_transform())
    ax.axhline(1, color="0.6", linewidth=0.8, zorder=0)
    _logarithmic(ax, "y")
    if against == "scheme":
        ax.set_xticks(range(len(schemes)), map(literal, schemes))
    elif against == "m":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        _logarithmic(ax, "x")
    label = f"speedup in {'work' if 'work' in ratio else 'seconds'}"
    if (table[ratio] == 0).any():
        label += " (× is 0: a miss)"
    return finish(ax, _SWEPT[against], label, series if against != "scheme" or others else None)


def miss_rates(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The rows of `gata.miss_rates` against the number of sources, with their intervals and, dashed, their bound."""
    require(table, ["m", "votes", "miss_rate", "miss_rate_low", "miss_rate_high", "bound"], "gata.miss_rates")
    ax, series = axes_or_new(ax), {}
    for (votes, rows), style in zip(table.groupby("votes"), styles(), strict=False):
        name = "union" if votes == 1 else f"{votes} votes"
        series[name] = _with_intervals(ax, rows["m"], rows, "miss_rate", style)
        if rows["bound"].notna().any():
            (series[f"bound, {name}"],) = ax.plot(rows["m"], rows["bound"].clip(upper=1), "--", color=style["color"])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(bottom=0)
    return finish(ax, _SWEPT["m"], "miss rate", series)


def learning_curves(runs: Any, ax: Axes | None = None) -> Axes:
    """A result of `q_learning`, or a dict from names to a result or a list of them.

    For several runs the line is their median, and the band their quartiles. A DataFrame whose first two columns are the
    steps and the figure to draw serves as a run too.
    """
    ax, series, labels = axes_or_new(ax), {}, ["steps", "start loss"]
    for (name, group), style in zip(
        (runs if isinstance(runs, Mapping) else {"": runs}).items(), styles(), strict=False
    ):
        curves: list[Any] = [
            getattr(run, "curve", run) for run in (group if isinstance(group, list | tuple) else [group])
        ]
        for curve in curves:
            require(curve, [], "q_learning")
        labels = [literal(column).replace("_", " ") for column in curves[0].columns[:2]]
        steps, figures = (pd.concat([curve.iloc[:, column] for curve in curves]).to_numpy() for column in (0, 1))
        low, median, high = (pd.Series(figures).groupby(steps).quantile(share) for share in (0.25, 0.5, 0.75))
        (series[name],) = ax.plot(median.index, median, color=style["color"])
        ax.fill_between(low.index, low, high, color=style["color"], alpha=0.2, linewidth=0)
    _logarithmic(ax, "x")
    return finish(ax, labels[0], labels[1], series if isinstance(runs, Mapping) else None)


def stages(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The size at each of a transfer's `.stages`, with its loss written beside it."""
    require(table, ["stage", "states", "loss"], "transfer(...).stages")
    ax, table = axes_or_new(ax, (6.4, 3)), table.dropna(subset=["states"])
    bars = ax.barh(table["stage"], table["states"].astype(float), color="C0", height=0.6)
    ax.bar_label(bars, ["" if np.isnan(loss) else f"loss {loss:.3g}" for loss in table["loss"]], padding=4)
    ax.invert_yaxis()
    _logarithmic(ax, "x")
    ax.set_xlim(left=1)
    return finish(ax, "states", "")


def _with_intervals(ax: Axes, x: Any, rows: pd.DataFrame, column: str, style: dict[str, Any]) -> Any:
    ax.vlines(x, rows[f"{column}_low"], rows[f"{column}_high"], color=style["color"], linewidth=1)
    return ax.plot(x, rows[column], **style)[0]


def _logarithmic(ax: Axes, which: str) -> None:
    """A logarithmic axis with plain numbers, and with more of them the less it spans."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_data_interval()
    if low == high:  # Left alone, the axis would span a decade, and its numbers would run together.
        low, high = low / 2, high * 2
        ax.set(**{f"{which}lim": (low, high)})
    plain = FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}")
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(plain if high < 3 * low else NullFormatter())
    if 3 * low <= high < 200 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
