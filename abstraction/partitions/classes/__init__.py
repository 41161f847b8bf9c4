"""The classes defined by values, and the bounds on what an approximate class can lose."""
