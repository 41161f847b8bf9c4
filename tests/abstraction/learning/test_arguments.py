"""No argument is dropped without a word."""

import pytest
from numpy.testing import assert_allclose

from abstraction import MDP, InputError, evaluate, fixed_point, q_learning, solve

TRAP = MDP([[[0, 1], [1, 0]]] * 2, [[0, 1], [2, 3]], 0.9)


def test_a_stochastic_result_behaves_stochastically():
    mixed = [[0.3, 0.7], [0.3, 0.7]]
    assert_allclose(fixed_point(TRAP, [0, 0], evaluate(TRAP, mixed)).q, fixed_point(TRAP, [0, 0], mixed).q)


def test_arguments_that_could_not_apply_are_refused():
    with pytest.raises(InputError, match="leave out `epsilon`"):
        q_learning(TRAP, behaviour="uniform", epsilon=0.1)
    with pytest.raises(InputError, match="steps to go"):
        q_learning(staged := TRAP.replace(horizon=3), behaviour=solve(staged))
    with pytest.raises(InputError, match="no `seed`"):
        evaluate(TRAP, [0, 0], seed=1)
