"""The command `worlds`."""

from mdp_transfer.commands.options import Format, FormatOption


def worlds(form: FormatOption = Format.TABLE) -> None:
    """List the built-in worlds and their parameters."""
    import domains
    from mdp_transfer.commands.output import show

    show(domains.list_worlds(), form, ["world", "parameters", "about"])
