"""The command `compare`."""

from typing import Annotated, Any

import typer

from mdp_transfer.commands.options import (
    FAMILY_HELP,
    MODEL_HELP,
    Column,
    Discount,
    Format,
    FormatOption,
    Horizon,
    PlotFile,
    RecordFile,
    RewardsFile,
    Scheduler,
    Seed,
    Workers,
    column_names,
    numbers,
    own_or_named,
    with_rewards,
    words,
)


def compare(
    model: Annotated[str | None, typer.Argument(help=MODEL_HELP)] = None,
    family: Annotated[str | None, typer.Option(help=f"Compare on many tasks. {FAMILY_HELP}")] = None,
    discount: Discount = None,
    horizon: Horizon = None,
    column: Column = None,
    rewards: RewardsFile = None,
    scheme: Annotated[
        list[str] | None,
        typer.Option(
            help="The schemes, repeated or with commas; module:function is one of your own. "
            "[default: the five classes, homomorphism, structure]"
        ),
    ] = None,
    epsilon: Annotated[list[str] | None, typer.Option(help="The values of epsilon to sweep, such as 0,0.1,1.")] = None,
    max_loss: Annotated[
        float | None, typer.Option(help="Also find the fewest blocks with this certified loss.")
    ] = None,
    max_states: Annotated[int | None, typer.Option(help="Also find the least loss with this many blocks.")] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Judge by the loss from the start.")] = False,
    trials: Annotated[
        int | None, typer.Option(min=1, help="The number of tasks. [default: a whole folder, or 10]")
    ] = None,
    seed: Seed = 0,
    workers: Workers = 1,
    scheduler: Scheduler = None,
    record: RecordFile = None,
    plot: PlotFile = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compare abstraction schemes by size, time and true loss."""
    if (model is None) == (family is None):
        raise typer.BadParameter("give either a MODEL or --family FAMILY.")
    sweep = numbers(epsilon, "--epsilon", float) or [0.0]

    import domains
    from mdp_transfer import comparison
    from mdp_transfer.commands.output import show, showing_progress
    from mdp_transfer.studies import Study

    study = Study(workers, scheduler, record) if family or trials or workers > 1 or scheduler or record else None
    schemes = {name: own_or_named(name) for name in words(scheme)}
    with showing_progress():
        spec = with_rewards(family or model or "", rewards)
        tasks = (domains.family if study else domains.load)(spec, discount, horizon, columns=column_names(column))
        table = comparison.compare(
            tasks,
            schemes or None,
            epsilon=sweep,
            max_loss=max_loss,
            max_states=max_states,
            from_start=from_start,
            trials=trials,
            seed=seed,
            run=study,
        )
    hidden = ["seed"] if table["epsilon"].any() else ["seed", "epsilon", "epsilon_bound", "frontier"]
    show(table, form, [name for name in table.columns if name not in hidden])
    log: Any = tasks if getattr(tasks, "n_steps", 0) else None
    if log and form is Format.TABLE:
        typer.echo()
        show(log.evidence(), form)
    if plot:
        from mdp_transfer import plots

        kept = log and log.without_exogenous().mdp.structure()
        plots.save_figure(plots.dependency_graph(log, kept) if log else plots.size_against_loss(table), plot)
    if study and study.failures:
        raise typer.Exit(1)
