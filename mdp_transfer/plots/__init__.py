"""Pictures. Each function draws on the matplotlib axes `ax`, or on new ones, and returns them."""

from mdp_transfer.plots.canvas import save_figure
from mdp_transfer.plots.measurements import learning_curves, miss_rates, size_against_loss, speedup, stages
from mdp_transfer.plots.models import dependency_graph, grid, soft_map
from mdp_transfer.plots.overview import transfer_overview
from mdp_transfer.plots.verification import claims

__all__ = [
    "claims",
    "dependency_graph",
    "grid",
    "learning_curves",
    "miss_rates",
    "save_figure",
    "size_against_loss",
    "soft_map",
    "speedup",
    "stages",
    "transfer_overview",
]
