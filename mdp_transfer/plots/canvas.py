"""What all pictures share: new axes, users' text shown as it is, and saving."""

import zlib
from collections.abc import Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, hsv_to_rgb
from numpy.typing import ArrayLike

from abstraction import InputError
from abstraction.runtime import Floats
from abstraction.storage import FilePath, replacing
from mdp_transfer.tables import printable

BLOCKS = ListedColormap(0.55 + 0.45 * colormaps["hsv"](np.linspace(0, 1, 256)))
"""Pale colours for the `hues` of blocks, on which black marks can be read."""

MARKERS = "osD^vPX<>"
_COLOURS = {
    "ground": "black",
    **{name: f"C{number}" for number, name in enumerate(["model", "q_pi", "q_star", "a_star", "pi_star"])},
    **{"homomorphism": "C5", "metric": "C6", "structure": "C7", "soft": "C8", "gata": "C9"},
    **{"gata+soft": "navy", "relational": "deeppink", "random": "tan"},
}


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return printable(str(name)).replace("$", r"\$")


def styles() -> Iterator[dict[str, Any]]:
    """A colour and a hollow marker for each series, so that series which coincide, or are printed in grey, differ."""
    for number, marker in enumerate(cycle(MARKERS)):
        yield {"color": f"C{number % 10}", "marker": marker, "markerfacecolor": "none", "markersize": 7}


def style_of(name: object) -> dict[str, Any]:
    """The colour and marker of a scheme or method. They follow from its name alone, so every picture agrees."""
    if (name := str(name)) in _COLOURS:
        colour: Any = _COLOURS[name]
        number = list(_COLOURS).index(name)
    else:
        number = zlib.crc32(name.encode(errors="replace"))
        colour = tuple(hsv_to_rgb((number % 360 / 360, 0.85, (0.5, 0.75)[number // 360 % 2])))
        number //= 720
    return next(styles()) | {"color": colour, "marker": MARKERS[number % len(MARKERS)]}


def hues(labels: ArrayLike) -> Floats:
    """A number from 0 to 1 for each label. Steps of the golden ratio keep those of any run of blocks far apart."""
    return np.asarray(pd.factorize(np.asarray(labels))[0] * 0.618034 % 1)


def finish(ax: Axes, x: str, y: str, series: Mapping[Any, Any] | None = None) -> Axes:
    """Label the axes, and name the series beside them."""
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if series:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "labelspacing": 0.8}
        ax.legend(series.values(), map(literal, series), frameon=False, **place)
    return ax


def require(table: object, columns: list[str], maker: str) -> None:
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table.columns):
        raise InputError(
            f"This picture needs a table with the columns {', '.join(columns)}; give what {maker} returns."
        )


def save_figure(ax: Axes, path: FilePath) -> None:
    """Write the figure that holds `ax` in the format that the file's suffix names, and close it."""
    figure, suffix = ax.get_figure(root=True), Path(path).suffix.lower().lstrip(".")
    assert figure is not None
    if suffix not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{path} does not name a kind of picture; end it in .png, .svg or .pdf.")
    with replacing(path) as file:
        figure.savefig(file, format=suffix, dpi=150, bbox_inches="tight")
    plt.close(figure)
