"""How often the search refutes a bound that is only just false, against the same search without a margin to steer by.

The first bound is false outright. The other five are theorems divided by 1.2, so none is false by more than that. The
search's constants were chosen on these bounds, with other seeds than these.
"""

from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
from hypothesis import strategies as st

from benchmarks.harness import Row, main, verify
from mdp_transfer.theory import Claim, at_most, conjecture, oracles, require, strategies

SEEDS = range(9001, 9011)
EXAMPLES = 5000


def _loss(mdp, q):
    """What the policy that is greedy for `q` loses at the worst state."""
    policy = q.round(9).argmax(axis=1)
    return (_best(mdp).max(axis=1) - oracles.policy_q(mdp, policy)[0][np.arange(mdp.n_states), policy]).max()


def _best(mdp):
    return oracles.optimal_q(mdp)[0]


def _spread(mdp, labels):
    return max(np.ptp(_best(mdp)[labels == block], axis=0).max() for block in set(labels))


def aggregation(mdp, labels):
    """Planning through blocks whose Q* agree within ε loses at most 2ε/(1 − γ). A second 1/(1 − γ) makes it true."""
    return _loss(mdp, _best(oracles.averaged(mdp, labels))[labels]), 2 * _spread(mdp, labels) / (1 - mdp.discount)


def bellman_residual(mdp, v):
    """The greedy policy of any V loses at most 2γ‖TV − V‖/(1 − γ)."""
    q = oracles.backup(mdp, v)
    return _loss(mdp, q), 2 * mdp.discount * np.abs(q.max(axis=1) - v).max() / (1 - mdp.discount)


def value_error(mdp, v):
    """The greedy policy of any V loses at most 2γ‖V* − V‖/(1 − γ)."""
    error = np.abs(_best(mdp).max(axis=1) - v).max()
    return _loss(mdp, oracles.backup(mdp, v)), 2 * mdp.discount * error / (1 - mdp.discount)


def reward_error(mdp, noise):
    """Planning with rewards that are off by ε loses at most 2ε/(1 − γ)."""
    wrong = mdp.replace(rewards=mdp.rewards + noise)
    return _loss(mdp, _best(wrong)), 2 * np.abs(noise).max() / (1 - mdp.discount)


def short_sight(mdp):
    """Planning at half the discount, β, loses at most (γ − β)·span(R)/((1 − γ)(1 − β))."""
    full, half = mdp.discount, mdp.discount / 2
    return _loss(mdp, _best(mdp.replace(discount=half))), (full - half) * np.ptp(mdp.rewards) / (1 - full) / (1 - half)


def aggregated_values(mdp, labels):
    """Averaging blocks of at most k states whose Q* agree within ε moves Q* by at most (1 − 1/k)·ε/(1 − γ)."""
    error = np.abs(_best(oracles.averaged(mdp, labels))[labels] - _best(mdp)).max()
    return error, (1 - 1 / np.bincount(labels).max()) * _spread(mdp, labels) / (1 - mdp.discount)


def _noise(mdp):
    return st.tuples(*[st.tuples(*[st.integers(-2, 2)] * mdp.n_actions)] * mdp.n_states).map(np.array)


GIVEN = {
    aggregation: {"mdp": strategies.mdps(), "labels": strategies.partitions},
    bellman_residual: {"mdp": strategies.mdps(), "v": strategies.values},
    value_error: {"mdp": strategies.mdps(), "v": strategies.values},
    reward_error: {"mdp": strategies.mdps(), "noise": _noise},
    short_sight: {"mdp": strategies.mdps()},
    aggregated_values: {"mdp": strategies.mdps(), "labels": strategies.partitions},
}


def stated(sides: Callable, true: bool = False, steered: bool = True) -> Claim:
    """The claim that the first of `sides` is at most the second, in its false form or its true one."""

    def check(**example):
        value, bound = sides(**example)
        if sides is aggregation:
            bound /= 1 - example["mdp"].discount if true else 1
        elif not true:
            bound /= 1.2
        return at_most(value, bound) if steered else require(value <= bound + oracles.SLACK, "the bound is broken")

    return conjecture(**GIVEN[sides])(check)


def rows() -> Iterator[Row]:
    for sides in GIVEN:
        for job, steered, seeds in (("steered", True, SEEDS), ("blind", False, SEEDS[:3])):
            found = [stated(sides, steered=steered).test(EXAMPLES, seed, shrinks=0) for seed in seeds]
            counts = [outcome.examples for outcome in found if outcome.result == "refuted"]
            note = f"after a median of {median(counts):,.0f} examples" if counts else ""
            yield Row(
                job, sides.__name__, len(counts), f"seeds of {len(seeds)}", at_least=9 if steered else None, note=note
            )
        outcome = stated(sides, true=True).test(EXAMPLES, SEEDS[0])
        verify(bool(outcome), f"the true form of {sides.__name__} failed: {outcome}")
        yield Row("true form", sides.__name__, outcome.ratio, "of the bound", at_most=1)


if __name__ == "__main__":
    main(rows)
