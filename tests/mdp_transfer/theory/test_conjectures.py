"""A user's own conjectures and abstraction functions."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import strategies as st

from abstraction import InputError, abstract, solve, true_loss
from mdp_transfer.theory import assume, classify, conjecture, nontrivial, require, strategies


@conjecture(mdp=strategies.mdps())
def planning_under_pi_star_is_optimal(mdp):
    phi = abstract(mdp, "pi_star")
    return true_loss(mdp, phi.lift(solve(phi.mdp)))[0] == 0


@pytest.mark.compiled
def test_a_false_conjecture_gets_a_small_counterexample_that_can_be_pasted():
    outcome, pasted = planning_under_pi_star_is_optimal.test(), {}
    exec(str(outcome), pasted)
    assert not outcome
    assert pasted["mdp"].n_states <= 3
    assert not planning_under_pi_star_is_optimal(pasted["mdp"])


def test_examples_are_counted_without_those_turned_away():
    @conjecture(number=st.integers(0, 19))
    def even_squares(number):
        assume(number % 2 == 0)
        nontrivial(number >= 6)
        require(number**2 % 4 == 0, "it is not")

    assert str(even_squares.test(100)) == "Survived 10 examples, 70% of them non-trivial."


def test_a_mistake_in_the_check_refutes_nothing():
    outcome = conjecture(number=st.integers(0, 9))(lambda number: [True][number]).test()
    assert (outcome.result, outcome.counterexample) == ("error", {"number": 1})
    assert "IndexError" in str(outcome)


def test_a_refutation_does_not_shrink_into_a_crash():
    outcome = conjecture(number=st.integers(0, 50))(lambda number: number == 0 or 9 / (number - 1) > 4).test(seed=1)
    assert (outcome.result, outcome.counterexample) == ("refuted", {"number": 4})


def test_a_forgotten_return_is_refused():
    def large(number):
        number > 100  # noqa: B015

    with pytest.raises(InputError, match="drops its result"):
        conjecture(number=st.integers(0, 9))(large)


@pytest.mark.compiled
def test_merging_by_immediate_reward_is_in_no_class():
    table = classify(lambda mdp: [tuple(row) for row in mdp.rewards], shrinks=0)
    assert set(table["result"]) == {"refuted"}


def test_bad_conjectures_are_refused():
    with pytest.raises(InputError, match="name one for each argument"):
        conjecture(model=strategies.mdps())(lambda mdp: True)
    with pytest.raises(InputError, match=r"strategies\.mdps\(\)"):
        conjecture(mdp=strategies.mdps)(lambda mdp: True)
    with pytest.raises(InputError, match="No example met the assumptions"):
        conjecture(flag=st.booleans())(lambda flag: assume(False)).test()


@pytest.mark.compiled
def test_a_function_is_placed_among_the_five_classes():
    table = classify(lambda mdp: solve(mdp, 1e-10).policy, strategies.mdps(max_states=2), examples=20, shrinks=0)
    assert table["result"].tolist() == ["refuted"] * 4 + ["holds"]
    assert table["reason"][2].startswith("One block holds")
    assert set(classify(lambda mdp: np.arange(mdp.n_states), examples=3)["nontrivial"]) == {0}


@pytest.mark.compiled
def test_nothing_is_written_to_the_working_folder(tmp_path):
    code = "from mdp_transfer.theory import verify; assert verify('sorg_counter', examples=2).as_expected.all()"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == []
