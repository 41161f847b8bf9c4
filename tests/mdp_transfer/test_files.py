import json

import numpy as np
import pandas as pd
import pytest

import domains
import gata
import softhom
from abstraction import MDP, InputError, abstract, project, solve
from mdp_transfer import export, load, save


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def awkward_model():
    features = {
        "name": ["NA", "007", "=1+1"],
        "mixed": pd.Series([1, "1", (2, "b")], dtype=object),
        "size": pd.Categorical(["big", "small", "big"], ["small", "medium", "big"], ordered=True),
        "wet": [True, False, True],
    }
    moves = np.repeat(np.roll(np.eye(3), 1, axis=1)[:, None], 2, axis=1) * [[1], [0.25]]
    legal, ends = [[1, 1], [0, 1], [1, 1]], [[0, 0.75]] * 3
    return MDP(moves, [[1, 2], [3, 4], [5, 6]], 1, features, [("go", 1), "007"], legal, ends, [0.5, 0.5, 0], 4)


def assert_same_model(one, other):
    pd.testing.assert_frame_equal(one.to_frame(), other.to_frame())
    assert (one.discount, one.horizon, one.actions) == (other.discount, other.horizon, other.actions)
    assert np.array_equal(one.available, other.available)


def saved_and_loaded(value, path):
    save(value, path)
    return load(path)


def test_a_model_comes_back_whole(path):
    assert_same_model(saved_and_loaded(awkward_model(), path), awkward_model())
    assert_same_model(domains.load(path), awkward_model())


@pytest.mark.parametrize(
    "make",
    [
        lambda: abstract(domains.load("gridworld:size=3"), "homomorphism"),
        lambda: abstract(domains.load("gridworld:size=3,distractors=2"), "q_star", 0.1),
        lambda: abstract(awkward_model(), "pi_star", weights=[1, 2, 3]),
        lambda: project(domains.load("color-counter:d=3"), ["X", "Y"]),
    ],
)
def test_an_abstraction_lifts_the_same_after_loading(make, path):
    phi = make()
    loaded = saved_and_loaded(phi, path)
    assert np.array_equal(loaded.labels, phi.labels)
    assert (loaded.scheme, loaded.features, loaded.epsilon_bound) == (phi.scheme, phi.features, phi.epsilon_bound)
    assert loaded.lift(solve(loaded.mdp)).q == pytest.approx(phi.lift(solve(phi.mdp)).q, abs=1e-5)


@pytest.mark.parametrize("tree", [False, True])
def test_learned_features_come_back_whole(tree, path):
    learned = gata.fit([domains.load("color-counter:d=3")], "a_star", tree=tree)
    loaded = saved_and_loaded(learned, path)
    assert (type(loaded), loaded.to_dict()) == (type(learned), learned.to_dict())


@pytest.mark.compiled
def test_maps_come_back_whole(path):
    target, source = domains.load("gridworld:size=5"), domains.load("gridworld:size=3")
    fitted = softhom.fit(target, source)
    loaded = saved_and_loaded(fitted, path)
    assert np.array_equal(loaded.q, fitted.q)
    pd.testing.assert_frame_equal(loaded.candidates, fitted.candidates)
    learned = softhom.learn(domains.as_env(target), source, samples=200)
    pd.testing.assert_frame_equal(saved_and_loaded(learned, path).to_frame(), learned.to_frame())


def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch):
    save(awkward_model(), path)

    def full_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(InputError, match="No space"):
        save(domains.load("counter:bits=3"), path)
    assert_same_model(load(path), awkward_model())
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file_is_reported(share, path):
    save(awkward_model(), path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="cut short"):
        load(path)


def rewrite(path, change):
    members = dict(np.load(path))
    header = json.loads(members["header"].tobytes())
    change(header, members)
    np.savez(path, **members | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=99), "version 99.*upgrade"),
        (lambda header, _: header.pop("format"), "not saved by"),
        (lambda _, members: members.update(array0=np.array([print], object)), "damaged"),
        (lambda header, members: members[header["content"]["dict"]["successors"]["array"]].fill(9), "damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(change, message, path):
    save(awkward_model(), path)
    rewrite(path, change)
    with pytest.raises(InputError, match=message):
        load(path)


def test_a_saved_model_opens_under_a_name_with_no_suffix(tmp_path):
    save(awkward_model(), tmp_path / "model")
    assert_same_model(domains.load(str(tmp_path / "model")), awkward_model())


@pytest.mark.parametrize(("write", "name"), [(save, "model.CSV"), (save, "lamps.rddl"), (export, "book.xlsx")])
def test_a_file_of_another_kind_is_not_overwritten(write, name, tmp_path):
    (tmp_path / name).write_text("the user's own")
    with pytest.raises(InputError, match="name it"):
        write(awkward_model(), tmp_path / name)
    assert (tmp_path / name).read_text() == "the user's own"


def test_a_folder_is_no_place_to_save_as(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        save(awkward_model(), tmp_path)


@pytest.mark.parametrize("n_rows", [0, 100_001])
def test_an_export_has_one_header_at_any_length(tmp_path, n_rows):
    export(pd.DataFrame({"number": range(n_rows)}), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split() == ["number", *map(str, range(n_rows))]
