"""The command `speedup`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdp_transfer.commands.options import (
    COUNT,
    FAMILY_HELP,
    Format,
    column_option,
    columns_by_spec,
    discount_option,
    format_option,
    horizon_option,
    numbers,
    own_or_named,
    plot_option,
    seed_option,
    study_options,
    words,
)

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = (
    *("target", "m", "scheme", "states", "speedup", "95%", "work_speedup", "work_95%", "miss_rate"),
    *("success_speedup", "speedup_of_structure", "work_speedup_of_random", "miss_rate_of_random"),
    *("discovery_seconds", "repaid_after"),
)


@click.command()
@click.argument("family", help=f"The family of the sources. {FAMILY_HELP}")
@click.option("--targets", "--target", multiple=True, help="The targets' family, if another. Repeat it to sweep.")
@click.option("-m", multiple=True, help="The number of sources; 1,2,4 sweeps. [default: 3]")
@click.option("--trials", type=COUNT, default=10, help="How many times to draw sources and a target.")
@click.option("--scheme", multiple=True, help="The schemes. [default: the five classes, structure]")
@click.option("--method", multiple=True, help="Measure these transfer methods in place of schemes, as for `transfer`.")
@click.option(
    "--repair/--no-repair", default=None, help="Add features until the policy is certified. [default: repair]"
)
@click.option("--votes", type=COUNT, default=1, help="Keep a feature only if this many sources need it.")
@click.option("--learning", is_flag=True, help="Measure Q-learning in place of planning.")
@click.option("--tol", type=float, help="The loss that counts as none.")
@click.option("--max-loss", type=float, help="The loss that counts as success, also in targets too large to solve.")
@click.option("--budget", type=int, help="With --learning: the most steps of a run.")
@click.option("--soft-map", is_flag=True, help="Measure a soft map's warm start, from one source, in place of GATA.")
@click.option(
    "--misses", is_flag=True, help="Measure the miss rate without repair, beside its bound, in place of time."
)
@discount_option
@horizon_option
@column_option
@seed_option
@study_options
@plot_option
@format_option
def speedup(
    family: str,
    targets: Sequence[str],
    m: Sequence[str],
    trials: int,
    scheme: Sequence[str],
    method: Sequence[str],
    repair: bool | None,
    votes: int,
    learning: bool,
    tol: float | None,
    max_loss: float | None,
    budget: int | None,
    soft_map: bool,
    misses: bool,
    discount: float | None,
    horizon: int | None,
    column: Sequence[str],
    seed: int,
    workers: int,
    scheduler: str | None,
    record: Path | None,
    plot: Path | None,
    form: Format,
) -> None:
    """Measure how much faster transfer makes a family's tasks, with intervals."""
    counts = numbers(m, "-m", int)
    limits = {"tol": tol, "budget": budget, "max_loss": max_loss}
    is_limited = any(value is not None for value in limits.values())
    if soft_map and (counts or scheme or is_limited or votes > 1 or repair is False):
        raise click.BadParameter("-m, --scheme, --no-repair, --votes and the limits are GATA's; drop --soft-map.")
    if misses and (soft_map or learning or is_limited or len(words(scheme)) > 1 or len(targets) > 1):
        raise click.BadParameter("--misses takes one scheme and one family of targets, and measures planning.")

    import domains
    import gata
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.speedups import speedup as measure
    from mdp_transfer.studies import Study

    study = Study(workers, scheduler, record)
    options: dict[str, Any] = {"learning": learning, "soft_map": soft_map}
    if method:
        if scheme or misses or repair is not None:
            raise click.BadParameter("--scheme, --repair and --misses are GATA's; leave them out, or drop --method.")
        options |= {"m": counts or 3, "votes": votes, **limits}
        options["methods"] = {name: own_or_named(name) for name in words(method)}
    elif not soft_map:
        options |= {"m": counts or 3, "repair": repair is not False, "votes": votes, **limits}
        options |= {"schemes": [own_or_named(name) for name in words(scheme)]} if scheme else {}
    with showing_progress():
        columns = columns_by_spec(column, [family, *targets])
        sources = domains.family(family, discount, horizon, columns=columns[family])
        named = {spec: domains.family(spec, discount, horizon, columns=columns[spec]) for spec in targets or [family]}
        runs: dict[str, Any] = {"trials": trials, "seed": seed, "run": study}
        if misses:
            runs |= {
                "scheme": own_or_named((words(scheme) or ["q_star"])[0]),
                "m": counts or (1, 2, 4, 8),
                "votes": votes,
            }
            table = gata.miss_rates(sources, named[targets[0]] if targets else None, **runs)
        else:
            table = measure(sources, named, **runs | options)
    show(_for_people(table) if form is Format.TABLE and not misses else table, form)
    if plot:
        from mdp_transfer import plots

        plots.save_figure(plots.miss_rates(table) if misses else plots.speedup(table), plot)
    if study.failures:
        raise SystemExit(1)


def _for_people(table: "pd.DataFrame") -> "pd.DataFrame":
    """Fewer columns: an interval takes one, and what does not vary or did not happen takes none."""
    from mdp_transfer.tables import cell_text

    for prefix in ("", "work_"):  # One trial gives no interval: its ends are NaN.
        ends = zip(table[f"{prefix}speedup_low"], table[f"{prefix}speedup_high"], strict=True)
        table = table.assign(
            **{f"{prefix}95%": [f"{cell_text(low)} to {cell_text(high)}" * (low <= high) for low, high in ends]}
        )
    idle = [name for name in ("target", "m") if table[name].nunique() == 1]
    idle += [] if table["miss_rate"].any() else ["success_speedup"]
    idle += [] if table["speedup"].notna().all() else ["repaid_after"]
    stopped = [name for name in ("ground_reached_budget", "reached_budget") if table[name].any()]
    return table[
        [
            name
            for name in (*_SHOWN, *stopped, *["seconds"] * ("repaid_after" in idle))
            if name in table and name not in idle
        ]
    ]
