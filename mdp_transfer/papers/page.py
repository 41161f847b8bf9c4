"""A report as one HTML page that needs no network and no script.

The page is built as a tree of elements, so every text is escaped when it is written.
"""

from base64 import b64encode
from collections.abc import Mapping
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import pandas as pd

from abstraction.storage import FilePath, replacing
from mdp_transfer.papers.report import VERDICTS, Finding, Report, Section
from mdp_transfer.tables import cell_text, printable

_TITLE = "Two papers on transfer between MDPs, rerun"
_INTRODUCTION = (
    "Walsh, Li and Littman's “Transferring State Abstractions Between MDPs” carries features from solved tasks to new "
    "ones. Sorg and Singh's “Transfer via Soft Homomorphisms” (AAMAS 2009) carries values through a stochastic map. "
    "Each claim below is in our own words, and its verdict was computed from this run's measurement. We had the "
    "papers' text but not their figures, so the worlds are reconstructions. A theorem is checked here only on the "
    "paper's example; the command “mdp-transfer verify” tests the theorems on random models."
)


def write_page(report: Report, path: FilePath) -> None:
    """Write the report's page. A file that was there stays as it was if anything fails."""
    with replacing(path) as file:
        file.write(to_html(report).encode())


def to_html(report: Report) -> str:
    """The whole page, with its style and its pictures inside it."""
    page = Element("html", lang="en")
    head = _add(page, "head")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", _TITLE)
    _add(head, "link", rel="icon", href="data:,")  # Or a browser asks the server for one.
    SubElement(head, "style").text = files("mdp_transfer.papers").joinpath("page.css").read_text("utf-8")
    main = _add(_add(page, "body"), "main")
    _add(main, "h1", _TITLE)
    _add(main, "p", _INTRODUCTION)
    _add_contents(_add(main, "nav"), report)
    for number, section in enumerate(report.sections, start=1):
        _add_section(_add(main, "section", id=f"experiment-{number}"), section)
    record = _add(main, "section", id="record")
    _add(record, "h2", "This run")
    _add_record(record, "Parameters", {"seed": str(report.seed)} | report.parameters)
    _add_record(record, "Versions", report.versions)
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"


def _add(parent: Element, tag: str, text: str = "", kind: str = "", **attributes: str) -> Element:
    """A new last child of `parent`. `kind` is its CSS class."""
    child = SubElement(parent, tag, attributes | ({"class": kind} if kind else {}))
    child.text = printable(text)
    return child


def _add_badge(parent: Element, verdict: str, text: str) -> None:
    _add(parent, "span", text, f"verdict {verdict.replace(' ', '-')}")


def _add_contents(parent: Element, report: Report) -> None:
    entries = _add(parent, "ol")
    for number, section in enumerate(report.sections, start=1):
        entry, verdicts = _add(entries, "li"), [finding.verdict for finding in section.findings]
        name = _add(entry, "div")
        _add(name, "a", section.title, href=f"#experiment-{number}")
        _add(name, "small", section.paper)
        tally = _add(entry, "div")
        for verdict in VERDICTS:
            if verdict in verdicts:
                _add_badge(tally, verdict, f"{verdicts.count(verdict)} {verdict}")


def _add_section(parent: Element, section: Section) -> None:
    _add(parent, "small", section.paper)
    _add(parent, "h2", section.title)
    _add(parent, "p", section.method)
    claims = _add(parent, "table", kind="claims")
    header, body = _add(_add(claims, "thead"), "tr"), _add(claims, "tbody")
    for name in ("The paper says", "We measured", "Verdict"):
        _add(header, "th", name, scope="col")
    for finding in section.findings:
        _add_finding(_add(body, "tr"), finding)
    evidence = _add(parent, "div", kind="evidence")
    for picture in section.pictures:
        figure = _add(evidence, "figure")
        _add(figure, "img", src=f"data:image/svg+xml;base64,{b64encode(picture.svg).decode()}", alt=picture.caption)
        _add(figure, "figcaption", picture.caption)
    for caption, table in section.tables.items():
        _add_table(_add(evidence, "figure", kind="figures"), caption, table)
    _add(parent, "h3", "Where we differ")
    differences = _add(parent, "ul")
    for difference in section.differences:
        _add(differences, "li", difference)


def _add_finding(row: Element, finding: Finding) -> None:
    claim = _add(row, "td")
    _add(claim, "small", finding.where)
    _add(claim, "span", finding.claim)
    _add(row, "td", finding.measured, "measured")
    _add_badge(_add(row, "td"), finding.verdict, finding.verdict)


def _add_table(figure: Element, caption: str, table: pd.DataFrame) -> None:
    _add(figure, "figcaption", caption)
    drawn = _add(_add(figure, "div", kind="scrolls", tabindex="0"), "table")
    header, body = _add(_add(drawn, "thead"), "tr"), _add(drawn, "tbody")
    rows = [_add(body, "tr") for _ in range(len(table))]
    for name, column in table.items():
        kind = "number" if pd.api.types.is_numeric_dtype(column) else ""
        _add(header, "th", str(name), kind, scope="col")
        for row, value in zip(rows, column, strict=True):
            _add(row, "td", cell_text(value, str(name)), kind)


def _add_record(parent: Element, title: str, entries: Mapping[str, Any]) -> None:
    _add(parent, "h3", title)
    listing = _add(parent, "dl")
    for name, value in entries.items():
        _add(listing, "dt", name)
        _add(listing, "dd", ", ".join(map(str, value)) if isinstance(value, tuple) else str(value))
