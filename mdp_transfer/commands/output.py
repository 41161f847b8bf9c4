"""Results go to standard output, and progress to standard error."""

from __future__ import annotations

import gc
import io
import json
import sys
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Real
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from abstraction import watching
from abstraction.runtime import COMPILING, Watcher, pd
from mdp_transfer.commands.compiling import compiling_ahead
from mdp_transfer.commands.options import Format
from mdp_transfer.tables import cell_text, printable, to_csv, to_json

_FIRST_LINE_SECONDS = 30.0
_LONGEST_STATUS = 24


def show(table: pd.DataFrame, form: Format, columns: Sequence[str] | None = None) -> None:
    """Print a result. JSON and CSV hold every column; the table for people shows `columns`, if given."""
    if form is Format.TABLE:
        show_for_people({str(name): table[name].tolist() for name in columns or table.columns if name in table})
        return
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Data keeps every name, whatever the system's encoding.
    # A study's rows carry their provenance with them, since these formats have no other place for it.
    notes = {str(name): note for name, note in table.attrs.items() if name not in table}
    if form is Format.JSON:
        print(to_json(table.assign(**{name: [note] * len(table) for name, note in notes.items()})))
    else:
        print(to_csv(table.assign(**{name: json.dumps(note) for name, note in notes.items()})), end="")


def show_for_people(table: Mapping[str, Sequence[Any]]) -> None:
    """Print these columns, except those that are empty."""
    cells = {name: [cell_text(value, name) for value in column] for name, column in table.items()}
    # A long status would squeeze the figures, so it becomes a footnote.
    notes = list(dict.fromkeys(text for text in cells.get("status", []) if len(text) > _LONGEST_STATUS))
    if notes:
        cells["status"] = [f"note {notes.index(text) + 1}" if text in notes else text for text in cells["status"]]
    cells = {name: texts for name, texts in cells.items() if any(texts)}
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in cells:
        numeric = all(isinstance(value, Real) for value, text in zip(table[name], cells[name], strict=True) if text)
        header = Text(printable(name).replace("_", "\n"))
        drawn.add_column(header, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric)
    for row in zip(*cells.values(), strict=True):
        drawn.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 240).print(drawn)
    for number, note in enumerate(notes, start=1):
        print(f"note {number}: {note}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the work inside the block: a bar on a terminal, and ever rarer lines in a log."""
    gc.freeze()  # What has been imported by now stays until the end.
    gc.enable()
    announced = False

    def watcher(task: str, done: float, total: float | None) -> None:
        nonlocal announced
        if task != COMPILING:
            draw(task, done, total)
        elif not announced:
            print("Compiling kernels. Later runs reuse them.", file=sys.stderr)
            announced = True
            stack.enter_context(compiling_ahead())

    with ExitStack() as stack, watching(watcher), warnings.catch_warnings():
        draw = stack.enter_context(_bar()) if sys.stderr.isatty() else _log()
        warnings.showwarning = lambda message, *_, **__: print(printable(f"Warning: {message}"), file=sys.stderr)
        yield


@contextmanager
def _bar() -> Iterator[Watcher]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    def draw(task: str, done: float, total: float | None) -> None:
        bar.tasks[0].total = total  # `update` cannot go back to an unknown total.
        bar.update(line, description=printable(task), completed=done)

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        line = bar.add_task("working", total=None)
        yield draw


def _log() -> Watcher:
    """A line each time that the run has doubled its length, so a day's work gets a dozen."""
    began, due = time.monotonic(), _FIRST_LINE_SECONDS

    def draw(task: str, done: float, total: float | None) -> None:
        nonlocal due
        if (seconds := time.monotonic() - began) >= due:
            print(printable(task) + (f": {done / total:.0%}" if total else ""), file=sys.stderr)
            due = 2 * seconds

    return draw
