"""Pictures. Each function draws on the matplotlib axes `ax`, or on new ones, and returns them."""

from mdp_transfer.plots.canvas import save_figure
from mdp_transfer.plots.episodes import episode
from mdp_transfer.plots.graphs import dependency_graph
from mdp_transfer.plots.grids import grid
from mdp_transfer.plots.layouts import layout
from mdp_transfer.plots.maps import soft_map
from mdp_transfer.plots.measurements import (
    learning_curves,
    miss_rates,
    size_against_loss,
    speedup,
    stages,
    value_against_size,
)
from mdp_transfer.plots.overview import solution, transfer_overview
from mdp_transfer.plots.verification import claims

__all__ = [
    "claims",
    "dependency_graph",
    "episode",
    "grid",
    "layout",
    "learning_curves",
    "miss_rates",
    "save_figure",
    "size_against_loss",
    "soft_map",
    "solution",
    "speedup",
    "stages",
    "transfer_overview",
    "value_against_size",
]
