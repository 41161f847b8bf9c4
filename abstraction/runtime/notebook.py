"""How results look in a notebook."""

from html import escape
from typing import Any

from abstraction.runtime.errors import MDPTransferError

_MOST_ROWS = 200_000


class ShownAsTable:
    """Shows the first and last rows of `to_frame()` under the repr, unless the table would be costly to make."""

    def _table_size(self) -> int:
        """About how many rows `to_frame()` has."""
        return 0

    def _repr_html_(self: Any) -> str:
        try:
            table = self.to_frame().to_html(max_rows=20, max_cols=30) if self._table_size() <= _MOST_ROWS else ""
        except MDPTransferError:
            table = ""
        # The classes stop MathJax from reading a name such as $x as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><pre>{escape(repr(self))}</pre>{table}</div>'
