"""Discounted models after the literature, four of each kind that users bring, often with constants of our own.

They were chosen without running the solver on them.
"""

from collections.abc import Callable

import numpy as np
from scipy import special, stats

from abstraction import MDP
from benchmarks.building import (
    action_pairs,
    between_points,
    coordinates,
    from_outcomes,
    gauss_hermite,
    independent,
    interpolated,
    per_action,
    random_step,
    slippery_moves,
    tauchen,
    truncated,
)


def cart_pole(size: int = 17, discount: float = 0.99) -> MDP:
    """Push a cart left or right, for 1 a step until its pole tips or the track ends (Barto, Sutton and Anderson)."""
    bounds = np.array([2.4, 3, 0.21, 3])[:, None, None, None]
    place, speed, angle, spin = bounds * (2 * coordinates(*[size] * 4) / (size - 1) - 1)
    push = (per_action([-10, 10]) + 0.05 * spin**2 * np.sin(angle)) / 1.1
    turn = (9.8 * np.sin(angle) - push * np.cos(angle)) / (2 / 3 - np.cos(angle) ** 2 / 22)
    speed, spin = speed + 0.02 * (push - turn * np.cos(angle) / 22), spin + 0.02 * turn
    later = np.array([place + 0.02 * speed, speed, angle + 0.02 * spin, spin]) / bounds
    corners, weights = interpolated(list((later + 1) / 2), size)
    return from_outcomes(np.where((abs(later[::2]) > 1).any(axis=0), -1, corners), weights, 1.0, discount)


def dubins_car(size: int = 51, discount: float = 0.995) -> MDP:
    """Steer a car of fixed speed round a pond to a gate, paying for time and far more for leaving the field."""
    x, y, heading = coordinates(size, size, size) / (size - 1)
    heading = (heading + per_action([-0.03, 0, 0.03])) % 1
    x, y = x + 0.02 * np.cos(2 * np.pi * heading), y + 0.02 * np.sin(2 * np.pi * heading)
    lost = (np.maximum(abs(x - 0.5), abs(y - 0.5)) > 0.5) | (np.hypot(x - 0.45, y - 0.5) < 0.15)
    corners, weights = interpolated([x, y, heading], size)
    after = np.where(lost | (np.hypot(x - 0.8, y - 0.7) < 0.06), -1, corners)
    return from_outcomes(after, weights, -1.0 - 200 * lost[..., 0], discount)


def lockdown(size: int = 160, discount: float = 0.999) -> MDP:
    """Each day trade output against deaths in an epidemic whose immunity wanes (after Alvarez, Argente and Lippi)."""
    (x, y), closed = coordinates(size, size) / (size - 1), per_action(np.linspace(0, 0.7, 8))
    ill = 0.4 * y**2  # The grid is finer where few are ill.
    healthy = x * (1 - ill)
    caught = 0.2 * healthy * (ill + 1e-4) * (1 - 0.6 * closed) ** 2
    costs = closed * (healthy + ill) + 7000 * (0.007 + 0.03 * ill) * ill / 18
    healthy, ill = healthy - caught + (1 - healthy - ill) / 400, ill + caught - ill / 18
    corners, weights = interpolated([healthy / (1 - ill), np.sqrt(ill / 0.4)], size)
    return from_outcomes(corners, weights, -costs[..., 0] / 10, discount)


def van_der_pol(size: int = 121, discount: float = 0.99) -> MDP:
    """Bring a noisy Van der Pol oscillator off its limit cycle with a bounded force, at a quadratic cost."""
    (place, speed), force = 6 * coordinates(size, size) / (size - 1) - 3, per_action(np.linspace(-1, 1, 9))
    (shocks, chances), drift = gauss_hermite(3), (1 - place**2) * speed - place + force
    after, probabilities = independent(
        between_points((place + 0.05 * speed + 3) / 6, size),
        between_points((speed + 0.05 * drift + 0.07 * shocks + 3) / 6, size, chances),
    )
    return from_outcomes(after, probabilities, -0.05 * (place**2 + speed**2 + force**2)[..., 0], discount)


def call_admission(capacity: int = 96, discount: float = 0.998) -> MDP:
    """Choose which of three classes of call to admit to a link, of which each takes its own width (Ross and Tsang)."""
    widths, arrivals, endings = np.array([1, 2, 6]), np.array([30, 12, 3.5]), np.array([1, 0.7, 0.5])
    fits = np.tensordot(widths, np.indices(capacity // widths + 1), 1) <= capacity
    calls, number = np.argwhere(fits)[:, None], fits.cumsum().reshape(fits.shape) - 1
    admitted = (per_action(range(8)) >> np.arange(3) & 1) * ((calls @ widths)[..., None] + widths <= capacity)
    rates = np.dstack(np.broadcast_arrays(admitted * arrivals, calls * endings)) / (arrivals.sum() + capacity + 1)
    later = np.clip(calls + np.vstack([np.eye(3, dtype=int), -np.eye(4, 3, dtype=int)]), 0, capacity // widths)
    probabilities = np.dstack([rates, 1 - rates.sum(axis=2)])
    return from_outcomes(number[tuple(later.T)].T[:, None], probabilities, rates[..., :3] @ [1, 5, 12], discount)


def traffic_light(capacity: int = 60, discount: float = 0.99) -> MDP:
    """Hold a green light, or clear the junction for three slots to serve the other road (Haijema and van der Wal)."""
    (one, two, phase), moved = coordinates(capacity, capacity, 8), per_action([0, 1])
    after, probabilities = independent(
        (np.clip(one - (phase == 0) + np.arange(3), 0, capacity - 1), truncated(stats.poisson(0.45), 3), capacity),
        (np.clip(two - (phase == 4) + np.arange(3), 0, capacity - 1), truncated(stats.poisson(0.3), 3), capacity),
        ((phase + moved) % 8, 1.0, 8),
    )
    return from_outcomes(after, probabilities, -(one + two)[..., 0], discount, ((phase % 4 == 0) | (moved > 0))[..., 0])


def portfolio(size: int = 350, discount: float = 0.94) -> MDP:
    """A household with a Markov income chooses what to spend, and its share of stocks (after Heaton and Lucas)."""
    (x, income), (shocks, chances) = coordinates(size, 3), gauss_hermite(3)
    spent, share = action_pairs(np.geomspace(0.4, 3, 45), np.linspace(0, 1, 5))
    saved = 30 * (x / (size - 1)) ** 2 + np.exp(0.4 * (income - 1)) - spent
    wealth = np.maximum(saved, 0) * (1.02 + share * (0.04 + 0.18 * shocks))
    after, probabilities = independent(between_points(np.sqrt(wealth / 30), size, chances), random_step(income, 3, 0.2))
    return from_outcomes(after, probabilities, -(spent[..., 0] ** -3) / 3, discount, saved[..., 0] >= 0)


def battery(n_charges: int = 41, n_prices: int = 15, discount: float = 0.999) -> MDP:
    """Each hour charge or drain a lossy battery, at a Markov price with a daily swing (after Jiang and Powell)."""
    (hour, charge, shock), stored = coordinates(24, n_charges, n_prices), per_action(range(-8, 9, 2))
    (levels, chain), later = tauchen(n_prices, 0.85, 0.15), charge + stored
    price = np.exp(levels[shock] - 0.3 * np.cos(2 * np.pi * (hour - 4) / 24))
    profit = -price * np.maximum(stored / 0.92, 0.92 * stored) - 0.004 * stored**2
    after = ((hour + 1) % 24 * n_charges + later) * n_prices + np.arange(n_prices)
    legal = (later >= 0) & (later < n_charges)
    return from_outcomes(after, chain[shock[..., 0]], profit[..., 0], discount, legal[..., 0])


def grouped_repairs(n_wears: int = 24, discount: float = 0.999) -> MDP:
    """Renew any of three wearing parts in series, which share the cost of a shutdown (after van der Duyn Schouten)."""
    wears, renewed = coordinates(*[n_wears] * 3), np.indices([2] * 3).reshape(3, 1, -1, 1)
    failed, rates = wears == n_wears - 1, (0.12, 0.2, 0.3)
    later = np.minimum(wears * (1 - renewed) + np.arange(3), n_wears - 1)
    after, probabilities = independent(*((later[i], stats.binom.pmf(range(3), 2, rates[i]), n_wears) for i in range(3)))
    costs = np.tensordot([12, 8, 5], renewed, 1) + 20 * renewed.any(axis=0) + 80 * failed.any(axis=0)
    return from_outcomes(after, probabilities, -costs[..., 0], discount, (renewed >= failed).all(axis=0)[..., 0])


def joint_replenishment(size: int = 48, discount: float = 0.9995) -> MDP:
    """Order pallets of two products that share the cost of a delivery. Unmet demand is lost (after Ignall)."""
    stocks, orders = coordinates(size, size), np.array(action_pairs(range(0, 42, 6), range(0, 28, 4)))
    left, demands = stocks + orders - np.arange(7), [truncated(stats.poisson(rate), 7) for rate in (2.5, 1.5)]
    after, probabilities = independent(*((np.maximum(left[i], 0), demands[i], size) for i in range(2)))
    costs = sum(np.maximum(0.05 * left[i], -8 * left[i]) @ demands[i] for i in range(2))
    costs = costs + (15 * orders.any(axis=0) + 3 * (orders > 0).sum(axis=0))[..., 0]
    return from_outcomes(after, probabilities, -costs, discount, (stocks + orders < size).all(axis=0)[..., 0])


def cash_balance(size: int = 1200, discount: float = 0.9998) -> MDP:
    """Each day move money, for a fee, between bonds and an account whose balance wanders (Eppen and Fama)."""
    (level,), moved, flow = coordinates(size), per_action(range(-400, 401, 20)), np.arange(-35, 36)
    chances, later = special.softmax(-((flow / 12) ** 2) / 2), level + moved
    balance = later + flow - size // 6
    costs = np.maximum(0.002 * balance, -0.03 * balance) @ chances + (2 * (moved != 0) + 0.004 * abs(moved))[..., 0]
    legal = (later >= 0) & (later < size)
    return from_outcomes(np.clip(later + flow, 0, size - 1), chances, -costs, discount, legal[..., 0])


def used_cars(n_months: int = 240, n_grades: int = 8, discount: float = 0.997) -> MDP:
    """Each month keep a car, which ages and decays, or trade it for a sound one of any age (after Howard)."""
    (age, grade), offer = coordinates(n_months, n_grades), per_action(range(-3, n_months - 3, 3))
    traded, worth = offer >= 0, 1 + 19 * np.exp(-np.arange(n_months) / 50)
    price = traded * (1.1 * worth[offer] + 0.4 - worth[age] * (1 - grade / n_grades))
    legal = traded | (age < n_months - 1) & (grade < n_grades - 1)  # Otherwise it is a wreck.
    age, grade = np.where(traded, offer, age), grade * ~traded
    worse, wrecked = 0.02 + age / 3000, 0.001 * np.exp(age / 60)
    after = (age + 1) * n_grades + np.minimum(grade + np.array([0, 1, n_grades]), n_grades - 1)
    probabilities, costs = np.dstack([1 - worse - wrecked, worse, wrecked]), price + 0.1 + age / 600 + 0.03 * grade
    return from_outcomes(after, probabilities, -costs[..., 0], discount, legal[..., 0])


def hydropower(size: int = 100, n_inflows: int = 5, n_releases: int = 60, discount: float = 0.995) -> MDP:
    """Each month release water through a dam's turbines, under seasonal Markov inflows (after Stedinger et al.)."""
    (month, level, wet), released = coordinates(12, size, n_inflows), per_action(np.linspace(0, 0.3, n_releases))
    (levels, chain), water, season = tauchen(n_inflows, 0.6, 0.25), level / (size - 1), np.cos(np.pi * month / 6)
    left = water + 0.11 * np.exp(levels[wet] - 0.7 * season) - released
    after, probabilities = independent(
        ((month + 1) % 12, 1.0, 12), between_points(left, size), (np.arange(n_inflows), chain[wet[..., 0]], n_inflows)
    )
    power = 10 * released * np.sqrt(0.3 + 0.7 * water)
    profit = (1 + 0.3 * season) * power - 6 * np.maximum(0.7 - power, 0) ** 2
    return from_outcomes(after, probabilities, profit[..., 0], discount, left[..., 0] >= 0)


def shallow_lake(size: int = 1500, n_loads: int = 150, discount: float = 0.98) -> MDP:
    """Let phosphorus run into a lake, whose mud releases more past a tipping point (Dechert and O'Donnell)."""
    held, load = 3 * coordinates(size)[0] / (size - 1), per_action(np.linspace(0.002, 0.3, n_loads))
    shocks, chances = gauss_hermite(7)
    later = 0.48 * held + held**2 / (1 + held**2) + load * np.exp(0.25 * shocks)
    after, probabilities, _ = between_points(later / 3, size, chances)
    return from_outcomes(after, probabilities, (np.log(load) - 1.2 * held**2)[..., 0], discount)


def krill_and_seals(size: int = 45, n_efforts: int = 12, discount: float = 0.96) -> MDP:
    """Harvest both a prey and the predator whose numbers it supports (after May, Beddington, Clark, Holt and Laws)."""
    (prey, seals), (shocks, chances) = coordinates(size, size) / (size - 1), gauss_hermite(3)
    one, two = action_pairs(np.linspace(0, 0.55, n_efforts), np.linspace(0, 0.33, n_efforts))
    profit = (one * prey) ** 0.8 + 3 * (two * seals) ** 0.8 - 0.1 * (one + two)
    prey, seals = prey * (1 - one), seals * (1 - two)
    after, probabilities = independent(
        between_points(prey * np.exp(0.8 * (1 - prey - 0.7 * seals) + 0.15 * shocks), size, chances),
        between_points(seals * np.exp(0.25 * (1 - seals / (prey + 0.01))), size),
    )
    return from_outcomes(after, probabilities, profit[..., 0], discount)


def lumpy_investment(size: int = 200, n_shocks: int = 9, discount: float = 0.95) -> MDP:
    """A plant chooses its capital, which disrupts work to change and resells at a loss (Cooper and Haltiwanger)."""
    (old, shock), (levels, chain) = coordinates(size, n_shocks), tauchen(n_shocks, 0.8, 0.2)
    new, capital = per_action(range(size)), 3 * 0.931 ** (-np.arange(size) / 3)  # A year wears off three grid steps.
    bought, idle = capital[new] - 0.931 * capital[old], new == old - 3
    output = np.exp(levels[shock]) * capital[old] ** 0.59 * np.where(idle, 1, 0.8)
    profit = output - np.maximum(bought, 0.98 * bought) - 0.08 * bought**2 / capital[old]
    return from_outcomes(new * n_shocks + np.arange(n_shocks), chain[shock[..., 0]], profit[..., 0], discount)


def clinical_trial(n_patients: int = 44, discount: float = 0.99) -> MDP:
    """Give each patient one of two drugs, and learn their rates of cure from the results so far (after Berry)."""
    inside = np.indices([n_patients] * 4, np.int16).sum(axis=0, dtype=np.int16) < n_patients
    counts, codes = np.argwhere(inside).reshape(-1, 2, 2), np.flatnonzero(inside)
    beliefs = (counts + 1) / (counts.sum(axis=2, keepdims=True) + 2)
    after = np.searchsorted(codes, codes[:, None, None] + n_patients ** np.array([[3, 2], [1, 0]]))
    last = counts.sum(axis=(1, 2), keepdims=True) == n_patients - 1
    return from_outcomes(np.where(last, -1, after), beliefs, beliefs[..., 0], discount)


def swing_option(n_days: int = 90, n_rights: int = 40, n_prices: int = 41, discount: float = 0.9998) -> MDP:
    """Buy up to two lots of gas a day at a fixed price, as the market reverts (Jaillet, Ronn and Tompaidis)."""
    (days, rights, price), lots = coordinates(n_days, n_rights, n_prices), per_action(range(3))
    offset, step = price - n_prices // 2, np.arange(-1, 2)
    chances = np.array([1, 4, 1]) / 6 - step * offset / (3 * n_prices)
    after = ((days - 1) * n_rights + rights - lots) * n_prices + np.clip(price + step, 0, n_prices - 1)
    profit = 3 * lots * (np.exp(0.05 * offset + 0.1 * np.sin(np.pi * days / n_days)) - 1)
    return from_outcomes(np.where(days > 0, after, -1), chances, profit[..., 0], discount, (lots <= rights)[..., 0])


def shut_the_box(n_tiles: int = 12, discount: float = 0.99) -> MDP:
    """Roll two dice and shut tiles that add up to the roll, scoring their sum, until no tiles do."""
    (standing, roll), rolls = coordinates(2**n_tiles, 11), np.arange(11)
    totals = (np.arange(2**n_tiles)[:, None] >> np.arange(n_tiles) & 1) @ np.arange(1, n_tiles + 1)
    ways = [np.flatnonzero(totals == total) for total in rolls + 2]
    shut = np.array([np.pad(way, (0, len(ways[-1]) - len(way))) for way in ways])[roll.ravel(), :, None]
    fits = (shut > 0) & (standing & shut == shut)
    legal = fits | ~fits.any(axis=1, keepdims=True) & (per_action(range(len(ways[-1]))) == 0)
    after = np.where(fits, (standing ^ shut) * 11 + rolls, -1)
    return from_outcomes(after, (6 - abs(rolls - 5)) / 36, (fits * (roll + 2))[..., 0], discount, legal[..., 0])


def foraging(n_periods: int = 400, size: int = 150, discount: float = 0.999) -> MDP:
    """Hide or feed in patches that are richer as they are riskier, to survive and breed (Mangel and Clark)."""
    (time, fat), patch = coordinates(n_periods, size), per_action(range(5))
    eaten, found = 0.0004 * patch**2 * (1 + fat / size), np.array([0, 0.5, 0.55, 0.6, 0.65])[patch]
    later = np.minimum(fat - np.array([2, 4, 2, 4, 0]) + (5 + 2 * patch) * [1, 1, 0, 0, 0], size - 1)
    alive = (1 - eaten) * np.dstack([found, 1 - found]).repeat(2, 2) * [0.7, 0.3, 0.7, 0.3]  # A cold spell burns more.
    after = np.where((time > 0) & (later >= 0) & (np.arange(5) < 4), (time - 1) * size + later, -1)
    return from_outcomes(after, np.dstack([alive, eaten]), ((time == 0) * np.sqrt(fat))[..., 0], discount)


def windy_cliff(width: int = 180, height: int = 70, discount: float = 0.995) -> MDP:
    """Walk along a cliff on slippery ground, in gusts that blow towards it. A fall costs 100 and means a new start."""
    _, moved, chances = slippery_moves(np.ones((width, height), bool), [0.6, 0.15, 0.15, 0.1])
    x, y = np.divmod(moved.repeat(2, 2), height)
    gust, blown = 0.35 * np.sin(np.pi * x / width), np.tile([0, 1], 4)
    y, probabilities = np.maximum(y - blown, 0), chances.repeat(2) * np.where(blown, gust, 1 - gust)
    fell, arrived = (y == 0) & (x > 0) & (x < width - 1), (y == 0) & (x == width - 1)
    after = np.select([arrived, fell], [-1, 0], x * height + y)
    return from_outcomes(after, probabilities, -1 - 100 * (fell * probabilities).sum(axis=2), discount)


def racetrack(size: int = 45, discount: float = 0.99) -> MDP:
    """Race round a bend, where the tyres fail to grip four times in ten (after Barto, Bradtke and Singh)."""
    radius = np.hypot(*np.indices((size, size))) / size
    track = (radius > 0.6) & (radius < 0.97)
    cells, number = np.argwhere(track), track.cumsum().reshape(track.shape) - 1
    (cell, *speed), thrust = coordinates(len(cells), 9, 9), np.array(action_pairs([-1, 0, 1], [-1, 0, 1]))
    u, v = np.clip(np.array(speed) + thrust * [1, 0], 0, 8)
    x, y = cells.T[:, cell] + np.array([u, v]) - 4
    spot = np.clip(x, 0, size - 1), np.clip(y, 0, size - 1)
    start = (number[0, 4 * size // 5] * 9 + 4) * 9 + 4  # A crash puts the car back there, at rest.
    after = np.select([~track[spot] | (x < 0), y < 0], [start, -1], (number[spot] * 9 + u) * 9 + v)
    return from_outcomes(after, [0.6, 0.4], -1.0, discount)


def pursuit(size: int = 17, discount: float = 0.95) -> MDP:
    """Chase a prey that wanders through a slippery maze. Catching it pays 10, and each step costs 1."""
    floor = (np.indices((size, size)) % 2 == 0).any(axis=0) & (np.random.default_rng(0).random((size, size)) > 0.08)
    cells, moved, chances = slippery_moves(floor, [0.6, 0.2, 0.2, 0])
    (hunter, prey), count = coordinates(len(cells), len(cells))[..., 0, 0], len(cells)
    after, probabilities = independent((moved[hunter], chances, count), (moved[prey, :1], 0.25, count))
    caught = (after // count == after % count) | (after // count == prey[:, None, None])
    rewards = 10 * (caught * probabilities).sum(axis=2) - 1
    return from_outcomes(np.where(caught, -1, after), probabilities, rewards, discount)


def dungeon(n_rooms: int = 7, n_keys: int = 4, discount: float = 0.998) -> MDP:
    """Collect every key from icy rooms with pits in them, then reach the exit, which pays 1."""
    rng, (x, y) = np.random.default_rng(0), np.indices([10 * n_rooms - 1] * 2) % 10
    cells, moved, chances = slippery_moves((x < 9) & (y < 9) | (x == 4) | (y == 4), [0.5, 0.2, 0.2, 0.1])
    (held, cell), spots = coordinates(2**n_keys, len(cells)), rng.permutation(len(cells))
    moved, pit = moved[cell.ravel()], np.isin(np.arange(len(cells)), spots[-len(cells) // 100 :])
    held = held | (moved[..., None] == spots[:n_keys]) @ 2 ** np.arange(n_keys)
    out = (moved == spots[n_keys]) & (held == 2**n_keys - 1)
    return from_outcomes(np.where(out | pit[moved], -1, held * len(cells) + moved), chances, out @ chances, discount)


def web_links(n_pages: int = 60_000, discount: float = 0.85) -> MDP:
    """Add one link, or none, to each page of a scale-free web, to lead a surfer to pages that pay (Fercoq et al.)."""
    rng = np.random.default_rng(0)
    fame = rng.pareto(1.1, n_pages) + 1
    fixed, extra = (rng.choice(n_pages, (n_pages, *shape), p=fame / fame.sum()) for shape in [(1, 11), (5, 1)])
    links = np.dstack([(np.arange(11) <= rng.integers(11, size=(n_pages, 1, 1))).repeat(5, 1), extra >= 0])
    links[:, 0, -1] = False
    pay = rng.lognormal(size=(n_pages, 1)) * (rng.random((n_pages, 1)) < 0.1)
    return from_outcomes(np.dstack([fixed.repeat(5, 1), extra]), links / links.sum(2, keepdims=True), pay, discount)


def kernel_model(n_samples: int = 1100, n_actions: int = 4, discount: float = 0.97) -> MDP:
    """Random samples of a noisy nonlinear system, joined densely by a Gaussian kernel (after Ormoneit and Sen)."""
    rng = np.random.default_rng(0)
    points, pushes = rng.normal(size=(n_samples, 5)), 0.4 * rng.normal(size=(n_actions, 5))
    later = 1.5 * np.tanh(points @ rng.normal(size=(5, 5)) / 2)[:, None] + pushes
    probabilities = special.softmax((later @ points.T - (points**2).sum(axis=1) / 2) / 0.7**2, axis=2)
    return from_outcomes(np.arange(n_samples), probabilities, -((later - 0.5) ** 2).mean(axis=2), discount)


def hanoi(n_discs: int = 8, n_pegs: int = 4, discount: float = 0.95) -> MDP:
    """Move discs between pegs, never onto a smaller one. Only the move that completes the last peg's tower pays."""
    state, (source, target) = np.arange(n_pegs**n_discs)[:, None], np.nonzero(1 - np.eye(n_pegs))
    pegs = state // n_pegs ** np.arange(n_discs) % n_pegs
    top = np.where(pegs[..., None] == np.arange(n_pegs), np.arange(n_discs)[:, None], n_discs).min(axis=1)
    after = state + (target - source) * n_pegs ** top[:, source]
    done, legal = after == len(state) - 1, top[:, source] < top[:, target]
    return from_outcomes(np.where(done, -1, after)[..., None], 1.0, done, discount, legal)


def patrol(n_sites: int = 4, longest: int = 15, discount: float = 0.98) -> MDP:
    """Travel between sites, each of which costs more the longer it has gone unvisited (after Lin et al.)."""
    rng, (site, *waits) = np.random.default_rng(0), coordinates(n_sites, *[longest] * n_sites)
    places, risks, goal = rng.random((n_sites, 2)), rng.uniform(0.2, 2, n_sites), per_action(range(n_sites))
    time = 1 + np.rint(3 * np.linalg.norm(places[site] - places[goal], axis=-1)).astype(int)
    waits = np.array(waits) + time
    later = [wait * (goal != index) for index, wait in enumerate(waits)]
    after = np.ravel_multi_index((goal, *later), (n_sites, *[longest] * n_sites), mode="clip")
    return from_outcomes(after, 1.0, -(time * np.tensordot(risks, waits, 1))[..., 0] / 10, discount)


HELD_OUT: dict[str, Callable[[], MDP]] = {
    "cart-pole": cart_pole,
    "Dubins car": dubins_car,
    "lockdown": lockdown,
    "Van der Pol": van_der_pol,
    "call admission": call_admission,
    "traffic light": traffic_light,
    "portfolio": portfolio,
    "battery": battery,
    "grouped repairs": grouped_repairs,
    "joint replenishment": joint_replenishment,
    "cash balance": cash_balance,
    "used cars": used_cars,
    "hydropower": hydropower,
    "shallow lake": shallow_lake,
    "krill and seals": krill_and_seals,
    "lumpy investment": lumpy_investment,
    "clinical trial": clinical_trial,
    "swing option": swing_option,
    "shut the box": shut_the_box,
    "foraging": foraging,
    "windy cliff": windy_cliff,
    "racetrack": racetrack,
    "pursuit": pursuit,
    "dungeon": dungeon,
    "web links": web_links,
    "kernel model": kernel_model,
    "Hanoi": hanoi,
    "patrol": patrol,
}
