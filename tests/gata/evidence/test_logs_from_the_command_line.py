import pytest

import domains
import gata
from benchmarks.logs_worlds import exogenous_log
from mdp_transfer import load, save
from tests.mdp_transfer.running import rows, run

pytestmark = pytest.mark.compiled


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exogenous_log(0, 4000).to_csv("log.csv", index=False)
    return domains.load("log.csv")


def test_compare_gives_intervals_the_evidence_and_the_graph(log, tmp_path):
    ground, *others = rows("compare log.csv")
    assert {tuple(row["features"]) for row in others} == {("place",)}
    assert all(row["start_loss_low"] <= row["start_loss"] <= row["start_loss_high"] for row in [ground, *others])
    shown = run("compare log.csv --plot graph.svg").out
    assert all(words in shown for words in ("for the estimate only", "exogenous", "no effect seen"))
    assert "season" in (tmp_path / "graph.svg").read_text()
    assert "estimate from 4,000 steps" in rows("solve log.csv")[0]["status"]


def test_transfer_needs_no_target_and_saves_the_evidence(log, tmp_path):
    status, shown, _ = run("transfer --source log.csv --save-features found.npz --plot graph.svg")
    assert (status, "for the estimate only" in shown, "exogenous" in shown) == (0, True, True)
    assert "season" in (tmp_path / "graph.svg").read_text()
    assert load("found.npz") == gata.fit([log])
    assert run("transfer --source gridworld").status != 0


def test_a_loaded_log_still_serves_as_a_table(log):
    save(log, "table.npz")
    assert (load("table.npz").rewards == log.rewards).all()
