"""The command `reproduce`."""

import sys
from pathlib import Path

import click

from mdp_transfer.commands.options import Format, format_option, output_file, seed_option


@click.command()
@output_file("--output", default="reproduction.html", help="Write the HTML page to this file.")
@click.option("--quick", is_flag=True, help="Use fewer runs and smaller targets.")
@seed_option
@format_option
def reproduce(output: Path, quick: bool, seed: int, form: Format) -> None:
    """Rerun both papers into one page, with their claims beside our measurements."""
    from mdp_transfer import papers
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.tables import printable

    with showing_progress():
        report = papers.reproduce(papers.QUICK if quick else papers.FULL, seed)
    show(report.to_frame(), form)  # First, so that a full disk does not lose the results.
    papers.write_page(report, output)
    print(printable(f"Wrote {output}"), file=sys.stderr)
