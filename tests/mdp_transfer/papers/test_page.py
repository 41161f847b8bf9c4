from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pandas as pd
import pytest

from abstraction import FactoredMDP, InputError, Rule, Term
from domains.worlds import color_counter
from mdp_transfer.papers import QUICK, Report, to_html, write_page
from mdp_transfer.papers.report import Finding, Picture, Section
from mdp_transfer.papers.section5 import section5

NAMES = ["<b>x</b>", "$x", "=1+1", '"><i>&amp;', "$\\nosuch$"]


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(to_html(report))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def report_saying(text):
    table = pd.DataFrame({text: [text]})
    section = Section(
        text, text, text, [Finding(text, text, text, [True])], [Picture(text, b"<svg/>")], {text: table}, [text]
    )
    return Report([section], 0, {text: text}, {text: text})


@pytest.mark.parametrize("name", NAMES)
def test_text_stays_text_in_every_place(name):
    plain, page = Page(report_saying("PLAIN")), Page(report_saying(name))
    assert [tag for tag, _ in page.tags] == [tag for tag, _ in plain.tags]
    assert page.texts == [name if text == "PLAIN" else text for text in plain.texts]
    assert dict(page.tags)["img"]["alt"] == name


def test_a_world_with_odd_feature_names():
    def world(d):
        return FactoredMDP(
            features={name: range(2) for name in NAMES[:3]} | {NAMES[-1]: range(d)},
            actions=["flip", "wait"],
            rules=[Rule(NAMES[0], [NAMES[0]], lambda bit: 1 - bit, actions=["flip"])],
            rewards=[Term(NAMES[:3], lambda a, b, c: (a + b + c) % 2, actions=["wait"])],
            discount=0.5,
        )

    section = section5(replace(QUICK, source_d=(2,), target_d=(2, 3), learning_steps=100), 0, world)
    page = Page(Report([section], 0, {}, {}))
    assert "<b>x</b>, $x, =1+1" in page.texts
    assert "b" not in dict(page.tags)
    drawing = b64decode(dict(page.tags)["img"]["src"].partition(",")[2])
    assert not [element for element in ElementTree.fromstring(drawing).iter() if element.tag.endswith("}b")]
    assert b"&lt;b&gt;x&lt;/b&gt;" in drawing
    # This is not the paper's world, and the verdicts notice.
    assert section.findings[0].verdict == "not reproduced"
    assert section.findings[1].verdict == "in part"


def test_the_page_needs_nothing_else():
    section = section5(replace(QUICK, source_d=(3,), target_d=(2, 3), learning_steps=100), 0, color_counter)
    page = Page(Report([section], 0, {}, {}))
    places = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert any(link.startswith("data:image/svg+xml") for link in links)
    assert all(link in places or link.startswith("data:") for link in links)
    assert "script" not in dict(page.tags)
    assert not any("url(" in text or "@import" in text for text in page.texts)


def test_a_failed_write_keeps_the_old_page(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "page.html"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_page(report_saying("new"), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
