"""Every scheme and every check, against the definitions applied by brute force."""

from itertools import pairwise

import numpy as np
import pytest

from abstraction import FIVE_CLASSES, abstract, check, precise, true_loss
from tests.abstraction.schemes.oracle import Oracle, blocks_of, partitions, refines, tied_model

EXACT = (*FIVE_CLASSES, "homomorphism")
APPROXIMATE = ("model", "q_star", "a_star", "pi_star")


def seeds(count):
    return [pytest.param(seed, marks=[pytest.mark.compiled] * (seed >= 4)) for seed in range(count)]


@pytest.mark.parametrize("seed", seeds(48))
def test_each_scheme_finds_the_coarsest_partition(seed):
    mdp = tied_model(seed, n_actions=2 + (seed % 5 == 4))
    oracle = Oracle(mdp)
    found = {scheme: abstract(mdp, scheme) for scheme in EXACT}
    for scheme, phi in found.items():
        assert blocks_of(phi.labels) == blocks_of(oracle.coarsest(scheme)), scheme
        assert phi.status == "ok"
        lifted = phi.lift(precise(phi.mdp))
        loss = true_loss(mdp, lifted)[0]
        assert loss <= lifted.loss_bound + 1e-9
        assert scheme == "pi_star" or lifted.loss_bound < 1e-8
    for finer, coarser in pairwise(FIVE_CLASSES):
        assert refines(found[finer].labels, found[coarser].labels)


@pytest.mark.parametrize("seed", seeds(16))
def test_under_a_horizon_the_classes_hold_at_every_stage(seed):
    mdp = tied_model(seed, discount=1, horizon=3)
    oracle = Oracle(mdp)
    for scheme in ("q_star", "a_star", "pi_star", "homomorphism"):
        phi = abstract(mdp, scheme)
        assert blocks_of(phi.labels) == blocks_of(oracle.coarsest(scheme)), scheme
        assert scheme == "pi_star" or true_loss(mdp, phi.lift(precise(phi.mdp)))[0] < 1e-9


@pytest.mark.parametrize("seed", seeds(16))
def test_check_agrees_on_every_partition(seed):
    mdp = tied_model(seed, n_states=4, horizon=3 if seed % 5 == 2 else None)
    oracle, best = Oracle(mdp), precise(mdp)
    cases = [(scheme, 0) for scheme in EXACT if not (scheme == "q_pi" and mdp.horizon)]
    cases += [(scheme, epsilon) for scheme in APPROXIMATE for epsilon in (0.3, 1)]
    for labels in partitions(4):
        for scheme, epsilon in cases:
            verdict = check(mdp, labels, scheme, epsilon, solution=best)
            assert bool(verdict) == oracle.holds(labels, scheme, epsilon), (labels, scheme, epsilon)
            assert verdict or len(set(labels[list(verdict.states)])) == 1


@pytest.mark.parametrize("seed", seeds(24))
def test_approximate_partitions_meet_their_condition_and_their_bound(seed):
    mdp = tied_model(seed, n_states=6, horizon=3 if seed % 5 == 2 else None)
    rng = np.random.default_rng(seed)
    mdp = mdp.replace(rewards=mdp.rewards + rng.uniform(0, 0.1, mdp.rewards.shape))
    oracle, best = Oracle(mdp), precise(mdp)
    for scheme in APPROXIMATE:
        for epsilon in (0.05, 0.2, 1.1):
            phi = abstract(mdp, scheme, epsilon=epsilon, weights=rng.random(6), solution=best)
            assert oracle.holds(phi.labels, scheme, epsilon), (scheme, epsilon)
            if scheme != "pi_star":
                assert true_loss(mdp, phi.lift(precise(phi.mdp)), best)[0] <= phi.epsilon_bound


@pytest.mark.compiled
def test_the_models_tell_the_schemes_apart():
    """Otherwise the tests above could pass on partitions that are all the same."""
    sizes = {tuple(abstract(tied_model(seed), scheme).n_states for seed in range(48)) for scheme in EXACT}
    assert len(sizes) == len(EXACT)
