"""The speedup ratio of Walsh, Li and Littman, for any method of transfer: trials give rows, and rows give a summary."""

from typing import TYPE_CHECKING

from abstraction.runtime import on_first_use
from abstraction.speedup.baselines import measure_ground

if TYPE_CHECKING:
    from abstraction.speedup.estimator import (
        Estimator,
        MethodTrial,
        attempt,
        check_families,
        draw_tasks,
        is_miss,
        negligible_loss,
    )
    from abstraction.speedup.provenance import describe, fingerprint, versions, with_provenance
    from abstraction.speedup.ratio import ratio_of_means, summarise
    from abstraction.speedup.trials import Runner, Trial, cost_row, draw_seeds, run_trials
else:
    __getattr__, __dir__ = on_first_use(__name__, "provenance", "trials", "ratio", "estimator")

__all__ = [
    "Estimator",
    "MethodTrial",
    "Runner",
    "Trial",
    "attempt",
    "check_families",
    "cost_row",
    "describe",
    "draw_seeds",
    "draw_tasks",
    "fingerprint",
    "is_miss",
    "measure_ground",
    "negligible_loss",
    "ratio_of_means",
    "run_trials",
    "summarise",
    "versions",
    "with_provenance",
]
