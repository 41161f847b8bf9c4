"""A verdict follows the measurement: it changes when the world or the figures do."""

from dataclasses import replace

import pandas as pd
import pytest

from domains.worlds import theorem2_target
from mdp_transfer.papers import QUICK
from mdp_transfer.papers.exact_maps import counters, judge_counters, theorem2
from mdp_transfer.papers.learned_maps import gradient_errors, judge_curves
from mdp_transfer.papers.report import IN_PART, NOT_REPRODUCED, REPRODUCED, Finding
from mdp_transfer.papers.section5 import section5
from mdp_transfer.papers.speedups import judge_speedups


def verdicts(findings):
    return [finding.verdict for finding in findings]


def test_nothing_measured_reproduces_nothing():
    assert Finding("", "", "", []).verdict == NOT_REPRODUCED


@pytest.mark.compiled
def test_section_5_holds_but_for_the_printed_definition():
    findings = section5(QUICK, 0).findings
    assert verdicts(findings) == [REPRODUCED] * 9 + [NOT_REPRODUCED]
    assert findings[3].measured == "loss 7.368"
    assert "selects Color, Counter" in findings[-1].measured


def test_a_learner_stopped_early_is_not_called_optimal():
    findings = section5(replace(QUICK, source_d=(3,), target_d=(2, 3), learning_steps=1), 0).findings
    assert [finding.verdict for finding in findings if finding.where == "Theorem 4.1"] == [NOT_REPRODUCED]


def test_theorem_2():
    findings = theorem2().findings
    assert verdicts(findings) == [REPRODUCED] * 3
    assert findings[1].measured == "the best of all 1,296 has a residual of 0.2"


def test_theorem_2_on_a_target_that_pays_more():
    target = theorem2_target()
    findings = theorem2(target.replace(rewards=2 * target.rewards)).findings
    assert verdicts(findings) == [NOT_REPRODUCED, REPRODUCED, NOT_REPRODUCED]


def test_the_counter():
    findings = counters(replace(QUICK, counter_bits=(4, 6))).findings
    assert verdicts(findings) == [REPRODUCED, NOT_REPRODUCED, REPRODUCED]
    assert findings[1].measured == "not run"


@pytest.mark.parametrize(
    ("error", "seconds", "expected"),
    [(0, 1, [REPRODUCED, REPRODUCED]), (0, 999, [REPRODUCED, NOT_REPRODUCED]), (0.5, 1, [IN_PART, NOT_REPRODUCED])],
)
def test_a_counter_that_is_slow_or_wrong(error, seconds, expected):
    table = pd.DataFrame({"bits": [4, 16], "error": [0, error], "seconds": [0, seconds]})
    assert verdicts(judge_counters(table)) == expected


def test_speedups():
    def table(ratios):
        schemes = ["q_star", "a_star", "pi_star"]
        return pd.DataFrame({"target": "d=2", "scheme": schemes, "speedup": ratios, "work_speedup": ratios})

    fast, slow = table([2, 3, 0]).assign(miss_rate=[0, 0, 1]), table([0.5, 3, 4]).assign(miss_rate=0)
    assert verdicts(judge_speedups(fast, fast[:2])) == [REPRODUCED] * 4
    assert verdicts(judge_speedups(slow, slow[:1])) == [IN_PART, IN_PART, NOT_REPRODUCED, NOT_REPRODUCED]


@pytest.mark.parametrize(
    ("last", "expected"),
    [(0.15, [REPRODUCED, REPRODUCED]), (0.1, [REPRODUCED, NOT_REPRODUCED]), (0.005, [NOT_REPRODUCED] * 2)],
)
def test_a_curve_is_judged_where_it_ends(last, expected):
    rewards = pd.Series([0.16, last, 0.008, 0.16])
    table = pd.DataFrame(
        {"method": ["online", "online", "random", "chase"], "samples": [1, 2, None, None], "share": rewards / 0.16}
        | dict.fromkeys(["mean", "lower_quartile", "median", "upper_quartile"], rewards)
    )
    assert verdicts(judge_curves(table)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_equation_34_takes_a_minus(seed):
    errors = gradient_errors(seed)
    assert errors["minus"] < 1e-7 < 1e-3 < errors["plus"]
