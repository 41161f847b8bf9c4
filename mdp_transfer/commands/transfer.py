"""The command `transfer`."""

from pathlib import Path
from typing import Annotated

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
    PolicyFile,
    Seed,
    columns_by_spec,
    output_file,
    own_or_named,
)


def transfer(
    target: Annotated[str | None, typer.Argument(help=f"{MODEL_HELP} By default a source that is a log.")] = None,
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODEL",
            help="A source. Repeat it for more. A table here or in TARGET may name a second one with its rewards, "
            "as in moves.csv,rewards=pay.csv.",
        ),
    ] = None,
    more_sources: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    family: Annotated[str | None, typer.Option(help=f"Draw sources from a family. {FAMILY_HELP}")] = None,
    m: Annotated[int, typer.Option("-m", min=1, help="The number of sources to draw from the family.")] = 3,
    method: Annotated[
        str | None,
        typer.Option(
            help="gata+soft, gata, soft, relational, or your own module:name. "
            "[default: gata+soft; gata for a log, or with no source; relational with such --features]"
        ),
    ] = None,
    scheme: Annotated[
        str | None, typer.Option(help="The scheme for learning features (by default q_star), or module:function.")
    ] = None,
    epsilon: Annotated[float, typer.Option(help="Drop the features whose effect is within this.")] = 0,
    discount: Discount = None,
    horizon: Horizon = None,
    column: Column = None,
    seed: Seed = 0,
    features: Annotated[Path | None, typer.Option(metavar="FILE", help="Use features saved earlier.")] = None,
    save_features: Annotated[Path | None, output_file("--save-features", "Save the learned features (.npz).")] = None,
    save_map: Annotated[Path | None, output_file("--save-map", "Save the soft map (.npz).")] = None,
    policy: PolicyFile = None,
    plot: PlotFile = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Fit a transfer method on sources, and get a policy for a target."""
    if not source and not family and not features:
        raise typer.BadParameter("there is nothing to transfer from; give --source MODEL, or --family FAMILY.")

    import domains
    from mdp_transfer import files, pipeline
    from mdp_transfer.commands.output import show, showing_progress

    with showing_progress():
        specs = [*([target] if target else []), *(source or []), *(more_sources or [])]
        columns = columns_by_spec(column, [*specs, family])
        models = {spec: domains.load(spec, discount, horizon, columns=columns[spec]) for spec in dict.fromkeys(specs)}
        sources = [models[spec] for spec in specs[bool(target) :]]
        log = next((model for model in sources if model.n_steps), None)
        if not (task := models[target] if target else log):
            raise typer.BadParameter("there is nothing to transfer to; give a TARGET.")
        learned = files.load_learned(features) if features else None
        if family:
            sources += map(
                domains.family(family, discount, horizon, columns=columns[family]), range(seed * m, (seed + 1) * m)
            )
        if not method and learned and learned.relational:
            method = "relational"
        method = method or ("gata+soft" if sources and not task.n_steps else "gata")
        chosen = own_or_named(scheme) if scheme else None
        result = pipeline.transfer(
            sources, task, chosen, method=own_or_named(method), epsilon=epsilon or None, learned=learned
        )
        stages = result.stages
    show(stages, form)
    if result.method == "relational" and form is Format.TABLE:
        typer.echo(f"\nThe features, with how much each matters; x is what the action is about.\n{result.learned}")
    if getattr(result.learned, "evidence", None) and form is Format.TABLE:
        typer.echo()
        show(result.learned.to_frame(), form)
    if save_features:
        files.save(result.learned, save_features)
    if save_map:
        if not hasattr(result, "map"):
            raise typer.BadParameter(f"the method {method} fits no soft map; leave out --save-map.")
        files.save(result.map, save_map)
    if policy:
        files.export(result, policy)
    if plot:
        from mdp_transfer import plots

        plots.save_figure(plots.transfer_overview(result, log), plot)
