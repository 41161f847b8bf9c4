"""Discounted models from the textbooks, of the kinds that users bring.

The solver was developed on these, and on those in `literature`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from abstraction import MDP
from benchmarks import models
from benchmarks.building import coordinates, from_outcomes, interpolated, per_action, slippery_moves, tauchen, truncated


def mountain_car(size: int = 200, discount: float = 0.99) -> MDP:
    """An underpowered car pays 1 a step until it is up the hill."""
    x, y = coordinates(size, size) / (size - 1)
    position = -1.2 + 1.8 * x
    speed = np.clip(0.14 * y - 0.07 + 0.001 * per_action([-1, 0, 1]) - 0.0025 * np.cos(3 * position), -0.07, 0.07)
    position = position + speed
    speed = np.where(position <= -1.2, 0, speed)
    corners, weights = interpolated([(position + 1.2) / 1.8, (speed + 0.07) / 0.14], size)
    return from_outcomes(np.where(position >= 0.5, -1, corners), weights, -1.0, discount)


def double_integrator(size: int = 151, discount: float = 0.999) -> MDP:
    """Bring a mass to rest at the origin, at a quadratic cost."""
    (position, speed), force = 4 * coordinates(size, size) / (size - 1) - 2, per_action(np.linspace(-1, 1, 7))
    corners, weights = interpolated([(position + 0.05 * speed + 2) / 4, (speed + 0.05 * force + 2) / 4], size)
    return from_outcomes(corners, weights, -0.05 * (position**2 + speed**2 + force**2)[..., 0], discount)


def pendulum(size: int = 150, discount: float = 0.995) -> MDP:
    """Swing a pendulum up with a weak motor, and balance it."""
    (x, y), torque = coordinates(size, size) / (size - 1), per_action(np.linspace(-2, 2, 5))
    angle, speed = np.pi * (2 * x - 1), 16 * y - 8
    faster = np.clip(speed + 0.05 * (15 * np.sin(angle) + 3 * torque), -8, 8)
    corners, weights = interpolated([(x + 0.05 * faster / (2 * np.pi)) % 1, (faster + 8) / 16], size)
    return from_outcomes(corners, weights, -(angle**2 + 0.1 * speed**2 + 0.001 * torque**2)[..., 0], discount)


def service_rate(capacity: int = 20_000, discount: float = 0.999) -> MDP:
    """Choose how fast to serve a single queue."""
    (length,), rate = coordinates(capacity), per_action(np.linspace(0.1, 0.6, 6))
    probabilities = np.concatenate([0.35 + 0 * rate, rate, 0.65 - rate], axis=2)
    costs = 0.01 * length + 5 * rate**2
    return from_outcomes(
        np.clip(length + np.array([1, -1, 0]), 0, capacity - 1), probabilities, -costs[..., 0], discount
    )


def two_classes(capacity: int = 150, discount: float = 0.995) -> MDP:
    """One server chooses which of two queues to serve."""
    one, two = coordinates(capacity, capacity)
    after = (
        np.clip(one + np.array([1, 0, -1, 0, 0]), 0, capacity - 1),
        np.clip(two + np.array([0, 1, 0, -1, 0]), 0, capacity - 1),
    )
    probabilities = [[0.2, 0.2, 0.6, 0, 0], [0.2, 0.2, 0, 0.4, 0.2]]
    return from_outcomes(after[0] * capacity + after[1], probabilities, -(one + 2 * two)[..., 0] / 10, discount)


def tandem_queue(capacity: int = 120, discount: float = 0.998) -> MDP:
    """Two stations in a row, each of which works slowly or, at a cost, fast."""
    one, two = coordinates(capacity, capacity)
    moved = (one > 0) & (two < capacity - 1)
    after = np.minimum(one + np.array([1, 0, 0, 0]), capacity - 1) - moved * [0, 1, 0, 0]
    after = after * capacity + np.maximum(two - [0, 0, 1, 0], 0) + moved * [0, 1, 0, 0]
    first, second = per_action([0.15, 0.15, 0.35, 0.35]), per_action([0.15, 0.35, 0.15, 0.35])
    probabilities = np.concatenate([0.25 + 0 * first, first, second, 0.75 - first - second], axis=2)
    return from_outcomes(after, probabilities, -(0.1 * one + 0.2 * two + 10 * (first + second))[..., 0], discount)


def savings(n_assets: int = 300, n_incomes: int = 7, discount: float = 0.97) -> MDP:
    """A household with a Markov income chooses next year's assets."""
    (held, income), kept = coordinates(n_assets, n_incomes), per_action(range(n_assets))
    levels, chain = tauchen(n_incomes, 0.9, 0.1)
    spent = ((1.025 * held - kept) * 20 / n_assets + np.exp(levels[income]))[..., 0]
    utility = np.log(np.maximum(spent, 1e-9))
    return from_outcomes(
        kept * n_incomes + np.arange(n_incomes), chain[income[..., 0]], utility, discount, spent > 1e-9
    )


def growth(size: int = 1500, discount: float = 0.98) -> MDP:
    """Deterministic optimal growth: choose next year's capital."""
    capital = np.linspace(0.1, 10, size)
    spent = (capital**0.33 + 0.95 * capital)[:, None] - capital
    return from_outcomes(per_action(range(size)), 1.0, np.log(np.maximum(spent, 1e-9)), discount, spent > 1e-9)


def car_rental(most: int = 25, discount: float = 0.9) -> MDP:
    """Jack moves up to five cars a night between two lots."""
    cars, size = np.arange(most + 1), most + 1

    def lot(requests: float, returns: float) -> tuple[Any, Any]:
        left, back = np.zeros((2, size, size))
        for count in cars:
            left[count, count::-1] = truncated(stats.poisson(requests), count + 1)
            back[count, count:] = truncated(stats.poisson(returns), size - count)
        return left @ back, 10 * (cars - left @ cars)

    (one, two), moved = coordinates(size, size)[..., 0], np.arange(-5, 6)
    legal, one, two = (moved <= one) & (-moved <= two), np.clip(one - moved, 0, most), np.clip(two + moved, 0, most)
    (first, first_pay), (second, second_pay) = lot(3, 3), lot(4, 2)
    probabilities = (first[one][..., None] * second[two][..., None, :]).reshape(*legal.shape, -1)
    return from_outcomes(
        np.arange(size**2), probabilities, first_pay[one] + second_pay[two] - 2 * abs(moved), discount, legal
    )


def perishable_stock(most: int = 11, discount: float = 0.99) -> MDP:
    """Stock keeps for four days, and the oldest is sold first."""
    ages, order, demand = coordinates(*[most] * 4), per_action(range(most)), np.arange(16)
    probabilities = truncated(stats.poisson(5), 16)
    left = np.clip(ages.cumsum(axis=0) - demand, 0, ages)
    after = ((left[1] * most + left[2]) * most + left[3]) * most + order
    costs = 3 * order + 7 * left[0] + left[1:].sum(axis=0) + 5 * np.maximum(demand - ages.sum(axis=0), 0)
    return from_outcomes(after, probabilities, -costs @ probabilities, discount)


def engine_replacement(size: int = 10_000, discount: float = 0.9999) -> MDP:
    """Rust's bus engine: keep it at a cost that grows with the mileage, or replace it."""
    (mileage,) = coordinates(size)
    mileage = mileage * per_action([1, 0])
    costs = 2 * mileage[..., 0] / size + [0, 100]
    return from_outcomes(np.minimum(mileage + np.arange(4), size - 1), [0.1, 0.4, 0.4, 0.1], -costs, discount)


def inventory(capacity: int = 1600, n_orders: int = 100, discount: float = 0.995) -> MDP:
    """One product with a fixed cost of ordering, a holding cost and lost sales."""
    (stock,), order, probabilities = coordinates(capacity), per_action(range(n_orders)), truncated(stats.poisson(6), 20)
    left = np.maximum(stock + order - np.arange(20), 0)
    profit = 4 * (stock + order - left) - 0.02 * left - 2 * order - 20 * (order > 0)
    return from_outcomes(left, probabilities, profit @ probabilities, discount, (stock + order < capacity)[..., 0])


def forest(n_ages: int = 100_000, discount: float = 0.995) -> MDP:
    """Wait for a forest to grow, at the risk of fire, or cut it."""
    (age,) = coordinates(n_ages)
    after = np.minimum(age + 1, n_ages - 1) * np.array([[1, 0], [0, 0]])
    return from_outcomes(after, [0.998, 0.002], np.log1p(age[..., 0] / 50) ** 3 * [0, 1], discount)


def harvest(size: int = 1000, n_efforts: int = 200, discount: float = 0.98) -> MDP:
    """Catch a share of a stock of fish, which grows back logistically and with noise."""
    stock, share = coordinates(size)[0] / (size - 1), per_action(np.linspace(0, 0.9, n_efforts))
    left = stock * (1 - share)
    after = (left + 0.3 * left * (1 - left)) * np.exp(0.05 * np.arange(-2, 3))
    after = np.minimum(np.rint(after * (size - 1)).astype(int), size - 1)
    return from_outcomes(after, np.array([1, 4, 6, 4, 1]) / 16, np.sqrt(stock * share)[..., 0], discount)


def job_search(n_wages: int = 1000, discount: float = 0.99) -> MDP:
    """Take a Markov wage offer or wait for the next. A job may be lost."""
    levels, chain = tauchen(n_wages, 0.95, 0.1)
    stay, none = np.eye(n_wages), np.zeros_like(chain)
    working = np.hstack([0.02 * chain, 0.98 * stay])
    probabilities = np.stack([np.vstack([np.hstack([chain, none]), working]), np.vstack([working, working])], axis=1)
    rewards = np.stack([np.append(np.zeros(n_wages), levels), np.tile(levels, 2)], axis=1)
    return from_outcomes(np.arange(2 * n_wages), probabilities, rewards, discount)


def seat_pricing(n_days: int = 1000, n_seats: int = 150, discount: float = 0.999) -> MDP:
    """Set a price each day until the flight leaves."""
    (days, seats), price = coordinates(n_days, n_seats), per_action(np.linspace(0.5, 3, 8))
    sale = np.exp(-price) * (seats > 0)
    after = np.where(days > 0, (days - 1) * n_seats + np.maximum(seats - [1, 0], 0), -1)
    return from_outcomes(after, np.concatenate([sale, 1 - sale], axis=2), (price * sale)[..., 0], discount)


def mine(n_tons: int = 20_000, discount: float = 0.999) -> MDP:
    """Choose how hard to dig a mine that only runs down."""
    (ore,), effort = coordinates(n_tons), per_action(range(20))
    dug, probabilities = np.minimum(effort + np.array([0, 1, 2]), ore), np.array([0.25, 0.5, 0.25])
    return from_outcomes(
        ore - dug, probabilities, (dug - 0.05 * dug**2 - 50 * dug / (1 + ore)) @ probabilities, discount
    )


def lake(size: int = 150, discount: float = 0.999, holes: float = 0.03) -> MDP:
    """FrozenLake: a move goes sideways two times in three, a hole ends the episode, and the far corner pays 1."""
    _, after, probabilities = slippery_moves(np.ones((size, size), bool), [1 / 3, 1 / 3, 1 / 3, 0])
    final = np.random.default_rng(0).random(size**2) < holes
    final[-1] = True
    rewards = (after == size**2 - 1) @ probabilities * ~final[:, None]
    return from_outcomes(np.where(final[after] | final[:, None, None], -1, after), probabilities, rewards, discount)


def maze(size: int = 201, discount: float = 0.998) -> MDP:
    """A quarter of the cells are walls, a move slips four times in ten, and each step costs 1 until the centre."""
    floor = np.random.default_rng(0).random((size, size)) > 0.25
    cells, after, probabilities = slippery_moves(floor, [0.6, 0.15, 0.15, 0.1])
    goal = np.abs(cells - size // 2).sum(axis=1).argmin()
    return from_outcomes(np.where(after == goal, -1, after), probabilities, -1.0, discount)


def dense(size: int = 1000, n_actions: int = 10, discount: float = 0.99) -> MDP:
    """Every state can follow every other."""
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(size), (size, n_actions))
    return from_outcomes(np.arange(size), probabilities, rng.random((size, n_actions)), discount)


def rare_rewards(size: int = 100_000, discount: float = 0.99) -> MDP:
    """A random deterministic graph in which one move in a thousand pays."""
    rng = np.random.default_rng(0)
    return from_outcomes(rng.integers(size, size=(size, 4, 1)), 1.0, rng.random((size, 4)) < 0.001, discount)


def gambler(goal: int = 1500, discount: float = 0.999) -> MDP:
    """Stake any part of one's capital on a coin that wins four times in ten."""
    (capital,), stake = coordinates(goal), per_action(range(1, goal // 2 + 1))
    after, legal = capital + 1 + stake * [1, -1], (stake <= np.minimum(capital + 1, goal - capital))[..., 0]
    return from_outcomes(
        np.where(after > goal, -1, after - 1), [0.4, 0.6], 0.4 * (after[..., 0] > goal), discount, legal
    )


DEVELOPMENT: dict[str, Callable[[], MDP]] = {
    "random, γ .95": lambda: models.random_model(200_000),
    "random, γ .999": lambda: models.random_model(200_000).replace(discount=0.999),
    "500×500 grid": lambda: models.corner_grid(500),
    "300×300 grid, shuffled": lambda: models.shuffled(models.corner_grid(300)),
    "20-bit counter": lambda: models.counter(20),
    "chain": lambda: models.chain(100_000),
    "mountain car": mountain_car,
    "double integrator": double_integrator,
    "service rate": service_rate,
    "two classes of customer": two_classes,
    "savings": savings,
    "car rental": car_rental,
    "engine replacement": engine_replacement,
    "inventory": inventory,
    "harvest": harvest,
    "seat pricing": seat_pricing,
    "lake": lake,
    "rare rewards": rare_rewards,
    "pendulum": pendulum,
    "tandem queue": tandem_queue,
    "perishable stock": perishable_stock,
    "growth": growth,
    "forest": forest,
    "job search": job_search,
    "mine": mine,
    "maze": maze,
    "dense": dense,
    "gambler": gambler,
}
