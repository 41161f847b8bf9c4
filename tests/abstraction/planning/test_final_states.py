"""At discount 1: dead ends, which are worth −inf, and absorbing states that pay 0, which are ends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gata
from abstraction import (
    FIVE_CLASSES,
    MDP,
    abstract,
    check,
    evaluate,
    fixed_point,
    learning_cost,
    policy_search,
    q_learning,
    solve,
    true_loss,
)
from mdp_transfer import compare, transfer
from tests.abstraction.planning.oracles import deterministic, from_successors, slippery

PIT = deterministic([[(None, -3), (1, 0)], [(1, -1), (1, -1)]], actions=["road", "jump"], start=0)
SCHEMES = [*FIVE_CLASSES, "homomorphism"]


def cliff(start=None):
    """Walk to cell 3 at a cost of 2 a step, or run at 1 and risk the pit. The colour changes nothing."""
    moves, ends = np.zeros((5, 2, 5)), np.zeros((5, 2))
    for cell in range(3):
        moves[cell, 0, [cell + 1, 4]], moves[cell, 1, cell + 1] = (0.99, 0.01), 1
    moves[4, :, 4], ends[3] = 1, 1
    moves = np.einsum("sat,cd->scatd", moves, np.full((2, 2), 0.5)).reshape(10, 2, 10)
    features = {"cell": np.arange(10) // 2, "colour": np.arange(10) % 2}
    return MDP(moves, np.tile([-1, -2], (10, 1)), 1, features, ends=np.repeat(ends, 2, axis=0), start=start)


def test_an_avoidable_pit():
    best = solve(PIT)
    assert_array_equal(best.q, [[-3, -np.inf], [-np.inf, -np.inf]])
    assert (best.start_value, best.policy[0]) == (-3, 0)
    assert true_loss(PIT, best) == (0, 0)
    assert true_loss(PIT, ["jump", "road"]) == (np.inf, np.inf)


@pytest.mark.compiled
@pytest.mark.parametrize("start", [None, 0])
def test_nothing_downstream_trips_over_a_dead_end(start):
    mdp = cliff(start)
    best = solve(mdp)
    assert_allclose(best.v[::2], [-7, -5, -3, -1, -np.inf])
    table = compare(mdp, epsilon=[0, 0.5], max_loss=0.1, max_states=4)
    assert (table.loc[table["epsilon"] == 0].query("scheme != 'pi_star'")["loss"] == 0).all()
    assert not table.loc[table["status"] == "ok", ["loss", "start_loss", "loss_bound"]].isna().any(axis=None)
    assert all(check(mdp, abstract(mdp, scheme), scheme) for scheme in SCHEMES)
    results = [gata.fit([mdp], scheme).solve(mdp) for scheme in FIVE_CLASSES]
    results += [transfer([mdp], mdp, method=method) for method in ("gata", "soft", "gata+soft")]
    results += [policy_search(mdp, ["cell"]), q_learning(mdp, ["cell"], initial=best)]
    for result in [*results, fixed_point(mdp, ["cell"]), q_learning(mdp, ["cell"])]:
        assert true_loss(mdp, result) == (0, 0)
        assert result.loss_bound < 1e-6
    assert not learning_cost(mdp).reached_budget


def test_a_long_chain_of_risks_is_all_dead():
    cells = np.arange(300)
    successors = np.stack([np.maximum(cells - 1, 0), np.full(300, 299)], 1)[:, None]
    successors[0] = 0
    assert_array_equal(solve(from_successors(successors, 0.5, -np.ones((300, 1)), 1, [299])).v, [-np.inf] * 299 + [-1])


def test_a_dead_end_may_pay_now_and_then():
    assert_array_equal(solve(deterministic([[(None, 0), (1, 9)], [(2, 1)], [(1, -2)]])).v, [0, -np.inf, -np.inf])


def test_simulation_stops_where_nothing_changes_any_more():
    assert evaluate(PIT, ["jump", "road"], episodes=5).interval == (-np.inf, -np.inf)
    assert evaluate(MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 1.0, start=0), [0, 0], episodes=5).interval == (1, 1)


def test_an_absorbing_state_does_not_make_its_block_endless():
    table = compare(MDP([[[0, 1]], [[0, 1]]], [[1], [0]], 1.0), ["pi_star"])
    assert table[["states", "loss", "status"]].iloc[1].tolist() == [1, 0, "ok"]


@pytest.mark.compiled
def test_absorbing_states_behave_like_ends():
    final = np.isin(np.arange(25), [6, 18, 24])
    ending = slippery(5, np.where(final, 0, -np.random.default_rng(0).integers(1, 3, 25)), 1, np.flatnonzero(final))
    moves = ending.transitions.toarray().reshape(25, 4, 25)
    early = ending.replace(transitions=moves * ~final, ends=np.minimum(ending.ends + moves @ final, 1))
    moves[final, :, 24] = 1
    absorbing = ending.replace(transitions=moves, ends=None)
    for other in ending, early:
        for scheme, options in [*((name, {}) for name in SCHEMES), ("pi_star", {"max_loss": 0.5})]:
            phi, psi = abstract(absorbing, scheme, **options), abstract(other, scheme, **options)
            assert_array_equal(phi.labels, psi.labels)
            assert_allclose(solve(phi.mdp).v, solve(psi.mdp).v)
            assert phi.ground is absorbing
        assert_allclose(q_learning(absorbing, steps=5000).q, q_learning(other, steps=5000).q)
