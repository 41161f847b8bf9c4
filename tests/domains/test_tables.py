import io

import numpy as np
import pandas as pd
import pytest

import domains
from abstraction import MDP, InputError, SizeLimitError

MODEL = """state,action,next_state,probability,reward,terminated
NA,wait,NA,0.25,-1,false
NA,wait,NA,0.25,-9,false
NA,wait,007,0.5,0,true
NA,go,007,1,1250.5,false
007,wait,NA,1,0.125,false
"""
LOG = """state,action,next_state,reward,terminated,truncated
s0,a,s1,1,0,0
s1,b,s0,0,0,0
s0,a,s0,3,0,1
s1,a,s2,5,1,0
s0,a,s1,2,0,1
"""
HEADER = "state,action,next_state,probability,reward\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return save


def with_header(text, header):
    return header + text[text.index("\n") :]


def european(text):
    return text.replace(",", ";").replace(".", ",")


VARIANTS = {
    "clean": MODEL,
    "decimal commas": european(MODEL),
    "semicolons": MODEL.replace(",", ";"),
    "tabs": MODEL.replace(",", "\t"),
    "byte-order mark": "\ufeff" + MODEL,
    "CRLF": MODEL.replace("\n", "\r\n"),
    "CR": MODEL.replace("\n", "\r"),
    "upper case": with_header(MODEL, MODEL.split()[0].upper()).replace("false", "FALSE"),
    "other spellings": with_header(MODEL, "State,Action,Next State,prob,r,done"),
    "blank rows": MODEL.replace("\n", "\n\n,,,,,\n  \n"),
    "title": "Next year's plan, \"draft\n\n" + MODEL,
    "spaces": MODEL.replace(",", " , "),
    "separator at the end": MODEL.replace("e\n", "e,\n"),
    "repeated header": MODEL.replace("007,wait", MODEL.split()[0] + "\n007,wait"),
    "index and remarks": with_header(
        MODEL.replace("\nN", "\n1,x,N").replace("\n0", "\n2,,0"), ",Remarks," + MODEL.split()[0]
    ),
    "fractions": MODEL.replace("0.25", "1/4").replace(",0.5,", ",50%,").replace("-", "−"),
    "thousands": european(MODEL).replace("1250", "1.250"),
    "no next state at an end": MODEL.replace("007,0.5", ",0.5"),
    "all at once": "\ufeffTitle;;\r\n;;\r\n" + european(MODEL).replace("\n", "\r\n;;;;;\r\n"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_users_save_it_gives_the_same_model(saved, variant):
    mdp = domains.load(saved(VARIANTS[variant]))
    assert mdp.features.to_dict("list") == {"state": ["NA", "007"]}
    assert mdp.actions == ("wait", "go")
    assert mdp.transitions.toarray().tolist() == [[0.5, 0], [0, 1], [1, 0], [0, 0]]
    assert mdp.ends.tolist() == [[0.5, 0], [0, 0]]
    assert mdp.rewards.tolist() == [[-2.5, 1250.5], [0.125, 0]]
    assert mdp.available.tolist() == [[True, True], [True, False]]


@pytest.mark.parametrize("spec", ["gym:Taxi-v4", "color-counter:d=2", "coffee", "theorem2-source", "random:states=9"])
@pytest.mark.parametrize("through_a_file", [False, True])
def test_to_frame_reads_back(saved, spec, through_a_file):
    mdp = domains.load(spec).listed()
    again = domains.read_table(saved(mdp.to_frame().to_csv()) if through_a_file else mdp.to_frame())
    assert again.features.to_dict("list") == mdp.features.to_dict("list")
    assert again.actions == mdp.actions
    assert abs(again.transitions - mdp.transitions).max() < 1e-15
    for part in ("rewards", "ends", "available", "start"):
        assert np.allclose(getattr(again, part), getattr(mdp, part), atol=1e-14, rtol=0), part


def test_features_may_share_names_with_bookkeeping_or_differ_in_case_alone():
    features = {"time": [0, 1], "x": ["a", "b"], "X": [0.5, 1.5], "p": [(0, 1), (1, 0)], "next_job": [True, False]}
    features |= {"action": [3, 4], "start": [5, 6]}
    mdp = MDP(np.eye(2)[::-1, None], [[1], [2]], 0.9, features)
    assert domains.read_table(mdp.to_frame()).features.to_dict("list") == features


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        (["2", "10", "-1"], [-1, 2, 10]),
        (["7", "007"], ["7", "007"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["0.5", "1.0"], [0.5, 1.0]),
        (["nan", "None", "null", "N/A"], ["nan", "None", "null", "N/A"]),
        (["Aa", "AA"], ["Aa", "AA"]),
        (["1e3", "1000"], ["1e3", "1000"]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_states_keep_their_names(saved, texts, names):
    mdp = domains.read_table(saved(HEADER + "".join(f"{text},a,{text},1,0\n" for text in texts)))
    assert mdp.features["state"].tolist() == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + HEADER + "\ns,a,s,1,x\n", "row 5, column 'reward': 'x' is not a finite number"),
        (HEADER + "s,a,s,1,nan\n", "row 2, column 'reward'"),
        (HEADER + "s,a,s,1,0\ns,,s,1,0\n", "row 3, column 'action': the cell is empty"),
        (HEADER + "s,a,s,1,0\ns,b,,1,0", "row 3, column 'next_state': the cell is empty"),
        (
            HEADER + "s,a,s,0.7,0\ns,b,s,1,0\ns,a,s,0.7,0\n",
            r"row 2, column 'probability'.*'a' at state=s.*1\.4.*rows 2, 4",
        ),
        (HEADER + "s,a,s,0.5,0\ns,a,s,-0.5,0\ns,a,s,1,0\n", "row 3, column 'probability'.*-0.5"),
        (HEADER + "s,a,t,1,0\n", "row 2, column 'next_state': state=t has no legal action"),
        (HEADER + "s,a,s,1,0,5\n", "row 2 has more cells"),
        ("Title\n" + HEADER + "s,a,s,1,0\ns,a,s,0,5,0,5\n", "row 4 has more cells"),
        (HEADER + 's,a,s,1,0\ns,"a,s,1,0\n', "quote opens in row 3"),
        (HEADER + 's,a,s,1,"1,250"\n', "row 2, column 'reward': '1,250' may hold thousands or decimals"),
        (european(HEADER) + "s;a;s;1;1.250\n", "row 2, column 'reward': '1.250' may hold thousands or decimals"),
        (european(HEADER) + "s;a;s;1,0;1.5\n", "row 2, column 'probability'.*decimal comma"),
        (HEADER + "s,up,s,1,0\ns,UP,s,1,0\n", "row 3, column 'action': 'UP' is also written 'up'"),
        (HEADER + "on,a,on,1,0\nON,b,on,1,0\n", "row 3, column 'state': 'ON' is also written 'on'"),
        (MODEL.replace("true", "maybe"), "row 4, column 'terminated'"),
        (MODEL.replace("probability", "probabilty"), "Did you mean 'probability'"),
        (MODEL.replace("probability", "T"), "column 'T': its meaning is unknown"),
        (MODEL.replace("terminated", "weather"), "add the column 'next_weather'"),
        (MODEL.replace("terminated", "reward"), "both give the reward"),
        (MODEL.replace("terminated", "state"), "two columns called 'state'"),
        (MODEL.replace("terminated", "p"), "both give the probability"),
        ("state,action,next_state\ns,a,s\n", "no reward column"),
        ("state,action,next_state,reward,done\ns,a,s,0,1\n", "terminated or truncated"),
        (HEADER, "no rows"),
        ("", "no header"),
        (MODEL.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_reported_with_its_place(saved, text, message):
    with pytest.raises(InputError, match=message):
        domains.load(saved(text))


def test_names_guarded_against_spreadsheets_read_back(saved):
    mdp = domains.read_table(saved("'=x,action,next_=x,p,r\n'=1+1,'-go,'=1+1,1,0\n'tis,'-go,'tis,1,0\n"))
    assert (mdp.features.to_dict("list"), mdp.actions) == ({"=x": ["=1+1", "'tis"]}, ("-go",))


def test_a_mistake_in_a_dataframe_is_reported_by_its_label():
    frame = pd.DataFrame({"state": 0, "action": 0, "next_state": 0, "reward": [1, None]}, index=[10, 20])
    with pytest.raises(InputError, match="row 20, column 'reward'"):
        domains.read_log(frame)


def test_a_file_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_TABLE_BYTES", "10")
    with pytest.raises(SizeLimitError):
        domains.load(saved(MODEL))


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_log_gives_counts_and_unseen_pairs_and_only_terminated_ends(saved, as_frame):
    estimate = domains.read_log(pd.read_csv(io.StringIO(LOG)) if as_frame else saved(LOG))
    assert estimate.counts.tolist() == [[3, 0], [1, 1]]
    assert estimate.unseen.to_dict("records") == [{"state": "s0", "action": "b"}]
    assert np.allclose(estimate.mdp.transitions.toarray(), [[1 / 3, 2 / 3], [0, 0], [0, 0], [1, 0]])
    assert estimate.mdp.rewards.tolist() == [[2, 0], [5, 0]]
    assert estimate.mdp.ends.tolist() == [[0, 0], [1, 0]]
    assert np.allclose(estimate.mdp.start, [2 / 3, 1 / 3])


def test_a_shuffled_log_gives_the_same_table_and_start():
    log = pd.read_csv(io.StringIO(LOG))
    ordered, shuffled = domains.read_log(log).mdp, domains.read_log(log.iloc[[1, 3, 0, 4, 2]]).mdp
    assert (ordered.transitions != shuffled.transitions).nnz == 0
    assert shuffled.start.tolist() == ordered.start.tolist()


def test_loading_a_log_reports_its_unseen_pairs(saved):
    with pytest.warns(UserWarning, match="1 of 4 .* action 'b' at state=s0"):
        assert domains.load(saved(LOG)).n_states == 2


def test_the_next_action_of_a_log_is_no_feature(saved):
    mdp = domains.read_log(saved("s,a,r,s',a'\nx,go,1,y,stay\ny,stay,0,y,stay\n")).mdp
    assert (mdp.feature_names, mdp.actions) == (("s",), ("go", "stay"))


def test_a_dataframe_may_be_indexed_by_its_pairs_but_not_hold_lists():
    log = pd.DataFrame({"state": [0], "action": [0], "next_state": [0], "reward": [2]})
    assert domains.read_log(log.set_index(["state", "action"])).mdp.rewards.item() == 2
    with pytest.raises(InputError, match="its own column"):
        domains.read_log(log.assign(state=[[0, 1]]))


def test_done_ends_an_episode_only_where_it_was_not_truncated(saved):
    log = "state,action,next_state,reward,done,truncated\ns,a,s,0,1,1\ns,a,s,0,1,0\n"
    assert domains.read_log(saved(log)).mdp.ends.item() == 0.5


@pytest.mark.parametrize("through_a_file", [False, True])
def test_missing_next_states_do_not_turn_whole_numbers_into_other_states(saved, through_a_file):
    log = pd.DataFrame({"x": [0, 1], "a": 0, "x'": [1, None], "r": 1, "terminated": [False, True], "agent": "q"})
    features = domains.read_log(saved(log.to_csv()) if through_a_file else log, ignore=["agent"]).mdp.features
    assert features["x"].astype(str).tolist() == ["0", "1"]


@pytest.mark.parametrize("header", ["from,a,to,r", "state,action,new_state,reward", "s,a,s2,r", "s,a,s_prime,r"])
def test_other_names_for_the_next_state(header, saved):
    mdp = domains.load(saved(f"{header}\n0,go,1,3\n1,go,1,4\n"))
    assert (mdp.transitions.toarray().tolist(), mdp.rewards.tolist()) == ([[0, 1], [0, 1]], [[3], [4]])


def test_a_log_with_plural_names_that_numpy_wrote(tmp_path):
    header = "states,actions,rewards,next_states,terminals,timeouts"
    np.savetxt(tmp_path / "log.csv", [[10, 0, 1, 2, 0, 1], [2, 0, 5, 2, 1, 0]], delimiter=",", header=header)
    mdp = domains.load(tmp_path / "log.csv")
    assert (mdp.features.iloc[:, 0].tolist(), mdp.actions, mdp.ends.tolist()) == ([2, 10], (0,), [[1], [0]])


@pytest.mark.parametrize(("now", "then"), [("1.5", "1.50"), ("2", "2.0"), ('"(0, 1)"', '"(0,1)"')])
def test_a_next_state_in_another_format_is_not_taken_for_a_new_one(now, then, saved):
    with pytest.raises(InputError, match=r"row 2, column 'next_state'.*also written"):
        domains.read_log(saved(f"state,action,next_state,reward\nhome,go,{then},1\n{now},go,home,1\n"))


def test_names_that_differ_by_a_zero_stay_apart_if_both_are_left(saved):
    estimate = domains.read_log(saved("state,action,next_state,reward\n1.1,go,1.10,1\n1.10,go,1.1,1\n"))
    assert estimate.mdp.features["state"].tolist() == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL.removesuffix(",false\n"), "row 6.*cut short"),
        (MODEL.replace("next_state", "arrival"), "--column next_state=arrival"),
    ],
)
def test_the_cause_is_named(text, message, saved):
    with pytest.raises(InputError, match=message):
        domains.load(saved(text))


def test_what_is_no_table_is_refused():
    with pytest.raises(InputError, match="give a DataFrame"):
        domains.read_log([(0, 0, 1.0, 0)])
