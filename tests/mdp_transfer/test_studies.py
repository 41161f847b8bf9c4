import json
import os
import signal
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import domains
import gata
import softhom
from abstraction import FactoredMDP, InputError, Term
from abstraction.speedup import fingerprint
from mdp_transfer import Study, compare, speedup
from tests.mdp_transfer.running import rows, run

FAMILY = domains.family("random:states=4..8")

# A user's family whose third task kills the process that builds it, unless the file "spare" exists.
FRAGILE = """
import os, pathlib, signal, domains
def tasks(seed):
    folder = pathlib.Path(__file__).parent
    with open(folder / "built", "a") as log:
        log.write(f"{seed} ")
    if seed == 2 and not (folder / "spare").exists():
        (folder / "spare").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return domains.load(f"random:states=5,seed={seed}")
"""


def timeless(table):
    return pd.DataFrame(table).filter(regex="^(?!.*seconds|speedup|success_speedup|repaid)")


def assert_same_rows(one, other):
    pd.testing.assert_frame_equal(timeless(one), timeless(other), check_exact=True)


@pytest.fixture
def fragile(tmp_path, request):
    path = tmp_path / f"{request.node.name}.py"
    path.write_text(FRAGILE)
    return f"{path}:tasks"


@pytest.mark.compiled
def test_two_workers_give_the_serial_rows():
    assert_same_rows(compare(FAMILY, trials=4, run=Study(workers=2)), compare(FAMILY, trials=4))
    options = {"m": [1, 2], "trials": 3, "schemes": ["a_star"]}
    counters = domains.family("color-counter")
    assert_same_rows(speedup(counters, **options, run=Study(workers=2)), speedup(counters, **options))


@pytest.mark.compiled
def test_a_cluster_gives_the_serial_rows_even_when_it_loses_a_worker(fragile, tmp_path):
    from distributed import LocalCluster

    family = domains.family(fragile)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        table = compare(family, "q_star", trials=6, run=Study(scheduler=cluster.scheduler_address))
    assert (tmp_path / "built").read_text().split().count("2") == 2
    assert_same_rows(table, compare(family, "q_star", trials=6))


@pytest.mark.compiled
def test_a_task_that_always_kills_its_worker_is_the_only_one_lost():
    def job(task):
        if task == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return [{"square": task**2}]

    with pytest.warns(UserWarning, match="Task 1 failed.*died"):
        assert Study(workers=2)(job, range(3)) == [[{"square": 0}], [], [{"square": 4}]]


@pytest.mark.compiled
def test_a_study_killed_half_way_resumes_to_the_same_rows(fragile, tmp_path):
    line = f"compare --family {fragile} --trials 5 --scheme q_star"
    record, program = tmp_path / "rows.jsonl", "from mdp_transfer.commands.app import main; main()"
    killed = subprocess.run([sys.executable, "-c", program, *line.split(), "--record", record], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    with record.open("a") as file:
        file.write('\n{"task": 2, "rows": [{"sch')
    resumed = rows(f"{line} --record {record}")
    assert record.read_text().count('"fingerprint"') == 5  # No finished task ran again.
    assert_same_rows(resumed, rows(line))
    assert (resumed[0]["parameters"]["schemes"], "numba" in resumed[0]["versions"]) == ({"q_star": "q_star"}, True)


def test_a_failing_task_is_reported_and_tried_again_on_resuming(tmp_path):
    def family(seed):
        return FAMILY(seed) if seed != 1 or (tmp_path / "mended").exists() else 1 / 0

    study = Study(record=tmp_path / "rows.jsonl")
    with pytest.warns(UserWarning, match="Task 1 failed.*ZeroDivisionError"):
        assert set(compare(family, "model", trials=3, run=study)["seed"]) == {0, 2}
    (tmp_path / "mended").touch()
    assert set(compare(family, "model", trials=3, run=study)["seed"]) == {0, 1, 2}
    assert (study.failures, len(study.saved_rows())) == ({}, 6)


def test_a_record_is_never_mixed_with_another_study_or_overwritten(tmp_path):
    record = tmp_path / "rows.jsonl"
    compare(lambda seed: FAMILY(seed), "model", trials=1, run=Study(record=record))
    before = record.read_bytes()
    with pytest.raises(InputError, match="differs in family"):
        compare(lambda seed: FAMILY(seed + 1), "model", trials=1, run=Study(record=record))
    assert record.read_bytes() == before
    record.write_text(json.dumps({"my": "notes"}))
    with pytest.raises(InputError, match="not the record of a study"):
        compare(FAMILY, "model", run=Study(record=record))


def test_a_folder_is_compared_whole_and_a_bad_file_costs_only_its_own_rows(tmp_path):
    for seed in range(2):
        FAMILY(seed).to_frame().to_csv(tmp_path / f"task{seed}.csv", index=False)
    (tmp_path / "broken.csv").write_text("state,action\n1,2\n")
    status, out, err = run(f"compare --family {tmp_path} --scheme model --format json")
    assert (status, {row["task"] for row in json.loads(out)}) == (1, {"task0.csv", "task1.csv"})
    assert "broken.csv" in err


@pytest.mark.compiled
def test_the_speedup_command_reports_a_miss_as_a_ratio_of_zero():
    table = rows("speedup color-counter --target color-counter:d=9 --trials 2 --scheme a_star,pi_star --no-repair")
    assert [(row["miss_rate"], row["work_speedup"] > 1, row["speedup"] == 0) for row in table] == [
        (0, True, False),
        (1, False, True),
    ]


SCRIPT = """
import argparse, functools, logging, numpy as np, pandas as pd, scipy.sparse as sp
from abstraction import MDP
{setting}
def tasks(seed):
    return MDP([[[1.0]]], [[{read}]], 0.5)
def scheme(mdp):
    logging.debug("grouping")
    return np.arange(mdp.n_states) // (lambda: {read})()
"""


@pytest.mark.parametrize(
    ("setting", "read"),
    [
        ("PAY = ?", "PAY"),
        ("PAY = {'a': [?]}", "PAY['a'][0]"),
        ("PAY = np.array([?])", "PAY[0]"),
        ("PAY = sp.csr_array([[?]])", "PAY.sum()"),
        ("PAY = pd.DataFrame({'a': [?]})", "PAY['a'][0]"),
        ("args = argparse.Namespace(pay=?)", "args.pay"),
        ("class Config:\n pay = ?", "Config.pay"),
        ("import types\nconfig = types.ModuleType('config')\nconfig.pay = ?", "config.pay"),
        ("def pay(n): return pay(n - 1) if n else deeper()\ndef deeper(): return ?", "pay(2)"),
        ("@functools.cache\ndef pay(): return ?", "pay()"),
        ("class Shop:\n def __call__(self): return ?\npay = Shop()", "pay()"),
        ("class Shop:\n def pay(self): return ?\npay = Shop().pay", "pay()"),
    ],
)
@pytest.mark.parametrize("changed", ["family", "code"])
def test_a_record_is_refused_once_a_setting_or_helper_changes(tmp_path, setting, read, changed):
    def study(pay):
        script = {"__name__": "script"}
        exec(SCRIPT.format(setting=setting.replace("?", pay), read=read), script)
        family, schemes = (script["tasks"], []) if changed == "family" else (FAMILY, [script["scheme"]])
        return compare(family, schemes, trials=1, run=Study(record=tmp_path / "rows.jsonl"))

    assert study("1").equals(study("1"))
    with pytest.raises(InputError, match=f"differs in {changed}"):
        study("2")


def paid_at(place, size):
    return FactoredMDP({"x": range(size), "y": range(2)}, ["wait"], [], [Term("x", lambda x: x == place())], 0.5)


@pytest.mark.compiled
@pytest.mark.parametrize(
    "measure",
    [
        lambda family, run: compare(family, [], trials=1, run=run),
        lambda family, run: speedup(family, schemes=["q_star"], trials=1, run=run),
        lambda family, run: speedup(family, methods=["gata"], trials=1, run=run),
        lambda family, run: gata.miss_rates(family, m=1, trials=1, run=run),
        lambda family, run: softhom.speedup(family, trials=1, run=run),
    ],
)
def test_every_kind_of_study_notices_a_rule_that_reads_a_changed_file(tmp_path, measure):
    def family(seed):
        return paid_at(lambda: int((tmp_path / "place").read_text()), 3)

    study = Study(record=tmp_path / "rows.jsonl")
    (tmp_path / "place").write_text("1")
    assert measure(family, study).equals(measure(family, study))
    (tmp_path / "place").write_text("2")
    with pytest.raises(InputError, match="differs in family"):
        measure(family, study)


@pytest.mark.parametrize("size", [10**5, 10**12])
def test_one_changed_state_of_a_large_model_changes_its_fingerprint(size):
    marks = [fingerprint(paid_at(lambda place=place: place, size)) for place in (777, 777, 778)]
    assert marks[0] == marks[1] != marks[2]


def test_a_family_that_is_rewritten_but_gives_the_same_models_resumes(tmp_path):
    study = Study(record=tmp_path / "rows.jsonl")
    first = compare(lambda seed: FAMILY(seed), "model", trials=2, run=study)
    assert first.equals(compare(lambda number: FAMILY(number * 1), "model", trials=2, run=study))
    with pytest.raises(InputError, match="differs in family"):
        compare(lambda seed: FAMILY(seed + 1), "model", trials=2, seed=2, run=study)


def test_the_second_of_two_studies_on_one_record_is_refused(tmp_path):
    record, refused = tmp_path / "rows.jsonl", []

    def family(seed, discount=0.5):
        if discount == 0.5 and not refused:
            with pytest.raises(InputError, match="Another study is writing") as error:
                compare(partial(family, discount=0.99), [], trials=2, run=Study(record=record))
            refused.append(error)
        return FAMILY(seed).replace(discount=discount)

    first = compare(family, [], trials=2, run=Study(record=record))
    assert len(refused) == 1
    assert first.equals(compare(family, [], trials=2, run=Study(record=record)))


def test_rows_that_no_fingerprint_vouches_for_are_measured_again(tmp_path):
    def family(seed):
        return FAMILY(seed)

    record = tmp_path / "rows.jsonl"
    parameters = compare(family, [], trials=1).attrs["parameters"]
    parameters["family"] += " #0123456789ab"
    header = {"format": "mdp-transfer study", "version": 1, "parameters": parameters}
    record.write_text(json.dumps(header) + "\n" + json.dumps({"task": 0, "rows": [{"states": -1}]}))
    table = compare(family, [], trials=1, run=Study(record=record))
    assert table["states"].tolist() == [FAMILY(0).n_states]
    assert table.equals(compare(family, [], trials=1, run=Study(record=record)))


def test_factored_models_resume_after_they_have_been_solved(tmp_path):
    models, study = [domains.load(f"color-counter:d={d}") for d in (2, 3)], Study(record=tmp_path / "rows.jsonl")
    first = compare(models, "q_star", run=study)
    assert first.equals(compare(models, "q_star", run=study))
    with pytest.raises(InputError, match="differs in family"):
        compare(models[::-1], "q_star", run=study)


def test_a_task_from_a_list_is_named_by_its_place():
    assert compare([FAMILY(0), FAMILY(1)], [], seed=1)["task"].tolist() == ["task 1", "task 0"]


def test_a_fault_in_the_users_family_is_reported_with_its_line():
    def family(seed):
        return pd.Series([1])["missing"]

    with pytest.raises(InputError, match=f"KeyError.*test_studies.py, line {family.__code__.co_firstlineno + 1}"):
        compare(family, trials=1)


@pytest.mark.compiled
def test_a_sweep_of_one_cell_is_gatas_own_table():
    counters, options = domains.family("color-counter"), {"schemes": "q_star", "trials": 5, "seed": 3}
    own = gata.speedup(counters, **options)
    assert_same_rows(speedup(counters, **options)[own.columns], own)
    assert speedup(counters, votes=2, **options)["scheme"].tolist() == ["q_star"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 2, "soft_map": True}, "one source"),
        ({"m": []}, "nothing to measure"),
        ({"targets": [FAMILY, FAMILY]}, "give a dict"),
        ({"votes": 2, "schemes": {"q_star": gata.fit}}, "by name"),
    ],
)
def test_a_mistaken_sweep_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        speedup(FAMILY, **options)


@pytest.mark.parametrize("flag", ["--repair", "--no-repair"])
def test_a_method_is_not_given_gatas_repair_in_silence(flag):
    status, _, err = run(f"speedup color-counter --method relational {flag}")
    assert status == 2
    assert "--repair" in err
