import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from abstraction import MDP
from mdp_transfer import save
from tests.mdp_transfer.running import rows, run


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_solve_gives_the_known_start_value_in_every_format():
    line = "solve gym:FrozenLake-v1 --discount 0.95"
    assert rows(line)[0]["start_value"] == pytest.approx(0.180472, abs=2e-6)
    assert pd.read_csv(io.StringIO(run(f"{line} --format csv").out))["start_value"][0] == pytest.approx(0.18047, 1e-4)
    assert "0.18047" in run(line).out


def test_compare_sweeps_the_chosen_schemes():
    table = rows("compare color-counter:d=3 --scheme a_star,q_pi --epsilon 0,100")
    assert [(row["scheme"], row["epsilon"], row["states"]) for row in table] == [
        ("ground", 0, 36),
        ("a_star", 0, 4),
        ("a_star", 100, 1),
        ("q_pi", 0, 36),
    ]


@pytest.mark.compiled
def test_features_learned_by_one_command_are_applied_by_another():
    stages = rows("transfer color-counter:d=9 --family color-counter -m 2 --scheme pi_star --save-features kept.npz")
    assert {row["stage"]: row["loss"] for row in stages}["reduce target"] == pytest.approx(7.3684, abs=1e-4)
    plan = rows("solve color-counter:d=1000000 --features kept.npz")[0]
    assert (plan["features"], plan["added"]) == (["X", "Y"], ["Y"])


def test_policies_and_blocks_are_exported_by_name_for_every_stage():
    rows("solve color-counter:d=2 --horizon 3 --scheme q_star --policy policy.csv --blocks blocks.csv")
    policy = pd.read_csv("policy.csv").query("X == 1 and Y == 1 and Color == 0 and Counter == 0")
    assert policy[["steps_to_go", "action"]].to_numpy().tolist() == [[3, "Up"], [2, "Up"], [1, "Up"]]
    assert list(pd.read_csv("blocks.csv")) == ["X", "Y", "Color", "Counter", "block"]


def test_users_names_stay_text():
    names = {"=1+1": ["@a", "-b"], "[red]x\x1b[2J": [1, 1]}
    save(MDP(np.eye(2)[:, None], [[0], [1]], 0.5, names, ["+go"]), "model.npz")
    assert "=1+1, [red]x\\x1b[2J" in run("compare model.npz").out
    rows("solve model.npz --policy policy.csv")
    policy = pd.read_csv("policy.csv")
    assert (policy["'=1+1"].tolist(), policy["action"][0]) == (["'@a", "'-b"], "'+go")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("solve colour-counter", "Did you mean 'color-counter'"),
        ("solve counter:bits=3 --discount 2", "discount"),
        ("solve counter:bits=3 --discount 1", "unbounded"),
        ("solve missing.csv", "no file"),
        ("solve counter:bits=3 --policy nowhere/policy.csv", "no folder"),
        ("solve counter:bits=3 --features missing.npz", "cannot be opened"),
        ("solve color-counter:d=1000000", "MDP_TRANSFER_MAX_"),
        ("compare counter:bits=3 --epsilon small", "numbers"),
        ("transfer counter:bits=3", "--source"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(line, cause):
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert cause in err


def test_help_imports_no_numerical_library():
    program = "import sys, mdp_transfer.commands.app; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.compiled
@pytest.mark.parametrize(("choice", "numbers"), [("1..3", "123"), ("4|2", "42")])
def test_a_family_may_be_some_instances_of_an_rddl_domain(choice, numbers):
    table = rows(f"compare --family rddl:Navigation_MDP_ippc2011/{choice} --scheme model")
    assert [row["task"][-1] for row in table[::2]] == list(numbers)
    assert "Unknown instance" in run("speedup rddl:Navigation_MDP_ippc2011/1..30").err


def test_solve_trades_a_certified_loss_for_fewer_blocks():
    exact, rough = (rows(f"solve gridworld:size=4 --scheme q_star{more}")[0] for more in ("", " --max-loss 5"))
    assert rough["blocks"] < exact["blocks"]
    assert exact["start_value"] - rough["start_value"] <= rough["loss_bound"] <= 5


def test_a_scheme_may_be_an_instance_in_the_users_file(tmp_path):
    (tmp_path / "instances.py").write_text("from abstraction import SCHEMES\nmine = SCHEMES['a_star']")
    assert rows(f"compare color-counter:d=3 --scheme {tmp_path}/instances.py:mine")[1]["states"] == 4
    assert "cannot take the options" in run(f"solve upworld --scheme {tmp_path}/instances.py:mine,size=2").err


def test_ctrl_c_ends_a_command_with_the_shells_status_for_it(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("domains.load", interrupt)
    assert run("solve nchain") == (130, "", "")
