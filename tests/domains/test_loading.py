import pickle
import subprocess
import sys

import numpy as np
import pytest

import domains
from abstraction import InputError
from abstraction.storage.container import write
from abstraction.storage.models import model_content

TABLE = "state,action,next_state,probability,reward\ns,go,s,1,{reward}\n"
OWN_FAMILY = """
from abstraction import MDP

def tasks(seed, scale=1):
    return MDP([[[1.0]]], [[seed * scale]], 0.5)

def broken(seed):
    return None
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_tasks.py").write_text(OWN_FAMILY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("own_tasks", None)


def test_every_listed_world_loads_with_its_listed_parameters():
    for world in domains.list_worlds().itertuples():
        model = domains.load(f"{world.world}:{world.parameters}")
        assert repr(model) == repr(domains.load(world.world))
        assert repr(pickle.loads(pickle.dumps(domains.family(world.world)))(3)) == repr(domains.family(world.world)(3))


@pytest.mark.parametrize("spec", ["color-counter:d=3", "color-counter,d=3", " Color_Counter: d = 3 "])
def test_spellings_of_a_spec(spec):
    assert domains.load(spec).n_states == 36


@pytest.mark.parametrize(("spec", "own"), [("color-counter", 0.9), ("gym:FrozenLake-v1", 0.95), ("theorem2-source", 1)])
def test_discount_and_horizon_replace_the_sources(spec, own):
    assert (domains.load(spec).discount, domains.load(spec).horizon) == (own, None)
    changed = domains.load(spec, discount=0, horizon=4)
    assert (changed.discount, changed.horizon) == (0, 4)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("colour-counter:d=3", "Did you mean 'color-counter'"),
        ("color-counter:e=3", "parameter 'e'.*Choose from: d"),
        ("color-counter:50", "name=value.*d=10"),
        ("color-counter:d=3,d=4", "twice"),
        ("color-counter:d=1", "at least 2"),
        ("color-counter:d=2..6", "family"),
        ("theorem2-source:d=2", "no parameters"),
        ("gridworld:goal_x=9", "from 0 to 8"),
        ("missing.csv", "no file missing.csv"),
        (".", "folder"),
        (__file__, "not a kind of file"),
        ("", "Unknown model"),
        (3, "names no model"),
    ],
)
def test_a_bad_spec_gets_its_cause(spec, message):
    with pytest.raises(InputError, match=message):
        domains.load(spec)


def test_a_path_may_hold_the_marks_of_a_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run,d=3.CSV", "taxi,d=3.csv"):
        (tmp_path / name).write_text(TABLE.format(reward=7))
        assert domains.load(name).rewards.tolist() == domains.load(tmp_path / name).rewards.tolist() == [[7]]


def test_a_saved_model_loads(tmp_path):
    mdp = domains.load("nchain", discount=0.5)
    write(tmp_path / "chain.npz", "model", model_content(mdp))
    assert domains.load(str(tmp_path / "chain.npz")).discount == 0.5


@pytest.mark.parametrize(
    ("spec", "sizes"),
    [("nchain", range(5, 11)), ("nchain:n=2..4", [2, 3, 4]), ("nchain:n=3|20", [3, 20]), ("nchain:n=12", [12])],
)
def test_a_family_draws_from_its_ranges(spec, sizes):
    family = domains.family(spec)
    drawn = [family(seed).n_states for seed in range(30)]
    assert set(drawn) == set(sizes)
    assert drawn[:5] == [domains.family(spec)(seed).n_states for seed in range(5)]


def test_a_range_of_fractions_is_continuous():
    slips = {domains.family("nchain:slip=0.1..0.3")(seed).transitions[0, 0] for seed in range(8)}
    assert len(slips) == 8
    assert 0.1 <= min(slips) <= max(slips) <= 0.3


def test_a_family_seeds_its_world_unless_the_seed_is_fixed():
    assert np.array_equal(domains.family("random")(5).rewards, domains.load("random:seed=5").rewards)
    assert np.array_equal(domains.family("random:seed=2")(5).rewards, domains.load("random:seed=2").rewards)


def test_a_drawn_tasks_name_loads_that_task():
    family = domains.family("minefield:rows=3..9,slip=0.1..0.3")
    assert family.size is None
    assert family(7).to_frame().equals(domains.load(family.name(7)).to_frame())


def test_an_rddl_domain_is_the_family_of_its_instances():
    family = pickle.loads(pickle.dumps(domains.family("rddl:SysAdmin_MDP_ippc2011")))
    assert (family.size, family.name(11)) == (10, "rddl:SysAdmin_MDP_ippc2011/2")


def test_one_model_is_a_family_and_takes_a_discount():
    assert domains.family("gym:FrozenLake-v1:map_name=8x8", discount=0.5)(3).discount == 0.5


@pytest.mark.parametrize("spec", ["own_tasks:tasks,scale=2", "own_tasks.py:tasks:scale=2"])
def test_a_users_function_is_found_from_the_working_folder(own_module, spec):
    assert domains.family(spec)(4).rewards.tolist() == [[8]]


@pytest.mark.compiled
def test_a_users_family_works_in_a_process_with_another_working_folder(own_module, request):
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(4).rewards.item())"
    sent = pickle.dumps(domains.family("own_tasks:tasks"))
    run = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, cwd=request.config.rootpath)
    assert run.stdout.strip() == b"4.0", run.stderr


def test_two_modules_of_one_name_are_not_confused(own_module):
    (own_module / "other").mkdir()
    (own_module / "other" / "own_tasks.py").write_text(OWN_FAMILY)
    domains.family("own_tasks:tasks")
    with pytest.raises(InputError, match="another name"):
        domains.family("other/own_tasks.py:tasks")


def test_a_folder_gives_its_models_in_turn(tmp_path):
    for name, reward in [("b.csv", 2), ("a.csv", 1), ("notes.txt", 3), (".hidden.csv", 4)]:
        (tmp_path / name).write_text(TABLE.format(reward=reward))
    assert [domains.family(tmp_path)(seed).rewards.item() for seed in range(3)] == [1, 2, 1]
    assert (domains.family(tmp_path).size, domains.family(tmp_path).name(1)) == (2, "b.csv")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("color-counter:d=6..2", "not a range"),
        ("color-counter:d", "name=value"),
        ("gridwrld", "Did you mean 'gridworld'"),
        ("no_such_module:tasks", "Importing 'no_such_module' .* failed"),
        ("own_tasks:task", "Did you mean 'tasks'"),
        ("own_tasks:tasks,size=3", "size"),
        ("own_tasks:broken", "returned a NoneType"),
        (".", "holds no model"),
    ],
)
def test_a_bad_family_gets_its_cause(own_module, spec, message):
    with pytest.raises(InputError, match=message):
        domains.family(spec)(0)
