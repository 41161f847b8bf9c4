"""Which files a name or a path stands for."""

import re
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from abstraction import InputError
from abstraction.runtime import missing_extra, unknown

Source = str | PathLike[str]


def names() -> list[str]:
    """Returns the problems of rddlrepository, such as "SysAdmin_MDP_ippc2011". Not all of them can be loaded."""
    return sorted(_problems())


def instances(name: str) -> list[str]:
    """Returns the instances of a problem of rddlrepository, in order, as `load` takes them."""
    return [f"{name}/{number}" for number in sorted(_problem(name), key=lambda number: (len(number), number))]


def files_of(source: Source, instance: Source | None = None) -> list[Path]:
    """The files that together hold a domain and an instance."""
    text = str(source).strip()
    if instance is not None:
        return [Path(source).expanduser(), Path(instance).expanduser()]
    if isinstance(source, str) and not text.lower().endswith(".rddl") and not Path(text).is_file():
        name, _, number = text.partition("/")
        known = _problem(name)
        if number and number not in known:
            raise unknown("instance", text, instances(name))
        path = known[number or instances(name)[0].partition("/")[2]]
        return [path.with_name("domain.rddl"), path]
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


def _problem(name: str) -> dict[str, Path]:
    problems = {known.lower(): files for known, files in _problems().items()}
    if name.lower() not in problems:
        raise unknown("RDDL problem", name, names())
    return problems[name.lower()]


@cache
def _problems() -> dict[str, dict[str, Path]]:
    """Each problem's instance files by number. The package's manager is not used, as it writes into the package."""
    package = find_spec("rddlrepository")
    if package is None or package.origin is None:
        raise missing_extra("rddl", "Loading an RDDL problem by name")
    problems: dict[str, dict[str, Path]] = {}
    for domain in (Path(package.origin).parent / "archive").rglob("domain.rddl"):
        about = domain.with_name("__init__.py")
        if about.is_file():
            info = dict(re.findall(r"""['"](name|context)['"]\s*:\s*['"](.*?)['"]""", about.read_text("utf-8")))
            name = "_".join(filter(None, [info["name"], info["context"]]))
        else:  # IPPC2018/WildlifePreserve has no name, and a folder with its own domain for each instance.
            name = f"{domain.parents[1].name}_{domain.parents[2].name.lower()}"
        for path in domain.parent.glob("instance*.rddl"):
            problems.setdefault(name, {})[path.stem.removeprefix("instance")] = path
    return problems
