"""The command `reproduce`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mdp_transfer.commands.options import Format, FormatOption, Seed, output_file


def reproduce(
    output: Annotated[Path, output_file("--output", "Write the HTML page to this file.")] = Path("reproduction.html"),
    quick: Annotated[bool, typer.Option("--quick", help="Use fewer runs and smaller targets.")] = False,
    seed: Seed = 0,
    form: FormatOption = Format.TABLE,
) -> None:
    """Rerun both papers into one page, with their claims beside our measurements."""
    from mdp_transfer import papers
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.tables import printable

    with showing_progress():
        report = papers.reproduce(papers.QUICK if quick else papers.FULL, seed)
    show(report.to_frame(), form)  # First, so that a full disk does not lose the results.
    papers.write_page(report, output)
    print(printable(f"Wrote {output}"), file=sys.stderr)
