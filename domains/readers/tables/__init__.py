"""Models and logs in CSV files and DataFrames."""

from domains.readers.tables.models import read_log, read_table

__all__ = ["read_log", "read_table"]
