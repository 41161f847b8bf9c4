"""The command `solve`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from mdp_transfer.commands.options import (
    MODEL_HELP,
    Format,
    column_names,
    column_option,
    discount_option,
    format_option,
    horizon_option,
    input_file,
    output_file,
    own_or_named,
    plot_option,
    policy_option,
    rewards_option,
    with_rewards,
)


@click.command()
@click.argument("model", help=MODEL_HELP)
@discount_option
@horizon_option
@column_option
@rewards_option
@click.option("--tol", type=float, help="The most error allowed in a value. [default: 1e-6]")
@click.option(
    "--method",
    default="auto",
    help="auto, value_iteration, gauss_seidel, topological, policy_iteration or modified_policy_iteration.",
)
@click.option("--scheme", help="Plan in this abstraction, and lift the policy.")
@click.option("--epsilon", type=float, default=0, help="With --scheme: merge states that are alike within this.")
@click.option("--max-loss", type=float, help="Allow this certified loss, for a smaller abstraction or a quicker solve.")
@input_file("--features", help="Plan on the features saved by `transfer --save-features`.")
@click.option("--repair/--no-repair", default=True, help="With --features: add features until the policy is optimal.")
@policy_option
@output_file("--blocks", help="With --scheme: write each state's block as CSV.")
@output_file("--save", help="Save the model, or with --scheme its abstraction (.npz).")
@plot_option
@format_option
def solve(
    model: str,
    discount: float | None,
    horizon: int | None,
    column: Sequence[str],
    rewards: str | None,
    tol: float | None,
    method: str,
    scheme: str | None,
    epsilon: float,
    max_loss: float | None,
    features: Path | None,
    repair: bool,
    policy: Path | None,
    blocks: Path | None,
    save: Path | None,
    plot: Path | None,
    form: Format,
) -> None:
    """Solve a model: exactly, through an abstraction, or on saved features."""
    if scheme and features:
        raise click.BadParameter("--scheme and --features each choose the abstraction; give one of them.")
    if not repair and not features:
        raise click.BadParameter("--no-repair is for saved features; add --features.")
    if features and method != "auto":
        raise click.BadParameter("Planning on --features chooses its own method; leave out --method.")
    if (blocks or epsilon) and not scheme:
        raise click.BadParameter("--blocks and --epsilon need an abstraction; add --scheme.")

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
