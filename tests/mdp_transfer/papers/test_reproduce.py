import pytest

from mdp_transfer import papers
from tests.mdp_transfer.running import rows, run

TINY = papers.Effort((3,), (2, 3), 1000, (3, 4), (2, 3), 2, (4,), 1, 500, (500,), (1000,))


@pytest.mark.compiled
def test_the_command_prints_the_claims_and_writes_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(papers, "QUICK", TINY)
    monkeypatch.chdir(tmp_path)
    claims = rows("reproduce --quick --seed 7")
    page = (tmp_path / "reproduction.html").read_text("utf-8")
    assert {row["paper"] for row in claims} == {"Walsh, Li and Littman", "Sorg and Singh"}
    assert all(row["claim"] in page and row["measured"] in page for row in claims)
    assert (claims[0]["seed"], claims[0]["parameters"]["runs"]) == (7, 1)
    assert "<dt>seed</dt><dd>7</dd>" in page
    assert f"<dt>numpy</dt><dd>{claims[0]['versions']['numpy']}</dd>" in page
    assert page.count("<img") == 6
    # A thousand samples are too few to learn online, and the page says so.
    assert next(row for row in claims if "close to optimal" in row["claim"])["verdict"] == "not reproduced"


@pytest.mark.parametrize(("output", "cause"), [("missing/page.html", "no folder missing"), (".", "is a directory")])
def test_a_bad_output_is_refused_before_the_work(tmp_path, monkeypatch, output, cause):
    monkeypatch.setattr(papers, "reproduce", lambda *_: pytest.fail("The work began."))
    monkeypatch.chdir(tmp_path)
    status, out, err = run(f"reproduce --output {output}")
    assert (status, out) == (2, "")
    assert cause in err
