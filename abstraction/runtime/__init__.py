"""What every algorithm leans on: errors, limits, compiled kernels, progress and work counts."""

from typing import TYPE_CHECKING

from abstraction.runtime import limits, threads
from abstraction.runtime.arguments import (
    as_floats,
    checked_amount,
    checked_count,
    checked_discount,
    checked_horizon,
    checked_names,
    checked_probability,
    per_pair,
)
from abstraction.runtime.arrays import Bools, Floats, Ints, Records, frozen, is_records, records
from abstraction.runtime.compiled import kernel
from abstraction.runtime.errors import (
    ConvergenceError,
    InputError,
    MDPTransferError,
    MissingExtraError,
    SizeLimitError,
    UnboundedValueError,
    missing_extra,
    unknown,
)
from abstraction.runtime.imports import on_first_use
from abstraction.runtime.limits import CELLS, Limit, count_text, short_list
from abstraction.runtime.notebook import ShownAsTable
from abstraction.runtime.progress import COMPILING, Watcher, report, watching
from abstraction.runtime.threads import in_pieces, interruptibly
from abstraction.runtime.work import add_work, counting, uncounted

if TYPE_CHECKING:
    import pandas as pd
else:
    from abstraction.runtime import lazy_pandas as pd

__all__ = [
    "CELLS",
    "COMPILING",
    "Bools",
    "ConvergenceError",
    "Floats",
    "InputError",
    "Ints",
    "Limit",
    "MDPTransferError",
    "MissingExtraError",
    "Records",
    "ShownAsTable",
    "SizeLimitError",
    "UnboundedValueError",
    "Watcher",
    "add_work",
    "as_floats",
    "checked_amount",
    "checked_count",
    "checked_discount",
    "checked_horizon",
    "checked_names",
    "checked_probability",
    "count_text",
    "counting",
    "frozen",
    "in_pieces",
    "interruptibly",
    "is_records",
    "kernel",
    "limits",
    "missing_extra",
    "on_first_use",
    "pd",
    "per_pair",
    "records",
    "report",
    "short_list",
    "threads",
    "uncounted",
    "unknown",
    "watching",
]
