import pickle

import numpy as np
import pytest

import domains
from abstraction import (
    MDP,
    InputError,
    SizeLimitError,
    abstract,
    counting,
    evaluate,
    fixed_point,
    learning_cost,
    q_learning,
    solve,
)
from abstraction.learning import blocks
from tests.abstraction.learning.worlds import chattering, pi_star_trap, tangled

HALVES = [0, 0, 1, 1, 2, 2]


def test_fixed_points_of_the_two_examples():
    limit = fixed_point(pi_star_trap(), [0, 0])
    assert limit.block_q[0] == pytest.approx([19, 20])
    assert limit.start_loss == pytest.approx(8)
    assert limit.loss_bound >= 8 - 1e-9
    for share, value in [(0.9, 1.45), (0.5, 1.25), (0.1, 1.05)]:
        assert fixed_point(chattering(), [0, 0], [1 - share, share]).block_q[0, 1] == pytest.approx(value)


@pytest.mark.parametrize("horizon", [None, 3])
def test_without_an_abstraction_the_limit_is_optimal(horizon):
    mdp = tangled(0, horizon=horizon)
    assert fixed_point(mdp).q == pytest.approx(solve(mdp).q, abs=1e-6)


def test_a_large_model_of_copies_has_the_limit_of_the_original():
    small, copies = tangled(1), 200
    moves = np.kron(small.transitions.toarray().reshape(6, 2, 6), np.full((copies, 1, copies), 1 / copies))
    parts = {name: np.repeat(getattr(small, name), copies, axis=0) for name in ("rewards", "available", "ends")}
    large = MDP(moves, discount=small.discount, start=np.repeat(small.start, copies) / copies, **parts)
    assert fixed_point(large, np.repeat(HALVES, copies)).block_q == pytest.approx(fixed_point(small, HALVES).block_q)


@pytest.mark.compiled
@pytest.mark.parametrize(("seed", "horizon", "restart"), [(0, None, None), (1, None, 0.5), (2, 3, None), (3, 3, 0.3)])
def test_sampled_runs_reach_the_fixed_point(seed, horizon, restart):
    mdp, behaviour = tangled(seed, horizon=horizon), np.random.default_rng(seed).dirichlet([4, 4], 6)
    learned = q_learning(mdp, HALVES, steps=2_000_000, behaviour=behaviour, restart=restart)
    assert learned.stage_q == pytest.approx(fixed_point(mdp, HALVES, behaviour, restart=restart).stage_q, abs=0.06)
    assert learned.visits[0, 0] == 0
    assert learned.visits.sum() == 2_000_000


@pytest.mark.compiled
def test_a_switching_behaviour_chatters():
    run = q_learning(chattering(), [0, 0], steps=2**15, behaviour="uniform", step_power=0.7)
    for share, value in [(0.9, 1.45), (0.1, 1.05)] * 2:
        run = run.resume(run.steps, [1 - share, share])
        assert run.block_q[0, 1] == pytest.approx(value, abs=0.03)


def test_a_trapped_behaviour_restarts_by_default():
    loops = MDP(np.eye(2)[:, None], [[0], [1]], 0.5)
    assert fixed_point(loops, [0, 0]).block_q[0, 0] == pytest.approx(1)
    assert q_learning(loops, steps=2000, behaviour="uniform").v == pytest.approx([0, 2], abs=1e-3)
    with pytest.raises(InputError, match="trapped"):
        fixed_point(loops, restart=0)


def test_resuming_is_the_same_as_running_on_and_changes_nothing_behind():
    mdp = tangled(0)
    with counting() as work:
        first = q_learning(mdp, steps=300, seed=5)
    assert (work.steps, work.backups) == (300, 0)
    before, resumed = first.q.copy(), pickle.loads(pickle.dumps(first)).resume(200)
    assert np.array_equal(first.resume(200).q, resumed.q)
    assert np.array_equal(first.q, before)
    assert np.array_equal(resumed.q, q_learning(mdp, steps=500, seed=5).q)
    assert not np.array_equal(resumed.q, q_learning(mdp, steps=500, seed=6).q)


def test_the_curve_holds_the_true_loss_at_each_checkpoint():
    mdp = tangled(4)
    curve = q_learning(mdp, steps=100).curve
    assert curve["steps"].iloc[[0, -1]].tolist() == [0, 100]
    assert curve["start_loss"].nunique() > 1
    for steps, loss in curve.itertuples(index=False):
        learned = q_learning(mdp, steps=steps)
        assert loss == pytest.approx(solve(mdp).start_value - evaluate(mdp, learned).start_value, abs=1e-5)
        assert loss <= learned.loss_bound


def test_a_horizon_is_learned_stage_by_stage():
    learned = q_learning(MDP([[[1], [0]]], [[1, 5]], 1, ends=[[0, 1]], horizon=3), steps=500)
    assert [learned.act(0, steps)[0] for steps in (3, 2, 1)] == [0, 0, 1]
    assert (learned.start_value, learned.start_loss) == pytest.approx((7, 0))


def test_a_tie_at_discount_one_does_not_loop():
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 0]]], [[0, 0], [0, 1]], 1, ends=[[0, 0], [0, 1]])
    learned = q_learning(mdp, steps=500)
    assert (learned.q == 1).all()
    assert learned.policy.tolist() == [1, 1]


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("spec", "discount"),
    [("gym:Taxi-v4", 0.95), ("gym:CliffWalking-v1", 1), ("gym:FrozenLake-v1", 0.95), ("color-counter:d=4", 0.9)],
)
def test_the_defaults_converge(spec, discount):
    model = domains.load(spec, discount)
    assert q_learning(model).start_loss <= 0.01 * abs(solve(model).start_value)


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", ["model", "q_star", "a_star", "homomorphism"])
def test_learning_through_a_sound_abstraction_is_optimal(scheme):
    model = domains.load("gym:Taxi-v4")
    learned = q_learning(model, abstract(model, scheme))
    assert evaluate(model, learned).start_value == pytest.approx(1.729930, abs=1e-5)


@pytest.mark.compiled
@pytest.mark.parametrize("horizon", [None, 4])
def test_calling_the_rules_reaches_the_same_limit_as_the_table(monkeypatch, horizon):
    model, kept = domains.load("sysadmin:machines=3", 0.5, horizon), ["machine1"]
    limit = fixed_point(model, kept, restart=0.2)
    monkeypatch.setattr(blocks, "_LARGE_TABLE", 0)
    with counting() as work:
        learned = q_learning(model, kept, steps=300_000, behaviour="uniform", restart=0.2)
    assert isinstance(learned.blocks, blocks.FactoredBlocks)
    assert work.steps == 300_000
    assert learned.stage_q == pytest.approx(limit.stage_q, abs=0.15)
    assert learned.start_loss == pytest.approx(
        solve(model).start_value - evaluate(model, learned).start_value, abs=1e-4
    )


@pytest.mark.compiled
def test_models_that_cannot_be_listed():
    model = domains.load("color-counter:d=1000000")
    learned = q_learning(model, ["X", "Y"], steps=20_000)
    assert learned.act({"X": 1, "Y": 1, "Color": 999_999, "Counter": 7})[0] == model.action_number("Up")
    assert learned.curve["loss_bound"].iloc[-1] < 1e-4 < learned.curve["loss_bound"].iloc[0]
    with pytest.raises(SizeLimitError):
        q_learning(model)
    noisy = q_learning(domains.load("gridworld:size=3,distractors=100"), ["x", "y"], steps=100_000)
    assert noisy.start_loss < 0.02 * noisy.start_value


def test_the_cost_is_where_the_loss_starts_to_stay_small():
    mdp = tangled(4)
    with counting() as work:
        cost = learning_cost(mdp, tolerance=0.1, seed=1, budget=20_000)
    assert (work.steps, work.backups, cost.reached_budget) == (cost.steps, 0, False)
    curve = q_learning(mdp, steps=4 * cost.steps + 1200, seed=1).curve
    assert cost.steps == curve["steps"][curve.index[curve["start_loss"] > 0.1][-1] + 1]
    assert learning_cost(pi_star_trap(), initial=solve(pi_star_trap()), best=solve(pi_star_trap())).steps == 0


def test_a_run_that_never_settles_says_so():
    cost = learning_cost(pi_star_trap(), [0, 0], behaviour="uniform", budget=3000)
    assert (cost.steps, cost.reached_budget, cost.start_loss) == (3000, True, pytest.approx(8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"through": [0]}, "one label for each"),
        ({"through": ["stat"]}, "Did you mean 'state'"),
        ({"behaviour": [0.7, 0.7]}, "not a distribution"),
        ({"behaviour": "greedy"}, "Unknown behaviour"),
        ({"initial": np.zeros((3, 2))}, "initial values have shape"),
        ({"initial": np.nan}, "not finite"),
        ({"epsilon": 2}, "epsilon"),
        ({"step_power": 0.1}, "step_power"),
        ({"steps": -1}, "steps"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        q_learning(pi_star_trap(), **options)


def test_a_block_needs_a_common_action():
    with pytest.raises(InputError, match="No action is legal throughout"):
        q_learning(pi_star_trap(available=np.eye(2, dtype=bool)), [0, 0])


@pytest.mark.parametrize(("prize", "value", "action"), [(1, 0.5, 1), (-1, 0, 0)])
@pytest.mark.parametrize("through", [None, [1, 1, 0, 2]])
def test_a_loop_that_pays_nothing_keeps_no_overestimate(prize, value, action, through):
    # States 0 and 1 can swap for ever, or toss a coin for the prize.
    moves = [[[0, 1, 0, 0], [0, 0, 0.5, 0.5]], [[1, 0, 0, 0], [0, 0, 0.5, 0.5]], *np.zeros((2, 2, 4))]
    mdp = MDP(moves, [[0, 0], [0, 0], [prize] * 2, [0, 0]], 1, ends=[[0, 0], [0, 0], [1, 1], [1, 1]], start=0)
    learned = q_learning(mdp, through, steps=3000, initial=2, behaviour="uniform")
    assert learned.start_loss == 0
    assert learned.start_value == pytest.approx(value, abs=0.15)
    assert learned.policy[:2].max() == action


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_slippery_frozen_lake_is_learned_at_discount_one(seed):
    learned = q_learning(domains.load("gym:FrozenLake-v1", discount=1), seed=seed)
    assert learned.start_loss < 1e-9
    assert learned.start_value == pytest.approx(14 / 17, abs=0.03)
