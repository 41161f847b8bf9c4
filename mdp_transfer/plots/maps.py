"""The picture of a soft map."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from abstraction import InputError
from mdp_transfer.plots.canvas import axes_or_new, finish, literal, styles

_MOST_PIXELS = 400
_MOST_NAMED_TICKS = 30


def soft_map(found: Any, ax: Axes | None = None) -> Axes:
    """Returns axes with a soft map's matrix: a row per state of the target, and a column per state of the source.

    Past 400 states, a factored map is drawn as a line per feature, and in any other a pixel shows its largest entry.
    """
    found = getattr(found, "map", found)
    if not hasattr(type(found), "sparse"):
        raise InputError("This picture needs a map between two models; give what softhom.fit or transfer returns.")
    ax = axes_or_new(ax, (6, 5))
    if getattr(found, "axes", None) and found.model.n_states > _MOST_PIXELS:
        series = {}
        for (name, (knots, positions)), style in zip(found.axes.items(), styles(), strict=False):
            marks: dict[str, Any] = style | {"markersize": 5, "markevery": -(-len(knots) // 40)}
            (series[name],) = ax.plot(knots / max(knots[-1], 1), positions, **marks)
        return finish(ax, "share of the feature's range in the target", "position among the source's values", series)
    entries = found.sparse.tocoo()
    image = np.zeros(np.minimum(entries.shape, _MOST_PIXELS))
    pixels = (
        at.astype(np.int64) * few // many
        for at, few, many in zip(entries.coords, image.shape, entries.shape, strict=True)
    )
    np.maximum.at(image, tuple(pixels), entries.data)
    extent = -0.5, entries.shape[1] - 0.5, entries.shape[0] - 0.5, -0.5
    drawn = ax.imshow(image, aspect="auto", cmap="Blues", vmin=0, vmax=1, extent=extent, interpolation="nearest")
    ax.figure.colorbar(drawn, ax=ax, label="probability")
    ax.locator_params(integer=True)
    for axis, model, turn in ((ax.xaxis, found.source, 90), (ax.yaxis, found.model, 0)):
        if model.n_listed <= _MOST_NAMED_TICKS:
            names = [literal(", ".join(map(str, row))) for row in model.states().itertuples(index=False)]
            axis.set_ticks(range(len(names)), names, rotation=turn if max(map(len, names), default=0) > 2 else 0)
    return finish(ax, "state of the source", "state of the target")
