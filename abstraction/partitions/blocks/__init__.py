"""Partitions as arrays of labels, how numbers split them, and the MDP over their blocks."""
