"""What all pictures share: new axes, users' text shown as it is, and saving."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes

from abstraction import InputError
from abstraction.storage import FilePath, replacing
from mdp_transfer.tables import printable


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    return ax if ax is not None else plt.subplots(figsize=size, layout="constrained")[1]


def literal(name: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return printable(str(name)).replace("$", r"\$")


def styles() -> Iterator[dict[str, Any]]:
    """A colour and a hollow marker for each series, so that series which coincide, or are printed in grey, differ."""
    for number, marker in enumerate(cycle("osD^vPX<>")):
        yield {"color": f"C{number % 10}", "marker": marker, "markerfacecolor": "none", "markersize": 7}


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
