"""Write docs/api.md from the docstrings of the public names. `make docs` runs this."""

import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

MODULES = (
    "abstraction",
    "gata",
    "softhom",
    "domains",
    "mdp_transfer",
    "mdp_transfer.plots",
    "mdp_transfer.theory",
    "mdp_transfer.theory.strategies",
)


def reference() -> str:
    parts = ["# API reference", "`make docs` writes this page from the docstrings."]
    for name in MODULES:
        module = importlib.import_module(name)
        parts += [f"## {name}", markdown(module.__doc__)]
        for public in sorted(module.__all__, key=str.lower):
            value = getattr(module, public)
            if inspect.isfunction(value) or inspect.isclass(value):
                parts += [f"### {name}.{public}", *entry(public, value)]
    return "\n\n".join(filter(None, parts)) + "\n"


def entry(name, value):
    if inspect.isfunction(value):
        return [f"`{call(name, value)}`", markdown(value.__doc__)]
    built_by_users = "Args:" in (value.__doc__ or "") or not members(value)
    heading = f"`{call(name, value.__init__)}`" if built_by_users and inspect.isfunction(value.__init__) else ""
    return [heading, markdown(value.__doc__), "\n".join(members(value))]


def members(owner):
    lines = []
    for name, member in vars(owner).items():
        function = getattr(member, "__func__", member)
        is_property = isinstance(member, property | cached_property)
        if not name.startswith("_") and (is_property or inspect.isfunction(function)):
            summary = " ".join(inspect.cleandoc(function.__doc__ or "").split("\n\n")[0].split())
            lines.append(
                f"- `.{name if is_property else call(name, function)}`" + (summary and f": {escaped(summary)}")
            )
    return lines


def call(name, function):
    """The signature without annotations, whose text differs between versions of Python and NumPy."""
    signature = inspect.signature(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return name + re.sub(r"<[^>]*>", "...", str(inspect.Signature(bare)))


def markdown(docstring):
    """Sections such as "Args:" become lists, and the rest stays as it is."""
    lines, in_section = [], False
    for line in inspect.cleandoc(docstring or "").splitlines():
        if re.fullmatch(r"[A-Z]\w+:", line):
            lines += [f"**{line[:-1]}**", ""]
            in_section = True
        elif in_section and line.startswith("    "):
            item = re.fullmatch(r" {4}([\w, *]+): (.*)", line)
            lines.append(f"- `{item[1]}`: {escaped(item[2])}" if item else f"  {escaped(line.strip())}")
        else:
            lines.append(line if line.startswith("    ") else escaped(line))
            in_section = in_section and not line
    return "\n".join(lines)


def escaped(text):
    """The stars of V* and Q* are not emphasis."""
    return re.sub(r"(`[^`]*`)|\*", lambda match: match[1] or r"\*", text)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
