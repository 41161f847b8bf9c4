"""The command `transfer`."""

from collections.abc import Sequence
from pathlib import Path

import click

from mdp_transfer.commands.options import (
    COUNT,
    FAMILY_HELP,
    MODEL_HELP,
    Format,
    column_option,
    columns_by_spec,
    discount_option,
    format_option,
    horizon_option,
    input_file,
    output_file,
    own_or_named,
    plot_option,
    policy_option,
    seed_option,
)


@click.command()
@click.argument("target", required=False, help=f"{MODEL_HELP} By default a source that is a log.")
@click.option(
    "--source",
    multiple=True,
    metavar="MODEL",
    help="A source. Repeat it for more. A table here or in TARGET may name a second one with its rewards, "
    "as in moves.csv,rewards=pay.csv.",
)
@click.argument("more_sources", nargs=-1, metavar="")
@click.option("--family", help=f"Draw sources from a family. {FAMILY_HELP}")
@click.option("-m", type=COUNT, default=3, help="The number of sources to draw from the family.")
@click.option(
    "--method",
    help="gata+soft, gata, soft, relational, or your own module:name. "
    "[default: gata+soft; gata for a log, or with no source; relational with such --features]",
)
@click.option("--scheme", help="The scheme for learning features (by default q_star), or module:function.")
@click.option("--epsilon", type=float, default=0, help="Drop the features whose effect is within this.")
@discount_option
@horizon_option
@column_option
@seed_option
@input_file("--features", help="Use features saved earlier.")
@output_file("--save-features", help="Save the learned features (.npz).")
@output_file("--save-map", help="Save the soft map (.npz).")
@policy_option
@plot_option
@format_option
def transfer(
    target: str | None,
    source: Sequence[str],
    more_sources: Sequence[str],
    family: str | None,
    m: int,
    method: str | None,
    scheme: str | None,
    epsilon: float,
    discount: float | None,
    horizon: int | None,
    column: Sequence[str],
    seed: int,
    features: Path | None,
    save_features: Path | None,
    save_map: Path | None,
    policy: Path | None,
    plot: Path | None,
    form: Format,
) -> None:
    """Fit a transfer method on sources, and get a policy for a target."""
    if not source and not family and not features:
        raise click.BadParameter("there is nothing to transfer from; give --source MODEL, or --family FAMILY.")

    import domains
    from mdp_transfer import files, pipeline
    from mdp_transfer.commands.output import show, showing_progress

    with showing_progress():
        specs = [*([target] if target else []), *source, *more_sources]
        columns = columns_by_spec(column, [*specs, family])
        models = {spec: domains.load(spec, discount, horizon, columns=columns[spec]) for spec in dict.fromkeys(specs)}
        sources = [models[spec] for spec in specs[bool(target) :]]
        log = next((model for model in sources if model.n_steps), None)
        if not (task := models[target] if target else log):
            raise click.BadParameter("there is nothing to transfer to; give a TARGET.")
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
        click.echo(f"\nThe features, with how much each matters; x is what the action is about.\n{result.learned}")
    if getattr(result.learned, "evidence", None) and form is Format.TABLE:
        click.echo()
        show(result.learned.to_frame(), form)
    if save_features:
        files.save(result.learned, save_features)
    if save_map:
        if not hasattr(result, "map"):
            raise click.BadParameter(f"the method {method} fits no soft map; leave out --save-map.")
        files.save(result.map, save_map)
    if policy:
        files.export(result, policy)
    if plot:
        from mdp_transfer import plots

        plots.save_figure(plots.transfer_overview(result, log), plot)
