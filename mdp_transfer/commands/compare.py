"""The command `compare`."""

from typing import Annotated

import typer

from mdp_transfer.commands.options import MODEL_HELP, Discount, Format, FormatOption, Horizon, numbers, words


def compare(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    discount: Discount = None,
    horizon: Horizon = None,
    scheme: Annotated[
        list[str] | None,
        typer.Option(help="The schemes, repeated or with commas. [default: the five classes, homomorphism, structure]"),
    ] = None,
    epsilon: Annotated[list[str] | None, typer.Option(help="The values of epsilon to sweep, such as 0,0.1,1.")] = None,
    max_loss: Annotated[
        float | None, typer.Option(help="Also find the fewest blocks with this certified loss.")
    ] = None,
    max_states: Annotated[int | None, typer.Option(help="Also find the least loss with this many blocks.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compare abstraction schemes by size, time and true loss."""
    sweep = numbers(epsilon, "--epsilon", float) or [0.0]

    import domains
    from mdp_transfer import comparison
    from mdp_transfer.commands.output import show, showing_progress

    with showing_progress():
        mdp = domains.load(model, discount, horizon)
        table = comparison.compare(mdp, words(scheme) or None, epsilon=sweep, max_loss=max_loss, max_states=max_states)
    hidden = () if table["epsilon"].any() else ("epsilon", "epsilon_bound", "frontier")
    show(table, form, [name for name in comparison.COLUMNS if name not in hidden])
