"""The bisimulation metric, and aggregation by it."""

from abstraction.metric.bisimulation import Clusters, distances

__all__ = ["Clusters", "distances"]
