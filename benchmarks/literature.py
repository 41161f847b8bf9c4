"""More discounted models on which the solver was developed, after problems in the literature.

Many of their constants are our own.
"""

from collections.abc import Callable
from itertools import permutations

import numpy as np
from scipy import stats

from abstraction import MDP
from benchmarks.building import (
    between_points,
    coordinates,
    from_outcomes,
    independent,
    interpolated,
    jointly,
    per_action,
    slippery_moves,
    tauchen,
    truncated,
)


def acrobot(size: int = 17, discount: float = 0.99) -> MDP:
    """Swing the tip of a two-link arm above a line by a torque at its elbow, at 1 a step (Sutton and Barto)."""
    bounds, torque = np.pi * np.array([1, 1, 4, 9])[:, None, None, None], per_action([-1, 0, 1])
    one, two, u, v = bounds * (2 * coordinates(*[size] * 4) / (size - 1) - 1)
    for _ in range(4):
        inertia, coupling, weight = 3.5 + np.cos(two), 1.25 + np.cos(two) / 2, 4.9 * np.sin(one + two)
        pull = 14.7 * np.sin(one) + weight - v * (v / 2 + u) * np.sin(two)
        turn = (torque + coupling / inertia * pull - u**2 * np.sin(two) / 2 - weight) / (1.25 - coupling**2 / inertia)
        u, v = np.clip([u - 0.05 * (coupling * turn + pull) / inertia, v + 0.05 * turn], -bounds[2:], bounds[2:])
        one, two = one + 0.05 * u, two + 0.05 * v
    after = (np.array([one, two, u, v]) / bounds + 1) / 2
    corners, weights = interpolated([*after[:2] % 1, *after[2:]], size)
    return from_outcomes(np.where(np.cos(one) + np.cos(one + two) < -1, -1, corners), weights, -1.0, discount)


def puddle_world(size: int = 128, discount: float = 0.995) -> MDP:
    """Take noisy steps to a corner, paying for the depth of two puddles on the way (Boyan and Moore; Sutton)."""
    x, y = coordinates(size, size) / (size - 1)
    across, along = np.hypot(x - np.clip(x, 0.1, 0.45), y - 0.75), np.hypot(x - 0.45, y - np.clip(y, 0.4, 0.8))
    costs = 1 + 400 * (np.maximum(0.1 - across, 0) + np.maximum(0.1 - along, 0))
    x, y = x + per_action([0, 0, 0.05, -0.05]), y + per_action([0.05, -0.05, 0, 0])
    steps = [interpolated([x + u, y + v], size) for u in (-0.01, 0.01) for v in (-0.01, 0.01)]
    corners, weights = map(np.dstack, zip(*steps, strict=True))
    return from_outcomes(np.where(x + y >= 1.9, -1, corners), weights / 4, -costs[..., 0], discount)


def reactor(size: int = 150, discount: float = 0.999) -> MDP:
    """Cool a stirred tank to hold its exothermic reaction at an unstable steady state (Uppal, Ray and Poore)."""
    (converted, y), jacket = coordinates(size, size) / (size - 1), per_action(np.linspace(-2, 2, 11))
    heat = 6 * y
    rate = 0.072 * (1 - converted) * np.exp(heat / (1 + heat / 20))
    hotter = heat + 0.05 * (8 * rate - heat + 0.3 * (jacket - heat))
    corners, weights = interpolated([converted + 0.05 * (rate - converted), hotter / 6], size)
    costs = 10 * (converted - 0.447) ** 2 + (heat - 2.752) ** 2 + 0.1 * jacket**2
    return from_outcomes(corners, weights, -0.05 * costs[..., 0], discount)


def criss_cross(capacity: int = 35, discount: float = 0.999) -> MDP:
    """A server idles or serves one of two classes, of which one goes on to a second server (Harrison and Wein)."""
    (one, two, three), served = coordinates(*[capacity] * 3), per_action(range(3))
    event = np.eye(4, dtype=int)  # Either arrival, or either server finishing.
    done, passed = (served == 1) * event[2], (served == 2) * (two > 0) * (three < capacity - 1) * event[2]
    after = one + event[0] - done, two + event[1] - passed, three + passed - event[3]
    after = np.ravel_multi_index(after, [capacity] * 3, mode="clip")
    return from_outcomes(after, np.array([0.8, 0.8, 2, 1]) / 4.6, -(one + two + 2 * three)[..., 0] / 10, discount)


def dual_sourcing(n_levels: int = 40, most: int = 9, discount: float = 0.99) -> MDP:
    """Order from a supplier who takes three periods, or pay more for delivery at once. Unmet demand waits."""
    (level, due, later), demand = coordinates(n_levels, most, most), np.arange(most)
    slow, fast = map(per_action, np.indices((most, most)).reshape(2, -1))
    left = level + fast - demand
    after = (np.clip(left + due, 0, n_levels - 1) * most + later) * most + slow
    stock = left - n_levels // 4
    return from_outcomes(after, 1 / most, -(20 * fast + np.maximum(5 * stock, -95 * stock)).mean(axis=2), discount)


def housing(n_assets: int = 70, n_houses: int = 6, n_incomes: int = 5, discount: float = 0.96) -> MDP:
    """A household with a Markov income saves, or borrows against a house that is costly to change."""
    (held, owned, income), choice = coordinates(n_assets, n_houses, n_incomes), per_action(range(n_assets * n_houses))
    (kept, bought), (levels, chain) = np.divmod(choice, n_houses), tauchen(n_incomes, 0.9, 0.15)
    assets, house = 15 * np.linspace(0, 1, n_assets) ** 2, np.geomspace(1, 7, n_houses)
    wealth = 1.03 * (assets[held] - 0.8 * house[owned]) + (0.98 - 0.06 * (bought != owned)) * house[owned]
    spent = wealth + np.exp(levels[income]) - assets[kept] - 0.2 * house[bought]
    utility = -1 / (np.maximum(spent, 0.01) ** 0.8 * house[bought] ** 0.2)
    after = choice * n_incomes + np.arange(n_incomes)
    return from_outcomes(after, chain[income[..., 0]], utility[..., 0], discount, spent[..., 0] > 0.01)


def dairy_cow(n_lactations: int = 10, n_yields: int = 11, discount: float = 0.996) -> MDP:
    """Each month keep, inseminate or replace a cow, given her age, her pregnancy and her yield (Kristensen)."""
    (lactation, month, pregnant, grade), action = coordinates(n_lactations, 20, 9, n_yields), per_action(range(3))
    (levels, chain), calving = tauchen(n_yields, 0.95, 0.04), pregnant == 8
    heifer = stats.binom.pmf(range(n_yields), n_yields - 1, 0.5)
    lost = np.where((action == 2) | calving & (lactation == n_lactations - 1), 1, 0.01 + 0.003 * lactation)
    kept = np.where(calving, (lactation + 1) * 20, lactation * 20 + np.minimum(month + 1, 19)) * 9
    kept, conceived = kept + (pregnant + 1) % 9 * (pregnant > 0), 0.4 * (action == 1)
    after = (np.dstack([kept, kept + 1, 0 * kept]) * n_yields).repeat(n_yields, 2) + np.tile(range(n_yields), 3)
    surviving = jointly((1 - lost) * np.dstack([1 - conceived, conceived]), chain[grade[..., 0]])
    milk = 300 * np.exp(levels[grade] - 0.06 * month) * (1.2 - 0.012 * (lactation - 3) ** 2) * (pregnant < 7)
    profit = milk - 100 + 150 * calving - 20 * (action == 1) - 700 * lost
    legal = (action != 1) | (pregnant == 0) & (month >= 2) & (month <= 10)
    return from_outcomes(after, np.dstack([surviving, lost * heifer]), profit[..., 0], discount, legal[..., 0])


def menu_cost(n_prices: int = 101, n_shocks: int = 15, discount: float = 0.9966) -> MDP:
    """Each month let inflation erode a price, or pay to reset it, under Markov costs (Nakamura and Steinsson)."""
    (old, shock), new = coordinates(n_prices, n_shocks), per_action(range(n_prices))
    (levels, chain), (prices, step) = tauchen(n_shocks, 0.66, 0.043), np.linspace(-0.25, 0.25, n_prices, retstep=True)
    profit = np.exp(-4 * prices[new]) * (np.exp(prices[new]) - 0.75 * np.exp(-levels[shock])) - 0.02 * (new != old)
    after = np.maximum(new - np.repeat([0, 1], n_shocks), 0) * n_shocks + np.tile(range(n_shocks), 2)
    return from_outcomes(
        after, jointly([1 - 0.002 / step, 0.002 / step], chain[shock[..., 0]]), profit[..., 0], discount
    )


def buffered_machine(n_grades: int = 50, capacity: int = 120, discount: float = 0.9999) -> MDP:
    """Fill a buffer with a machine that wears as it works, and overhaul it before it needs a far longer repair."""
    (grade, stock), action = coordinates(n_grades + 2, capacity), per_action(range(6))
    failed, overhaul = n_grades, n_grades + 1  # The last action starts an overhaul.
    down, wear, demand = (grade >= failed) | (action == 5), np.arange(4), truncated(stats.poisson(2), 7)
    made, mended = action * ~down, np.where(grade == failed, 0.04, 0.2)
    later = np.where(down, np.where(grade == failed, failed, overhaul) * (wear == 0), np.minimum(grade + wear, failed))
    chances = np.where(down, stats.binom.pmf(wear, 1, mended), stats.binom.pmf(wear, 3, 0.08 * made))
    left = stock + made - np.arange(7)
    costs = np.maximum(0.05 * left, -20 * left) + 10 * down + 0.02 * grade * made
    after = later.repeat(7, 2) * capacity + np.tile(np.clip(left, 0, capacity - 1), 4)
    return from_outcomes(
        after, jointly(chances, demand), -costs @ demand, discount, ((grade < failed) | (action == 5))[..., 0]
    )


def mallards(size: int = 200, n_ponds: int = 15, n_rates: int = 41, discount: float = 0.98) -> MDP:
    """Set the year's hunt of ducks, whose breeding depends on crowding and on the number of ponds (Anderson)."""
    (count, ponds), rate = coordinates(size, n_ponds), per_action(np.linspace(0, 0.4, n_rates))
    (levels, chain), ducks = tauchen(n_ponds, 0.34, 1), 20 * count / (size - 1)
    autumn = ducks * (0.81 + 0.65 * (1.08 + 0.11 * levels[ponds] - 0.037 * ducks))
    spring = 0.9 * autumn * (1 - rate)
    corners, weights = interpolated([spring / 20], size)
    after = corners.repeat(n_ponds, 2) * n_ponds + np.tile(range(n_ponds), 2)
    utility = rate * autumn * np.minimum(spring / 8.5, 1)
    return from_outcomes(after, jointly(weights, chain[ponds[..., 0]]), utility[..., 0], discount)


def grazing(size: int = 80, n_herds: int = 60, discount: float = 0.95) -> MDP:
    """Buy or sell cattle each year, on a range that can collapse if it is overgrazed in a drought (Noy-Meir)."""
    (cover, owned), kept = coordinates(size, n_herds), per_action(range(n_herds))
    grass, herd, bought = cover / (size - 1), kept / (n_herds - 1), (kept - owned) / (n_herds - 1)
    eaten = 0.3 * herd * grass / (grass + 0.15)
    years = [interpolated([grass + rain * (grass + 0.01) * (1 - grass) - eaten], size) for rain in (0.1, 0.4, 0.6, 0.9)]
    corners, weights = map(np.dstack, zip(*years, strict=True))
    profit = 4 * eaten - 0.4 * herd - np.maximum(1.2 * bought, bought)
    return from_outcomes(
        corners * n_herds + kept, weights * np.repeat([0.2, 0.3, 0.3, 0.2], 2), profit[..., 0], discount
    )


def aquifer(size: int = 2000, n_rates: int = 100, discount: float = 0.97) -> MDP:
    """Pump groundwater, at a cost that grows as the water table falls. The recharge is random (Burt)."""
    (water,), pumped, recharge = coordinates(size), per_action(range(n_rates)), np.arange(0, 75, 3)
    profit = pumped * (1.2 - 0.006 * pumped - 0.9 * (1 - water / size))
    after = np.minimum(water - pumped + recharge, size - 1)
    return from_outcomes(
        after, truncated(stats.nbinom(5, 0.4), 25), profit[..., 0], discount, (pumped <= water)[..., 0]
    )


def quiz(n_questions: int = 15, n_lives: int = 3, discount: float = 0.99) -> MDP:
    """Order questions that pay only within their windows of time, with a few lives (Bertsekas and Castañon)."""
    rng, question, everything = np.random.default_rng(0), per_action(range(n_questions)), 2**n_questions - 1
    chance, prize, opens = rng.uniform([0.3, 1, -3], [0.95, 10, n_questions - 3], (n_questions, 3)).T[:, question]
    tried, spare = coordinates(everything, n_lives)
    time, later, spare = sum(tried >> bit & 1 for bit in range(n_questions)), tried | 1 << question, spare - [0, 1]
    after = np.where((later == everything) | (spare < 0), -1, later * n_lives + spare)
    pay = chance * prize * (time >= opens) * (time < opens + 7)
    return from_outcomes(after, np.dstack([chance, 1 - chance]), pay[..., 0], discount, (later != tried)[..., 0])


def career(n_years: int = 40, discount: float = 0.95) -> MDP:
    """Each year study, stay at home, or gain experience in one of two occupations (Keane and Wolpin)."""
    year, school, one, two, luck = grid = np.indices((n_years, 11, n_years, n_years, 3), np.int16)
    inside = school + one + two <= year
    number, (year, school, one, two, luck) = inside.cumsum() - 1, grid[:, inside]
    manual = 9.59 + 0.038 * school + 0.033 * one - 0.0005 * one**2 + 0.25 * (luck - 1)
    office = 9.18 + 0.07 * school + 0.067 * two - 0.001 * two**2 + 0.022 * one - 0.0005 * one**2 - 0.25 * (luck - 1)
    pay = np.stack([np.exp(manual), np.exp(office), 5000.0 - 5000 * (school >= 2), np.full(len(year), 17_750)], axis=1)
    steps = 3 * (11 * n_years**2 + per_action([n_years, 1, n_years**2, 0])) + np.arange(3)
    after = number.take((np.flatnonzero(inside) - luck)[:, None, None] + steps, mode="clip")
    legal = (school[:, None] < 10) | (np.arange(4) != 2)
    return from_outcomes(np.where(year[:, None, None] == n_years - 1, -1, after), 1 / 3, pay / 1000, discount, legal)


def bomber(n_periods: int = 300, n_missiles: int = 100, discount: float = 0.999) -> MDP:
    """Ration missiles among enemies who appear at random, to survive until the target (Klinger and Brown)."""
    (time, missiles, enemy), fired = coordinates(n_periods, n_missiles, 2), per_action(range(12))
    survival = 1 - 0.5 * enemy * 0.55**fired
    after = ((time - 1) * n_missiles + missiles - fired) * 2 + np.array([0, 1, 0])
    after = np.where((time > 0) & [True, True, False], after, -1)
    probabilities, legal = np.dstack([0.93 * survival, 0.07 * survival, 1 - survival]), fired <= missiles * enemy
    return from_outcomes(after, probabilities, (survival * (time == 0))[..., 0], discount, legal[..., 0])


def rainy_taxi(size: int = 39, n_stands: int = 6, discount: float = 0.99) -> MDP:
    """Fetch a passenger and drive to their stand, through gaps in walls, on slippery streets (Dietterich)."""
    rng = np.random.default_rng(0)
    floor = (np.arange(size)[:, None] % 5 < 4) | (rng.random((size, size)) < 0.2)
    cells, moved, probabilities = slippery_moves(floor, [0.6, 0.2, 0.2, 0])
    stands, action = np.append(rng.choice(len(cells), n_stands, replace=False), -1), per_action(range(6))
    cell, passenger, goal = coordinates(
        len(cells), n_stands + 1, n_stands
    )  # The last place for a passenger is the taxi.
    fetched = (action == 4) & (cell == stands[passenger])
    delivered = (action == 5) & (passenger == n_stands) & (cell == stands[goal])
    later = np.where(action < 4, moved[cell, action % 4, np.arange(4)], cell)
    after = (later * (n_stands + 1) + np.where(fetched, n_stands, passenger)) * n_stands + goal
    rewards = np.select([delivered, fetched | (action < 4)], [20.0, -1.0], -10.0)
    return from_outcomes(np.where(delivered, -1, after), probabilities, rewards[..., 0], discount)


def sokoban(size: int = 18, discount: float = 0.995) -> MDP:
    """Push a crate between pillars to its place, for 1. The floor is icy, and a crate in a corner is stuck for good."""
    floor = (np.indices((size, size)) % 5 != 3).any(axis=0)
    cells, moved, probabilities = slippery_moves(floor, [0.6, 0.2, 0.2, 0])
    keeper, other = coordinates(len(cells), len(cells) - 1)
    crate = other + (other >= keeper)
    ahead = moved[keeper.ravel()]
    crate = np.where(ahead == crate, moved[crate.ravel()], crate)
    keeper, placed = np.where(ahead == crate, keeper, ahead), (cells == (size // 3, 2 * size // 3)).all(axis=1)[crate]
    after = keeper * (len(cells) - 1) + crate - (crate > keeper)
    return from_outcomes(np.where(placed, -1, after), probabilities, placed @ probabilities, discount)


def wet_chicken(size: int = 50, discount: float = 0.95) -> MDP:
    """Paddle as near a waterfall as one dares, in a turbulent river. A fall means starting again (Hans and Udluft)."""
    (x, y), unit = coordinates(size, size), size // 5
    current, eddy, sway = 3 * y / size, np.linspace(-1, 1, 41).repeat(3), np.tile([-1, 0, 1], 41)
    later = np.rint(x + unit * (current + per_action([0, -1, -2, 0, 0]) + (3.5 - current) * eddy)).astype(int)
    after = np.maximum(later, 0) * size + np.clip(y + unit * per_action([0, 0, 0, -1, 1]) + sway, 0, size - 1)
    return from_outcomes(np.where(later >= size, 0, after), 1 / len(eddy), x[..., 0] / unit, discount)


def gene_network(n_genes: int = 10, discount: float = 0.95) -> MDP:
    """Flip either of two genes, or none, to keep a third off in a noisy random Boolean network (Shmulevich et al.)."""
    rng, (state,), flipped = np.random.default_rng(0), coordinates(2**n_genes), per_action([0, 2, 4])
    genes, probabilities = (state ^ flipped) >> np.arange(n_genes) & 1, np.ones(1)
    for _ in range(n_genes):
        inputs = [genes[..., rng.choice(n_genes, 3, replace=False)] @ [1, 2, 4] for _ in range(2)]
        on = 0.01 + 0.98 * np.dstack([rng.permutation(8)[seen] % 2 for seen in inputs]) @ rng.dirichlet([1, 1])
        probabilities = jointly(np.dstack([1 - on, on]), probabilities)
    return from_outcomes(np.arange(2**n_genes), probabilities, -(5.0 * (state & 1) + (flipped > 0))[..., 0], discount)


def recommender(n_items: int = 40, n_likely: int = 7, discount: float = 0.98) -> MDP:
    """Promote one of the items that a customer may buy, given the last three bought (Shani, Heckerman and Brafman)."""
    rng, (history,) = np.random.default_rng(0), coordinates(n_items**3)
    likely = rng.random((len(history), 1, n_items)).argsort()[..., :n_likely]
    chances = rng.dirichlet(np.ones(n_likely), (len(history), 1)) * (1 + np.eye(n_likely))
    chances /= chances.sum(axis=2, keepdims=True)
    profit = (chances * rng.lognormal(size=n_items)[likely]).sum(axis=2)
    return from_outcomes(history % n_items**2 * n_items + likely, chances, profit, discount)


def pancakes(height: int = 8, discount: float = 0.95) -> MDP:
    """Flip the top of a stack of pancakes. Only the flip that leaves them sorted pays (Gates and Papadimitriou)."""
    stacks, place = np.array(list(permutations(range(height)))), height ** np.arange(height)[::-1]
    flips = [[*range(top, -1, -1), *range(top + 1, height)] for top in range(1, height)]
    after = np.searchsorted(stacks @ place, stacks[:, flips] @ place)
    return from_outcomes(np.where(after == 0, -1, after)[..., None], 1.0, after == 0, discount)


def insulin(size: int = 33, discount: float = 0.998) -> MDP:
    """Dose insulin every five minutes to keep blood sugar in range, despite meals (Bergman's minimal model)."""
    (x, effect, plasma), dose = coordinates(size, size, size) / (size - 1), per_action([0, 0.1, 0.2, 0.4, 0.7, 1])
    sugar = 40 + 320 * x
    later = sugar + 5 * (0.005 * (250 - sugar) - 0.03 * effect * sugar) + np.array([0, 70])
    corners, weights = independent(
        between_points((later - 40) / 320, size, np.array([0.985, 0.015])),
        between_points(effect + 0.125 * (plasma - effect), size),
        between_points(plasma + 0.45 * (dose - plasma), size),
    )
    return from_outcomes(corners, weights, -(10 * np.log(sugar / 110) ** 2 + 0.1 * dose)[..., 0], discount)


def quality_control(size: int = 10_001, discount: float = 0.9995) -> MDP:
    """Sample a machine's output, or reset it, given the belief that it has slipped (Girshick and Rubin)."""
    reset, tested = per_action([0, 0, 0, 0, 0, 1]), per_action([0, 1, 3, 6, 12, 0])
    belief = coordinates(size)[0] / (size - 1) * (1 - reset)
    good, bad = (stats.binom.pmf(np.arange(13), tested, rate) for rate in (0.05, 0.25))
    chances = belief * bad + (1 - belief) * good
    after, probabilities, _ = between_points(0.005 + 0.995 * belief * bad / np.maximum(chances, 1e-300), size, chances)
    return from_outcomes(after, probabilities, -(20 * belief + 0.1 * tested + 120 * reset)[..., 0], discount)


def blocks_world(n_blocks: int = 7, discount: float = 0.95) -> MDP:
    """Move a clear block to the table or onto another. Only the move that completes one given tower pays."""
    table, blocks = n_blocks, np.arange(n_blocks)
    below = np.indices([table + 1] * n_blocks, np.int8).reshape(n_blocks, -1).T
    below = below[np.all([(below == block).sum(axis=1) <= 1 for block in blocks], axis=0)]
    ground = np.column_stack([below, np.full(len(below), table)])
    for _ in blocks:
        ground = np.take_along_axis(ground, ground, 1)
    below, place = below[(ground == table).all(axis=1)], (table + 1) ** blocks[::-1]
    clear, (block, onto) = (
        (below[..., None] != np.arange(table + 1)).all(axis=1),
        np.nonzero(1 - np.eye(table, table + 1)),
    )
    legal, codes = clear[:, block] & (clear[:, onto] | (onto == table)), below @ place
    later = codes[:, None] + (onto - below[:, block]) * place[block]
    done = later == (blocks + 1) @ place
    return from_outcomes(np.where(done, -1, np.searchsorted(codes, later))[..., None], 1.0, done, discount, legal)


DEVELOPMENT: dict[str, Callable[[], MDP]] = {
    "acrobot": acrobot,
    "puddle world": puddle_world,
    "reactor": reactor,
    "criss-cross network": criss_cross,
    "dual sourcing": dual_sourcing,
    "housing": housing,
    "dairy cow": dairy_cow,
    "menu cost": menu_cost,
    "buffered machine": buffered_machine,
    "mallards": mallards,
    "grazing": grazing,
    "aquifer": aquifer,
    "quiz": quiz,
    "career": career,
    "bomber": bomber,
    "rainy taxi": rainy_taxi,
    "Sokoban": sokoban,
    "wet chicken": wet_chicken,
    "gene network": gene_network,
    "recommender": recommender,
    "pancakes": pancakes,
    "insulin": insulin,
    "quality control": quality_control,
    "blocks world": blocks_world,
}
