"""The bisimulation metric, and aggregation by it."""

from abstraction.metric.bisimulation import Clusters, distances, metric_labels

__all__ = ["Clusters", "distances", "metric_labels"]
