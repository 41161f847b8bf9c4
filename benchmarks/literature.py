"""More discounted models on which the solver was developed, after problems in the literature."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from abstraction import MDP
from benchmarks.textbook import _axes, _choices, _interpolated, _model, _slippery, _tauchen


def _multilinear(point: list[Any], size: int) -> tuple[Any, Any]:
    """The grid points round each point of the unit cube, in any dimension, and their weights."""
    corners, weights = 0, 1.0
    for axis, upper in zip(point, np.indices([2] * len(point)).reshape(len(point), -1), strict=True):
        place = np.clip(axis, 0, 1) * (size - 1)
        below = np.minimum(place.astype(int), size - 2)
        corners, weights = corners * size + below + upper, weights * np.abs(1 - upper - (place - below))
    return corners, weights


def cart_pole(size: int = 17, discount: float = 0.99) -> MDP:
    """Push a cart left or right, for 1 a step until its pole falls or the track ends (Barto, Sutton and Anderson)."""
    bounds = np.array([2.4, 3, 0.21, 3])[:, None, None, None]
    place, speed, angle, spin = bounds * (2 * _axes(*[size] * 4) / (size - 1) - 1)
    push = (_choices([-10, 10]) + 0.05 * spin**2 * np.sin(angle)) / 1.1
    turn = (9.8 * np.sin(angle) - push * np.cos(angle)) / (2 / 3 - 0.05 * np.cos(angle) ** 2 / 1.1)
    speed, spin = speed + 0.02 * (push - 0.05 * turn * np.cos(angle) / 1.1), spin + 0.02 * turn
    after = np.array([place + 0.02 * speed, speed, angle + 0.02 * spin, spin]) / bounds
    corners, weights = _multilinear(list((after + 1) / 2), size)
    return _model(np.where((abs(after[::2]) > 1).any(axis=0), -1, corners), weights, 1.0, discount)


def dubins_car(size: int = 51, discount: float = 0.995) -> MDP:
    """Steer a car of fixed speed round an obstacle to a target, without a crash (Dubins; LaValle)."""
    x, y, heading = _axes(size, size, size) / (size - 1)
    heading = (heading + _choices([-0.02, 0, 0.02])) % 1
    x, y = x + 0.015 * np.cos(2 * np.pi * heading), y + 0.015 * np.sin(2 * np.pi * heading)
    arrived = np.hypot(x - 0.8, y - 0.7) < 0.05
    crashed = (np.hypot(x - 0.5, y - 0.5) < 0.15) | (np.maximum(abs(x - 0.5), abs(y - 0.5)) > 0.5)
    corners, weights = _multilinear([x, y, heading], size)
    return _model(np.where(arrived | crashed, -1, corners), weights, -(1.0 + 200 * crashed)[..., 0], discount)


def routing(capacity: int = 40, discount: float = 0.999) -> MDP:
    """Send each arrival to one of three queues of unequal speed; a full queue loses it (Hajek; Bertsekas)."""
    lengths, queue = _axes(*[capacity] * 3), np.arange(3)[:, None, None, None]
    change = (queue == _choices(range(3))) * [1, 0, 0, 0] - (queue + 1 == np.arange(4))  # An arrival, or a departure.
    after = np.ravel_multi_index(tuple(lengths + change), [capacity] * 3, mode="clip")
    costs = lengths.sum(axis=0)[..., 0] + 0.46 * 500 * (lengths == capacity - 1)[..., 0, 0].T
    return _model(after, [0.46, 0.27, 0.18, 0.09], -costs / 10, discount)


def investment(n_outputs: int = 100, n_shocks: int = 25, discount: float = 0.96) -> MDP:
    """A monopolist with Markov demand pays a quadratic cost to change its capacity (Sargent and Stachurski)."""
    (now, shock), later = _axes(n_outputs, n_shocks), _choices(range(n_outputs))
    (levels, chain), output = _tauchen(n_shocks, 0.9, 1), np.linspace(0, 20, n_outputs)
    profit = (9 - output[now] + levels[shock]) * output[now] - 25 * (output[later] - output[now]) ** 2
    return _model(later * n_shocks + np.arange(n_shocks), chain[shock[..., 0]], profit[..., 0], discount)


def car_replacement(n_weeks: int = 1040, discount: float = 0.999) -> MDP:
    """Each week keep a car that may break down for good, or trade it for one of any age in months (Howard)."""
    (age,), bought = _axes(n_weeks), _choices(range(-4, n_weeks - 1, 4))
    driven, trading = np.where(bought < 0, age, bought), bought >= 0
    price, trade_in = 150 + 1850 * np.exp(-driven / 150), 80 + 1520 * np.exp(-age / 150)
    costs, failure = 4 + driven / 60 + trading * (price - trade_in), 0.03 * (driven / n_weeks) ** 2
    after, legal = np.minimum(driven + np.array([1, n_weeks]), n_weeks - 1), trading | (age < n_weeks - 1)
    return _model(after, np.dstack([1 - failure, failure]), -costs[..., 0], discount, legal[..., 0])


def cash_balance(size: int = 1200, discount: float = 0.9998) -> MDP:
    """Each day let cash drift, forgoing interest or overdrawn, or pay a fee to reset it (Miller and Orr)."""
    (cash,), target, flow = _axes(size), _choices(range(-10, size, 10)), np.arange(-25, 26)
    reset, probabilities = np.where(target < 0, cash, target), stats.betabinom.pmf(flow + 25, 50, 4, 4)
    balance = reset - size // 4
    costs = 0.002 * np.maximum(balance, -10 * balance) + (target >= 0) * (50 + 0.01 * abs(reset - cash))
    return _model(np.clip(reset + flow, 0, size - 1), probabilities, -costs[..., 0], discount)


def reservoir(capacity: int = 400, n_releases: int = 100, discount: float = 0.995) -> MDP:
    """Release water to farmers each month, or keep it for recreation, under seasonal rain (Miranda and Fackler)."""
    (month, level), release = _axes(12, capacity), _choices(range(n_releases))
    season, (shocks, weights) = np.cos(np.pi * month / 6), np.polynomial.hermite_e.hermegauss(7)
    rain = np.rint((35 + 25 * season) * np.exp(0.4 * shocks)).astype(int)
    after = (month + 1) % 12 * capacity + np.clip(level - release + rain, 0, capacity - 1)
    benefit = (1 - 0.5 * season) * np.sqrt(release) + 0.5 * np.log1p(np.maximum(level - release, 0))
    return _model(after, weights / weights.sum(), benefit[..., 0], discount, (release <= level)[..., 0])


def two_species(size: int = 60, n_efforts: int = 12, discount: float = 0.95) -> MDP:
    """Fish both a prey and its predator, in good years and bad (Clark)."""
    prey, predator = _axes(size, size) / (size - 1)
    one, two = map(_choices, np.indices([n_efforts] * 2).reshape(2, -1) * 0.55 / (n_efforts - 1))
    profit = np.sqrt(one * prey) + 1.5 * np.sqrt(two * predator) - 0.2 * (one + two)
    prey, predator = prey * (1 - one), predator * (1 - two)
    growth = 0.8 * (1 - prey) - 0.5 * predator, 0.8 * prey - 0.1 - 0.3 * predator
    years = [_interpolated(prey * np.exp(growth[0] + z), predator * np.exp(growth[1]), size) for z in (-0.15, 0, 0.15)]
    corners, weights = map(np.dstack, zip(*years, strict=True))
    return _model(corners, weights * np.repeat([0.25, 0.5, 0.25], 4), profit[..., 0], discount)


def american_put(n_steps: int = 500, rate: float = 0.05, volatility: float = 0.2) -> MDP:
    """Hold or exercise a one-year put, struck at the money, on a trinomial lattice (Boyle; Hull)."""
    (node,) = _axes((n_steps + 1) ** 2)
    step, jump = np.sqrt(node).astype(int), volatility * np.sqrt(3 / n_steps)
    price, drift = 100 * np.exp(jump * (node - step * (step + 1))), (rate - volatility**2 / 2) / (2 * jump * n_steps)
    after = np.where(_choices([True, False]) & (step < n_steps), node + 2 * step + np.array([1, 2, 3]), -1)
    payoff = np.maximum(100 - price[..., 0], 0) * [0, 1]
    return _model(after, [1 / 6 - drift, 2 / 3, 1 / 6 + drift], payoff, np.exp(-rate / n_steps))


def execution(n_periods: int = 39, n_lots: int = 101, n_signals: int = 9, discount: float = 0.9999) -> MDP:
    """Sell a block of shares by the close, given their price impact and a Markov signal (Bertsimas and Lo)."""
    (period, lots, signal), sold = _axes(n_periods, n_lots, n_signals), _choices(range(21))
    (levels, chain), closing, left = _tauchen(n_signals, 0.7, 0.05), period == n_periods - 1, lots - sold
    after = np.where(closing, -1, ((period + 1) * n_lots + left) * n_signals + np.arange(n_signals))
    gain = levels[signal] * left - 0.1 * (sold**2 + closing * left**2)
    return _model(after, chain[signal[..., 0]], gain[..., 0], discount, (left >= 0)[..., 0])


def windy_grid(width: int = 200, height: int = 140, discount: float = 0.99) -> MDP:
    """Cross a gusty wind by king's moves, which veer four times in ten, at 1 a step (Sutton and Barto)."""
    (x, y), veer, gust = _axes(width, height), np.repeat([-1, 0, 1], 3), np.tile([-1, 0, 1], 3)
    heading, wind = (_choices(range(8)) + veer) * np.pi / 4, np.array([0, 0, 0, 1, 1, 1, 2, 2, 1, 0])[10 * x // width]
    x = np.clip(x + np.rint(np.cos(heading)).astype(int), 0, width - 1)
    y = np.clip(y + np.rint(np.sin(heading)).astype(int) + wind + gust * (wind > 0), 0, height - 1)
    arrived = (40 * x // width == 30) & (28 * y // height == 14)
    return _model(np.where(arrived, -1, x * height + y), np.repeat([0.2, 0.6, 0.2], 3) / 3, -1.0, discount)


def flag_maze(n_rooms: int = 6, n_flags: int = 4, discount: float = 0.995) -> MDP:
    """Gather flags in slippery rooms, and be paid for each at the exit (Dearden, Friedman and Russell)."""
    rng, size = np.random.default_rng(0), 10 * n_rooms - 1
    floor = (np.indices((size, size)) % 10 < 9).all(axis=0)
    for side in floor, floor.T:
        for wall, room in np.ndindex(n_rooms - 1, n_rooms):
            side[10 * wall + 9, 10 * room + rng.integers(9)] = True
    cells, moved, probabilities = _slippery(floor, [0.6, 0.2, 0.2, 0])
    flag = np.zeros(len(cells), int)
    flag[rng.choice(len(cells) - 1, n_flags, replace=False)] = 2 ** np.arange(n_flags)
    held, cell = _axes(2**n_flags, len(cells))
    moved = moved[cell.ravel()]
    held, out = held | flag[moved], moved == len(cells) - 1
    rewards = out * sum(held >> bit & 1 for bit in range(n_flags)) @ probabilities
    return _model(np.where(out, -1, held * len(cells) + moved), probabilities, rewards, discount)


def taxicab(n_zones: int = 1200, discount: float = 0.98) -> MDP:
    """Cruise, wait at a stand or take a radio call, for a fare that may go to any zone of the city (Howard)."""
    rng = np.random.default_rng(0)
    place, pull = rng.normal(0, 5, n_zones) + 1j * rng.normal(0, 5, n_zones), rng.lognormal(size=n_zones)
    distance = abs(place[:, None, None] - place)
    trips = pull * np.exp(-distance / _choices([1.5, 3, 6]))
    trips /= trips.sum(axis=2, keepdims=True)
    waiting = rng.gamma(4, [0.5, 0.9, 1.4], (n_zones, 3))
    return _model(np.arange(n_zones), trips, (trips * (3 + distance)).sum(axis=2) - waiting, discount)


def hanoi(n_discs: int = 11, discount: float = 0.999) -> MDP:
    """Move a disc from one peg to another. Only the move that completes the tower pays (Lucas)."""
    pegs = _axes(*[3] * n_discs)[::-1, :, 0]  # The smallest disc comes first.
    top = np.where(pegs == np.arange(3), np.arange(n_discs)[:, None, None], n_discs).min(axis=0)
    source, target = np.nonzero(1 - np.eye(3))
    after = np.arange(3**n_discs)[:, None] + (target - source) * 3 ** top[:, source]
    done = after == 3**n_discs - 1
    return _model(np.where(done, -1, after)[..., None], 1.0, done, discount, top[:, source] < top[:, target])


DEVELOPMENT: dict[str, Callable[[], MDP]] = {
    "cart-pole": cart_pole,
    "Dubins car": dubins_car,
    "routing": routing,
    "investment": investment,
    "car replacement": car_replacement,
    "cash balance": cash_balance,
    "reservoir": reservoir,
    "two species": two_species,
    "American put": american_put,
    "execution": execution,
    "windy grid": windy_grid,
    "flag maze": flag_maze,
    "taxicab": taxicab,
    "Hanoi": hanoi,
}
