import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import domains
import gata
from abstraction import InputError, MissingExtraError, solve
from domains import rddl
from domains.rddl import parsing, sources

LAMPS = Path(__file__).with_name("lamps")
WHOLE = (LAMPS / "domain.rddl").read_text() + (LAMPS / "two.rddl").read_text()


@pytest.fixture(scope="module")
def table():
    return rddl.load(LAMPS / "domain.rddl", LAMPS / "two.rddl").listed().to_frame()


def test_every_way_to_name_the_files(table):
    pair = f"{LAMPS / 'domain.rddl'},{LAMPS / 'two.rddl'}"
    for spec in [LAMPS / "two.rddl", pair, f"rddl:{pair}"]:
        assert domains.load(spec).listed().to_frame().equals(table)


@pytest.mark.parametrize(
    "data",
    [
        WHOLE.encode("utf-8-sig"),
        WHOLE.replace("\n", "\r\n").encode(),
        ("// Müller\n" + WHOLE + "// no last newline").encode("latin-1"),
    ],
    ids=["mark", "crlf", "latin-1 comment"],
)
def test_files_as_editors_save_them(tmp_path, table, data):
    (path := tmp_path / "LAMPS.RDDL").write_bytes(data)
    assert rddl.load(path).listed().to_frame().equals(table)


def test_a_file_cut_anywhere_gives_one_line(tmp_path):
    path = tmp_path / "cut.rddl"
    for length in range(0, len(WHOLE) - 2, 13):
        path.write_text(WHOLE[:length])
        with pytest.raises(InputError, match=r"^[^\n]*cut\.rddl[^\n]*$"):
            rddl.load(path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Bernoulli(0.5);", "Bernoulli(0.5)", 'line 16: unexpected "spares\'"'),
        ("0.5 * mend", "0.5 # mend", "line 18: unexpected '#'"),
        ("horizon = 6;", "", "has no horizon"),
        ("lit(door);", "lit(shed);", "shed"),
        ("lit(door);", "lit(door) = 2;", "given the value 2"),
        ("non-fluents = hall;", "non-fluents = shed;", "non-fluents shed"),
        ("instance two {", "instance one {} instance two {", "several instance blocks"),
        ("reward = sum_{?l : lamp} [WORTH(?l) * lit(?l) - 0.5 * mend(?l)];", "", "no reward section"),
    ],
)
def test_mistakes_are_located(tmp_path, old, new, words):
    (path := tmp_path / "wrong.rddl").write_text(WHOLE.replace(old, new))
    with pytest.raises(InputError, match=words):
        rddl.load(path)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("SysAdmn_MDP_ippc2011/1", "Did you mean 'SysAdmin_MDP_ippc2011'"),
        ("SysAdmin_MDP_ippc2011/11", "Unknown instance"),
        (LAMPS / "absent.rddl", "Cannot read"),
        (LAMPS / "domain.rddl", "no instance block"),
    ],
)
def test_wrong_names(source, words):
    with pytest.raises(InputError, match=words):
        rddl.load(source)


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rddlrepository", None)
    monkeypatch.setitem(sys.modules, "pyRDDLGym.core.parser.parser", None)
    for uncached in sources._problems.__wrapped__, parsing._parser.__wrapped__:
        with pytest.raises(MissingExtraError, match='"rddl" extra'):
            uncached()


@pytest.mark.compiled
def test_loading_prints_nothing_writes_nothing_and_leaves_plots_alone():
    program = """
import os, sys, matplotlib, matplotlib.pyplot
from domains import rddl
matplotlib.use("svg")
wrote = []
sys.addaudithook(lambda event, args: event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and wrote.append(args[0]))
rddl.load("SysAdmin_MDP_ippc2011/1")
print(matplotlib.get_backend(), [path for path in wrote if "rddl" in str(path).lower()])
"""
    run = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, cwd=LAMPS.parents[3])
    assert (run.stdout, run.stderr) == ("svg []\n", "")


def test_models_and_families_pickle(table):
    assert pickle.loads(pickle.dumps(rddl.load(LAMPS / "two.rddl"))).listed().to_frame().equals(table)
    family = pickle.loads(pickle.dumps(domains.family("rddl:SysAdmin_MDP_ippc2011")))
    assert [len(family(seed).feature_names) for seed in (0, 2, 10)] == [10, 20, 10]


@pytest.mark.compiled
def test_gata_carries_lifted_names_to_a_larger_instance():
    target = rddl.load(LAMPS / "three.rddl")
    plan = gata.fit([rddl.load(LAMPS / "two.rddl")], "q_star").solve(target)
    assert set(plan.features) == {"lit(porch)", "lit(stair)", "lit(attic)", "spares"}
    assert not plan.added
    assert plan.loss_bound < 1e-4
    assert plan.start_value == pytest.approx(solve(target).start_value, abs=1e-4)
