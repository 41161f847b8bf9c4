"""The command `worlds`."""

import click

from mdp_transfer.commands.options import Format, format_option


@click.command()
@format_option
def worlds(form: Format) -> None:
    """List the built-in worlds and their parameters."""
    import domains
    from mdp_transfer.commands.output import show

    show(domains.list_worlds(), form, ["world", "parameters", "about"])
