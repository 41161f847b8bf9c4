"""Values far below the largest are found, and compared, at their own scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import domains
import gata
from abstraction import (
    MDP,
    FactoredMDP,
    Rule,
    Term,
    abstract,
    check,
    counting,
    evaluate,
    policy_search,
    precise,
    solve,
    true_loss,
)
from tests.abstraction.planning.oracles import (
    deterministic,
    induced,
    rational_optimum,
    side_by_side,
    slippery,
    small_model,
)


def corridor(length, discount=0.9, prize=1.0, back=0.0, death=0.0, **others):
    """Left or right. Leaving the right end pays; a step slips the other way with `back`, and ends with `death`."""
    cells, moves = np.arange(length), np.zeros((length, 2, length + 1))
    for action, step in enumerate([-1, 1]):
        moves[cells, action, np.maximum(cells + step, 0)] += (1 - death) * (1 - back)
        moves[cells, action, np.maximum(cells - step, 0)] += (1 - death) * back
    return MDP(moves[..., :-1], prize * moves[..., -1], discount, ends=moves[..., -1] + death, **others)


def same_partition(one, other):
    return len(set(one)) == len(set(other)) == len(set(zip(one, other, strict=True)))


@pytest.mark.compiled
@pytest.mark.parametrize("prize", [1e-12, 1, 1e12])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"back": 0.1},
        {"horizon": 500},
        {"horizon": 10**6, "back": 0.1},
        {"discount": 1, "death": 0.1},
        {"discount": 1, "death": 0.1, "back": 0.1},
        {"discount": 0.99999, "death": 0.3},
    ],
    ids=str,
)
def test_a_long_corridor(prize, options):
    mdp = corridor(400, prize=prize, **options)
    best, truth = solve(mdp), induced(mdp.replace(horizon=min(mdp.horizon or 1500, 1500)))[-1].max(axis=1)
    assert best.policy.all()
    assert precise(mdp).policy.all()
    assert_allclose(best.v, truth, rtol=1e-3)
    assert_allclose(evaluate(mdp, best).v, truth, rtol=1e-3)
    for scheme in "q_star", "a_star":
        assert abstract(mdp, scheme).n_states == 400
        assert not check(mdp, np.maximum(np.arange(400), 1), scheme)
    assert mdp.horizon or abstract(mdp, "pi_star").n_states == 1


@pytest.mark.compiled
def test_the_policy_crosses_four_large_rooms():
    rooms = domains.load("four-rooms:size=301", discount=0.9).listed()
    best = solve(rooms)
    assert evaluate(rooms, best).v == pytest.approx(best.v, rel=1e-3, abs=0)
    assert 0 < best.start_value < 1e-20


@pytest.mark.compiled
def test_mirror_images_stay_equal_however_small():
    mdp = slippery(60, np.arange(3600) // 3599.0, 0.5, final=[3599])
    labels = abstract(mdp, "a_star", epsilon=1e-200).labels.reshape(60, 60)
    best = precise(mdp)
    assert best.v[0] < 1e-35
    assert_allclose(best.v, induced(mdp.replace(horizon=300))[-1].max(axis=1), rtol=1e-10)
    optimal = abstract(mdp, "pi_star").labels.reshape(60, 60)
    assert len(set(optimal.diagonal()[:-1])) == 1  # Down and right tie along the whole diagonal.
    assert len(set(labels.diagonal())) == 60


@pytest.mark.compiled
@pytest.mark.parametrize(("discount", "horizon"), [(0.9, None), (0.9999, None), (1, 6), (1, None)])
@pytest.mark.parametrize("scheme", ["model", "homomorphism", "q_star", "a_star", "pi_star", "q_pi"])
def test_a_part_with_tiny_rewards_is_partitioned_as_it_is_alone(scheme, discount, horizon):
    for seed in range(12):
        part = small_model(seed, discount, (-0.3, -0.1, 0, 0.1, 0.2), horizon)
        if not part.residuals_certify:
            part = part.replace(transitions=part.transitions / 2, ends=part.ends / 2 + 0.5)
        large = deterministic([[(None, 1.0)] * part.n_actions], discount, horizon=horizon)
        both = side_by_side(part.replace(rewards=part.rewards * 1e-20), large)
        labels = abstract(both, scheme).labels
        assert same_partition(labels[:-1], abstract(part, scheme).labels)
        assert check(both, labels, scheme)
        if not horizon:
            assert_allclose(evaluate(part, solve(both).policy[:-1]).v, solve(part).v, atol=1e-5)


@pytest.mark.parametrize("horizon", [None, 5])
@pytest.mark.parametrize("scheme", ["q_star", "a_star"])
def test_rewards_that_cancel_leave_no_difference(scheme, horizon):
    steps = [[(1, 0)], [(2, 0)], [(3, 0.1 + 0.2)], [(None, -0.6)], [(5, 0)], [(6, 0)], [(7, 0.3)], [(None, -0.6)]]
    labels = abstract(deterministic(steps, 0.5, horizon=horizon), scheme).labels
    assert_array_equal(labels[:4], labels[4:])


@pytest.mark.parametrize("scheme", ["model", "homomorphism", "metric"])
def test_tiny_rewards_differ_unless_they_are_noise_beside_what_follows(scheme):
    mdp = deterministic([[(0, 1)], [(1, 1e-15)], [(2, 2e-15)], [(0, 0.1 + 0.2 - 0.3)], [(0, 0)]], 0.9)
    assert abstract(mdp, scheme).labels.tolist() == [0, 1, 2, 3, 3]
    assert not check(mdp, [0, 1, 1, 2, 2], scheme)


@pytest.mark.compiled
def test_policy_search_from_a_start_that_is_worth_next_to_nothing():
    assert policy_search(corridor(400, start=0), np.arange(400) % 2).block_policy.all()


def test_ordinary_models_pay_next_to_nothing():
    mdp = slippery(6, np.arange(36) // 35.0, 0.9, final=[7, 35])
    with counting() as default:
        solve(mdp)
    with counting() as absolute:
        solve(mdp, 1e-6)
    assert default.backups <= absolute.backups + mdp.n_actions


def mirrored_corridor(length):
    """A corridor whose far half swaps left and right if `mirror` is on."""

    def move(step):
        return lambda x, mirror: np.clip(x + np.where((x < length // 8) & (mirror == 1), -step, step), 0, length - 1)

    rules = [Rule("x", ["x", "mirror"], move(step), [name]) for name, step in (("left", -1), ("right", 1))]
    prize = Term("x", lambda x: x == length - 1)
    return FactoredMDP({"x": range(length), "mirror": range(2)}, ["left", "right"], rules, [prize], 0.6)


@pytest.mark.compiled
def test_contraction_and_repair_are_right_far_from_the_reward():
    model = mirrored_corridor(80)
    table, plain = model.listed(), mirrored_corridor(7)
    wanted = (table.features["x"] >= 10) | (table.features["mirror"] == 0)
    assert_array_equal(solve(model, method="contract").policy, wanted)
    for target in model, table:
        assert_array_equal(gata.fit([plain], "q_star").solve(target).policy, wanted)
        for scheme in "q_star", "a_star", "pi_star":
            assert "mirror" in gata.fit([target], scheme).features
        assert_array_equal(gata.fit([plain], "pi_star", tree=True).solve(target).policy, wanted)


@pytest.mark.compiled
def test_q_pi_is_decided_where_random_policies_hardly_ever_arrive():
    pytest.importorskip("minigrid")
    assert abstract(domains.load("gym:MiniGrid-DoorKey-8x8-v0,seed=3"), "q_pi").status == "ok"


@pytest.mark.compiled
def test_a_policy_that_never_arrives_has_a_loss():
    mdp = corridor(400, start=0)
    assert true_loss(mdp, [0] * 400)[1] == pytest.approx(0.9**399, rel=1e-6, abs=0)
    assert evaluate(mdp, [1] * 400, episodes=2).start_value == pytest.approx(0.9**399, rel=1e-6, abs=0)


@pytest.mark.parametrize("scheme", ["model", "homomorphism"])
@pytest.mark.parametrize("disaster", [3, 6])
def test_rare_moves_differ_at_their_own_scale(scheme, disaster):
    outcomes = np.zeros((7, 7))  # The last is the end; the three states of the disaster are the largest block.
    outcomes[:3, disaster] = risks = np.array([1e-12, 2e-12, 2e-12 + 1e-27])
    outcomes[:3, 0], outcomes[3:6, 3] = 1 - risks, 1
    mdp = MDP(outcomes[:6, None, :6], [[0], [0], [0], [-1e12], [-1e12], [-1e12]], 0.9, ends=outcomes[:6, 6:])
    assert abstract(mdp, scheme).labels.tolist() == [0, 1, 1, 2, 2, 2]
    assert check(mdp, [0, 1, 1, 2, 2, 2], scheme)
    assert not check(mdp, [0, 0, 0, 1, 1, 1], scheme)


@pytest.mark.parametrize("discount", [0.5, 1])
def test_noise_from_a_tied_action_is_no_difference(discount):
    steps = [[(0, 0), (1, 0.1 + 0.2)], [(None, -0.3 / discount)], [(0, 0)], [(None, 0)]]
    labels = abstract(deterministic(steps, discount), "q_star").labels
    assert labels[2] == labels[3]


@pytest.mark.compiled
@pytest.mark.parametrize("prize", [1, -1])
def test_six_digits_hold_at_the_far_end_of_a_walk_with_little_drift(prize):
    mdp, uniform = corridor(700, prize=prize, back=0.45), np.full((700, 2), 0.5)
    with counting() as work:
        best, earned = solve(mdp), evaluate(mdp, uniform)
    assert work.backups < 500 * mdp.rewards.size
    assert_allclose(best.v, solve(mdp.replace(horizon=5000)).v, rtol=1e-6)
    assert_allclose(earned.v, evaluate(mdp.replace(horizon=5000), uniform).v, rtol=1e-6)
    assert 0 < abs(earned.v[0]) < 1e-100


def test_a_tied_action_whose_terms_cancel_does_not_keep_a_zero_from_settling():
    moves = [[[0, 1], [1, 0], [0, 1]], [[0, 1], [0, 1], [0.75, 0.25]]]
    assert_allclose(solve(MDP(moves, [[0, 0.1, -0.5], [0, 0, -0.675]], 0.9)).v, [1, 0], atol=1e-14)


def test_large_rewards_that_cancel_do_not_keep_their_neighbours_from_settling():
    rng = np.random.default_rng(84)
    moves = np.eye(101)[np.clip(np.arange(101) + rng.choice([-1, 1, 10, -10], 101), 0, 100)]
    rewards = rng.integers(-1, 2, (101, 1)) * 1e8
    exact = np.linalg.solve(np.eye(101) - 0.99 * moves, rewards.ravel())
    assert_allclose(solve(MDP(moves[:, None], rewards, 0.99)).v, exact, rtol=0, atol=1e-3)


@pytest.mark.compiled
@pytest.mark.parametrize("discount", [0.5, 0.9, 0.99])
def test_zeros_settle_where_the_rewards_cancel_some_steps_later(discount):
    for seed in range(700):
        rng = np.random.default_rng(seed)
        moves, v = rng.multinomial(2, np.full(5, 0.2), (5, 2)) / 2, rng.choice([0, 0, 0, 1, -1, 0.1, 3], 5)
        best = solve(MDP(moves, v[:, None] - discount * moves @ v - [0, 0.5], discount))
        assert_allclose(best.v, v, rtol=0, atol=best.error_bound + 1e-13)


def test_small_values_settle_beside_a_huge_one_at_a_discount_next_to_1():
    moves = [
        [[0.25, 0, 0, 0.75, 0], [0, 0, 0, 0, 1]],
        [[0, 0, 0, 1, 0], [0, 0, 0.25, 0.5, 0.25]],
        [[1 - 2**-11, 0, 2**-11, 0, 0], [1, 0, 0, 0, 0]],
        [[0, 0, 0, 1, 0]] * 2,
        [[1, 0, 0, 0, 0], [0, 0, 0, 1, 0]],
    ]
    mdp = MDP(moves, [[0, -2e-12], [0, 0], [-1e-6, -1e-7], [-100, -100], [-2e-11, -2000]], 1 - 1e-11)
    assert_allclose(solve(mdp).v, rational_optimum(mdp).astype(float), rtol=1e-4)


@pytest.mark.parametrize("method", ["auto", "value_iteration"])
def test_a_value_just_above_the_solvers_error_has_its_digits_too(method):
    stay = np.eye(101)[:, None]
    rewards = np.append(1.0, np.geomspace(1.5e-7, 4e-7, 100))[:, None]
    moves = 0.5 * stay + 0.5 * np.eye(101)[np.append(0, np.roll(np.arange(1, 101), 1))][:, None]
    exact = np.linalg.solve(np.eye(101) - 0.5 * moves[:, 0], rewards.ravel())
    assert_allclose(solve(MDP(moves, rewards, 0.5), method=method).v[1:], exact[1:], rtol=1e-5)
