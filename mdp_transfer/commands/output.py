"""Results go to standard output, and progress to standard error."""

import json
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from abstraction import watching
from abstraction.runtime import COMPILING
from mdp_transfer.commands.options import Format
from mdp_transfer.tables import cell_text, printable, to_csv, to_json

_SECONDS_BETWEEN_LINES = 3.0
_LONGEST_STATUS = 24


def show(table: pd.DataFrame, form: Format, columns: Sequence[str] | None = None) -> None:
    """Print a result. JSON and CSV hold every column; the table for people shows `columns`, if given."""
    if form is Format.TABLE:
        _show_for_people(table if columns is None else table[[name for name in columns if name in table]])
        return
    # A study's rows carry their provenance with them, since these formats have no other place for it.
    notes = {str(name): note for name, note in table.attrs.items() if name not in table}
    if form is Format.JSON:
        print(to_json(table.assign(**{name: [note] * len(table) for name, note in notes.items()})))
    else:
        print(to_csv(table.assign(**{name: json.dumps(note) for name, note in notes.items()})), end="")


def _show_for_people(table: pd.DataFrame) -> None:
    cells = {str(name): [cell_text(value, str(name)) for value in column] for name, column in table.items()}
    # A long status would squeeze the figures, so it becomes a footnote.
    notes = list(dict.fromkeys(text for text in cells.get("status", []) if len(text) > _LONGEST_STATUS))
    if notes:
        cells["status"] = [f"note {notes.index(text) + 1}" if text in notes else text for text in cells["status"]]
    cells = {name: texts for name, texts in cells.items() if any(texts)}
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in cells:
        numeric = pd.api.types.is_numeric_dtype(table[name]) or name == "states"
        header = Text(printable(name).replace("_", "\n"))
        drawn.add_column(header, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in zip(*cells.values(), strict=True):
        drawn.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 240).print(drawn)
    for number, note in enumerate(notes, start=1):
        print(f"note {number}: {note}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the work inside the block: a bar on a terminal, and now and then a line in a log."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    on_terminal = sys.stderr.isatty()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    line = bar.add_task("working", total=None)
    announced, next_line = False, time.monotonic() + _SECONDS_BETWEEN_LINES

    def watcher(task: str, done: float, total: float | None) -> None:
        nonlocal announced, next_line
        if task == COMPILING:
            if not announced:
                print("Compiling kernels. Later runs reuse them.", file=sys.stderr)
            announced = True
        elif on_terminal:
            bar.tasks[0].total = total  # `update` cannot go back to an unknown total.
            bar.update(line, description=printable(task), completed=done)
        elif time.monotonic() >= next_line:
            print(printable(task) + (f": {done / total:.0%}" if total else ""), file=sys.stderr)
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    if on_terminal:
        bar.start()
    try:
        with watching(watcher), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(printable(f"Warning: {message}"), file=sys.stderr)
            yield
    finally:
        if on_terminal:
            bar.stop()
