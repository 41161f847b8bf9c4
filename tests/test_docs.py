"""The manual's examples run, its links lead somewhere, and its tables match the code."""

import importlib
import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from mdp_transfer.commands.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


@pytest.mark.compiled
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    assert runpy.run_path(str(script), run_name="__main__")
    plt.close("all")


def test_the_commands_shown_are_accepted():
    shown = [
        shlex.split(line, comments=True)
        for page in PAGES
        for line in re.findall(r"^(?:\$ )?mdp-transfer ([a-z]+ .*)$", "\n".join(blocks(page, "(?:sh|console)")), re.M)
    ]
    assert shown
    for name, *arguments in shown:
        app.commands[name].make_context(name, arguments)


def test_links_lead_to_files_and_the_readme_lists_every_page():
    links = {page: set(re.findall(r"\]\((?!http|#)([^)#]+)", read(page))) for page in PAGES}
    assert [(page.name, link) for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= links[PAGES[0]]


def test_links_to_sections_lead_to_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)$", read(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", read(page))]
    assert links
    assert [link for link in links if link[2] not in anchors(link[0].parent / (link[1] or link[0].name))] == []


def test_the_api_reference_is_current():
    assert runpy.run_path(str(ROOT / "docs/write_api.py"))["reference"]() == read(ROOT / "docs/api.md"), "run make docs"


def test_the_page_of_limits_has_every_limit():
    packages = ("abstraction", "gata", "softhom", "domains", "mdp_transfer")
    source = "\n".join(read(path) for package in packages for path in (ROOT / package).rglob("*.py"))
    defined = re.findall(r'Limit\(\s*"MDP_TRANSFER_MAX_(\w+)",\s*([\d_]+)(?:\*\*(\d+))?', source)
    listed = re.findall(r"^\| `([A-Z_]+)` \| (\S+) \|", read(ROOT / "docs/limits.md"), re.MULTILINE)
    assert {name: float(value) for name, value in listed} == {
        name: int(base) ** int(power or 1) for name, base, power in defined
    }


def test_each_public_function_says_what_it_returns():
    api, silent = runpy.run_path(str(ROOT / "docs/write_api.py")), []
    for module in map(importlib.import_module, api["MODULES"]):
        for name, value in api["exported"](module):
            methods = [(f"{name}.{own}", f) for own, f, _ in api["documented_members"](value)] * inspect.isclass(value)
            for title, function in [(name, value), *methods]:
                is_ours = inspect.isfunction(function) and not function.__module__.startswith("hypothesis")
                gives = is_ours and function.__annotations__.get("return") is not None
                silent += [f"{module.__name__}.{title}"] * (gives and "returns" not in (function.__doc__ or "").lower())
    assert silent == []


@pytest.mark.parametrize(
    "verb",
    [
        *(f"abstraction.{name}" for name in ("solve", "evaluate", "abstract", "q_learning")),
        *("gata.fit", "gata.speedup", "softhom.fit", "mdp_transfer.compare", "mdp_transfer.transfer"),
    ],
)
def test_each_main_verb_has_an_example_and_a_reference(verb):
    assert {"Returns:", "Example:", "Reference:"} <= set(pkgutil.resolve_name(verb).__doc__.split())
