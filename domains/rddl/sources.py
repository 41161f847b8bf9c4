"""Which files a name or a path stands for."""

import re
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from abstraction.runtime.errors import InputError, missing_extra, unknown

Source = str | PathLike[str]


def names() -> list[str]:
    """The problems of rddlrepository, such as "SysAdmin_MDP_ippc2011". Not all are discrete and fully observed."""
    return sorted(_folders())


def instances(name: str) -> list[str]:
    """The instances of a problem of rddlrepository, in order, as `load` takes them."""
    numbers = [path.stem.removeprefix("instance") for path in _folder(name).glob("instance*.rddl")]
    return [f"{name}/{number}" for number in sorted(numbers, key=lambda number: (len(number), number))]


def files_of(source: Source, instance: Source | None = None) -> list[Path]:
    """The files that together hold a domain and an instance."""
    text = str(source).strip()
    if instance is not None:
        return [Path(source).expanduser(), Path(instance).expanduser()]
    if isinstance(source, str) and not text.lower().endswith(".rddl") and not Path(text).is_file():
        name, _, number = text.partition("/")
        known = [choice.partition("/")[2] for choice in instances(name)]
        if number and number not in known:
            raise unknown(f"instance of {name}:", number, known)
        return [_folder(name) / "domain.rddl", _folder(name) / f"instance{number or known[0]}.rddl"]
    paths = [Path(part).expanduser() for part in re.split(r"(?i)(?<=\.rddl)\s*,\s*", text)]
    return paths if len(paths) > 1 else [*_domain_beside(paths[0]), paths[0]]


def read_source(path: Path) -> str:
    """A file's text without its comments, on the same lines."""
    try:
        return re.sub(r"//.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of an RDDL file.") from None


def block_names(text: str, kind: str) -> list[str]:
    """The names of the "domain", "non-fluents" or "instance" blocks in a text."""
    return re.findall(rf"(?<![\w-]){kind}\s+([\w-]+)\s*\{{", text)


def _domain_beside(path: Path) -> list[Path]:
    """The file in the same folder that holds the domain of an instance, unless the instance's own file does."""
    text = read_source(path)
    wanted = re.search(r"\bdomain\s*=\s*([\w-]+)\s*;", text)
    if wanted is None or block_names(text, "domain"):
        return []
    others = [other for other in sorted(path.parent.iterdir()) if other.suffix.lower() == ".rddl" and other.is_file()]
    found = [other for other in others if wanted[1] in block_names(read_source(other), "domain")]
    if len(found) != 1:
        raise InputError(
            f"{path} is an instance of the domain {wanted[1]}, which {len(found) or 'no'} files beside it define; "
            f'name both files, as in "domain.rddl,{path.name}".'
        )
    return found


def _folder(name: str) -> Path:
    folders = {known.lower(): folder for known, folder in _folders().items()}
    if name.lower() not in folders:
        raise unknown("RDDL problem", name, names())
    return folders[name.lower()]


@cache
def _folders() -> dict[str, Path]:
    """The folder of each problem. The package's own manager is passed over, since it writes into the package."""
    package = find_spec("rddlrepository")
    if package is None or package.origin is None:
        raise missing_extra("rddl", "Loading an RDDL problem by name")
    folders = {}
    for domain in (Path(package.origin).parent / "archive").rglob("domain.rddl"):
        about = domain.with_name("__init__.py")
        if about.is_file():
            info = dict(re.findall(r"""['"](name|context)['"]\s*:\s*['"](.*?)['"]""", about.read_text("utf-8")))
            folders["_".join(filter(None, [info["name"], info["context"]]))] = domain.parent
    return folders
