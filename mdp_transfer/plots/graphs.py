"""The picture of which feature affects which."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from abstraction import Model
from abstraction.core import checked_model
from mdp_transfer.plots.canvas import axes_or_new, finish, literal

_MOST_IN_A_RING = 8
_MOST_NAMES = 32


def dependency_graph(mdp: Model, kept: Any = (), ax: Axes | None = None) -> Axes:
    """Returns axes with an arrow from each feature to those it affects. Past 8 features it is a matrix instead.

    `kept` (names, or anything with `.features`) are blue. The features that rewards, legal actions or ends read are
    marked. That a feature affects itself is not drawn.
    """
    names: Iterable[str] = kept.features_of(mdp) if hasattr(kept, "features_of") else getattr(kept, "features", kept)
    graph, filled = checked_model(mdp).dependency_graph(), set(names or ())
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    if len(graph) <= _MOST_IN_A_RING:
        return _ring(graph, filled, axes_or_new(ax, (6.4, 4.8)))
    side = 3 + 0.15 * min(len(graph), _MOST_NAMES)
    return _matrix(graph, filled, mdp.groups, axes_or_new(ax, (side + 2.5, side + 0.5)))


def _matrix(graph: "nx.DiGraph[str]", filled: set[str], groups: Mapping[str, str], ax: Axes) -> Axes:
    """A row for each cause, and a column for each effect. The last column is for rewards, legality and ends."""
    names, n = list(graph), len(graph)
    place, last = {name: number for number, name in enumerate(names)}, n + n // 25
    pairs = [(place[child], place[parent]) for parent, child in graph.edges]
    pairs += [(last, place[name]) for name, reads in graph.nodes(data=True) if any(reads.values())]
    across, down = np.reshape(np.array(pairs, int), (-1, 2)).T
    is_kept, series = np.array([name in filled for name in names])[down], {}
    for kind, chosen, colour in (("kept", is_kept, "C0"), ("dropped", ~is_kept, "0.55")):
        ax.plot(across[chosen], down[chosen], "s", color=colour, markersize=np.clip(190 / n, 1, 8), markeredgewidth=0)
        series[kind] = Line2D([], [], marker="s", linestyle="", color=colour)
    ticks = {float(number): name for number, name in enumerate(names)}
    if n > _MOST_NAMES:  # Runs of one group get one name, as far as there is room.
        ticks = {}
        for group, run in groupby(names, lambda name: groups.get(name, name)):
            members = list(run)
            first, count = place[members[0]], len(members)
            if (middle := first + (count - 1) / 2) >= max(ticks, default=-n) + n / _MOST_NAMES:
                ticks[middle] = group if count == 1 else f"{group} ({count:,})"
            if count > 1:
                ax.axhline(first - 0.5, color="0.8", linewidth=0.6)
                ax.axvline(first - 0.5, color="0.8", linewidth=0.6)
    else:
        ax.grid(color="0.93")
    labels = list(map(literal, ticks.values()))
    ax.set_xticks([*ticks, last], [*labels, "reward, legality or end"], rotation=90, fontsize=8)
    ax.set_yticks(list(ticks), labels, fontsize=8)
    for label, name in zip(ax.get_yticklabels(), ticks.values(), strict=True):
        label.set_color("C0" if name in filled else "black")
    ax.axvline(n - 0.5, color="0.3", linewidth=0.8)
    ax.set(xlim=(-0.7, last + 0.7 + n / 50), ylim=(n - 0.3, -0.7))
    return finish(ax, "affects", "feature", series if filled else None)


def _ring(graph: "nx.DiGraph[str]", filled: set[str], ax: Axes) -> Axes:
    places = {name: (float(x), float(y)) for name, (x, y) in nx.circular_layout(graph).items()}
    size = 10 if max(map(len, graph), default=0) <= 12 else 7
    boxes = {}
    for name, reads in graph.nodes(data=True):
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#9ecae1" if name in filled else "white"}
        outline = {"linewidth": 2.2 if any(reads.values()) else 0.6}
        text = ax.text(*places[name], literal(name), ha="center", va="center", size=size, bbox=box | outline)
        boxes[name] = text.get_bbox_patch()
    for parent, child in graph.edges:
        arrow = {"arrowstyle": "-|>", "color": "0.35", "connectionstyle": "arc3,rad=0.12"}
        ends = {"patchA": boxes[parent], "patchB": boxes[child]}
        ax.annotate("", places[child], places[parent], arrowprops=arrow | ends, zorder=4)
    ax.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    ax.set_axis_off()
    key = {"kept": ("#9ecae1", 0.6), "dropped": ("white", 0.6), "read by a reward,\nlegality or end": ("white", 2.2)}
    marks = [Line2D([], [], marker="s", ms=11, ls="", mfc=face, mec="black", mew=edge) for face, edge in key.values()]
    ax.legend(marks, key, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
