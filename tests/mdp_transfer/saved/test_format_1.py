"""The files beside this one are in format 1, which every later release must open. Never write them again.

A new format gets files and a test of its own.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import domains
import gata
from abstraction import solve
from mdp_transfer import Study, compare, load

HERE = Path(__file__).parent
# The maps go from a line of two cells, with a lamp that does nothing, to the line alone. Cell 1 pays 1, and γ = 0.5.
LINE_Q = [[0.5, 1], [1.5, 2]]
BY_CELL = [[1, 0], [1, 0], [0, 1], [0, 1]]


def test_a_model():
    mdp = load(HERE / "model.npz")
    assert mdp.transitions.toarray().tolist() == [[0.25, 0.75], [0, 0.5], [1, 0], [0, 0]]
    assert mdp.available.tolist() == [[True, True], [True, False]]
    assert mdp.rewards[mdp.available].tolist() == [1, 2, 3]
    assert mdp.ends[mdp.available].tolist() == [0, 0.5, 0]
    assert (mdp.discount, mdp.horizon, mdp.start.tolist()) == (0.5, 3, [0.75, 0.25])
    assert mdp.actions == ("go", ("jump", 2))
    assert mdp.features.to_dict("list") == {
        "name": ["NA", "007"],
        "place": [(0, 1), "é"],
        "size": ["big", "small"],
        "wet": [True, False],
        "depth": [0.5, 2.0],
    }
    assert mdp.features["size"].min() == "small"
    assert mdp.features["wet"].dtype == bool


def test_an_abstraction():
    phi = load(HERE / "abstraction.npz")
    assert phi.to_frame().to_dict("list") == {"x": [0, 1, 2], "block": [0, 1, 0]}
    assert (phi.scheme, phi.epsilon, phi.status, phi.features, phi.epsilon_bound) == ("homomorphism", 0, "ok", None, 0)
    assert phi.weights.tolist() == [1, 2, 3]
    plan = phi.lift(solve(phi.mdp))
    assert plan.policy[[0, 2]].tolist() == [1, 0]  # One block, but opposite ways to the middle.
    assert plan.v == pytest.approx([2 / 3, 4 / 3, 2 / 3], abs=1e-6)
    assert domains.load(HERE / "abstraction.npz").n_states == 2


def test_learned_features():
    votes = (("x", 2), ("lamp", 0))
    assert load(HERE / "features.npz") == gata.LearnedFeatures("q_star", ("x",), (), votes, n_sources=2, epsilon=0.125)


def test_a_tree():
    learned = load(HERE / "tree.npz")
    assert (learned.scheme, learned.features, learned.n_sources) == ("pi_star", ("x",), 1)
    assert learned.to_frame().to_numpy().tolist() == [["x ≤ 1", "take right"], ["x > 1", "take left"]]


def test_a_soft_map():
    found = load(HERE / "soft-map.npz")
    assert found.target.features.to_dict("list") == {"x": [0, 0, 1, 1], "lamp": ["on", "off", "on", "off"]}
    assert found.matrix.tolist() == BY_CELL
    assert (found.method, found.look_ahead, found.reward_weight) == ("bisimilar", False, 1)
    assert found.q == pytest.approx(np.repeat(LINE_Q, 2, axis=0), abs=1e-6)
    assert found.candidates[["look_ahead", "value", "chosen"]].to_numpy().tolist() == [
        [False, pytest.approx(1.5), True],
        [True, pytest.approx(1.5), False],
    ]


def test_a_reusable_map():
    found = load(HERE / "reusable-map.npz")
    assert (found.matrix.tolist(), found.objective) == (BY_CELL, 0)
    assert found.lift([1, 0]).v == pytest.approx([2, 2, 1, 1], abs=1e-6)


def test_a_learned_map():
    found = load(HERE / "learned-map.npz")
    assert (found.actions, found.samples, found.objective) == (("left", "right"), 200, 7.485500714015293e-07)
    assert found.source_q == pytest.approx(np.array(LINE_Q), abs=1e-6)
    assert found.matrix([0, 1]) == pytest.approx(np.array([[0.999431, 0.000569], [0.000558, 0.999442]]), abs=1e-6)
    assert found(0) == 1


def test_a_relational_policy():
    learned = load(HERE / "relational-policy.npz")
    assert (learned.action_names, learned.n_sources, len(learned.features)) == (("reboot", "wait"), 2, 6)
    assert learned.features[3:5] == ("machine(x)", "machine(x) after an idle step")
    policy = learned.solve(domains.load("sysadmin:machines=5"), repair=False)
    assert policy.act([15, 23, 27, 29, 30, 31]).tolist() == [0, 1, 2, 3, 4, 5]  # Reboot the one that is down, or wait.
    assert policy.start_value == pytest.approx(86.92108)


def test_a_study_record():
    rows = Study(record=HERE / "study.jsonl").saved_rows()
    assert rows.attrs["parameters"]["family"]["spec"] == "upworld:rows=2..3,columns=2"
    assert rows[["seed", "scheme", "states", "features", "loss"]].to_numpy().tolist() == [
        [0, "ground", 6, ["x", "y"], 0],
        [0, "q_star", 3, ["y"], 0],
        [1, "ground", 6, ["x", "y"], 0],
        [1, "q_star", 3, ["y"], 0],
    ]


def test_a_study_resumes_from_its_record(tmp_path):
    study = Study(record=shutil.copy(HERE / "study.jsonl", tmp_path))
    table = compare(domains.family("upworld:rows=2..3,columns=2"), "q_star", trials=2, seed=0, run=study)
    assert table["plan_seconds"].iloc[0] == 0.018151462000787433  # Read, and not measured again.
