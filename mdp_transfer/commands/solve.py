"""The command `solve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mdp_transfer.commands.options import (
    MODEL_HELP,
    Column,
    Discount,
    Format,
    FormatOption,
    Horizon,
    PlotFile,
    PolicyFile,
    RewardsFile,
    column_names,
    output_file,
    own_or_named,
    with_rewards,
)


def solve(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    discount: Discount = None,
    horizon: Horizon = None,
    column: Column = None,
    rewards: RewardsFile = None,
    tol: Annotated[float | None, typer.Option(help="The most error allowed in a value. [default: 1e-6]")] = None,
    method: Annotated[
        str,
        typer.Option(
            help="auto, value_iteration, gauss_seidel, topological, policy_iteration or modified_policy_iteration."
        ),
    ] = "auto",
    scheme: Annotated[str | None, typer.Option(help="Plan in this abstraction, and lift the policy.")] = None,
    epsilon: Annotated[float, typer.Option(help="With --scheme: merge states that are alike within this.")] = 0,
    max_loss: Annotated[
        float | None, typer.Option(help="Allow this certified loss, for a smaller abstraction or a quicker solve.")
    ] = None,
    features: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plan on the features saved by `transfer --save-features`.")
    ] = None,
    repair: Annotated[bool, typer.Option(help="With --features: add features until the policy is optimal.")] = True,
    policy: PolicyFile = None,
    blocks: Annotated[Path | None, output_file("--blocks", "With --scheme: write each state's block as CSV.")] = None,
    save: Annotated[
        Path | None, output_file("--save", "Save the model, or with --scheme its abstraction (.npz).")
    ] = None,
    plot: PlotFile = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Solve a model: exactly, through an abstraction, or on saved features."""
    if scheme and features:
        raise typer.BadParameter("--scheme and --features each choose the abstraction; give one of them.")
    if not repair and not features:
        raise typer.BadParameter("--no-repair is for saved features; add --features.")
    if features and method != "auto":
        raise typer.BadParameter("Planning on --features chooses its own method; leave out --method.")
    if (blocks or epsilon) and not scheme:
        raise typer.BadParameter("--blocks and --epsilon need an abstraction; add --scheme.")

    import abstraction
    import domains
    from abstraction.core import from_rows
    from mdp_transfer import files
    from mdp_transfer.commands.output import show, showing_progress

    with showing_progress():
        mdp = domains.load(with_rewards(model, rewards), discount, horizon, columns=column_names(column))
        learned = files.load_features(features) if features else None
        result: abstraction.Result
        found: dict[str, Any]
        with abstraction.counting() as work:
            if learned:
                result = plan = learned.solve(mdp, repair, max_loss=max_loss, tol=tol)
                found = {"blocks": plan.n_states, "features": plan.features, "added": plan.added}
                found["loss_bound"] = plan.loss_bound
            elif scheme:
                phi = abstraction.abstract(mdp, own_or_named(scheme), epsilon or None, max_loss=max_loss)
                result = lifted = phi.lift(abstraction.solve(phi.mdp, tol, method=method))
                found = {"blocks": phi.n_states, "loss_bound": lifted.loss_bound}
            else:
                result = best = abstraction.solve(mdp, tol or max_loss or None, method=method)
                found = {"error_bound": best.error_bound}
        try:
            value = result.start_value
        except abstraction.SizeLimitError:  # The policy and its bound are still worth having.
            value = None
        size = {"states": mdp.n_listed, "actions": mdp.n_actions, "discount": mdp.discount, "horizon": mdp.horizon}
        row = {**size, "start_value": value, **found, "seconds": work.seconds}
        if mdp.n_steps:
            row["status"] = getattr(
                result, "caveat", f"The figures hold for the estimate from {mdp.n_steps:,} steps only."
            )
    show(from_rows([row], list(row)), form)
    if policy:
        files.export(result, policy)
    if blocks:
        files.export(phi, blocks)
    if save:
        files.save(phi if scheme else mdp.listed(), save)
    if plot:
        from mdp_transfer import plots

        if learned and mdp.declares_structure:
            plots.save_figure(plots.dependency_graph(mdp, plan), plot)
        else:
            plots.save_figure(plots.solution(mdp, phi if scheme else None, result), plot)
