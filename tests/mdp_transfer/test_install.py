"""The library beside other things: users' own modules, a damaged cache, an old console, a log file."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from abstraction.runtime import kernel, report
from mdp_transfer.commands import compiling, output
from mdp_transfer.commands.app import main

ROOT = Path(__file__).parents[2]
COMMAND = "from mdp_transfer.commands.app import main; main()"
TASKS = "import domains\ndef make(seed):\n    return domains.{}('upworld')"


def python(folder, program, *arguments, safe_path=False, **settings):
    """With `safe_path` the working folder is not searched, as under the installed command."""
    line = [sys.executable, *["-P"] * safe_path, "-c", program, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | settings
    return subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("own", "program"),
    [
        ("domains", "import mdp_transfer"),
        *(("abstraction", f"import {name}") for name in ("gata", "softhom", "domains")),
    ],
)
def test_a_module_that_hides_ours_is_named(tmp_path, own, program):
    (tmp_path / f"{own}.py").touch()
    assert f"{own}.py hides the package {own!r}" in python(tmp_path, program).stderr


@pytest.mark.compiled
def test_modules_beside_a_family_hide_nothing_from_the_workers(tmp_path):
    for name in ("domains", "abstraction"):
        (tmp_path / f"{name}.py").write_text("def own(name): ...")
    line = ["compare", "--family", "tasks:make", "--scheme", "model", "--trials", "2", "--format", "json"]
    (tmp_path / "tasks.py").write_text(TASKS.format("load"))
    done = python(tmp_path, COMMAND, *line, "--workers", "2", safe_path=True)
    assert len(json.loads(done.stdout)) == 4, done.stderr
    (tmp_path / "tasks.py").write_text(TASKS.format("own"))
    assert "domains.py has the name of a package" in python(tmp_path, COMMAND, *line, safe_path=True).stderr


@pytest.mark.compiled
def test_a_worker_that_cannot_import_says_why(tmp_path):
    (tmp_path / "domains.py").touch()
    program = "import sys; from mdp_transfer import Study; sys.path.insert(0, '.'); Study(2)(lambda task: [], [0])"
    error = python(tmp_path, program, safe_path=True).stderr.splitlines()[-1]
    assert "domains.py hides" in error
    assert "memory" not in error


def double(number):
    return 2 * number


@pytest.mark.compiled
def test_a_cache_whose_variants_were_mixed_up_gives_the_right_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert (kernel(double)(1), kernel(double)(0.5)) == (2, 1)
    for_ints, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_ints.read_bytes())
    assert kernel(double)(0.75) == 1.5


@pytest.mark.compiled
def test_the_process_that_compiles_ahead_runs_to_its_end(monkeypatch):
    statuses = []
    monkeypatch.setenv("MDP_TRANSFER_THREADS", "2")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setattr(subprocess.Popen, "kill", lambda process: statuses.append(process.wait()))
    with compiling.compiling_ahead():
        pass
    assert statuses == [0]


@pytest.mark.compiled
@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbi", 40), ("nbc", 100)])
def test_a_cache_file_that_was_cut_short_is_written_again(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert kernel(double)(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert kernel(double)(2) == 4
    mended = kernel(double)
    assert (mended(3), len(mended.stats.cache_hits)) == (6, 1)


def on_console(monkeypatch, line, encoding):
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr("sys.stdout", console)
    monkeypatch.setattr("sys.argv", ["mdp-transfer", *line.split()])
    with pytest.raises(SystemExit) as stopped:
        main()
    console.flush()
    assert not stopped.value.code
    return console.buffer.getvalue()


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_verify_prints_its_formulas_on_a_console_without_greek(monkeypatch, encoding):
    assert b"\\u03" in on_console(monkeypatch, "verify -k certificate --examples 1 --details", encoding)


def test_csv_keeps_names_that_the_system_encoding_lacks(monkeypatch, tmp_path):
    (tmp_path / "m.csv").write_text("θ,action,next_θ,probability,reward\n0,go,0,1,1\n", encoding="utf-8")
    assert "θ" in on_console(monkeypatch, f"compare {tmp_path}/m.csv --scheme model --format csv", "cp1252").decode()


@pytest.mark.parametrize(("seconds", "lines"), [(20, 0), (3600, 7), (86_400, 12)])
def test_a_log_gets_few_lines_of_progress(monkeypatch, capsys, seconds, lines):
    clock = [0]
    monkeypatch.setattr(output.time, "monotonic", lambda: clock[0])
    with output.showing_progress():
        for clock[0] in range(seconds):
            report("Solving", clock[0], seconds)
    assert len(capsys.readouterr().err.splitlines()) == lines


@pytest.mark.compiled
@pytest.mark.parametrize("model", ["gym:FrozenLake-v1", "gym:Taxi"])  # Its version depends on Gymnasium's.
def test_a_small_comparison_imports_no_library_that_it_does_not_use(tmp_path, model):
    slow = {"cvxpy", "hypothesis", "joblib", "matplotlib", "networkx", "pyRDDLGym", "rich.progress", "scipy.special"}
    slow |= {"abstraction.factored", "abstraction.learning", "domains.worlds", "gata", "numpy.f2py.rules", "softhom"}
    slow |= {"pandas"}
    program = f"import atexit, sys; atexit.register(lambda: print({slow} & set(sys.modules))); {COMMAND}"
    done = python(tmp_path, program, "compare", model)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "set()")


def test_users_code_can_use_the_parts_of_numpy_that_load_late(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "from numpy.f2py.rules import buildmodule\n"
        "def thirds(mdp):\n"
        "    np.testing.assert_equal(callable(buildmodule), True)\n"
        "    return np.arange(mdp.n_states) % 3\n"
    )
    done = python(tmp_path, COMMAND, "compare", "nchain", "--scheme", "mine:thirds", "--format", "csv")
    assert done.stdout.splitlines()[-1].startswith("mine:thirds,0.0,3,"), done.stderr
