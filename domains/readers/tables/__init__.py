"""Models and logs in CSV files and DataFrames."""

from domains.readers.tables.models import read_log, read_model, read_table
from domains.readers.tables.recordings import holds_steps
from domains.readers.tables.roles import ColumnNames
from domains.readers.tables.sheet import Table

__all__ = ["ColumnNames", "Table", "holds_steps", "read_log", "read_model", "read_table"]
