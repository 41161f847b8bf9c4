import numpy as np
import pytest

import domains
import softhom
from abstraction import InputError, solve
from benchmarks.models import counter

LOW = np.arange(32) % 8


@pytest.mark.parametrize(
    "outputs", [(["bit0", "bit1", "bit2"],), (1e6 * LOW, 1e6 * np.arange(8)), (LOW == 3, np.arange(8) == 3)]
)
def test_one_map_lifts_20_rewards_exactly(outputs):
    target, source = (domains.load(f"counter:bits={bits}", discount=0.8) for bits in (5, 3))
    shared = softhom.reusable(target, source, *outputs)
    for rewards in np.random.default_rng(0).normal(size=(20, 8, 2)):
        lifted = shared.lift(rewards)
        assert np.allclose(lifted.q, solve(target.replace(rewards=rewards[LOW])).q, atol=1e-5)
        assert lifted.loss_bound < 1e-4


def test_the_bound_notices_rewards_that_the_map_cannot_carry():
    shared = softhom.reusable(counter(5), counter(3), LOW, np.arange(8))
    lifted = shared.lift(np.arange(8) == 0, np.arange(32) == 0)
    assert 0.1 < (solve(lifted.target).v - lifted.evaluation.v).max() <= lifted.loss_bound


@pytest.mark.parametrize("outputs", [(["bit4"],), (LOW,), (LOW, np.arange(7)), (LOW, np.eye(8)), ([],)])
def test_bad_outputs(outputs):
    with pytest.raises(InputError):
        softhom.reusable(domains.load("counter:bits=5"), domains.load("counter:bits=3"), *outputs)
