"""One model in the layouts that users bring."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import domains
from abstraction import MDP, InputError, solve
from mdp_transfer import export
from mdp_transfer.commands.app import app

ROWS = "0,0,0,0.25,1 | 0,0,1,0.75,1 | 0,1,0,1,0 | 1,0,1,1,4"
MOVES = "0,0,0,0.25 | 0,0,1,0.75 | 0,1,0,1 | 1,0,1,1"
NAMED = {"state": "src", "action": "move", "next_state": "dst", "probability": "w", "reward": "gain"}
VALUES = [32 / 7, 8]  # At discount 0.5: v1 = 4 + v1/2, and v0 = 1 + v0/8 + 3 v1/8.

STYLES = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "  "),
    "upper case": str.upper,
    "title and blank rows": lambda text: "Machine 7, as of May |  | " + text.replace(" | ", " |  | "),
}


def values(*arguments, **options):
    return solve(domains.load(*arguments, discount=0.5, **options), 1e-9).v


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"idstatefrom,idaction,idstateto,probability,reward | {ROWS}", None),
        (f"s,a,sp,p,r | {ROWS}", None),
        (f"start_state,action,end_state,transition_probability,reward | {ROWS}", None),
        (f"source,action,target,prob,reward | {ROWS}", None),
        (f"prev_state,action,state,prob,reward | {ROWS}", None),
        (f"obs,act,new_obs,pr,rew | {ROWS}", None),
        ("s,a,s_,p,cost | 0,0,0,0.25,-1 | 0,0,1,0.75,-1 | 0,1,0,1,0 | 1,0,1,1,-4", None),
        ("state,action,next_state,count,reward | 0,0,0,1,1 | 0,0,1,3,1 | 0,1,0,7,0 | 1,0,1,2,4 | 1,0,0,0,9", None),
        (f"state,action,next_state,probability,reward | {ROWS} | 1,1,0,0,9 | 1,1,1,0,9", None),
        (f"src,move,dst,w,gain | {ROWS}", NAMED),
        (f"src,action,next_state,probability,reward | {ROWS}", {"state": "src"}),
        (f"state,action,dst,probability,reward | {ROWS}", {"next_state": "dst"}),
        (
            f"next_state,action,state,r,p | {ROWS}",
            dict(zip(NAMED, ["next_state", "action", "state", "r", "p"], strict=True)),
        ),
        (f"src,move,dst,w,gain | {ROWS}", dict(zip(NAMED, range(5), strict=True))),
        (ROWS, dict(zip(NAMED, range(5), strict=True))),
        (ROWS, dict(zip(NAMED, range(1, 6), strict=True))),
        (ROWS, list(NAMED)),
    ],
)
def test_each_layout_gives_the_same_model(saved, text, columns, style):
    assert values(saved(STYLES[style](text)), columns=columns) == pytest.approx(VALUES)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("rewards", "columns"),
    [
        ("state,action,reward | 1,0,4 | 0,0,1 | 0,1,0", {}),
        ("action,state,reward | 0,1,4 | 0,0,1", {}),
        ("from,a,to,r | 0,0,0,4 | 1,0,1,4", {}),
        ("0,0,1 | 1,0,4", {}),
        ("s,a,gain | 1,0,4 | 0,0,1", {"reward": "gain"}),
        ("node,a,cost | 1,0,-4 | 0,0,-1", {"rewards.state": "node"}),
    ],
)
def test_rewards_in_a_second_file(saved, rewards, columns, style):
    moves, pays = saved(STYLES[style](f"s,a,sp,p | {MOVES}")), saved(STYLES[style](rewards), "pay.csv")
    assert values(moves, rewards=pays, columns=columns) == pytest.approx(VALUES)


@pytest.mark.parametrize("second", [1, -3, 0.1])
@pytest.mark.parametrize("by_numpy", ["moves.txt", "pay.txt"])
def test_rewards_match_states_that_numpy_wrote(saved, second, by_numpy):
    saved(f"0 0 {second} 1 | {second} 0 {second} 1", "moves.txt")
    saved(f"0 1 | {second} 4", "pay.txt")
    np.savetxt(by_numpy, np.loadtxt(by_numpy))
    found = values("moves.txt", rewards="pay.txt", columns=["state", "action", "next_state", "probability"])
    assert sorted(found) == pytest.approx([5, 8])


def test_rewards_by_state_alone_or_by_arrival(saved):
    moves = saved(f"s,a,sp,p | {MOVES}")
    assert values(moves, rewards=pd.DataFrame({"state": [0, 1], "reward": [1, 4]})) == pytest.approx(VALUES)
    assert values(moves, rewards=saved("0,1 | 1,4", "pay.csv")) == pytest.approx(VALUES)
    assert values(f"{moves},rewards={saved('next_state,reward | 1,4', 'pay.csv')}") == pytest.approx([48 / 7, 8])


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ("s,a,r | 0,0,1 | 2,0,4", "row 3.*nothing would pay"),
        ("s,a,r | 0,0,1 | 0,0,2", "row 3.*another reward"),
        ("s,a,r | 0,0,1 | 0,1,0", "no reward for .*'1', '0'"),
        ("node,r | 0,1", "'node', 'r'.*--column rewards.state=node"),
    ],
)
def test_rewards_that_do_not_fit_are_refused(saved, rewards, message):
    with pytest.raises(InputError, match=message):
        domains.load(saved(f"s,a,sp,p | {MOVES}"), rewards=saved(rewards, "pay.csv"))


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (f"src,move,dst,w,gain | {ROWS}", None, "'src', 'move', 'dst', 'w', 'gain'.*--column state=src.*reward=gain"),
        (ROWS, None, "no header row.*3: '0.25'.*--column state=0 --column action=1"),
        (f"s,a,sp,p | {MOVES}", None, "no reward column.*rewards=FILE"),
        (f"src,move,dst,w,gain | {ROWS}", NAMED | {"reward": "pay"}, "no column 'pay'.*'gain'"),
        (f"src,move,dst,w,gain | {ROWS}", NAMED | {"reward": "w"}, "named twice"),
        (f"src,move,dst,w,gain | {ROWS}", {"src": "state"}, "src.*next_state"),
        (f"s,a,sp,w,r | {ROWS}", None, "--column probability=w.*--column ignore=w"),
        ("state,action,reward | 0,0,1 | 0,1,0", None, "table of rewards"),
        ("s,a,sp,count,r | 0,0,0,0.5,1", None, "row 2.*no count"),
        (ROWS, ["state", "action"], "2 names"),
    ],
)
def test_a_refusal_shows_the_columns_and_the_option(saved, text, columns, message):
    with pytest.raises(InputError, match=message):
        domains.load(saved(text), columns=columns)


def test_options_for_tables_are_not_ignored_elsewhere():
    for read in (domains.load, domains.family):
        with pytest.raises(InputError, match=r"is for .*table"):
            read("coffee", columns=NAMED)


def test_several_columns_may_make_the_state(saved):
    mdp = domains.load(
        saved("x,y,go,u,v,r | 0,5,n,1,5,1 | 1,5,n,1,5,4"),
        columns={"state": ["x", "y"], "action": "go", "next_state": ["u", "v"]},
    )
    assert (mdp.features.to_dict("list"), mdp.transitions.indices.tolist()) == ({"x": [0, 1], "y": [5, 5]}, [1, 1])


def test_a_state_without_rows_is_final_in_craams_files_or_once_the_user_says(saved):
    assert values(saved("idstatefrom,idaction,idstateto,probability,reward | 0,0,1,1,-3")) == pytest.approx([-3])
    with pytest.raises(InputError, match="stops=terminated"):
        domains.load(saved("s,a,sp,p,r | 0,0,1,1,-3"))
    assert values("table.csv,stops=terminated") == pytest.approx([-3])


@pytest.mark.parametrize(
    "row", ["0.333333 " * 3, "0.33 " * 3, "0.3 " * 3, "0.167 " * 6, "0.66 0.33", "33% " * 3, "0.667 0.333 0.000123"]
)
def test_rounded_probabilities_are_scaled(saved, row):
    lines = [f"0,go,0,{cell},{place}" for place, cell in enumerate(row.split())]
    weights = [float(cell.strip("%")) for cell in row.split()]
    mdp = domains.load(saved(" | ".join(["s,a,sp,p,r", *lines])))
    assert (mdp.transitions.sum(), mdp.rewards.item()) == pytest.approx(
        (1, np.average(range(len(weights)), weights=weights))
    )


@pytest.mark.parametrize(
    "row", ["0.5 0.4", "0.7 0.1 0.1", "0.99", "0.300 " * 3, "0.5 0.25 0.2", "1 1", "1/3 1/3 0.33", "0.8 0.1 0.0 0.0"]
)
def test_what_rounding_cannot_explain_is_refused(saved, row):
    with pytest.raises(InputError, match="sum to"):
        domains.load(saved(" | ".join(["s,a,sp,p,r", *(f"0,go,0,{cell},0" for cell in row.split())])))


@pytest.mark.parametrize("third", [0.333333, 0.33, np.float32(0.3333)])
def test_rounded_probabilities_in_arrays_and_tables_p(third):
    arrays = domains.from_arrays(np.full((1, 3, 3), third), [1, 1, 1], 0.9, "pymdptoolbox", start=[third] * 3)
    for mdp in (arrays, domains.load({0: {0: [(third, 0, 1, False)] * 3}}, 0.9)):
        assert solve(mdp, 1e-9).start_value == pytest.approx(10, abs=1e-8)


@pytest.mark.parametrize(
    "command",
    ["solve {}", "compare {} --scheme model", "compare --family {} --scheme model", "transfer {0} --source {0}"],
)
def test_commands_take_the_names_of_columns(saved, command):
    def run(model, options=""):
        result = CliRunner().invoke(app, f"{command.format(model)} --discount 0.5 --format json {options}")
        assert result.exit_code == 0, result.exception
        return [(row.get("states"), row.get("start_value")) for row in json.loads(result.stdout)]

    clean = run(saved(f"s,a,sp,p,r | {ROWS}"))
    options = " ".join(f"--column {role}={name}" for role, name in NAMED.items())
    assert run(saved(f"src,move,dst,w,gain | {ROWS}"), options) == clean
    assert run(saved(ROWS), "--column state,action,next_state,probability,reward") == clean
    spec = f"{saved(MOVES)},rewards={saved('0,0,1 | 1,0,4', 'pay.csv')}"
    assert run(spec, "--column state=0,action=1,next_state=2,probability=3") == clean


def test_speedup_and_transfer_name_the_columns_of_their_tables_alone(saved):
    model = saved(f"src,action,next_state,probability,reward | {ROWS}")
    for line, status in [(f"speedup {model} --trials 1 --scheme model", 0), ("transfer coffee --source coffee", 2)]:
        assert CliRunner().invoke(app, f"{line} --column state=src").exit_code == status


def test_a_folder_of_tables_shares_its_names(saved, tmp_path):
    saved(f"src,move,dst,w,gain | {ROWS}")
    assert solve(domains.family(tmp_path, 0.5, columns=NAMED)(0)).v == pytest.approx(VALUES)


@pytest.mark.parametrize(("discount", "horizon"), [(0.99, None), (1, 3)])
def test_an_export_keeps_its_discount_and_horizon(saved, discount, horizon):
    mdp = domains.load("gym:FrozenLake-v1", discount, horizon)
    export(mdp, "lake.csv")
    for again in (domains.load("lake.csv"), domains.read_table(mdp.to_frame()), domains.family("lake.csv")(0)):
        assert (again.discount, again.horizon) == (discount, horizon)
        assert solve(again).v == pytest.approx(solve(mdp).v)
    assert domains.load("lake.csv", discount=0.5).discount == 0.5


def test_a_line_above_the_header_may_give_the_discount(saved):
    assert solve(domains.load(saved(f"# gamma = 0.5 | s,a,sp,p,r | {ROWS}"))).v == pytest.approx(VALUES)


@pytest.mark.parametrize(
    "names",
    [
        ["a\nb", "a\rb", "a\r\nb", " a", "a", "a ", "'=a", "=a", "\ta", "''=a", "", "`1`", "e\u0301", "é", 'a,"b;'],
        ["up", "UP", "1", "true", "-1", "+1", "1.0", "007", "NA", "State", "action", "next_up", "reward", "discount"],
        ["1", "2"],
        [0, 1.5, "goal", "0", (0, 1), (0, ("a", True))],
    ],
)
def test_an_export_keeps_awkward_names(saved, names):
    n, column = len(names), pd.Series(names, dtype=object)
    features = {"x": column} | {name: range(n) for name in names if isinstance(name, str)}
    available = ~np.eye(n, dtype=bool)  # So that the first action appears last.
    mdp = MDP(np.tile(np.eye(n), (n, 1, 1)), np.arange(n * n).reshape(n, n), 0.9, features, names, available)
    export(mdp, "model.csv")
    again = domains.load("model.csv")
    assert (again.actions, again.features.to_dict("list")) == (mdp.actions, mdp.features.to_dict("list"))
    assert (again.rewards.tolist(), (again.transitions != mdp.transitions).nnz) == (mdp.rewards.tolist(), 0)
    export(solve(mdp), "policy.csv")
    assert len(pd.read_csv("policy.csv")) == n


def test_a_model_without_features_reads_back(saved):
    export(MDP([[[1]]], [[2]], 0.5).project([]).mdp, "one.csv")
    assert solve(domains.load("one.csv")).v == pytest.approx([4])
