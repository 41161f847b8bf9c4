"""The arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

_Number = TypeVar("_Number", int, float)
_Command = TypeVar("_Command", bound=Callable[..., Any])

MODEL_HELP = (
    "A world (color-counter:d=50), a Gymnasium environment (gym:Taxi-v4), an RDDL instance "
    "(rddl:SysAdmin_MDP_ippc2011/1) or a file (.csv, .rddl, .npz). The command `worlds` lists the worlds."
)
FAMILY_HELP = "A world with ranges (color-counter:d=2..6), your own module:function, or a folder of models."


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def _in_a_folder(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Refuse a file that cannot be written now, and not after the work is done."""
    if path is not None and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}; create it first.")
    return path


def _a_picture(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter(f"{path} does not name a kind of picture; end it in .png, .svg or .pdf.")
    return _in_a_folder(context, option, path)


COUNT = click.IntRange(min=1)
input_file = partial(click.option, type=click.Path(path_type=Path), metavar="FILE")
output_file = partial(click.option, type=click.Path(dir_okay=False, path_type=Path), callback=_in_a_folder)

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(Format, case_sensitive=False),
    default="table",
    help="How to print the result.",
)
discount_option = click.option("--discount", type=float, help="Use this discount in place of the model's own.")
horizon_option = click.option("--horizon", type=int, help="End each episode after this many steps.")
column_option = click.option(
    "--column",
    multiple=True,
    metavar="ROLE=NAME",
    help="Name a table's column, as in state=src, or give its position from 0, as in state=0. Repeat it for more.",
)
rewards_option = click.option("--rewards", metavar="FILE", help="A second table, with the rewards.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="The seed of everything that is drawn."
)
policy_option = output_file("--policy", help="Write each state's action and value as CSV.")
plot_option = output_file("--plot", callback=_a_picture, help="Draw the result to a .png, .svg or .pdf file.")


def study_options(command: _Command) -> _Command:
    """Adds the arguments of a `Study`."""
    workers = click.option("--workers", type=COUNT, default=1, help="Run the tasks in this many processes.")
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the tasks on this Dask cluster.")
    record = output_file("--record", help="Keep rows here as they finish, and resume from it.")
    return workers(scheduler(record(command)))


def words(given: Sequence[str]) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between them."""
    return [word.strip() for text in given for word in text.split(",") if word.strip()]


def numbers(given: Sequence[str], option: str, kind: Callable[[str], _Number]) -> list[_Number]:
    """As `words`, for numbers."""
    try:
        return [kind(word) for word in words(given)]
    except ValueError:
        raise click.BadParameter(
            f"give numbers with commas between them, not {list(given)}.", param_hint=option
        ) from None


def column_names(given: Sequence[str]) -> dict[str, list[str]] | list[str] | None:
    """What --column says: each role's columns, as in state=x,y, or with no role the names of all the columns."""
    if not any("=" in text for text in given):
        return words(given) or None
    roles: dict[str, list[str]] = {}
    for text in given:
        names = None
        for role, is_named, name in (word.partition("=") for word in words([text])):
            if (names := roles.setdefault(role.strip(), []) if is_named else names) is None:
                raise click.BadParameter(f"give a role for {text}, as in state={text}.", param_hint="--column")
            names.append(name.strip() if is_named else role)
    return roles


def columns_by_spec(given: Sequence[str], specs: Sequence[str | None]) -> dict[str | None, Any]:
    """The `columns` for each of a command's models and families. They go to its tables, and to its folders."""
    import domains

    tables = [spec for spec in specs if spec and (domains.is_table(spec) or Path(spec).expanduser().is_dir())]
    if given and not tables:
        raise click.BadParameter("it names the columns of a table, and no model here is one.", param_hint="--column")
    return {spec: column_names(given) if spec in tables else None for spec in specs}


def with_rewards(spec: str, rewards: str | None) -> str:
    """A model's spec with the file of --rewards."""
    import domains

    if rewards and not domains.is_table(spec):
        raise click.BadParameter(f"it goes with a table of transitions, and {spec} is none.", param_hint="--rewards")
    return f"{spec},rewards={rewards}" if rewards else spec


def own_or_named(name: str) -> Any:
    """A scheme or a method: its name, or what `module:name` stands for in the user's own code."""
    import domains
    import softhom  # noqa: F401  (It registers the scheme "soft".)

    return domains.users_object(name) if ":" in name else name
