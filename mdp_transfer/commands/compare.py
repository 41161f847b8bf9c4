"""The command `compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mdp_transfer.commands.options import (
    COUNT,
    FAMILY_HELP,
    MODEL_HELP,
    Format,
    column_names,
    column_option,
    discount_option,
    format_option,
    horizon_option,
    numbers,
    own_or_named,
    plot_option,
    rewards_option,
    seed_option,
    study_options,
    with_rewards,
    words,
)


@click.command()
@click.argument("model", required=False, help=MODEL_HELP)
@click.option("--family", help=f"Compare on many tasks. {FAMILY_HELP}")
@discount_option
@horizon_option
@column_option
@rewards_option
@click.option(
    "--scheme",
    multiple=True,
    help="The schemes, repeated or with commas; module:function is one of your own. "
    "[default: the five classes, homomorphism, structure]",
)
@click.option("--epsilon", multiple=True, help="The values of epsilon to sweep, such as 0,0.1,1.")
@click.option("--max-loss", type=float, help="Also find the fewest blocks with this certified loss.")
@click.option("--max-states", type=int, help="Also find the least loss with this many blocks.")
@click.option("--from-start", is_flag=True, help="Judge by the loss from the start.")
@click.option("--trials", type=COUNT, help="The number of tasks. [default: a whole folder, or 10]")
@seed_option
@study_options
@plot_option
@format_option
def compare(
    model: str | None,
    family: str | None,
    discount: float | None,
    horizon: int | None,
    column: Sequence[str],
    rewards: str | None,
    scheme: Sequence[str],
    epsilon: Sequence[str],
    max_loss: float | None,
    max_states: int | None,
    from_start: bool,
    trials: int | None,
    seed: int,
    workers: int,
    scheduler: str | None,
    record: Path | None,
    plot: Path | None,
    form: Format,
) -> None:
    """Compare abstraction schemes by size, time and true loss."""
    if (model is None) == (family is None):
        raise click.BadParameter("give either a MODEL or --family FAMILY.")
    sweep = numbers(epsilon, "--epsilon", float) or [0.0]

    import domains
    import mdp_transfer
    from mdp_transfer.commands.output import show, show_for_people, showing_progress
    from mdp_transfer.comparison import measure

    is_study = family or trials or workers > 1 or scheduler or record
    study = mdp_transfer.Study(workers, scheduler, record) if is_study else None
    schemes = {name: own_or_named(name) for name in words(scheme)}
    with showing_progress():
        spec = with_rewards(family or model or "", rewards)
        tasks = (domains.family if study else domains.load)(spec, discount, horizon, columns=column_names(column))
        found = measure(tasks, schemes or None, sweep, max_loss, max_states, from_start, trials, seed, study)
    if form is Format.TABLE:
        is_exact = not any((row.get("epsilon") or 0) > 0 for row in found.rows)
        hidden = ["seed", "epsilon", "epsilon_bound", "frontier"] if is_exact else ["seed"]
        show_for_people({name: [row.get(name) for row in found.rows] for name in found.columns if name not in hidden})
    else:
        show(found.to_frame(), form)
    log: Any = tasks if getattr(tasks, "n_steps", 0) else None
    if log and form is Format.TABLE:
        click.echo()
        show(log.evidence(), form)
    if plot:
        from mdp_transfer import plots

        kept = log and log.without_exogenous().mdp.structure()
        plots.save_figure(plots.dependency_graph(log, kept) if log else plots.size_against_loss(found.to_frame()), plot)
    if study and study.failures:
        raise SystemExit(1)
