"""The `mdp-transfer` command."""

import atexit
import gc
import io
import sys

import typer

from mdp_transfer.commands.compare import compare
from mdp_transfer.commands.reproduce import reproduce
from mdp_transfer.commands.solve import solve
from mdp_transfer.commands.speedup import speedup
from mdp_transfer.commands.transfer import transfer
from mdp_transfer.commands.verify import verify
from mdp_transfer.commands.worlds import worlds

app = typer.Typer(
    help="Compare state abstractions of MDPs, carry them to new tasks, and test theory claims.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help starts sooner, and shows users' text in errors as it is.
)
for command in (solve, compare, transfer, speedup, verify, reproduce, worlds):
    app.command()(command)


def main() -> None:
    """Run the command line. Bad input gets one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Some consoles have no Greek letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Searching the libraries for garbage, as they are imported and again at exit, would be a third of a short run.
    gc.disable()  # Until the work begins, in `showing_progress`.
    atexit.register(gc.freeze)
    try:
        app()
    except Exception as error:
        from abstraction import MDPTransferError
        from mdp_transfer.tables import printable

        if not isinstance(error, MDPTransferError | OSError | MemoryError):
            raise
        print(f"Error: {printable(str(error)) or 'out of memory; try a smaller model.'}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.enable()
