import numpy as np
import pytest

from abstraction import MDP, abstract, check, precise, solve
from benchmarks import models
from tests.abstraction.schemes.oracle import blocks_of, dense, deterministic, loops, tied_model


def towards_ends(chances):
    """States that reach loops with different rewards, with the given rows of chances."""
    n_rows, n_loops = np.shape(chances)
    moves = np.hstack([np.zeros((n_rows + n_loops, n_rows)), np.vstack([chances, np.eye(n_loops)])])
    return MDP(moves[:, None], np.append(np.zeros(n_rows), 10 * np.arange(1, n_loops + 1))[:, None], 0.5)


def refine_naively(mdp, scheme):
    """Signatures of exact binary fractions, recomputed until nothing changes."""
    moves, labels = dense(mdp), np.zeros(mdp.n_states, int)
    while True:
        offers = np.dstack([mdp.rewards, mdp.available, moves @ np.eye(labels.max() + 1)[labels]])
        if scheme == "model":
            keys = [rows.tobytes() for rows in offers]
        else:
            keys = [frozenset(row.tobytes() for row in rows if row[1]) for rows in offers]
        numbers = {}
        finer = np.array([numbers.setdefault(key, len(numbers)) for key in zip(labels, keys, strict=True)])
        if finer.max() == labels.max():
            return labels
        labels = finer


@pytest.mark.parametrize("scheme", ["model", "homomorphism"])
@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_naive_refinement_on_planted_copies(scheme, seed):
    core, rng = tied_model(seed, n_states=20, n_actions=3), np.random.default_rng(seed)
    original = np.repeat(np.arange(20), 4)
    actions = np.array([rng.permutation(3) if rng.random() < 0.1 else range(3) for _ in original])
    pairs = original[:, None], actions
    moves = (dense(core)[pairs][..., None] * rng.multinomial(4, [0.25] * 4, (80, 3, 20)) / 4).reshape(80, 3, 80)
    mdp = MDP(moves, core.rewards[pairs], 0.5, available=core.available[pairs], ends=core.ends[pairs])
    phi = abstract(mdp, scheme)
    assert blocks_of(phi.labels) == blocks_of(refine_naively(mdp, scheme))
    assert phi.lift(precise(phi.mdp)).q == pytest.approx(precise(mdp).q)


def test_two_states_that_swap_are_one_block():
    phi = abstract(deterministic([[1], [0]], [[3], [3]], 0.5), "model")
    assert phi.n_states == 1
    assert phi.lift(solve(phi.mdp)).v == pytest.approx([6, 6])


@pytest.mark.parametrize("scheme", ["model", "homomorphism"])
def test_rounding_in_a_sum_of_probabilities_does_not_split(scheme):
    moves = np.zeros((5, 1, 5))
    moves[:, 0, 2:] = [[0.1, 0.2, 0.7], [0.3, 0, 0.7], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert abstract(MDP(moves, [[0], [0], [1], [1], [2]], 0.9), scheme).labels.tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("scheme", ["model", "homomorphism"])
def test_tiny_differences_in_probability_do_not_chain(scheme):
    chances = 0.5 + 4e-10 * np.arange(30)
    mdp = towards_ends(np.column_stack([chances, 1 - chances]))
    labels = abstract(mdp, scheme).labels
    assert max(np.ptp(chances[labels[:30] == block]) for block in labels[:30]) <= 2e-9
    assert check(mdp, labels, scheme)


def test_the_chance_of_ending_tells_states_apart():
    mdp = MDP(np.diag([0.5, 0.75])[:, None], [[1], [1]], 0.9, ends=[[0.5], [0.25]])
    assert abstract(mdp, "model").n_states == abstract(mdp, "homomorphism").n_states == 2
    assert abstract(mdp, "model", epsilon=0.49).n_states == 2
    assert abstract(mdp, "model", epsilon=0.5).n_states == 1


@pytest.mark.parametrize("n_loops", [2, 3, 12])
def test_epsilon_is_the_l1_diameter(n_loops):
    chances = np.random.default_rng(n_loops).dirichlet(np.full(n_loops, 20), 40)
    mdp, apart = towards_ends(chances), np.abs(chances[:, None] - chances).sum(axis=2)
    together = np.append(np.zeros(40, int), 1 + np.arange(n_loops))
    assert check(mdp, together, "model", apart.max())
    assert not check(mdp, together, "model", apart.max() - 1e-6)
    labels = abstract(mdp, "model", epsilon=apart.max() / 2).labels[:40]
    assert apart[labels[:, None] == labels].max() <= apart.max() / 2 + 1e-8
    assert labels.max() < 30


def test_lifting_maps_actions_back():
    legal = [[True, True, False], [False, True, True], [True, True, True]]
    phi = abstract(loops([[1, 0, 0], [0, 0, 1], [0, 1, 1]], available=legal), "homomorphism")
    lifted = phi.lift(solve(phi.mdp))
    assert phi.n_states == 1
    assert lifted.policy.tolist() == [0, 2, 1]
    assert lifted.q == pytest.approx(np.array([[2, 1, -np.inf], [-np.inf, 1, 2], [1, 2, 2]]))


@pytest.mark.compiled
def test_the_corner_grid_folds_along_its_diagonal():
    phi = abstract(models.corner_grid(30), "homomorphism")
    assert phi.n_states == 465
    assert phi.lift(precise(phi.mdp)).loss_bound < 1e-6


@pytest.mark.compiled
def test_a_long_chain_keeps_every_state():
    assert abstract(models.shuffled(models.chain(100_000)), "model").n_states == 100_000


@pytest.mark.compiled
@pytest.mark.parametrize("scheme", ["model", "q_star"])
def test_noisy_copies_go_back_to_their_originals(scheme):
    exact, rng = models.split_model(100, 50), np.random.default_rng(0)
    moves = exact.transitions.copy()
    moves.data = moves.data * rng.uniform(1, 1 + 1e-5, moves.nnz)
    moves = moves / moves.sum(axis=1)[:, None]
    mdp = MDP(moves, exact.rewards + rng.uniform(-1e-5, 1e-5, exact.rewards.shape), 0.9)
    phi = abstract(mdp, scheme, epsilon=1e-3)
    assert abstract(mdp, scheme).n_states == 5000
    assert blocks_of(phi.labels) == blocks_of(abstract(exact, "model").labels)
    assert phi.lift(solve(phi.mdp)).loss_bound < 1e-3


@pytest.mark.parametrize("seed", range(8))
def test_states_that_end_up_alone_keep_their_own_actions(seed):
    successors = np.random.default_rng(seed).integers(8, size=(8, 3))
    mdp = deterministic(successors, np.outer(np.arange(8) == 0, np.ones(3)), 0.5)
    phi = abstract(mdp, "homomorphism")
    assert phi.lift(precise(phi.mdp)).q == pytest.approx(precise(mdp).q)
