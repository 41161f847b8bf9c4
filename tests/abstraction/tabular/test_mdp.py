import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from abstraction import MDP, InputError, SizeLimitError

SWAP = np.array([[[0.0, 1.0], [1.0, 0.0]], [[1.0, 0.0], [0.0, 1.0]]])
PAYS = np.array([[0.0, 1.0], [2.0, 3.0]])
NAMES = {"features": {"room": ["hall", "attic"]}, "actions": ["swap", "stay"]}


def with_row(row):
    transitions = SWAP.copy()
    transitions[1, 0] = row
    return transitions


@pytest.mark.parametrize(("row", "value"), [((0.7, 0.7), "1.4"), ((np.nan, 1), "nan"), ((-0.5, 1.5), "-0.5")])
def test_a_bad_row_is_named_with_its_state_action_and_value(row, value):
    with pytest.raises(InputError, match=rf"'swap' in state 1 \(room=attic\).*{value}"):
        MDP(with_row(row), PAYS, 0.9, **NAMES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"discount": 1.5}, "discount"),
        ({"discount": float("nan")}, "discount"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2.5}, "horizon"),
        ({"rewards": [[0, np.inf], [0, 0]]}, "'stay' in state 0.*inf"),
        ({"rewards": [0, 1]}, "shape"),
        ({"transitions": SWAP[:, :1]}, "shape"),
        ({"available": [[1, 1], [0, 0]]}, r"room=attic\) has no legal action"),
        ({"ends": [[0, 0], [0, 0.5]]}, "sum to 1.5"),
        ({"ends": [[0, 0], [0, -0.5]]}, "-0.5"),
        ({"start": [0.5, 0.6]}, "sums to 1.1"),
        ({"start": {"room": "cellar"}}, "no state with room=cellar"),
        ({"features": {"room": ["hall", "hall"]}}, "same features"),
        ({"features": {"room": ["hall", None]}}, "no value"),
        ({"actions": ["go", "go"]}, "named twice"),
        ({"actions": ["go"]}, "1 action names for 2"),
    ],
)
def test_bad_arguments_are_refused_with_the_cause(changes, message):
    with pytest.raises(InputError, match=message):
        MDP(**{"transitions": SWAP, "rewards": PAYS, "discount": 0.9} | NAMES | changes)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounded_probabilities_are_accepted_and_made_to_sum_to_one(dtype):
    mdp = MDP(np.full((10, 1, 10), 0.1, dtype), np.zeros((10, 1)), 0.9)
    assert mdp.transitions.sum(axis=1) == pytest.approx(1, abs=1e-15)


def test_sparse_and_dense_layouts_agree_and_repeated_entries_add():
    entries = ([0.5, 0.5, 1, 1, 1], ([0, 0, 1, 2, 3], [1, 1, 0, 0, 1]))
    mdp = MDP(sp.coo_array(entries), PAYS, 0.9)
    assert (mdp.transitions != MDP(SWAP, PAYS, 0.9).transitions).nnz == 0


def test_whatever_stands_in_an_illegal_pair_is_dropped():
    mdp = MDP(with_row((np.nan, 5)), [[0, 1], [-np.inf, 3]], 0.9, available=[[1, 1], [0, 1]])
    assert mdp.transitions[[2]].nnz == 0
    assert mdp.rewards[1, 0] == 0


def test_a_model_shares_nothing_with_its_arguments_and_cannot_change():
    table, rewards, features = sp.csr_array(SWAP.reshape(4, 2)), PAYS.copy(), pd.DataFrame({"x": [0, 1]})
    mdp = pickle.loads(pickle.dumps(original := MDP(table, rewards, 0.9, features)))
    table.data[:], rewards[:], features.loc[0, "x"] = 9, 9, 9
    seen = original.features
    seen.loc[1, "x"] = 9
    assert (original.transitions.max(), original.rewards.max(), original.features["x"].max()) == (1, 3, 1)
    with pytest.raises(ValueError, match="read-only"):
        mdp.rewards[0, 0] = 1
    with pytest.raises(AttributeError, match="replace"):
        mdp.discount = 0.5


def test_states_are_found_by_their_features():
    mdp = MDP(SWAP, PAYS, 0.9, **NAMES, start={"room": "attic"})
    assert mdp.start.tolist() == [0, 1]
    assert mdp.state_numbers(pd.DataFrame({"other": [5, 6], "room": ["attic", "hall"]})).tolist() == [1, 0]


def test_the_frame_lists_outcomes_by_name():
    mdp = MDP([[[0.25]]], [[2]], 1, {"x": ["a"]}, ["try"], ends=[[0.75]])
    assert mdp.to_frame().to_numpy().tolist() == [
        ["a", "try", "a", 0.25, 2, False, 1, 1],
        ["a", "try", "a", 0.75, 2, True, 1, 1],
    ]


def test_a_limit_names_the_setting_that_lifts_it(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_STATES", "1")
    with pytest.raises(SizeLimitError, match="MDP_TRANSFER_MAX_STATES"):
        MDP(SWAP, PAYS, 0.9)


@pytest.mark.parametrize("values", [[True, False], [7, 3], [0.5, -1.0], ["b", "a"], [(0, 1), (1, 0)]])
def test_one_state_is_found_like_many_and_the_index_is_built_once(values, monkeypatch):
    features = pd.DataFrame({"f": values * 2, "g": [1, 1, 0, 0]})
    mdp = MDP(np.eye(4)[:, None], np.zeros((4, 1)), 0.5, features)
    assert mdp.state_numbers(features).tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="no state with"):
        mdp.state_numbers({"f": values[0], "g": 2})
    monkeypatch.delattr(pd.MultiIndex, "from_frame")
    assert [mdp.state_numbers(state | {"other": 0}).item() for state in features.to_dict("records")] == [0, 1, 2, 3]
