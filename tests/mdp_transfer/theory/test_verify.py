"""`verify`, from Python and from the command line."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import strategies as st

from mdp_transfer.studies import Study
from mdp_transfer.theory import CATALOGUE, conjecture, verify
from tests.mdp_transfer.running import rows, run


@conjecture(number=st.integers(0, 9))
def small(number):
    """Every digit is below 7."""
    return number < 7


def test_the_command_prints_a_row_per_claim_and_draws_them(tmp_path):
    status, out, _ = run(
        f"verify -k miss_sources -k step_3_one --examples 5 --details --plot {tmp_path / 'claims.png'}"
    )
    assert status == 0
    assert "2 of 2 came out as the catalogue says." in out
    assert "mdp = MDP(" in out
    assert (tmp_path / "claims.png").stat().st_size > 1000


def test_a_filter_matches_the_papers_numbering():
    found = rows("verify --filter 'sorg lemma' --examples 2 --seed 3")
    assert [row["claim"] for row in found] == ["sorg_lemma_1", "sorg_lemma_2", "sorg_lemma_3"]
    assert {(row["examples"], row["seed"]) for row in found} == {(2, 3)}


def test_a_filter_that_matches_nothing_is_bad_input():
    status, _, err = run("verify --filter sorg_lema_1")
    assert status == 2
    assert "Did you mean 'sorg_lemma_1'" in err


def test_an_unexpected_result_exits_with_1_and_shows_why(monkeypatch):
    monkeypatch.setitem(CATALOGUE, "small", small)
    status, out, _ = run("verify --filter small")
    assert status == 1
    assert "\nnumber = 7\n" in out


def test_a_false_statement_needs_both_its_stored_counterexample_and_a_find():
    listed = replace(small, counterexample={"number": 8})
    wrongly_stored = replace(listed, name="stored", counterexample={"number": 2})
    out_of_reach = replace(listed, name="sought", given={"number": st.integers(0, 6)})
    table = verify(claims=[listed, wrongly_stored, out_of_reach], examples=1)
    assert table["result"].tolist() == ["refuted", "error", "holds"]
    assert table["as_expected"].tolist() == [True, False, False]


def test_a_record_resumes(tmp_path):
    first, second = (verify("miss_sources", examples=260, run=Study(record=tmp_path / "record")) for _ in range(2))
    assert first["examples"].item() == 260
    assert first.equals(second)  # Even the seconds, so nothing ran again.


def test_a_record_from_before_ratios_resumes(tmp_path):
    record = shutil.copy(Path(__file__).parent / "record-without-ratios.jsonl", tmp_path)
    saved = Study(record=record).saved_rows()
    (row,) = verify("miss_sources", examples=300, run=Study(record=record)).itertuples()
    assert (row.result, row.examples, row.seconds, row.tightest) == ("holds", 300, saved["seconds"].sum(), "")


@pytest.mark.compiled
def test_the_rows_are_the_same_for_any_number_of_workers():
    for chosen in ({"only": ["walsh_1_ties", "gata_step_3"]}, {"claims": [small, CATALOGUE["metric_fixed_point"]]}):
        here, apart = (verify(examples=12, run=Study(workers), **chosen).drop(columns="seconds") for workers in (1, 2))
        assert here.equals(apart)
