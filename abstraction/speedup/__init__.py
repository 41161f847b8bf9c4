"""The speedup ratio of Walsh, Li and Littman, for any method of transfer: trials give rows, and rows give a summary."""

from abstraction.speedup.ratio import Ratio, ratio_of_means, summarise
from abstraction.speedup.trials import Cost, Row, Runner, Trial, cost_row, draw_seeds, run_trials

__all__ = [
    "Cost",
    "Ratio",
    "Row",
    "Runner",
    "Trial",
    "cost_row",
    "draw_seeds",
    "ratio_of_means",
    "run_trials",
    "summarise",
]
