import json
import pickle

import numpy as np
import pytest

import softhom
from abstraction import MDP, InputError
from benchmarks.models import counter
from softhom import Adaptation, SoftMap
from tests.softhom.pairs import dense, random_mdp


@pytest.fixture
def adapted():
    rng = np.random.default_rng(0)
    adaptation = Adaptation(rng.dirichlet(np.ones(4), 2), 0.3, 2.0, -1.0)
    source = random_mdp(3, 1, n_actions=3, ends=True)
    return SoftMap(random_mdp(5, 0), source, rng.dirichlet(np.ones(3), 5), adaptation, True, 0.25, "mixed")


def test_the_adapted_source(adapted):
    source, (moving, staying) = adapted.source, np.split(adapted.adaptation.mixture, [3], axis=1)
    ends, stay = source.ends @ moving.T, np.eye(3)[:, None]
    moves = 0.3 * (moving @ dense(source) + staying * stay) + 0.7 * (1 - ends[..., None]) * stay
    rewards = 2 * (source.rewards @ moving.T + source.rewards.min(axis=1, keepdims=True) * staying.T) - 1
    assert np.allclose(dense(adapted.adapted_source), moves)
    assert np.allclose(adapted.adapted_source.rewards, rewards)
    assert np.allclose(adapted.adapted_source.ends, ends)


def test_rebuilt_from_plain_parts_and_from_a_pickle(adapted):
    arrays, fields = adapted.to_parts()
    lists = {name: array.tolist() for name, array in arrays.items()}
    rebuilt = SoftMap.from_parts(adapted.target, adapted.source, lists, json.loads(json.dumps(fields)))
    for copy in (rebuilt, pickle.loads(pickle.dumps(adapted))):
        assert np.array_equal(copy.q, adapted.q)
        assert (copy.objective, copy.loss_bound, repr(copy)) == (adapted.objective, adapted.loss_bound, repr(adapted))
    with pytest.raises(InputError, match="not the parts"):
        SoftMap.from_parts(adapted.target, adapted.source, arrays, {})


def test_the_candidates_survive_rebuilding():
    found = softhom.fit(counter(4), counter(3))
    arrays, fields = found.to_parts()
    rebuilt = SoftMap.from_parts(found.target, found.source, arrays, json.loads(json.dumps(fields)))
    assert found.candidates["value"].tolist() == [found.start_value]
    assert rebuilt.candidates.equals(found.candidates)


def test_immutable():
    found = softhom.fit(counter(4), counter(3))
    for copy in (found, pickle.loads(pickle.dumps(found))):
        with pytest.raises(AttributeError):
            copy.look_ahead = True
        with pytest.raises(ValueError, match="read-only"):
            copy.matrix[0, 0] = 2


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(3), "shape"),
        ([[1, 0], [0.7, 0.7]], "Row 1"),
        ([[2, -1], [1, 0]], "Row 0"),
        ([[1, 0], [np.nan, 1]], "Row 1"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        SoftMap(random_mdp(2, 0), random_mdp(2, 1), matrix)


def test_a_map_onto_a_state_that_lacks_an_action():
    with pytest.raises(InputError, match="lacks its action 1"):
        SoftMap(random_mdp(2, 0), random_mdp(2, 1).replace(available=[[1, 1], [1, 0]]), np.eye(2))


def test_tiny_lifted_values_are_not_taken_for_a_tie():
    # The third state pays 1. The other two, which outvote each other, are worth as little as a far reward would be.
    source = MDP(np.repeat(np.eye(3)[:, None], 2, axis=1), [[2e-12, 1e-12], [0, 9e-12], [1, 1]], 0.0)
    target = MDP(np.repeat(np.eye(2)[:, None], 2, axis=1), [[1.2e-12, 4.2e-12], [1, 1]], 0.0)
    assert SoftMap(target, source, [[0.6, 0.4, 0], [0, 0, 1]]).policy[0] == 1
