"""Pictures of measurements: losses, values, speedups, miss rates and learning curves."""

from collections.abc import Mapping
from itertools import count
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from abstraction.runtime import InputError, unknown
from mdp_transfer.plots.canvas import MARKERS, axes_or_new, finish, literal, require, style_of, styles

_SWEPT = {"ground_states": "states of the target", "m": "sources, m", "scheme": ""}
_BASELINE: dict[str, Any] = {"color": "C7", "marker": "_", "markersize": 18, "mew": 2, "linestyle": "none", "zorder": 1}


def size_against_loss(table: pd.DataFrame, ax: Axes | None = None, *, loss: str = "loss") -> Axes:
    """Returns axes with the rows of `compare`, a series per scheme. For one task a grey line joins the frontier.

    A row whose loss was not measured stands at its `loss_bound`. An arrow says that a figure is only an upper bound.
    Rows without even a size are counted as failed in the legend.
    """
    require(table, ["scheme", "states", loss], "compare")
    ax, series = axes_or_new(ax), {}
    rows = table.reindex(columns=["scheme", "status"]).assign(states=_sizes(table), loss=table[loss].astype(float))
    rows["height"] = rows["loss"].fillna(table.get("loss_bound", np.inf)).astype(float).fillna(np.inf)
    placed = rows.dropna(subset="states").sort_values("states", kind="stable")
    finite = np.isfinite(placed["height"])
    ceiling = 1.15 * (max(placed["height"][finite], default=0) if (placed["height"][finite] > 1e-9).any() else 1.0)
    if "task" not in table or table["task"].nunique() == 1:
        lowest = placed[np.isfinite(placed["loss"])].groupby("states")["loss"].min().cummin()
        ax.step(lowest.index, lowest, where="post", color="0.85", linewidth=3, zorder=0)
    for scheme, own in rows.groupby("scheme", sort=False):
        style: dict[str, Any] = style_of(scheme) | {"linestyle": "none"}
        failed = own["states"].isna().sum()
        (line,) = ax.plot(own["states"], own["height"].clip(upper=ceiling), **style)
        name = f"{scheme} ({failed} of {len(own)} failed)" if failed else str(scheme)
        series[name] = line if failed < len(own) else Line2D([], [], marker="x", ls="", color=style["color"])
    has_room = placed["height"] > 1e-6 * ceiling  # An arrow below a bound of 0 would point to negative losses.
    below = placed["loss"].isna() & finite & has_room, (0, -20), "↓", "loss is at most this"
    fewer = placed["status"].astype(str).str.contains("upper bound", na=False), (-20, 0), "←", "size is at most this"
    for bounded, offset, sign, meaning in (below, fewer):
        for scheme, states, height in placed.loc[bounded, ["scheme", "states", "height"]].to_numpy():
            arrow = {"arrowstyle": "<-", "color": style_of(scheme)["color"], "shrinkB": 4}
            ax.annotate("", (states, min(height, ceiling)), offset, textcoords="offset points", arrowprops=arrow)
            series[meaning] = Line2D([], [], marker=f"${sign}$", color="0.3", linestyle="none", markersize=9)
    if not finite.all():
        unbounded = placed["loss"][~finite]
        kinds = ["infinite"] * bool(unbounded.notna().any()) + ["unknown"] * bool(unbounded.isna().any())
        series[f"loss is {' or '.join(kinds)}"] = ax.axhline(ceiling, color="0.6", linestyle=":")
    ax.set_ylim(-0.04 * ceiling, 1.04 * ceiling)  # No loss is negative, even where all are 0.
    _logarithmic(ax, "x")
    return finish(ax, "states", {"loss": "loss at the worst state"}.get(loss, loss.replace("_", " ")), series)


def value_against_size(
    results: Mapping[Any, Mapping[float, Any]], ax: Axes | None = None, *, size: str = "size"
) -> Axes:
    """Returns axes with what each policy earns against the size of the instance.

    Args:
        results: For each policy's name, a dict from sizes to results, simulated evaluations or numbers. An evaluation
            is drawn with its 95% interval. None, for a policy that could not be found, is a cross on the floor.
        ax: Where to draw.
        size: What the sizes count.
    """
    if not isinstance(results, Mapping) or not all(isinstance(own, Mapping) and own for own in results.values()):
        raise InputError('Give each policy a dict from sizes to results, as in {"transferred": {10: result}}.')
    ax, series, floors = axes_or_new(ax), {}, count(0.02, 0.025)
    for name, by_size in results.items():
        sizes = np.array(sorted(by_size), float)
        found = [by_size[each] for each in sorted(by_size)]
        rows = pd.DataFrame({"value": [getattr(each, "start_value", each) for each in found]}, dtype=float)
        rows[["value_low", "value_high"]] = [getattr(each, "interval", (np.nan, np.nan)) for each in found]
        series[name] = _with_intervals(ax, sizes, rows, "value", style_of(name))
        if (missing := rows["value"].isna().to_numpy()).any():
            _on_the_floor(ax, sizes[missing], "x", style_of(name), next(floors))
            series["no policy"] = Line2D([], [], marker="x", color="0.3", linestyle="none")
    ax.margins(y=0.12)
    if min(min(own) for own in results.values()) > 0:
        _logarithmic(ax, "x")
    return finish(
        ax,
        literal(size),
        "value from the start",
        dict(sorted(series.items(), key=lambda entry: entry[0] == "no policy")),
    )


def speedup(table: pd.DataFrame, ax: Axes | None = None, *, against: str | None = None, ratio: str = "speedup") -> Axes:
    """Returns axes with the rows of `speedup` and their 95% intervals.

    On the floor, a cross is a ratio of 0, which a miss causes, and a question mark is a row that has no ratio. Unless
    it has rows of its own, the ratio of `structure`, which needs no sources, is a grey dash beside each row.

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
    baseline = f"{ratio.removeprefix('success_')}_of_structure"
    shows_baseline = baseline in table and (table[baseline] > 0).any() and "structure" not in schemes
    variants = list(dict.fromkeys(key[1:] for key, _ in groups))
    for place, (key, rows) in enumerate(groups):
        style = style_of(key[0]) | ({"marker": MARKERS[variants.index(key[1:]) % len(MARKERS)]} if others else {})
        rows = rows.sort_values(against)
        x = rows["scheme"].map(schemes.index) if against == "scheme" else rows[against]
        # Series stand a little apart, or one's interval would hide another's.
        aside = (place - (len(groups) - 1) / 2) * min(0.04, 0.3 / len(groups)) * bool(against != "scheme" or others)
        x = x * np.exp(aside) if against == "ground_states" else x + aside
        name = ", ".join([str(key[0]), *(f"{column}={value}" for column, value in zip(others, key[1:], strict=True))])
        series[name] = _with_intervals(ax, x, rows[rows[ratio] > 0].reindex(rows.index), ratio, style)
        if shows_baseline:
            ax.plot(x, rows[baseline].where(rows[baseline] > 0), **_BASELINE)
        _on_the_floor(ax, x[rows[ratio] == 0], "x", style)
        _on_the_floor(ax, x[rows[ratio].isna()], "$?$", style)
    ax.axhline(1, color="0.6", linewidth=0.8, zorder=0)
    _logarithmic(ax, "y")
    if against == "scheme":
        ax.set_xticks(range(len(schemes)), map(literal, schemes), rotation=30 * (len(schemes) > 6))
        ax.set_xlim(-0.5, len(schemes) - 0.5)
    elif against == "m":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        _logarithmic(ax, "x")
    label = f"speedup in {'work' if 'work' in ratio else 'time'}"
    if (table[ratio] == 0).any():
        label += " (× is 0: a miss)"
    if table[ratio].isna().any():
        label += " (? is not measured)"
    named = series if against != "scheme" or others else {}
    named |= {"structure": Line2D([], [], **_BASELINE)} if shows_baseline else {}
    return finish(ax, _SWEPT[against], label, named)


def miss_rates(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Returns axes with the rows of `gata.miss_rates` against m, with their intervals and, dashed, their bound."""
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
    """Returns axes with a result of `q_learning`, or with a dict from names to a result or a list of them.

    For several runs the line is their median, and the band their quartiles. A DataFrame whose first two columns are the
    steps and the figure to draw serves as a run too.
    """
    ax, series, labels = axes_or_new(ax), {}, ["steps", "start loss"]
    for name, group in (runs if isinstance(runs, Mapping) else {"": runs}).items():
        style = style_of(name)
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
    """Returns axes with the size at each of a transfer's `.stages`, and beside it the loss, or why there is none."""
    require(table, ["stage", "states", "loss"], "transfer(...).stages")
    ax = axes_or_new(ax, (6.4, 3))
    bars = ax.barh(table["stage"], _sizes(table).fillna(1), color="C0", height=0.6)
    ax.bar_label(bars, list(map(_note, table.to_dict("records"))), padding=4)
    ax.invert_yaxis()
    _logarithmic(ax, "x")
    ax.set_xlim(left=1)
    return finish(ax, "states", "")


def _note(stage: Mapping[Any, Any]) -> str:
    if pd.notna(stage["loss"]):
        return f"loss {stage['loss']:.3g}"
    if np.isfinite(bound := stage.get("loss_bound", np.nan)):
        return f"loss ≤ {bound:.3g}"
    status = stage.get("status")
    return "" if pd.isna(status) or status == "ok" else literal(shorten(str(status), 36, placeholder="..."))


def _sizes(table: pd.DataFrame) -> "pd.Series[float]":
    """A factored model may have more states than a float can count."""
    return table["states"].map(lambda size: np.nan if pd.isna(size) else float(min(size, 1e150))).astype(float)


def _on_the_floor(ax: Axes, x: Any, marker: str, style: dict[str, Any], height: float = 0.03) -> None:
    place = ax.get_xaxis_transform()
    ax.plot(x, np.full(len(x), height), marker=marker, linestyle="none", color=style["color"], transform=place)


def _with_intervals(ax: Axes, x: Any, rows: pd.DataFrame, column: str, style: dict[str, Any]) -> Any:
    ax.vlines(x, rows[f"{column}_low"], rows[f"{column}_high"], color=style["color"], linewidth=1)
    return ax.plot(x, rows[column], **style)[0]


def _logarithmic(ax: Axes, which: str) -> None:
    """A logarithmic axis with plain numbers, and with more of them the less it spans."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_data_interval()
    if low > high:  # Nothing was drawn.
        low = high = 1
    if low == high:  # Left alone, the axis would span a decade, and its numbers would run together.
        low, high = low / 2, high * 2
        ax.set(**{f"{which}lim": (low, high)})
    plain = FuncFormatter(lambda value, _: f"{value:,.0f}" if 1 <= value < 1e7 else f"{value:g}")
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(plain if high < 3 * low else NullFormatter())
    if high > 1e6 * low:
        axis.set_major_locator(LogLocator(numticks=5))
    if 3 * low <= high < 200 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
