"""Sparse and factored maps in format 1, which every later release must open. Never write their files again."""

from pathlib import Path

import numpy as np
import pytest

import domains
import softhom
from abstraction import InputError, solve
from mdp_transfer import load, save

HERE = Path(__file__).parent
# The maps go from a line of three cells to a line of two. The last cell pays 1, and γ = 0.5.
HALVES = [[1, 0], [0.5, 0.5], [0, 1]]


@pytest.mark.parametrize("name", ["factored-map.npz", "sparse-map.npz"])
def test_a_map(name):
    found = load(HERE / name)
    assert found.matrix.tolist() == HALVES
    assert found.q == pytest.approx(np.array([[0.5, 1], [1, 1.5], [1.5, 2]]))
    assert found.act({"x": 1}).tolist() == [1]


def test_a_coarsening():
    phi = load(HERE / "coarsening.npz")
    assert (phi.map.matrix.tolist(), phi.mdp.features["x"].tolist()) == (HALVES, [0, 2])
    assert phi.lift(solve(phi.mdp)).v == pytest.approx([2 / 3, 4 / 3, 2])


def test_a_target_too_large_to_save_is_given_again(tmp_path):
    target, path = domains.load("savings:resolution=1000000000"), tmp_path / "map.npz"
    found, states = softhom.coarsen(target, 10), target.sample_start(50, 0)
    save(found, path)
    assert np.array_equal(load(path, target=target).action_values(states), found.action_values(states))
    with pytest.raises(InputError, match="target=model"):
        load(path)
    with pytest.raises(InputError, match="does not fit"):
        load(path, target=domains.load("savings"))
