import numpy as np
import pytest
import scipy.sparse as sp

import domains
from abstraction import MDP, InputError, SizeLimitError, solve

# As many actions as states, so that only the layout can tell the axes apart.
RNG = np.random.default_rng(0)
P, R = RNG.dirichlet(np.ones(3), (3, 3)), RNG.normal(size=(3, 3, 3))
MEAN = (P * R).sum(axis=2)
PAIRS = np.array([(2, 0), (0, 1), (1, 2), (0, 0)]).T


def by_action(array):
    return array.transpose(1, 0, 2)


def sparse_by_action(array):
    return [sp.csr_matrix(matrix) for matrix in by_action(array)]


def object_array(items):
    return np.fromiter(items, object)


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout"),
    [
        (by_action(P), MEAN, "pymdptoolbox"),
        (by_action(P).tolist(), by_action(R).tolist(), "pymdptoolbox"),
        (sparse_by_action(P), sp.csr_matrix(MEAN), "pymdptoolbox"),
        (sparse_by_action(P), by_action(R), "pymdptoolbox"),
        (object_array(sparse_by_action(P)), sparse_by_action(R), "pymdptoolbox"),
        (P.astype(np.float32), MEAN, "quantecon"),
        (P, R, "quantecon"),
        (sp.coo_array(P.reshape(9, 3)), sp.lil_matrix(R.reshape(9, 3)), "quantecon"),
    ],
)
def test_each_layout_gives_the_same_model(transitions, rewards, layout):
    mdp = domains.from_arrays(transitions, rewards, 0.9, layout, actions=["a", "b", "c"])
    assert np.allclose(mdp.transitions.toarray(), P.reshape(9, 3))
    assert np.allclose(mdp.rewards, MEAN)
    assert mdp.actions == ("a", "b", "c")


def test_a_reward_per_state_is_paid_for_every_action():
    assert domains.from_arrays(P, [1, 2, 3], 0.9, "pymdptoolbox").rewards.tolist() == [[1] * 3, [2] * 3, [3] * 3]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("rewards", [MEAN, R])
def test_pairs_in_any_order_are_the_legal_ones(form, rewards):
    mdp = domains.from_arrays(form(P[*PAIRS]), rewards[*PAIRS], 0.9, "quantecon-pairs", *PAIRS)
    assert mdp.available.tolist() == [[True, True, False], [False, False, True], [True, False, False]]
    assert np.allclose(mdp.rewards[*PAIRS], MEAN[*PAIRS])
    assert np.allclose(mdp.transitions.toarray().reshape(3, 3, 3)[*PAIRS], P[*PAIRS])


def test_minus_infinity_marks_an_illegal_action_but_not_on_a_transition_that_never_happens():
    mdp = domains.from_arrays(
        [[[1, 0], [0, 0]], [[0, 1], [1, 0]]], [[[1, -np.inf], [-np.inf] * 2], [[np.nan, 2], [3, 0]]], 0.9, "quantecon"
    )
    assert mdp.available.tolist() == [[True, False], [True, True]]
    assert mdp.rewards.tolist() == [[1, 0], [2, 3]]


@pytest.mark.parametrize(
    ("layout", "sparse"),
    [
        ("pymdptoolbox", None),
        ("pymdptoolbox", False),
        ("quantecon", None),
        ("quantecon-pairs", None),
        ("quantecon-pairs", False),
    ],
)
def test_exported_arrays_keep_the_values_and_policy_despite_ends_and_illegal_actions(layout, sparse):
    legal = np.array([[0, 1, 1], [1, 0, 0], [1, 1, 1]], bool)
    mdp = MDP(0.75 * P, MEAN - 5, 0.9, available=legal, ends=np.full((3, 3), 0.25))
    best, again = solve(mdp), solve(domains.from_arrays(*domains.to_arrays(mdp, layout, sparse)))
    assert np.allclose(again.v, [*best.v, 0], atol=1e-5)
    assert again.policy[:3].tolist() == best.policy.tolist()


def test_exported_axes_are_in_each_librarys_order():
    mdp = MDP(P, MEAN, 0.9)
    assert np.allclose(domains.to_arrays(mdp, "pymdptoolbox", sparse=False).transitions, by_action(P))
    assert np.allclose(domains.to_arrays(mdp, "quantecon").transitions, P)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((P, MEAN, 0.9, "mdptoolbox"), "Did you mean 'pymdptoolbox'"),
        ((P[:, :2], MEAN[:, :2], 0.9, "pymdptoolbox"), r"\(actions, states, states\)"),
        ((P, MEAN[:2], 0.9, "quantecon"), r"`rewards` has shape \(2, 3\)"),
        ((P, MEAN * np.nan, 0.9, "quantecon"), "action 0 in state 0 is nan"),
        (([sp.eye(2), sp.eye(3)], MEAN, 0.9, "pymdptoolbox"), "same shape"),
        ((P[0], MEAN[0], 0.9, "quantecon-pairs"), "s_indices and a_indices"),
        ((P[0], MEAN[0], 0.9, "quantecon-pairs", [0, 1, 1], [0, 1, 1]), "state 1 and action 1 is given twice"),
        ((P[0], MEAN[0], 0.9, "quantecon-pairs", [0, 1, 1], [0, 0, 1]), "state 2 has no legal action"),
        ((P[0], MEAN[0], 0.9, "quantecon-pairs", [0, 1, 3], [0, 0, 0]), "`s_indices` holds 3"),
    ],
)
def test_bad_arrays_get_their_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        domains.from_arrays(*arguments)


def test_a_dense_export_past_the_limit_is_refused():
    with pytest.raises(SizeLimitError, match="sparse"):
        domains.to_arrays(domains.load("counter:bits=15"), "quantecon")
