"""Features against loops over the instance's own facts, and the ranker's gradient against differences."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import domains
from abstraction import counting
from abstraction.core import fluents_by_name
from gata.relational.features import TRUTH, Feature, Values
from gata.relational.pool import pool
from gata.relational.ranker import Lesson
from gata.relational.search import distances, reachable


def random_states(model, n=20):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.choice(values, n) for name, values in model.features.items()})


def test_searches_agree_with_networkx():
    graph = nx.gnp_random_graph(12, 0.12, seed=1, directed=True)
    pairs, steps = nx.to_scipy_sparse_array(graph, format="csr"), nx.floyd_warshall_numpy(graph)
    goals = np.random.default_rng(0).random((30, 12)) < 0.15
    assert (distances(pairs, goals) == [steps[:, row].min(axis=1, initial=np.inf) for row in goals]).all()
    assert (reachable(pairs).toarray() == ((steps > 0) & (steps < np.inf))).all()


def test_a_search_is_charged_once_for_equal_goals():
    with counting() as work:
        distances(sp.eye_array(5, k=1, format="csr"), np.eye(5, dtype=bool)[[0, 4, 0, 0]])
    assert work.backups == 2 * 4


def test_shares_and_expectations_give_sysadmins_own_formula():
    model = domains.load("rddl:SysAdmin_MDP_ippc2011/1")
    values, link = Values(model.relations(states := random_states(model))), "CONNECTED({y}, {x})"
    running = Feature("is", "computer", "running")
    count = Feature("count", "computer", link, (running,), TRUTH)
    assert count.sentence() == "the number of y with CONNECTED(y, x) where running(y)"
    into_c4 = states[["running(c1)", "running(c3)", "running(c6)"]]
    assert (values(count)[:, 3] == into_c4.sum(axis=1)).all()
    assert np.allclose(values(count._replace(operation="share"))[:, 3], into_c4.mean(axis=1))
    stays = 0.45 + 0.5 * (1 + values(count)) / (1 + values(Feature("degree", "computer", link)))
    assert np.allclose(values(running._replace(operation="next")), np.where(states, stays, 0.05))


def test_a_relation_between_rows_moves_the_marked_cell():
    model = domains.load("rddl:CrossingTraffic_MDP_ippc2014/1")
    states, cell = random_states(model), "xpos, ypos"
    robots = [name for name in states if name.startswith("robot-at")]
    states[robots] = [name == robots[3] for name in robots]  # The second column's first row.
    north = Feature("count", cell, "NORTH({x}, {y})", (Feature("is", cell, "obstacle-at"),))
    found = Values(model.relations(states))(Feature("at", "", "robot-at({y})", (north,)))
    assert (found[:, 0] == states[robots[4].replace("robot", "obstacle")]).all()


def test_joint_actions_are_made_of_choices_and_twins_are_told_apart():
    model = domains.load("rddl:Elevators_MDP_ippc2011/2")
    start = model.sample_start()
    relations = model.relations(start)
    for action, row in zip(model.actions, relations.actions.toarray(), strict=True):
        parts = {f"{name}(e{number})" for (name, _, number), taken in zip(relations.choices, row, strict=True) if taken}
        assert parts == set(action.split(" + ")) - {"noop"}
    twins = Feature("twins", "elevator")
    assert Values(relations)(twins).tolist() == [[0, 1]]
    assert Values(model.relations(model.step(start, "move-current-dir(e1)", 0).states))(twins).tolist() == [[0, 0]]


def test_minigrid_features_agree_with_the_environment():
    import gymnasium

    model = domains.load("gym:MiniGrid-DoorKey-6x6-v0,seed=1")
    env = gymnasium.make("MiniGrid-DoorKey-6x6-v0").unwrapped
    env.reset(seed=1)
    for action in np.random.default_rng(0).integers(3, size=60):
        env.step(action)
        values, ahead = Values(model.relations(domains.state_of(env))), env.grid.get(*env.front_pos)
        for thing in ("wall", "key", "door"):
            found = values(Feature("at", "", "ahead({y})", (Feature("is", "cell", thing),)))
            assert found.item() == (ahead is not None and ahead.type == thing)
        gap = np.array([4, 4]) - env.agent_pos
        assert values(Feature("offset", name="goal", value="ahead")).item() == gap @ env.dir_vec
        assert values(Feature("offset", name="goal", value="to the right")).item() == gap @ env.right_vec


def test_names_suggest_objects_and_places():
    features = ["lit(a)", "lit(b)", "dust1", "dust2", "row", "column", "goal_row", "goal_column"]
    fluents = fluents_by_name(features, {}, ["wait", "mend(b)", ("mend", "a"), "wipe 2"])
    relations = fluents.describe(pd.DataFrame([[0, 1, 2, 3, 4, 5, 3, 7]], columns=features))
    assert relations.choices == (("wait", "", 0), ("mend", "lit", 1), ("mend", "lit", 0), ("wipe", "dust", 1))
    assert relations.properties["dust", "dust"].tolist() == [[2, 3]]
    offsets = [Values(relations)(Feature("offset", name="goal", value=f"along {axis}")).item() for axis in "xy"]
    assert offsets == [2, -1]


def test_the_pool_has_no_repeats_and_no_constants():
    model = domains.load("rddl:Wildfire_MDP_ippc2014/1")
    values = Values(model.relations(random_states(model, 60)), np.arange(1, 61))
    found = list(pool([values], 150))
    columns = values.table(["put-out"], found)[:, :, 1:].reshape(-1, 150).T
    assert len(np.unique(columns, axis=0)) == 150
    assert (columns.min(axis=1) < columns.max(axis=1)).all()
    assert all(Feature.from_plain(feature) == feature and feature.sentence() for feature in found)


def test_the_gradient_is_that_of_the_stated_loss():
    actions = np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
    regrets, scores = np.array([0.5, 0, 2, np.inf]), np.array([0.3, -0.2])

    def loss(scores):
        weights = np.exp(actions @ scores)
        return np.log(1 + (0.5 * weights[0] + 2 * weights[2]) / weights[1])

    found = Lesson(None, actions, regrets[None], None).gradient([0], scores[None, :, None])
    assert found.ravel() == pytest.approx(
        [(loss(scores + d) - loss(scores - d)) / 2e-6 for d in 1e-6 * np.eye(2)], 1e-4
    )
