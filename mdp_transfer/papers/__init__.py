"""The papers' experiments, as functions that return tables."""
