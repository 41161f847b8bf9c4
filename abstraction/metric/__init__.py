"""The bisimulation metric, and aggregation by it."""

from abstraction.metric.bisimulation import distances, metric_labels

__all__ = ["distances", "metric_labels"]
