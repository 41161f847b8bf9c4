"""The partitions of the classes that are defined by values."""
