import numpy as np
import pytest

from abstraction import InputError, estimate_model, solve


def test_shares_means_and_ends():
    mdp = estimate_model([0] * 4, [0] * 4, [-1, -9, 0, 0], [0, 0, np.nan, 7], [0, 0, 1, 1], discount=0.9).mdp
    assert (mdp.transitions[0, 0], mdp.ends[0, 0], mdp.rewards[0, 0]) == (0.5, 0.5, -2.5)


def test_unseen_pairs_are_reported_and_never_taken():
    estimate = estimate_model([0], [0], [-1], [1], discount=0.9, action_names=["a", "b"])
    assert estimate.unseen.to_numpy().tolist() == [[0, "b"], [1, "a"], [1, "b"]]
    assert estimate.to_frame()["count"].tolist() == [1, 0, 0, 0]
    assert solve(estimate.mdp).v == pytest.approx([-1, 0])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([0, 1], [0], [1], [0]), "states has shape"),
        (([0.5], [0], [1], [0]), "state 0.5"),
        (([0], [0], [np.nan], [0]), "reward of step 0"),
        (([0], [0], [1], [0], ["no"]), "terminated"),
        (([10**12], [0], [1], [0]), "past the limit"),
        (([], [], [], []), "at least one step"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises(InputError, match=message):
        estimate_model(*columns, discount=0.9)
