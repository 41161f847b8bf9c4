"""The values of one policy, from its linear equations (I − γP)V = R.

Plain sweeps do where the chain mixes fast. Otherwise Gauss-Seidel, or refinement by incomplete LU factors, is sped up
by Anderson's method (Walker and Ni, Anderson acceleration for fixed-point iterations, 2011), a form of GMRES.
"""

from collections.abc import Callable
from itertools import count

import numpy as np

from abstraction.planning.methods.elimination import factored, is_banded
from abstraction.planning.methods.gauss_seidel import symmetric_sweep
from abstraction.planning.methods.sweep import extrapolated, largest, policy_sweep
from abstraction.planning.methods.table import TINY, Table
from abstraction.runtime import Floats, add_work, report

DENSE_STATES = 100  # Up to this many states, solving a policy's equations outright costs less than sweeping.
_LEAST_EFFORT, _MOST_EFFORT = 32, 1024  # The multiplications an entry that incomplete LU may spend.
WIDE = 8  # Rows with more entries than this are dear to factor, so sweeps get more time.

_Step = Callable[[Floats], tuple[Floats, Floats, float]]  # From x to the next x, their difference, and the error.


def policy_sweeps(chain: Table, v: Floats, target: float, least: int = 4, ahead: int = 30) -> tuple[Floats, bool]:
    """Returns `v` after sweeps of a chain, and whether the span of its residuals came within `target`.

    After the `least` number, it gives up unless `ahead` more would do at the rate of the last three.
    """
    spans = [np.inf]
    while spans[-1] > target and (len(spans) <= least or spans[-1] * (spans[-1] / spans[-4]) ** (ahead / 3) < target):
        v, low, high = policy_sweep(chain, v)
        spans.append(high - low)
    return extrapolated(chain, v, low, high), spans[-1] <= target


def policy_values(chain: Table, v: Floats, target: float) -> Floats:
    """Returns the values of a chain with residuals within `target` or round-off, or else the best found from `v`.

    At discount 1 the chain must be sure to end.
    """
    if len(v) <= DENSE_STATES:
        return _dense_values(chain, v)
    v, effort = approached(chain, v, target, 0)
    while 0 < effort <= _MOST_EFFORT:
        v, effort = approached(chain, v, target, effort)
    return v


def approached(chain: Table, v: Floats, target: float, effort: int) -> tuple[Floats, int]:
    """Iterate from `v` until that stalls, by LU factors made with this `effort` or, if it is 0, by Gauss-Seidel.

    Returns the best values, and the effort to try next, which is 0 if they meet `target` or round-off.
    """
    is_narrow = chain.width == 1 or (chain.width <= WIDE // 2 and is_banded(chain))  # Quicker to factor than to sweep.
    effort = min(max(effort, _LEAST_EFFORT * is_narrow), _MOST_EFFORT)
    residual = policy_sweep(chain, v)[0] - v
    size, target = largest(residual), max(target, chain.noise(largest(v)))
    if size <= target:
        return v, 0
    # The correction is found in units of the residual, so that no product overflows or vanishes.
    chain, share = chain.paying(residual / size), target / size

    def refined(x: Floats) -> tuple[Floats, Floats, float]:
        if (error := largest(left := policy_sweep(chain, x)[0] - x)) <= max(share, chain.noise(largest(x))):
            return x + left, left, 0.0  # Solving for round-off would amplify it.
        return x + (change := solve(left)), change, error

    if effort:
        solve = factored(chain, effort)
        x, error = _anderson(refined, len(v), share, min(effort // 4, 16), effort // 2)
    else:  # If the chain seldom ends, a constant error is the slowest to fade. But an exact 0 must stay one.
        slow = None if chain.has_exits else (v != 0).astype(float)
        x, error = _anderson(symmetric_sweep(chain), len(v), share, 3, 16 if chain.width > WIDE else 6, slow)
    is_finite = largest(x) < np.inf  # At discount 1, a policy may end too rarely for float64.
    is_met = is_finite and error <= max(share, chain.noise(largest(x)))
    return v + size * x if is_finite else v, 0 if is_met else max(2 * effort, _LEAST_EFFORT)


@np.errstate(all="ignore")
def _anderson(
    step: _Step, size: int, target: float, memory: int, patience: int, slow: Floats | None = None
) -> tuple[Floats, float]:
    """Returns the best x and its error, once that is within `target` or a digit takes over `patience` steps.

    Each step starts from the mix of the last `memory` whose change is least. A `slow` direction stays in the mix.
    """
    fixed = int(slow is not None)
    (moves, turns), products = np.empty((2, fixed + memory, size)), np.zeros((fixed + memory,) * 2)
    best, change, error = step(np.zeros(size))
    x, after, least = best if slow is None else slow, best, [error]
    for steps in count():
        back = max(patience, steps // 2)  # A long run is judged by its latter half, so that one pause does not end it.
        if least[-1] <= target or (steps >= patience and not least[-1] < least[-1 - back] * 0.1 ** (back / patience)):
            break
        report("Solving")
        before, earlier, (after, change, error) = after, change, step(x)
        best, slot = after if error < least[-1] else best, steps and fixed + (steps - fixed) % memory
        least.append(min(least[-1], error))
        if error > target:
            kept = min(steps + 1, len(moves))
            np.subtract(after, before, out=moves[slot])
            np.subtract(change, earlier, out=turns[slot])
            products[slot, :kept] = products[:kept, slot] = turns[:kept] @ turns[slot]
            products[slot, slot] += 1e-12 * products[slot, slot] + TINY  # So that the least squares have one answer.
            x = after - np.linalg.solve(products[:kept, :kept], turns[:kept] @ change) @ moves[:kept]
    return best, least[-1]


def _dense_values(chain: Table, otherwise: Floats) -> Floats:
    starts, successors, probabilities, rewards = chain[1:5]
    matrix, states = np.eye(len(rewards)), np.arange(len(rewards)).repeat(starts[1:] - starts[:-1])
    np.subtract.at(matrix, (states, successors), chain.discount * probabilities)
    add_work(len(rewards))
    try:
        return np.asarray(np.linalg.solve(matrix, rewards), np.float64)
    except np.linalg.LinAlgError:  # At discount 1, the policy ends too rarely for float64.
        return otherwise
