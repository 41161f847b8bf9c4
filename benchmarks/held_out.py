"""Discounted models after the literature, four of each kind that users bring. The constants are often our own.

They were chosen without running the solver on them. It has since been changed for the three that were slowest, so a
blind figure for a later solver needs new models.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy import stats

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
from benchmarks.models import compass_moves


def levitation(size: int = 201, discount: float = 0.99) -> MDP:
    """Set an electromagnet's current to float a steel ball, for a reward until it sticks or drops."""
    (x, y), current = coordinates(size, size) / (size - 1), per_action(np.linspace(0, 2, 9))
    gap = 0.005 + 0.02 * x
    speed = 0.8 * y - 0.4 + 0.005 * 9.81 * (1 - (0.015 * current / gap) ** 2)
    later = x + 0.005 * speed / 0.02
    corners, weights = interpolated([later, speed / 0.8 + 0.5], size)
    rewards = 1 - 2 * (x - 0.5) ** 2 - 0.05 * current**2
    return from_outcomes(np.where(abs(later - 0.5) > 0.5, -1, corners), weights, rewards[..., 0], discount)


def ball_and_beam(size: int = 17, discount: float = 0.995) -> MDP:
    """Tilt a beam to keep a rolling ball near its middle, until the ball falls off (Hauser, Sastry and Kokotović)."""
    bounds = np.array([1, 1.5, 0.3, 1])[:, None, None, None]
    place, speed, angle, spin = bounds * (2 * coordinates(*[size] * 4) / (size - 1) - 1)
    speed, spin = speed + 0.05 * 5 / 7 * (place * spin**2 - 9.81 * np.sin(angle)), spin + per_action([-0.2, 0, 0.2])
    later = np.array(np.broadcast_arrays(place + 0.05 * speed, speed, angle + 0.05 * spin, spin)) / bounds
    corners, weights = independent(*(between_points((axis + 1) / 2, size) for axis in later))
    return from_outcomes(np.where(abs(later[0]) > 1, -1, corners), weights, 1 - place[..., 0] ** 2, discount)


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


def satellite(size: int = 41, discount: float = 0.999) -> MDP:
    """Stop a rigid body from tumbling, with one thruster at a time, paying for time and fuel."""
    spin, inertia = 2 * coordinates(size, size, size) / (size - 1) - 1, np.array([2, 3, 4])[:, None, None, None]
    torque = 0.3 * np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)])[:, None, :, None]
    for _ in range(5):
        spin = spin + 0.05 * (torque + np.cross(inertia * spin, spin, axis=0)) / inertia
    corners, weights = independent(*(between_points((axis + 1) / 2, size) for axis in spin))
    costs = 1 + 0.5 * (np.arange(7) > 0)
    return from_outcomes(np.where(np.linalg.norm(spin, axis=0) < 0.06, -1, corners), weights, -costs, discount)


def slow_servers(capacity: int = 400, n_servers: int = 6, discount: float = 0.999) -> MDP:
    """Hand the head of a queue to an idle server, or let it wait for a faster one (Lin and Kumar)."""
    (waiting, busy), bits = coordinates(capacity, 2**n_servers), np.append(0, 2 ** np.arange(n_servers))
    chosen, speeds = per_action(bits), 0.6 ** np.arange(n_servers)
    costs, legal = (
        waiting + (busy & bits > 0).sum(axis=2, keepdims=True),
        (busy & chosen == 0) & (waiting >= (chosen > 0)),
    )
    after = np.minimum(waiting - (chosen > 0) + (bits == 0), capacity - 1) * 2**n_servers + ((busy | chosen) & ~bits)
    rates = np.append(0.8 * speeds.sum(), speeds)  # An arrival, or a server finishing.
    return from_outcomes(after, rates / rates.sum(), -costs[..., 0] / 10, discount, legal[..., 0])


def supply_chain(n_stocks: int = 36, n_levels: int = 50, discount: float = 0.98) -> MDP:
    """Order for a depot, and ship from it to a shop at which unmet demand waits (Clark and Scarf)."""
    (depot, shop), (order, shipped) = coordinates(n_stocks, n_levels), action_pairs(range(0, 32, 2), range(16))
    demand, chances, stored = np.arange(14), truncated(stats.poisson(5), 14), depot - shipped + order
    net = shop - n_levels // 3 - demand
    costs = np.maximum(net, -12 * net) @ chances + (0.4 * depot + shipped + 25 * (order > 0))[..., 0]
    after = stored * n_levels + np.clip(shop + shipped - demand, 0, n_levels - 1)
    return from_outcomes(after, chances, -costs, discount, ((shipped <= depot) & (stored < n_stocks))[..., 0])


def unemployment(n_assets: int = 200, n_months: int = 8, discount: float = 0.996) -> MDP:
    """Each month save against the loss of a job, or choose how hard to search as benefits run out (Lentz)."""
    (held, spell), (kept, effort) = (
        coordinates(n_assets, n_months),
        action_pairs(range(n_assets), np.linspace(0, 0.5, 6)),
    )
    assets, working = 12 * np.linspace(0, 1, n_assets) ** 1.5, spell == 0
    spent = 1.003 * assets[held] + np.select([working, spell < n_months - 1], [1, 0.55], 0.2) - assets[kept]
    hired, utility = np.where(working, 0.985, effort), -1 / np.maximum(spent, 0.05) - 12 * effort**2
    after = kept * n_months + np.minimum(spell + 1, n_months - 1) * [0, 1]
    legal = (spent > 0.05) & ~(working & (effort > 0))
    return from_outcomes(after, np.dstack([hired, 1 - hired]), utility[..., 0], discount, legal[..., 0])


def transmitter(capacity: int = 50, n_charges: int = 50, n_gains: int = 8, discount: float = 0.99) -> MDP:
    """Send queued packets over a fading channel, on a battery that harvests energy at random."""
    (queue, charge, gain), sent = coordinates(capacity, n_charges, n_gains), per_action(range(6))
    energy, arrivals = np.ceil(4 * (2**sent - 1) / (gain + 1)).astype(int), truncated(stats.poisson(1.2), 5)
    later = queue - sent + np.arange(5)
    after, probabilities = independent(
        (np.minimum(later, capacity - 1), arrivals, capacity),
        (np.minimum(charge - energy + np.array([0, 5]), n_charges - 1), [0.5, 0.5], n_charges),
        random_step(gain, n_gains, 0.2),
    )
    costs = 0.1 * queue[..., 0] + 10 * np.maximum(later - capacity + 1, 0) @ arrivals
    return from_outcomes(after, probabilities, -costs, discount, ((sent <= queue) & (energy <= charge))[..., 0])


def quality_control(size: int = 10_001, discount: float = 0.9995) -> MDP:
    """Sample a machine's output, or reset it, given the belief that it has slipped (Girshick and Rubin)."""
    reset, tested = per_action([0, 0, 0, 0, 0, 1]), per_action([0, 1, 3, 6, 12, 0])
    belief = coordinates(size)[0] / (size - 1) * (1 - reset)
    good, bad = (stats.binom.pmf(np.arange(13), tested, rate) for rate in (0.05, 0.25))
    chances = belief * bad + (1 - belief) * good
    after, probabilities, _ = between_points(0.005 + 0.995 * belief * bad / np.maximum(chances, 1e-300), size, chances)
    return from_outcomes(after, probabilities, -(20 * belief + 0.1 * tested + 120 * reset)[..., 0], discount)


def fluctuating_demand(n_levels: int = 250, n_worlds: int = 8, discount: float = 0.998) -> MDP:
    """Stock one product, with backorders, when the rate of demand follows the state of the world (Song and Zipkin)."""
    (level, world), order, demand = coordinates(n_levels, n_worlds), per_action(range(0, 160, 4)), np.arange(28)
    chances = np.array([truncated(stats.poisson(rate), 28) for rate in np.linspace(2, 14, n_worlds)])[world[..., 0]]
    left = level + order - demand
    after, probabilities = independent((np.maximum(left, 0), chances, n_levels), random_step(world, n_worlds, 0.04))
    net = left - n_levels // 5
    costs = (np.maximum(0.1 * net, -2 * net) * chances).sum(axis=2) + (order + 60 * (order > 0))[..., 0]
    return from_outcomes(after, probabilities, -costs, discount, (level + order < n_levels)[..., 0])


def stockpiling(capacity: int = 150, n_prices: int = 9, discount: float = 0.999) -> MDP:
    """Each week a household uses some detergent, and stocks up if it is on sale (Hendel and Nevo)."""
    (stock, price, need), (bought, used) = (
        coordinates(capacity, n_prices, 3),
        action_pairs([0, 8, 16, 32, 64], range(8)),
    )
    (levels, chain), left = tauchen(n_prices, 0.4, 0.2), stock + bought - used
    after, probabilities = independent(
        (left, 1.0, capacity), (np.arange(n_prices), chain[price[..., 0]], n_prices), (np.arange(3), 1 / 3, 3)
    )
    utility = (2 + need) * np.log1p(used) - np.exp(levels[price]) * bought**0.95 - (bought > 0) - 2e-4 * left**2
    return from_outcomes(after, probabilities, utility[..., 0], discount, ((left >= 0) & (left < capacity))[..., 0])


def spare_part(n_wears: int = 600, lead: int = 30, discount: float = 0.9999) -> MDP:
    """Each day run a wearing part, order its spare by slow or fast delivery, or fit the spare once it has come."""
    (wear, spare), action = coordinates(n_wears, lead + 2), per_action(range(4))
    stocked, fitted = spare == lead + 1, action == 3  # A spare counts up from 1, when ordered; 0 means none.
    later = np.select([fitted, action == 1, action == 2], [0, 1, lead - 4], spare + ((spare > 0) & ~stocked))
    after = np.minimum(wear * ~fitted + np.arange(24), n_wears - 1) * (lead + 2) + later
    costs = per_action([0, 200, 320, 50]) + stocked + (wear == n_wears - 1) * (100 + 600 * fitted)
    legal = (action == 0) | np.where(fitted, stocked, spare == 0)
    return from_outcomes(after, truncated(stats.nbinom(0.8, 0.25), 24), -costs[..., 0], discount, legal[..., 0])


def whales(size: int = 70, n_quotas: int = 60, discount: float = 0.97) -> MDP:
    """Set a quota for a stock whose recruits were born to an earlier year's survivors (Clark's delay model)."""
    (adults, parents), quota = coordinates(size, size) / (size - 1), per_action(np.linspace(0, 0.2, n_quotas))
    (shocks, chances), left = gauss_hermite(5), adults - quota
    later = 0.92 * left + 0.25 * parents * (1 - 0.8 * parents) * np.exp(0.3 * shocks)
    after, probabilities = independent(between_points(later, size, chances), between_points(left, size))
    profit = quota * (1 - 2 * quota - 0.1 / (adults + 0.01))
    return from_outcomes(after, probabilities, profit[..., 0], discount, (left >= 0)[..., 0])


def fishing_fleet(size: int = 100, n_boats: int = 30, discount: float = 0.95) -> MDP:
    """Choose how many boats to send out and how many to build, which cannot be resold (Clark, Clarke and Munro)."""
    (x, fleet), (sent, built) = coordinates(size, n_boats), action_pairs(range(n_boats), range(5))
    (shocks, chances), stock = gauss_hermite(3), x / (size - 1)
    left = stock * np.exp(-0.025 * sent)
    grown = between_points(1.6 * left / (1 + 0.7 * left) * np.exp(0.15 * shocks), size, chances)
    after, probabilities = independent(grown, between_points(0.92 * (fleet + built) / (n_boats - 1), n_boats))
    profit = 100 * (stock - left) - 0.3 * sent - 2.5 * built
    return from_outcomes(after, probabilities, profit[..., 0], discount, (sent <= fleet)[..., 0])


def selection_cutting(size: int = 16, n_shares: int = 10, discount: float = 0.86) -> MDP:
    """Every five years fell shares of a stand's middling and large trees, which shade the saplings (after Usher)."""
    small, middling, large = coordinates(size, size, size) / (size - 1)
    one, two = action_pairs(*[np.linspace(0, 1, n_shares)] * 2)
    profit = 1.5 * (one * middling) ** 0.8 + 5 * (two * large) ** 0.8 - 0.2 * (one + two > 0)
    middling, large = middling * (1 - one), large * (1 - two)
    light = 1 - 0.25 * middling - 0.5 * large
    after, probabilities = independent(
        between_points(small * (0.92 - 0.3 * light) + 0.3 * light, size),
        between_points(middling * (0.96 - 0.3 * light) + 0.3 * light * small, size),
        between_points(
            (0.97 * large + 0.25 * light * middling) * [1, 0.4], size, np.array([0.93, 0.07])
        ),  # Or a storm.
    )
    return from_outcomes(after, probabilities, profit[..., 0], discount)


def salmon(size: int = 400, n_targets: int = 200, discount: float = 0.96) -> MDP:
    """Choose how much of a run escapes to spawn, under Ricker recruitment and three ocean regimes (after Walters)."""
    (run, regime), spawners, (shocks, chances) = coordinates(size, 3), per_action(range(n_targets)), gauss_hermite(9)
    later = spawners * np.exp(0.8 + 0.4 * regime - spawners / (0.3 * size) + 0.35 * shocks)
    runs = np.minimum(np.rint(later).astype(int), size - 1), chances, size
    after, probabilities = independent(runs, random_step(regime, 3, 0.06))
    return from_outcomes(
        after, probabilities, np.maximum(run - spawners, 0)[..., 0] ** 0.8, discount, (spawners <= run)[..., 0]
    )


def cricket(n_balls: int = 120, n_runs: int = 170, discount: float = 0.9999) -> MDP:
    """Choose how boldly to bat at each ball, to reach a target before balls or wickets run out (Clarke)."""
    (balls, wickets, needed), bold = coordinates(n_balls, 10, n_runs), per_action(np.linspace(0, 1, 5))
    out, runs = (0.015 + 0.13 * bold**2) * (1.5 - wickets / 12), np.array([0, 0, 1, 2, 4, 6])
    scoring = (1 - bold) * [0.6, 0.33, 0.04, 0.03, 0] + bold * [0.2, 0.32, 0.12, 0.22, 0.14]
    probabilities, wickets, won = np.dstack([out, (1 - out) * scoring]), wickets - (np.arange(6) == 0), runs > needed
    after = np.where(won | (balls == 0) | (wickets < 0), -1, ((balls - 1) * 10 + wickets) * n_runs + needed - runs)
    return from_outcomes(after, probabilities, (probabilities * won).sum(axis=2), discount)


def two_machines(n_jobs: int = 14, discount: float = 0.995) -> MDP:
    """Run up to two jobs of geometric length at a time, paying for each job until it is done (after Pinedo)."""
    rng, (done,), (one, two) = (
        np.random.default_rng(0),
        coordinates(2**n_jobs - 1),
        map(per_action, np.triu_indices(n_jobs)),
    )
    (rate, weight), first, second = rng.uniform([0.05, 1], [0.5, 5], (n_jobs, 2)).T, np.arange(4) // 2, np.arange(4) % 2
    probabilities = abs(1 - first - rate[one]) * abs(1 - second - rate[two] * (one != two))
    after, costs = done | first << one | second << two, (~done >> np.arange(n_jobs) & 1) @ weight
    legal = (done >> one | done >> two) & 1 == 0
    return from_outcomes(np.where(after == 2**n_jobs - 1, -1, after), probabilities, -costs, discount, legal[..., 0])


def retirement(n_years: int = 45, n_assets: int = 50, n_healths: int = 5, discount: float = 0.97) -> MDP:
    """Each year from fifty, choose savings and whether to work, as health drifts and death nears (after French)."""
    (year, held, health), (kept, works) = (
        coordinates(n_years, n_assets, n_healths),
        action_pairs(range(n_assets), [0, 1]),
    )
    (levels, chain), assets = tauchen(n_healths, 0.8, 0.2), 15 * np.linspace(0, 1, n_assets) ** 1.5
    frailty = np.exp(-levels[health])
    spent = 1.03 * assets[held] + np.where(works, 1.2, 0.15 + 0.4 * (year >= 15)) - 0.05 * frailty - assets[kept]
    dies = np.where(year == n_years - 1, 1, 0.004 * np.exp(0.09 * year) * frailty)
    after = np.where(np.arange(n_healths + 1) < n_healths, ((year + 1) * n_assets + kept) * n_healths, -1)
    after = np.where(after < 0, -1, after + np.arange(n_healths + 1))
    utility = np.log(np.maximum(spent, 1e-9)) - works * (0.3 + 0.04 * year) * frailty
    probabilities = np.dstack([(1 - dies) * chain[health[..., 0]], dies])
    return from_outcomes(after, probabilities, utility[..., 0], discount, spent[..., 0] > 1e-9)


def knapsack(n_items: int = 200, capacity: int = 600, discount: float = 0.999) -> MDP:
    """Pack or pass each item in turn. Its size shows only once it is packed, and an overflow ends the packing."""
    rng, (item, room), packed = np.random.default_rng(0), coordinates(n_items, capacity), per_action([0, 1])
    least, spread = rng.integers(1, 20, n_items), rng.uniform(0.1, 0.9, n_items)
    worth = (least + 12 * spread) * rng.lognormal(0, 0.4, n_items)
    left, chances = room - packed * (least[item] + np.arange(13)), stats.binom.pmf(range(13), 12, spread[:, None])
    after, chances = (
        np.where((left < 0) | (item == n_items - 1), -1, (item + 1) * capacity + left),
        chances[item[..., 0]],
    )
    return from_outcomes(after, chances, (packed * worth[item] * (left >= 0) * chances).sum(axis=2), discount)


def sailing(size: int = 60, discount: float = 0.999) -> MDP:
    """Cross a lake in a shifting wind, slowly when close to it, and often off course (after Vanderbei)."""
    (x, y, wind), heading = coordinates(size, size, 8), per_action(range(8))
    course, off = (heading + np.arange(-1, 2)) * np.pi / 4, abs((heading - wind + 4) % 8 - 4)
    x, y = (np.clip(at + np.rint(way(course)).astype(int), 0, size - 1) for at, way in ((x, np.cos), (y, np.sin)))
    after, probabilities = independent(
        (x * size + y, [0.2, 0.6, 0.2], size**2), ((wind + np.arange(-1, 2)) % 8, [0.3, 0.4, 0.3], 8)
    )
    time = (1 + off) * np.sqrt(1 + heading % 2)
    return from_outcomes(
        np.where(after // 8 == size**2 - 1, -1, after), probabilities, -time[..., 0], discount, off[..., 0] < 4
    )


def hallways(size: int = 122, discount: float = 0.995) -> MDP:
    """A robot with unreliable wheels turns and drives along the corridors of an office to a dock that pays 1."""
    x, y = np.indices((size, size))
    shut = np.random.default_rng(0).random((size, size)) < 0.2
    doors = (x % 12 == 6) | (y % 12 == 6)
    cells, moved = compass_moves(((x % 12 < 2) | (y % 12 < 2)) & ~(doors & shut[x // 2, y // 2]))
    (cell, facing), clockwise = coordinates(len(cells), 4), np.array([0, 2, 1, 3])
    place = np.where([True, False, False, False, False], moved[cell, clockwise[facing]], cell)
    probabilities = [
        [0.6, 0.2, 0.1, 0, 0.1],
        [0, 0.25, 0.6, 0.15, 0],
        [0, 0.25, 0, 0.15, 0.6],
        [0, 0.1, 0.15, 0.6, 0.15],
    ]
    docked = place == len(cells) // 3
    after = np.where(docked, -1, place * 4 + (facing + np.array([0, 0, 1, 2, 3])) % 4)
    return from_outcomes(after, probabilities, (docked * probabilities).sum(axis=2), discount)


def resource_gathering(size: int = 60, discount: float = 0.99) -> MDP:
    """Fetch gold and gems again and again, on slippery ground where robbers lurk (after Barrett and Narayanan)."""
    _, moved, chances = slippery_moves(np.ones((size, size), bool), [0.55, 0.2, 0.2, 0.05])
    (held, cell), home = coordinates(4, size**2), size // 2
    moved, danger = moved[cell.ravel()], 0.1 * (np.random.default_rng(0).random(size**2) < 0.12)
    held = held | (moved == size**2 - size // 2) | 2 * (moved == 3 * size**2 // 4 - 1)
    after, robbed = np.where(moved == home, home, held * size**2 + moved), danger[moved] @ chances
    rewards = (moved == home) * np.array([0, 10, 6, 16])[held] * (1 - danger[moved]) @ chances - 0.1 * robbed
    after = np.dstack([after, np.full_like(after[..., :1], home)])
    return from_outcomes(after, np.dstack([(1 - danger[moved]) * chances, robbed]), rewards, discount)


def crossing(width: int = 80, height: int = 41, period: int = 16, discount: float = 0.98) -> MDP:
    """Cross an icy road, whose every fourth row is a lane of moving cars. The far side pays 1, and a car ends it."""
    cells, moved, chances = slippery_moves(np.ones((width, height), bool), [0.6, 0.15, 0.15, 0.1])
    (cell, time), rng = coordinates(len(cells), period), np.random.default_rng(0)
    moved, time = np.concatenate([moved[cell.ravel()], cell.repeat(4, 2)], axis=1), (time + 1) % period  # Or wait.
    (x, y), speed, offset = cells.T[:, moved], rng.choice([-2, -1, 1, 2], height), rng.integers(period, size=height)
    hit, across = (y % 4 == 2) & ((x - speed[y] * time + offset[y]) % period < 4), y == height - 1
    return from_outcomes(np.where(hit | across, -1, moved * period + time), chances, across @ chances, discount)


def restless_bandit(n_arms: int = 4, n_levels: int = 6, discount: float = 0.95) -> MDP:
    """Play one of several arms. Each moves by one dense random chain if played, and another if not (Whittle)."""
    rng, arms = np.random.default_rng(0), np.arange(n_arms)
    chains, pay = rng.dirichlet(np.full(n_levels, 0.5), (n_arms, 2, n_levels)), rng.random((n_arms, n_levels))
    tables = [reduce(np.kron, chains[arms, 1 * (arms == played)]) for played in arms]
    rewards = pay[arms, coordinates(*[n_levels] * n_arms)[..., 0, 0].T]
    return from_outcomes(np.arange(n_levels**n_arms), np.stack(tables, axis=1), rewards, discount)


def clusters(n_clusters: int = 100, size: int = 300, discount: float = 0.99) -> MDP:
    """A random model that is nearly decomposable: moves seldom leave their cluster (after Simon and Ando)."""
    rng, (cluster, _), shape = np.random.default_rng(0), coordinates(n_clusters, size), (n_clusters * size, 5)
    after = np.dstack([cluster * size + rng.integers(size, size=(*shape, 10)), rng.integers(shape[0], size=shape)])
    rewards = rng.normal(size=n_clusters)[cluster[..., 0]] + rng.normal(size=shape)
    return from_outcomes(after, rng.dirichlet([1] * 10 + [0.1], shape), rewards, discount)


def lights_out(width: int = 6, height: int = 3, discount: float = 0.9) -> MDP:
    """A press toggles a light and its neighbours. Only the press that leaves the board dark pays."""
    cells = np.argwhere(np.ones((width, height)))
    toggled = (abs(cells[:, None] - cells).sum(axis=2) <= 1) @ 2 ** np.arange(len(cells))
    after = coordinates(2 ** len(cells))[0] ^ per_action(toggled)
    return from_outcomes(np.where(after == 0, -1, after), 1.0, after[..., 0] == 0, discount)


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


HELD_OUT: dict[str, Callable[[], MDP]] = {
    "levitation": levitation,
    "ball and beam": ball_and_beam,
    "insulin": insulin,
    "satellite": satellite,
    "slow servers": slow_servers,
    "supply chain": supply_chain,
    "unemployment": unemployment,
    "transmitter": transmitter,
    "quality control": quality_control,
    "fluctuating demand": fluctuating_demand,
    "stockpiling": stockpiling,
    "spare part": spare_part,
    "whales": whales,
    "fishing fleet": fishing_fleet,
    "selection cutting": selection_cutting,
    "salmon": salmon,
    "cricket": cricket,
    "two machines": two_machines,
    "retirement": retirement,
    "knapsack": knapsack,
    "sailing": sailing,
    "hallways": hallways,
    "resource gathering": resource_gathering,
    "crossing": crossing,
    "restless bandit": restless_bandit,
    "clusters": clusters,
    "Lights Out": lights_out,
    "blocks world": blocks_world,
}
