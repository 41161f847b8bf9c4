"""The command `speedup`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mdp_transfer.commands.options import (
    FAMILY_HELP,
    Column,
    Discount,
    Format,
    FormatOption,
    Horizon,
    PlotFile,
    RecordFile,
    Scheduler,
    Seed,
    Workers,
    columns_by_spec,
    numbers,
    own_or_named,
    words,
)

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = (
    *("target", "m", "scheme", "states", "speedup", "95%", "work_speedup", "work_95%", "miss_rate"),
    *("success_speedup", "speedup_of_structure", "work_speedup_of_random", "miss_rate_of_random"),
    *("discovery_seconds", "repaid_after"),
)


def speedup(
    family: Annotated[str, typer.Argument(help=f"The family of the sources. {FAMILY_HELP}")],
    targets: Annotated[
        list[str] | None,
        typer.Option("--targets", "--target", help="The targets' family, if another. Repeat it to sweep."),
    ] = None,
    m: Annotated[list[str] | None, typer.Option("-m", help="The number of sources; 1,2,4 sweeps. [default: 3]")] = None,
    trials: Annotated[int, typer.Option(min=1, help="How many times to draw sources and a target.")] = 10,
    scheme: Annotated[
        list[str] | None, typer.Option(help="The schemes. [default: the five classes, structure]")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Measure these transfer methods in place of schemes, as for `transfer`.")
    ] = None,
    repair: Annotated[bool, typer.Option(help="Add features until the policy is certified.")] = True,
    votes: Annotated[int, typer.Option(min=1, help="Keep a feature only if this many sources need it.")] = 1,
    learning: Annotated[bool, typer.Option("--learning", help="Measure Q-learning in place of planning.")] = False,
    tol: Annotated[float | None, typer.Option(help="The loss that counts as none.")] = None,
    max_loss: Annotated[
        float | None, typer.Option(help="The loss that counts as success, also in targets too large to solve.")
    ] = None,
    budget: Annotated[int | None, typer.Option(help="With --learning: the most steps of a run.")] = None,
    soft_map: Annotated[
        bool, typer.Option("--soft-map", help="Measure a soft map's warm start, from one source, in place of GATA.")
    ] = False,
    misses: Annotated[
        bool, typer.Option("--misses", help="Measure the miss rate without repair, beside its bound, in place of time.")
    ] = False,
    discount: Discount = None,
    horizon: Horizon = None,
    column: Column = None,
    seed: Seed = 0,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    record: RecordFile = None,
    plot: PlotFile = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure how much faster transfer makes a family's tasks, with intervals."""
    counts = numbers(m, "-m", int)
    limits = {"tol": tol, "budget": budget, "max_loss": max_loss}
    is_limited = any(value is not None for value in limits.values())
    if soft_map and (counts or scheme or is_limited or votes > 1 or not repair):
        raise typer.BadParameter("-m, --scheme, --no-repair, --votes and the limits are GATA's; drop --soft-map.")
    if misses and (soft_map or learning or is_limited or len(words(scheme)) > 1 or len(targets or []) > 1):
        raise typer.BadParameter("--misses takes one scheme and one family of targets, and measures planning.")

    import domains
    import gata
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.speedups import speedup as measure
    from mdp_transfer.studies import Study

    study = Study(workers, scheduler, record)
    options: dict[str, Any] = {"learning": learning, "soft_map": soft_map}
    if method:
        if scheme or misses or not repair:
            raise typer.BadParameter("--scheme, --no-repair and --misses are GATA's; leave them out, or drop --method.")
        options |= {"m": counts or 3, "votes": votes, **limits}
        options["methods"] = {name: own_or_named(name) for name in words(method)}
    elif not soft_map:
        options |= {"m": counts or 3, "repair": repair, "votes": votes, **limits}
        options |= {"schemes": [own_or_named(name) for name in words(scheme)]} if scheme else {}
    with showing_progress():
        columns = columns_by_spec(column, [family, *(targets or [])])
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
        raise typer.Exit(1)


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
