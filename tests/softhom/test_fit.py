import numpy as np
import pytest

import domains
import softhom
from abstraction import MDP, SizeLimitError, UnboundedValueError, evaluate, solve
from benchmarks.models import counter, grid_pairs, room, shuffled
from softhom.fitting.actions import refit_mixture
from tests.softhom.pairs import dense, random_mdp, soft_pair, with_actions

compiled = pytest.mark.compiled


def share(found):
    return evaluate(found.target, found).v.mean() / solve(found.target).v.mean()


def named(mdp):
    return mdp.replace(actions=list("NSEW"))


@compiled
@pytest.mark.parametrize("case", list(grid_pairs()))
def test_grid_pairs(case):
    assert share(softhom.fit(*grid_pairs()[case])) >= 0.95


@compiled
@pytest.mark.parametrize("at_goal", ["reset", "end"])
def test_the_papers_gridworld(at_goal):
    target, source = (domains.load(f"gridworld:{size},at_goal={at_goal}") for size in ("size=12,goal_x=2", "size=5"))
    assert share(softhom.fit(target, source)) >= 0.95


@compiled
@pytest.mark.parametrize("features", [True, False])
def test_the_target_is_never_solved_evaluated_or_backed_up(monkeypatch, features):
    pair = room(9, 8, (2, 5), 0.2), room(4, 4, (1, 2), 0.3)
    target, source = pair if features else map(shuffled, pair)
    sizes = []
    for verb in ("solve", "precise", "evaluate", "backup", "loss_bound"):
        real = getattr(MDP, verb)
        monkeypatch.setattr(MDP, verb, lambda mdp, *given, real=real: sizes.append(mdp.n_states) or real(mdp, *given))
    found = softhom.fit(target, source)
    assert found.method == ("factored" if features else "least squares")
    assert np.allclose(found.q, found.matrix @ found.source_solution.q)
    assert set(sizes) == {source.n_states}


@compiled
def test_without_features_a_slowed_source_beats_the_papers_programme():
    target, source = (named(shuffled(mdp)) for mdp in grid_pairs()["15×15 from 5×5"])
    assert share(softhom.least_squares(target, source)) < 0.3 < 0.95 < share(softhom.fit(target, source))


def test_a_large_pair_without_features_is_mapped_sparsely_or_refused(monkeypatch):
    monkeypatch.setenv("MDP_TRANSFER_MAX_FITTED_ENTRIES", "100")
    monkeypatch.setenv("MDP_TRANSFER_MAX_MAP_ENTRIES", "100")
    found = softhom.fit(shuffled(counter(6)), shuffled(counter(3)))
    assert (found.method, found.sparse.nnz) == ("bisimilar", 64)
    assert softhom.bounds(found).exact
    assert softhom.rounded(found)
    with pytest.raises(SizeLimitError, match="numeric features"):
        softhom.fit(random_mdp(30, 0), random_mdp(4, 1))


@compiled
def test_costs_at_discount_1():
    target, source = (domains.load(f"gridworld:size={size},at_goal=end").listed() for size in (9, 3))
    target, source = (mdp.replace(rewards=-np.ones(mdp.rewards.shape)) for mdp in (target, source))
    assert share(softhom.fit(target.replace(discount=1), source)) <= 1.05


@compiled
@pytest.mark.parametrize(("ours", "theirs", "shift"), [(1e6, 1, 0), (1e-7, 1e3, 0), (2, 1, -1e5)])
def test_rewards_of_any_scale(ours, theirs, shift):
    target, source = named(room(9, 7, (2, 5), 0.2)), named(room(3, 3, (1, 1), 0.2))
    found = softhom.fit(
        target.replace(rewards=ours * target.rewards + shift), source.replace(rewards=theirs * source.rewards)
    )
    assert evaluate(target, found.policy).v.mean() >= 0.99 * solve(target).v.mean()


@pytest.mark.parametrize("goal", [(2, 2), (1, 3)])
@pytest.mark.parametrize(
    ("order", "names"), [([2, 1, 0, 3], None), ([3, 0, 1, 2], list("wxyz")), ([0, 1, 2, 3, 1], None), ([3, 0, 2], None)]
)
def test_exact_with_actions_permuted_renamed_or_different_in_number(goal, order, names):
    source = with_actions(room(5, 5, goal, 0.4), [0, 1, 2, 3])
    target = with_actions(source, order, names)
    found = softhom.fit(target, source.replace(rewards=100 * source.rewards))
    assert found.objective < 1e-20
    assert np.allclose(found.q, solve(target).q, atol=1e-5)
    assert found.loss_bound < 1e-6
    assert not found.look_ahead


@compiled
def test_tiny_rewards_are_not_taken_for_none():
    source = MDP(np.repeat(np.eye(2)[:, None], 2, axis=1), [[0, 0], [0, 1]], 0.9)
    assert softhom.fit(MDP(np.ones((1, 2, 1)), [[1e-13, 1e-12]], 0.9), source).policy.tolist() == [1]
    assert softhom.least_squares(MDP(np.ones((1, 2, 1)), [[0, 1e-3]], 0.9), source).policy.tolist() == [1]


def test_an_action_that_does_nothing_stands_for_staying():
    source = counter(3)
    moves = np.concatenate([dense(counter(4)), np.eye(16)[:, None]], axis=1)
    found = softhom.fit(MDP(moves, counter(4).rewards[:, [0, 0, 0]], 0.9, actions=["up", "down", "wait"]), source)
    assert found.action_frame().loc["wait", "(stay)"] == 1
    assert softhom.bounds(found).exact


@compiled
@pytest.mark.parametrize("order", [[2, 0, 1], [4, 2, 0, 1, 5, 3]])
def test_finds_an_exact_soft_map_under_permuted_actions(order):
    target, source, _ = soft_pair(3, 4, 5, len(order))
    found = softhom.fit(with_actions(target, order), source)
    assert found.method == "exact"
    assert share(found) == pytest.approx(1, abs=1e-4)


@compiled
@pytest.mark.parametrize("order", [[2, 1, 0, 3], [0, 1, 2, 3, 3]])
def test_other_actions_and_another_size(order):
    target = with_actions(room(10, 8, (3, 5), 0.2), order, list("abcde")[: len(order)])
    assert share(softhom.fit(target, room(4, 4, (1, 2), 0.3))) >= 0.95


def test_the_mixture_is_recovered_for_the_true_map():
    source, mixture = random_mdp(4, 0, 3), np.array([[0.2, 0.8, 0, 0], [0.5, 0, 0.25, 0.25]])
    target = softhom.Adaptation(mixture, pace=0.5).restate(source)
    start = softhom.Adaptation(np.full((2, 4), 0.25), pace=0.5)
    assert np.allclose(refit_mixture(target, source, start, 1.0, np.eye(4)).mixture, mixture, atol=1e-3)


@compiled
@pytest.mark.parametrize("look_ahead", [True, False])
def test_the_result_says_what_was_chosen(look_ahead):
    found = softhom.fit(named(room(8, 8, (1, 5), 0.2)), named(room(3, 3, (1, 1), 0.2)), look_ahead=look_ahead)
    assert found.look_ahead == look_ahead
    assert found.method in repr(found)

    # The values owe the target nothing but the map and at most one backup.
    q = found.matrix @ solve(found.adapted_source).q
    if found.look_ahead:
        q = found.target.rewards + 0.95 * dense(found.target) @ q.max(axis=1)
    assert np.allclose(found.q, q, atol=1e-5)


@compiled
@pytest.mark.parametrize(
    "options", [{"illegal": True}, {"ends": True, "discount": 1}, {"horizon": 3, "illegal": True}, {"discount": 0}]
)
def test_unrelated_models_get_a_legal_policy_and_a_true_bound(options):
    target, source = random_mdp(6, 1, 3, **options), random_mdp(4, 2, 2, illegal=True, ends=True)
    found = softhom.fit(target, source)
    assert target.available[np.arange(6), found.policy].all()
    assert (solve(target).v - found.evaluation.v).max() <= found.loss_bound + 1e-5


@compiled
def test_a_source_that_pays_for_ever_at_discount_1():
    with pytest.raises(UnboundedValueError, match="discount of 1"):
        softhom.fit(random_mdp(3, 0, discount=1, ends=True), MDP(np.ones((1, 2, 1)), [[1, 2]], 0.9))
