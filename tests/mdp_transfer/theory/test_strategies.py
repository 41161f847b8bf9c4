"""The strategies plant what they promise, and what they draw prints as code that rebuilds it."""

import numpy as np
import pytest

from abstraction import FIVE_CLASSES, InputError
from mdp_transfer.theory import as_code, conjecture, oracles, strategies
from mdp_transfer.theory.claims.soft import squared_residual


def drawn(strategy, count=30):
    seen = []
    assert conjecture(example=strategy)(lambda example: seen.append(example)).test(count)
    return seen


@pytest.mark.parametrize("scheme", FIVE_CLASSES)
def test_a_planted_partition_is_in_its_class_and_often_in_no_finer_one(scheme):
    cases = drawn(strategies.planted(scheme, ends=True, illegal=True))
    assert all(oracles.merges(case.labels) and oracles.in_class(*case, scheme) for case in cases)
    if place := FIVE_CLASSES.index(scheme):
        assert np.mean([not oracles.in_class(*case, FIVE_CLASSES[place - 1]) for case in cases]) > 0.3


@pytest.mark.parametrize("scheme", FIVE_CLASSES)
def test_a_partition_planted_within_epsilon_often_needs_it(scheme):
    cases = drawn(strategies.planted(scheme, epsilon=0.5, ends=True, illegal=True, min_states=4))
    assert all(oracles.merges(case.labels) and oracles.in_class(*case, scheme, 0.5) for case in cases)
    assert any(not oracles.in_class(*case, scheme, 0.2) for case in cases)


def test_planted_models_have_ties_of_both_kinds():
    for ties, whole in (("whole", True), ("common", False)):
        cases = drawn(strategies.planted("a_star", ties=ties))
        sets = [oracles.optimal_actions(case.mdp)[0] @ 2 ** np.arange(case.mdp.n_actions) for case in cases]
        assert any(np.bitwise_count(each).max() > 1 for each in sets)
        assert all(oracles.refines(case.labels, each) for case, each in zip(cases, sets, strict=True)) == whole


@pytest.mark.parametrize("common_action", [False, True])
def test_a_soft_pair_is_exact_and_really_stochastic(common_action):
    for pair in drawn(strategies.soft_pairs(common_action=common_action, ends=True)):
        assert squared_residual(*pair) < 1e-20
        assert pair.matrix.max(axis=1).min() <= 0.75


def test_a_perturbed_pair_is_seldom_exact():
    assert np.mean([squared_residual(*pair) > 1e-6 for pair in drawn(strategies.perturbed_pairs())]) > 0.6


def test_only_the_relevant_features_of_a_family_matter():
    for tasks in drawn(strategies.task_families(covered=False), 10):
        for table in map(oracles.listed_by_hand, [*tasks.sources, tasks.target]):
            assert oracles.in_class(table, oracles.projected(table, tasks.relevant), "q_star")


def test_a_printed_model_is_the_same_model():
    options = {"ends": True, "illegal": True, "horizons": [None, 2]}
    for model in drawn(strategies.mdps(**options) | strategies.factored_mdps(**options), 20):
        pasted = {}
        exec(as_code({"model": model}), pasted)
        assert pasted["model"].listed().to_frame().equals(model.listed().to_frame())
        assert (pasted["model"].discount, pasted["model"].horizon) == (model.discount, model.horizon)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: strategies.planted("qstar"), "Did you mean 'q_star'"),
        (lambda: strategies.planted("q_star", horizons=[3]), "under a horizon"),
        (lambda: strategies.planted(epsilon=-1), "from 0 up"),
        (lambda: strategies.mdps(max_states=1), "max_states"),
        (lambda: strategies.mdps(discounts=0.9), "lists to choose from"),
        (lambda: strategies.soft_pairs(illegal=True), "no illegal actions"),
    ],
)
def test_a_bad_option_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()
