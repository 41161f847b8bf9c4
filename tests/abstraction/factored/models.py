"""Factored models for the tests, and a table built from one state by state, with none of the library's machinery."""

import itertools
from math import prod

import numpy as np
import pandas as pd

from abstraction import MDP, FactoredMDP, Rule, Term


def color_counter(d):
    return FactoredMDP(
        {"X": [0, 1], "Y": [0, 1], "Color": range(d), "Counter": range(d)},
        ["Right", "Up", "CounterUP", "ColorUP"],
        [
            Rule(("X", "Y"), ["X", "Y"], lambda x, y: (1 - x, y * (1 - x)), "Right"),
            Rule(("X", "Y"), ["X", "Y"], lambda x, y: (x * (1 - y), np.where(x == 0, 1 - y, 1)), "Up"),
            Rule("Counter", ["Counter"], lambda n: (n + 1) % d, "CounterUP"),
            Rule("Color", ["Color", "Counter"], lambda color, n: (color + 1 + n) % d, "ColorUP"),
        ],
        [
            Term(["X", "Y"], lambda x, y: np.where(x == 0, -1, 10 * y), "Up"),
            Term([], 4, "CounterUP"),
            Term(["Color"], lambda color: -color / (d - 1), "ColorUP"),
        ],
        0.9,
    )


def _runs(up, left):
    chance = np.where(up == 1, np.where(left == 1, 0.95, 0.6), 0.05)
    return {0: 1 - chance, 1: chance}


def ring(n, **options):
    names = [f"m{i}" for i in range(n)]
    return FactoredMDP(
        dict.fromkeys(names, (0, 1)),
        [*names, "wait"],
        [Rule(name, [name, names[i - 1]], _runs) for i, name in enumerate(names)] + [Rule(m, [], 1, m) for m in names],
        [Term([name], lambda up: up) for name in names] + [Term([], -0.75, names)],
        **{"discount": 0.95} | options,
    )


def random_model(seed, **options):
    """Tables for everything: correlated and shared rules, features that stay put, illegal actions and ends."""
    rng = np.random.default_rng(seed)
    kinds = [[0, 1], ["low", "mid", "high"], [False, True], range(2, 8, 2), [7]]
    features = {f"f{i}": kinds[rng.integers(len(kinds))] for i in range(rng.integers(2, 5))}
    names, actions = list(features), ["a", "b", "c"]

    def some(choices, most, least=0):
        return rng.permutation(choices)[: rng.integers(least, most + 1)].tolist()

    def table(parents, entry):
        rows = {key: entry() for key in itertools.product(*(features[name] for name in parents))}
        return rows if parents else rows[()]

    def outcomes(writes):
        values = [tuple(features[n][rng.integers(len(features[n]))] for n in writes) for _ in range(rng.integers(1, 4))]
        return list(
            zip([v if len(writes) > 1 else v[0] for v in values], rng.dirichlet([1] * len(values)), strict=True)
        )

    def terms(count, entry, among):
        scopes = [some(names, 2) for _ in range(count)]
        return [Term(scope, table(scope, entry), some(among, 3, 1)) for scope in scopes]

    rules, left = [], some(names, len(names), len(names))
    while left:
        writes, left = (left[:2], left[2:]) if rng.random() < 0.3 else (left[:1], left[1:])
        for users in [["a", "b"], ["c"]] if rng.random() < 0.5 else [None, ["b"]]:
            if rng.random() < 0.7:
                parents = some(names, 2)
                rules.append(Rule(writes, parents, table(parents, lambda w=writes: outcomes(w)), users))
    first = features["f0"]
    arguments = {
        "discount": 0.8,
        "available": terms(rng.integers(3), lambda: rng.random() < 0.7, actions[1:]),
        "ends": terms(rng.integers(3), lambda: rng.choice([0, 0, 0.3, 1]), actions),
        "start": {
            "f0": {first[0]: 1.0} if len(first) < 3 else {first[2]: 0.25, first[0]: 0.75},
            "f1": features["f1"][0],
        },
    }
    return FactoredMDP(features, actions, rules, terms(rng.integers(1, 4), rng.normal, actions), **arguments | options)


def brute_force(model):
    """The table of a `random_model` over all its states."""
    given = model.arguments
    states = [dict(zip(model.features, row, strict=True)) for row in itertools.product(*model.features.values())]
    shape = len(states), model.n_actions
    moves, rewards, ends, legal = np.zeros((*shape, shape[0])), np.zeros(shape), np.zeros(shape), np.zeros(shape, bool)

    def look_up(part, state):
        return part.function[tuple(state[name] for name in part.parents)] if part.parents else part.function

    for (s, state), (a, action) in itertools.product(enumerate(states), enumerate(model.actions)):
        paid, allowed, ending = (
            [look_up(term, state) for term in given[role] if action in term.actions]
            for role in ("rewards", "available", "ends")
        )
        rewards[s, a], legal[s, a], ends[s, a] = sum(paid), all(allowed), 1 - prod(1 - e for e in ending)
        rules = {tuple(r.writes): r for r in given["rules"] if r.actions is None or action in r.actions}
        for draws in itertools.product(*(look_up(rule, state) for rule in rules.values())):
            after = dict(state)
            for writes, (value, _) in zip(rules, draws, strict=True):
                after.update(zip(writes, value if len(writes) > 1 else [value], strict=True))
            moves[s, a, states.index(after)] += prod(chance for _, chance in draws) * (1 - ends[s, a])
    odds = given["start"]
    start = np.array([odds["f0"].get(state["f0"], 0) * (state["f1"] == odds["f1"]) for state in states])
    frame = pd.DataFrame(states)
    return MDP(moves, rewards, model.discount, frame, model.actions, legal, ends, start / start.sum(), model.horizon)


def assert_same_table(ours, theirs):
    assert ours.features.to_numpy().tolist() == theirs.features.to_numpy().tolist()
    np.testing.assert_array_equal(ours.available, theirs.available)
    np.testing.assert_allclose(ours.transitions.toarray(), theirs.transitions.toarray(), atol=1e-12)
    for name in ("rewards", "ends", "start"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-12)


def noisy_corridor(n_coins):
    """Five cells, of which the last pays, and coins that matter to nothing."""
    coins = [f"coin{i}" for i in range(n_coins)]
    rules = [Rule("x", "x", lambda x: np.minimum(x + 1, 4), "right")]
    rules += [Rule(coin, [coin, "x"], lambda side, x: [(side, 1 - x / 5), (1 - side, x / 5)]) for coin in coins]
    features = {"x": range(5)} | dict.fromkeys(coins, (0, 1))
    return FactoredMDP(features, ["stay", "right"], rules, [Term("x", lambda x: x == 4)], 0.9, start={"x": 0})
