"""The `mdp-transfer` command."""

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
    try:
        app()
    except Exception as error:
        from abstraction import MDPTransferError
        from mdp_transfer.tables import printable

        if not isinstance(error, MDPTransferError | OSError | MemoryError):
            raise
        print(f"Error: {printable(str(error)) or 'out of memory; try a smaller model.'}", file=sys.stderr)
        sys.exit(2)
