"""The command `verify`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mdp_transfer.commands.options import (
    COUNT,
    Format,
    format_option,
    plot_option,
    seed_option,
    study_options,
    words,
)

_SHOWN = ("claim", "source", "result", "expected", "examples", "nontrivial", "ratio")


@click.command()
@click.option(
    "--filter", "-k", "only", multiple=True, metavar="TEXT", help="Only the claims with this in their name or source."
)
@click.option("--examples", type=COUNT, default=40, help="How many examples to try for each claim.")
@click.option("--details", is_flag=True, help="Also print each statement, its hypotheses and an example.")
@seed_option
@study_options
@plot_option
@format_option
def verify(
    only: Sequence[str],
    examples: int,
    details: bool,
    seed: int,
    workers: int,
    scheduler: str | None,
    record: Path | None,
    plot: Path | None,
    form: Format,
) -> None:
    """Test the theorems and bounds on generated examples. Exit with 1 if any does not come out as listed."""
    from mdp_transfer import theory
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.studies import Study

    with showing_progress():
        table = theory.verify(words(only), examples=examples, seed=seed, run=Study(workers, scheduler, record))
    if form is Format.TABLE:
        shares = table["nontrivial"].map("{:.0%}".format, na_action="ignore")
        ratios = table["ratio"].map("{:.2f}".format, na_action="ignore")
        show(table.assign(nontrivial=shares, ratio=ratios), form, _SHOWN)
        for row in table.to_dict("records"):
            if details or not row["as_expected"]:
                print(_described(row))
        print(f"\n{table['as_expected'].sum()} of {len(table)} came out as the catalogue says.")
    else:
        show(table, form)
    if plot:
        from mdp_transfer import plots

        plots.save_figure(plots.claims(table), plot)
    if not table["as_expected"].all():
        raise SystemExit(1)


def _described(row: dict[object, str]) -> str:
    """A claim in comments, so that the whole can be pasted with its counterexample."""
    from textwrap import wrap

    code = row["stored_counterexample"] if row["as_expected"] else row["counterexample"]
    notes = [f"{row['claim']} ({row['source']}): {row['result']}", row["statement"], f"Assumes: {row['hypotheses']}"]
    notes += [] if row["as_expected"] else [f"Expected: {row['expected']}. {row['reason']}"]
    if row["result"] == "holds" and row["tightest"]:
        code = row["tightest"]
        notes.append(f"The largest value/bound was {row['ratio']:.3g}, at:")
    return "\n".join(["", *(f"# {line}" for note in notes for line in wrap(note, 116)), *code.splitlines()])
