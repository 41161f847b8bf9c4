"""Write docs/api.md from the docstrings of the public names. `make docs` runs this."""

import importlib
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

MODULES = (
    "abstraction",
    "gata",
    "softhom",
    "domains",
    "domains.rddl",
    "domains.worlds",
    "mdp_transfer",
    "mdp_transfer.plots",
    "mdp_transfer.theory",
    "mdp_transfer.theory.strategies",
)
LISTS = ("Args", "Attributes", "Raises", "Columns")
BLANK = "\n\n"


def reference() -> str:
    parts = ["# API reference", "`make docs` writes this page from the docstrings."]
    for name in MODULES:
        module = importlib.import_module(name)
        parts += [f"## {name}", markdown(module.__doc__)]
        for public, value in exported(module):
            parts += [f"### {name}.{public}", *entry(public, value)]
    return "\n\n".join(filter(None, parts)) + "\n"


def exported(module):
    """A module's public functions and classes, by name."""
    found = ((name, getattr(module, name)) for name in sorted(module.__all__, key=str.lower))
    return [(name, value) for name, value in found if inspect.isfunction(value) or inspect.isclass(value)]


def entry(name, value):
    if value.__module__.startswith("hypothesis"):
        return [f"Hypothesis's own `{call(name, value)}`."]
    if inspect.isfunction(value):
        return [f"`{call(name, value)}`", markdown(value.__doc__)]
    listed = members(value)
    built_by_users = "Args:" in (value.__doc__ or "") or not listed
    heading = f"`{call(name, value.__init__)}`" if built_by_users and inspect.isfunction(value.__init__) else ""
    return [heading, markdown(value.__doc__), "**Members**" * bool(listed), "\n".join(listed)]


def documented_members(owner):
    """The name, the function or property, and the docstring of each public member that the class itself describes."""
    fields = inspect.get_annotations(owner)
    for name, member in vars(owner).items():
        function = getattr(member, "__func__", member)
        is_member = isinstance(member, property | cached_property) or inspect.isfunction(function)
        if is_member and not name.startswith("_") and name not in fields and function.__doc__:
            yield name, function, inspect.cleandoc(function.__doc__)


def members(owner):
    return [
        f"- `.{call(name, function) if inspect.isfunction(function) else name}`: {paragraph(text.split(BLANK)[0])}"
        for name, function, text in documented_members(owner)
    ]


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
    """A docstring's sections as lists, code or paragraphs, and the rest as it is."""
    parts = []
    # An indented paragraph continues the section above it.
    for block in re.split(r"\n\n(?! )", inspect.cleandoc(docstring or "")):
        title, _, body = block.partition(":\n")
        if title not in (*LISTS, "Returns", "Reference", "Example"):
            parts.append(escaped(block))
            continue
        body = textwrap.dedent(body)
        if title in LISTS:
            items = (item.partition(": ") for item in re.split(r"\n(?! )", body))
            parts += [f"**{title}**", "\n".join(f"- `{name}`: {paragraph(text)}" for name, _, text in items)]
        else:
            parts.append(f"```pycon\n{body}\n```" if title == "Example" else f"**{title}:** {paragraph(body)}")
    return BLANK.join(parts)


def paragraph(text):
    return escaped(" ".join(text.split()))


def escaped(text):
    """The stars of V* and Q* are not emphasis."""
    return re.sub(r"(`[^`]*`)|\*", lambda match: match[1] or r"\*", text)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
