"""The arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

_Number = TypeVar("_Number", int, float)

MODEL_HELP = (
    "A world (color-counter:d=50), a Gymnasium environment (gym:Taxi-v4), an RDDL instance "
    "(rddl:SysAdmin_MDP_ippc2011/1) or a file (.csv, .rddl, .npz). The command `worlds` lists the worlds."
)
FAMILY_HELP = "A world with ranges (color-counter:d=2..6), your own module:function, or a folder of models."


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def _in_a_folder(path: Path | None) -> Path | None:
    """Refuse a file that cannot be written now, and not after the work is done."""
    if path is not None and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}; create it first.")
    return path


def _a_picture(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(f"{path} does not name a kind of picture; end it in .png, .svg or .pdf.")
    return _in_a_folder(path)


def output_file(name: str, purpose: str, check: Callable[[Path | None], Path | None] = _in_a_folder) -> object:
    """An option that names a file to write."""
    return typer.Option(name, help=purpose, dir_okay=False, metavar="FILE", callback=check)


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
Discount = Annotated[float | None, typer.Option(help="Use this discount in place of the model's own.")]
Horizon = Annotated[int | None, typer.Option(help="End each episode after this many steps.")]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=NAME",
        help="Name a table's column, as in state=src, or give its position from 0, as in state=0. Repeat it for more.",
    ),
]
RewardsFile = Annotated[str | None, typer.Option("--rewards", metavar="FILE", help="A second table, with the rewards.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of everything that is drawn.")]
PolicyFile = Annotated[Path | None, output_file("--policy", "Write each state's action and value as CSV.")]
Workers = Annotated[int, typer.Option(min=1, help="Run the tasks in this many processes.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")]
RecordFile = Annotated[Path | None, output_file("--record", "Keep rows here as they finish, and resume from it.")]
PlotFile = Annotated[Path | None, output_file("--plot", "Draw the result to a .png, .svg or .pdf file.", _a_picture)]


def words(given: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between them."""
    return [word.strip() for text in given or [] for word in text.split(",") if word.strip()]


def numbers(given: list[str] | None, option: str, kind: Callable[[str], _Number]) -> list[_Number]:
    """As `words`, for numbers."""
    try:
        return [kind(word) for word in words(given)]
    except ValueError:
        raise typer.BadParameter(f"give numbers with commas between them, not {given}.", param_hint=option) from None


def column_names(given: list[str] | None) -> dict[str, list[str]] | list[str] | None:
    """What --column says: each role's columns, as in state=x,y, or with no role the names of all the columns."""
    if not any("=" in text for text in given or []):
        return words(given) or None
    roles: dict[str, list[str]] = {}
    for text in given or []:
        names = None
        for role, is_named, name in (word.partition("=") for word in words([text])):
            if (names := roles.setdefault(role.strip(), []) if is_named else names) is None:
                raise typer.BadParameter(f"give a role for {text}, as in state={text}.", param_hint="--column")
            names.append(name.strip() if is_named else role)
    return roles


def columns_by_spec(given: list[str] | None, specs: Sequence[str | None]) -> dict[str | None, Any]:
    """The `columns` for each of a command's models and families. They go to its tables, and to its folders."""
    import domains

    tables = [spec for spec in specs if spec and (domains.is_table(spec) or Path(spec).expanduser().is_dir())]
    if given and not tables:
        raise typer.BadParameter("it names the columns of a table, and no model here is one.", param_hint="--column")
    return {spec: column_names(given) if spec in tables else None for spec in specs}


def with_rewards(spec: str, rewards: str | None) -> str:
    """A model's spec with the file of --rewards."""
    import domains

    if rewards and not domains.is_table(spec):
        raise typer.BadParameter(f"it goes with a table of transitions, and {spec} is none.", param_hint="--rewards")
    return f"{spec},rewards={rewards}" if rewards else spec


def own_or_named(name: str) -> Any:
    """A scheme or a method: its name, or what `module:name` stands for in the user's own code."""
    import domains
    import softhom  # noqa: F401  (It registers the scheme "soft".)

    return domains.users_object(name) if ":" in name else name
