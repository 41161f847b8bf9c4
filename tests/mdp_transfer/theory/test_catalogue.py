"""The catalogue that `verify` runs, with few examples, and proof that its claims can fail."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pytest

import gata.fitting
from abstraction.planning import certificate
from abstraction.tabular import quotient
from mdp_transfer.theory import CATALOGUE, as_code, oracles, verify
from mdp_transfer.theory.claims.stating import IDLING, MISLEADING

QUICK_WITHOUT_THE_JIT = ("classes_chain", "walsh_1_pi_star", "walsh_3", "sorg_theorem_1", "certificate", "repair")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.compiled] * (name not in QUICK_WITHOUT_THE_JIT)) for name in CATALOGUE],
)
def test_a_claim_comes_out_as_listed(name):
    (row,) = verify(claims=[CATALOGUE[name]], examples=10).itertuples()
    assert row.as_expected, f"{row.result}: {row.reason}\n{row.counterexample}"
    assert row.nontrivial > 0
    assert all([row.statement, row.hypotheses, row.source])


@pytest.mark.parametrize("name", [name for name, claim in CATALOGUE.items() if claim.counterexample])
def test_a_stored_counterexample_prints_as_code_that_rebuilds_it(name):

    stored, pasted = CATALOGUE[name].counterexample, {}
    exec(as_code(stored), pasted)
    assert as_code({argument: pasted[argument] for argument in stored}) == as_code(stored)


def test_the_manual_names_every_claim():
    page = (Path(__file__).parents[3] / "docs" / "theory.md").read_text(encoding="utf-8")
    patterns = re.findall(r"`(\w+\*?)`", page)
    assert [name for name in CATALOGUE if not any(fnmatchcase(name, pattern) for pattern in patterns)] == []


def test_dropped_weights_are_caught(monkeypatch):
    shares = quotient.shares
    monkeypatch.setattr(quotient, "shares", lambda mdp, labels, _: shares(mdp, labels, None))
    assert CATALOGUE["classes_abstract_mdp"].test(200, shrinks=0).result == "refuted"


def test_a_certificate_that_forgets_the_ends_is_caught(monkeypatch):
    bound = certificate.residual_bound
    monkeypatch.setattr(certificate, "residual_bound", lambda *given: bound(*given[:3], False, *given[4:]))
    assert CATALOGUE["certificate"].test(500, shrinks=0).result == "refuted"


@pytest.mark.compiled
def test_intersection_for_union_is_caught(monkeypatch):
    result = gata.fitting.Ballot.result
    monkeypatch.setattr(gata.fitting.Ballot, "result", lambda self, scheme, *_: result(self, scheme, self.n_sources))
    found = CATALOGUE["walsh_3"].test(200, shrinks=0)
    assert found.result == "refuted"
    assert len(found.counterexample["tasks"].sources) == 2


def test_the_oracles_give_the_values_worked_by_hand():

    assert np.allclose(oracles.optimal_q(MISLEADING.mdp), [[[18, 17.2], [20, 19.2]]])
    assert np.allclose(oracles.policy_q(MISLEADING.mdp, [1, 1]), [[[10.8, 10], [12.8, 12]]])
    assert np.allclose(oracles.optimal_q(IDLING), 1)
