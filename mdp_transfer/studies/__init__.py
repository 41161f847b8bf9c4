"""Many tasks at once: in parallel, on a cluster, and kept as they finish."""

from mdp_transfer.studies.study import Study

__all__ = ["Study"]
