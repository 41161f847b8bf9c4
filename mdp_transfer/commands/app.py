"""The `mdp-transfer` command."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from mdp_transfer.commands.compare import compare
from mdp_transfer.commands.deferring import defer_numpys_tools
from mdp_transfer.commands.reproduce import reproduce
from mdp_transfer.commands.solve import solve
from mdp_transfer.commands.speedup import speedup
from mdp_transfer.commands.stack import with_room
from mdp_transfer.commands.transfer import transfer
from mdp_transfer.commands.verify import verify
from mdp_transfer.commands.worlds import worlds


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@contextmanager
def _running() -> Iterator[None]:
    """What surrounds a command's work, but not its help."""
    try:
        defer_numpys_tools()
        yield
    except KeyboardInterrupt:  # Click's own status would be 1, which here means that a task or a claim failed.
        sys.exit(130)


app = _InOrder(
    "mdp-transfer",
    help="Compare state abstractions of MDPs, carry them to new tasks, and test theory claims.",
    context_settings={"show_default": True},
)
for command in (solve, compare, transfer, speedup, verify, reproduce, worlds):
    command.callback = command.callback and _running()(command.callback)
    app.add_command(command)


def main() -> None:
    """Run the command line. Bad input gets one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Some consoles have no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # OpenBLAS's idle threads would spin for 2^28 cycles, a tenth of a second, and slow the imports.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Searching the libraries for garbage, as they are imported and again at exit, would be a third of a short run.
    gc.disable()  # Until the work begins, in `showing_progress`.
    atexit.register(gc.freeze)
    try:
        with_room(app)
    except Exception as error:
        from abstraction import MDPTransferError
        from mdp_transfer.tables import printable

        if not isinstance(error, MDPTransferError | OSError | MemoryError):
            raise
        print(f"Error: {printable(str(error)) or 'out of memory; try a smaller model.'}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.enable()
