"""Relational transfer as users meet it, with its controls."""

import json
import pickle

import gymnasium
import numpy as np
import pytest

import domains
import gata
from abstraction import MDP, Abstraction, InputError, SizeLimitError, evaluate, q_learning, solve, true_loss
from mdp_transfer import load, save, speedup, transfer
from mdp_transfer.pipeline import baselines
from tests.gata.relational.tasks import Shuffled, succeeds
from tests.mdp_transfer.running import run

pytestmark = pytest.mark.compiled


def crossing(number):
    return domains.load(f"rddl:CrossingTraffic_MDP_ippc2014/{number}")


def doors(size, seeds):
    return [domains.load(f"gym:MiniGrid-DoorKey-{size}x{size}-v0,seed={seed}") for seed in seeds]


@pytest.fixture(scope="module")
def traffic():
    return gata.fit([crossing(number) for number in (1, 3)], "pi_star", relational=True)


@pytest.fixture(scope="module")
def ring():
    return gata.fit([domains.load(f"sysadmin:machines={n}") for n in (4, 5)], relational=True)


@pytest.fixture(scope="module")
def keys():
    return gata.fit(doors(6, range(8)), relational=True)


def test_it_beats_the_baselines_in_a_large_instance_and_shuffled_rewards_do_not(traffic):
    target = crossing(5)
    misled = gata.fit([Shuffled(crossing(number)) for number in (1, 3)], relational=True)
    ours, control = (evaluate(target, each.solve(target, repair=False), episodes=100) for each in (traffic, misled))
    plain = max(evaluate(target, rule, episodes=100).interval[1] for rule in baselines(target).values())
    assert ours.interval[0] > -20 > plain >= control.interval[0]
    assert "obstacle-at" in traffic.features[0]
    assert "robot-at" in traffic.features[0]
    assert traffic.to_frame()["importance"].is_monotonic_decreasing
    assert traffic.features[0] in str(traffic)


def test_it_acts_in_the_real_minigrid(keys):
    assert sum(succeeds(keys, "DoorKey-16x16", seed) for seed in range(5000, 5005)) >= 4
    assert keys.to_frame()["searches"].any()


def test_groups_carry_a_policy_to_a_larger_ring(ring):
    target = domains.load("sysadmin:machines=8")
    best, policy = solve(target), ring.solve(target, repair=False)
    loss, start_loss = true_loss(target, policy)
    assert 0 < start_loss < 0.01 * best.start_value
    assert loss <= policy.loss_bound
    assert policy.start_value == pytest.approx(best.start_value - start_loss)
    assert policy.policy.tolist() == [policy.act(state)[0] for state in target.states().to_dict("records")]
    assert (pickle.loads(pickle.dumps(policy)).act(target.states()) == policy.policy).all()


@pytest.mark.parametrize("horizon", [None, 4])
def test_repair_adds_just_the_states_where_it_errs(ring, horizon):
    target = domains.load("sysadmin:machines=7", horizon=horizon)
    own, mended = ring.solve(target, repair=False), ring.solve(target)
    errs = [
        stage.q[np.arange(128), own.policy_at(steps)] < stage.v - 1e-7
        for steps, stage in enumerate(solve(target, 1e-10).each_stage(), 1)
    ]
    assert len(mended.added) == np.sum(errs) > 0
    assert true_loss(target, mended)[0] < 1e-6
    allowed = true_loss(target, own)[0] / 2
    partly = ring.solve(target, max_loss=allowed)
    assert true_loss(target, partly)[0] <= allowed
    assert len(partly.added) <= len(mended.added)


def test_repair_leaves_no_endless_walk_at_discount_one(keys):
    (target,) = doors(5, [0])
    lost = gata.fit([Shuffled(target)], relational=True)
    assert lost.solve(target.replace(discount=1), repair=False).start_value == 0
    assert lost.solve(target.replace(discount=1)).start_value == pytest.approx(1)


def test_a_target_too_large_to_solve_is_simulated_beside_the_baselines(ring):
    target = domains.load("sysadmin:machines=40", horizon=20)
    assert ring.solve(target).loss_bound == np.inf
    with pytest.raises(SizeLimitError):
        ring.solve(target, max_loss=1)
    stages = transfer([], target, method="relational", learned=ring).stages.set_index("stage")
    assert stages.loc["relational policy", "low"] > stages.loc["random", "high"]
    assert stages.loc["random", "low"] > stages.loc["no-op", "high"]


def test_a_derived_feature_joins_the_pool():
    def task(size):
        line = MDP(
            np.stack([np.eye(size)] * 2, axis=1), np.eye(2)[np.arange(size) % 2], 0.5, features={"n": range(size)}
        )
        return line.with_features(lambda f: {"odd": f["n"] % 2 == 1})

    learned = gata.fit([task(30)], relational=True)
    assert learned.features == ("odd",)
    assert learned.project(task(99)).n_states == 2
    assert learned.solve(task(99), repair=False).policy.tolist() == [n % 2 for n in range(99)]


def test_the_features_serve_a_learner(keys):
    (target,) = doors(6, [50])
    phi, best = keys.project(target), solve(target).start_value
    assert (Abstraction(target, phi.labels * 7 + keys.solve(target, False).policy).n_states) == phi.n_states
    assert q_learning(target, phi, initial=1.0, steps=300_000).start_value == pytest.approx(best)
    env = gymnasium.make("MiniGrid-DoorKey-6x6-v0")
    assert domains.abstract_observations(env, phi).reset(seed=50)[0] == phi.blocks(target.sample_start())[0]
    method = gata.Relational(lambda sources, relational: keys)
    table = speedup(lambda seed: target, methods=[method], m=1, learning=True, budget=2_000_000, trials=2)
    assert table["miss_rate"].item() == 0
    assert table["work_speedup"].item() > 20


def test_it_is_saved_as_plain_data(traffic, tmp_path):
    save(traffic, tmp_path / "policy.npz")
    target = crossing(3)
    for copy in load(tmp_path / "policy.npz"), gata.LearnedPolicy.from_dict(json.loads(json.dumps(traffic.to_dict()))):
        assert str(copy) == str(traffic)
        assert (copy.solve(target, False).policy == traffic.solve(target, False).policy).all()


def test_the_command_prints_the_features_and_reuses_them(tmp_path):
    line, path = "transfer sysadmin:machines=6 --method relational", tmp_path / "ring.npz"
    first = run(f"{line} --source sysadmin:machines=4 --save-features {path}")
    assert str(load(path)) in first.out
    assert str(load(path)) in run(f"transfer sysadmin:machines=6 --features {path}").out


def test_mistakes_are_named(traffic, ring):
    world = domains.load("sysadmin:machines=3")
    renamed = world.replace(groups=dict.fromkeys(world.feature_names, "server"))
    for call, message in [
        (lambda: gata.fit([world], "q_star", relational=True), "pi_star"),
        (lambda: gata.fit([world], relational=True, tree=True), "no other option"),
        (lambda: gata.fit([], relational=True), "no sources"),
        (lambda: gata.fit([world.replace(rewards=[])], relational=True), "equally good"),
        (lambda: traffic.solve(world), "none of the sources' actions"),
        (lambda: ring.solve(renamed), "lacks what the feature"),
        (lambda: transfer([world], world, method="gata", learned=ring), "need each other"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
