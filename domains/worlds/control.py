"""Textbook tasks at any resolution. A feature numbers the points of an even grid over a continuous quantity.

A step that lands between two points goes to either, with the weights of linear interpolation (Kushner and Dupuis,
Numerical Methods for Stochastic Control Problems in Continuous Time, 2001).
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import Floats, Ints, checked_count
from domains.worlds.distractors import distractor_parts

_Outcomes = list[tuple[Any, Any]]


@dataclass(frozen=True)
class _Grid:
    low: float
    high: float
    points: int

    def at(self, point: Ints) -> Floats:
        return self.low + (self.high - self.low) * (point / (self.points - 1))

    def around(self, quantity: Floats, probability: float = 1.0) -> _Outcomes:
        place = np.clip((quantity - self.low) / (self.high - self.low), 0, 1) * (self.points - 1)
        below = np.minimum(place.astype(np.int64), self.points - 2)
        return [(below, probability * (below + 1 - place)), (below + 1, probability * (place - below))]


def mountain_car(resolution: int = 40, distractors: int = 0) -> FactoredMDP:
    """A weak car that must swing back and forth to climb out of a valley (Moore).

    The rules are Gymnasium's. A step from position 0.5 or more ends the episode.

    Returns:
        A factored model at discount 0.99, with the features `position` and `velocity`, and the actions `left`, `coast`
        and `right`.
    """
    n = checked_count(resolution, "resolution", least=2)
    places, speeds = _Grid(-1.2, 0.6, n), _Grid(-0.07, 0.07, n)

    def moved(push: int, position: Ints, velocity: Ints) -> _Outcomes:
        place = places.at(position)
        speed = np.clip(speeds.at(velocity) + 0.001 * push - 0.0025 * np.cos(3 * place), speeds.low, speeds.high)
        return _both(places.around(place + speed), speeds.around(np.where(place + speed < places.low, 0, speed)))

    names, pushes = ("position", "velocity"), {"left": -1, "coast": 0, "right": 1}
    rules = [Rule(names, names, partial(moved, push), actions=[action]) for action, push in pushes.items()]
    arrived = Term(["position"], lambda position: 1.0 * (places.at(position) >= 0.5))
    return _world(dict.fromkeys(names, n), list(pushes), rules, [Term([], -1.0)], 0.99, distractors, ends=[arrived])


def pendulum(resolution: int = 31, distractors: int = 0) -> FactoredMDP:
    """A pendulum whose weak motor must swing it up and balance it.

    The rules are Gymnasium's, and the actions `left`, `coast` and `right` are the torques −2, 0 and 2.

    Returns:
        A factored model at discount 0.99, with the features `angle` (−π to π) and `velocity`.
    """
    n = checked_count(resolution, "resolution", least=2)
    angles, speeds = _Grid(-np.pi, np.pi, n), _Grid(-8, 8, n)

    def moved(torque: int, angle: Ints, velocity: Ints) -> _Outcomes:
        tilt = angles.at(angle)
        speed = np.clip(speeds.at(velocity) + 0.05 * (15 * np.sin(tilt) + 3 * torque), speeds.low, speeds.high)
        return _both(angles.around((tilt + 0.05 * speed + np.pi) % (2 * np.pi) - np.pi), speeds.around(speed))

    names, torques = ("angle", "velocity"), {"left": -2, "coast": 0, "right": 2}
    rules = [Rule(names, names, partial(moved, torque), actions=[action]) for action, torque in torques.items()]
    rewards = [
        Term(["angle"], lambda angle: -(angles.at(angle) ** 2)),
        Term(["velocity"], lambda velocity: -0.1 * speeds.at(velocity) ** 2),
        Term([], -0.004, actions=["left", "right"]),
    ]
    return _world(dict.fromkeys(names, n), list(torques), rules, rewards, 0.99, distractors)


def savings(resolution: int = 25, distractors: int = 0) -> FactoredMDP:
    """How much of one's wealth to save, with an uncertain income and logarithmic utility.

    The actions are `save 0%` to `save 90%`, and a step pays the logarithm of what is spent. Savings earn 3%, and the
    income is 0.5, 1 or 1.5.

    Returns:
        A factored model with the feature `wealth` (0.5 to 20).
    """
    purse = _Grid(0.5, 20, checked_count(resolution, "resolution", least=2))

    def earned(saved: float, wealth: Ints) -> _Outcomes:
        kept = 1.03 * saved * purse.at(wealth)
        return [outcome for income in (0.5, 1.0, 1.5) for outcome in purse.around(kept + income, 1 / 3)]

    def utility(saved: float, wealth: Ints) -> Floats:
        return np.log((1 - saved) * purse.at(wealth))

    shares = {f"save {percent}%": percent / 100 for percent in range(0, 100, 10)}
    rules = [Rule("wealth", ["wealth"], partial(earned, saved), actions=[name]) for name, saved in shares.items()]
    rewards = [Term(["wealth"], partial(utility, saved), actions=[name]) for name, saved in shares.items()]
    return _world({"wealth": purse.points}, list(shares), rules, rewards, 0.95, distractors)


def tandem_queue(resolution: int = 15, distractors: int = 0) -> FactoredMDP:
    """Two queues in a row, and when to pass jobs to the dearer second one (Rosberg, Varaiya and Walrand).

    In each step a job arrives (0.25), moves on if the action is `serve` and there is room (0.4), or leaves (0.35); the
    other action is `hold`. A step costs 1 per job in `first`, 2 per job in `second`, and 25 if `first` is full.

    Returns:
        A factored model at discount 0.99, whose features `first` and `second` count the jobs.
    """
    full = checked_count(resolution, "resolution", least=2) - 1

    def event(serves: bool, first: Ints, second: Ints) -> _Outcomes:
        passed = serves & (first > 0) & (second < full)
        return [
            ((np.minimum(first + 1, full), second), 0.25),
            ((first - passed, second + passed), 0.4),
            ((first, np.maximum(second - 1, 0)), 0.35),
        ]

    names, actions = ("first", "second"), ["hold", "serve"]
    rules = [Rule(names, names, partial(event, action == "serve"), actions=[action]) for action in actions]
    rewards = [Term(["first"], lambda jobs: -jobs - 25.0 * (jobs == full)), Term(["second"], lambda jobs: -2.0 * jobs)]
    return _world(dict.fromkeys(names, full + 1), actions, rules, rewards, 0.99, distractors)


def _both(first: _Outcomes, second: _Outcomes) -> _Outcomes:
    return [((one, other), p * q) for one, p in first for other, q in second]


def _world(
    sizes: dict[str, int],
    actions: list[str],
    rules: list[Rule],
    rewards: list[Term],
    discount: float,
    distractors: int,
    **options: Any,
) -> FactoredMDP:
    noise, noise_rules = distractor_parts(distractors)
    features = {name: range(size) for name, size in sizes.items()} | noise
    return FactoredMDP(features, actions, rules + noise_rules, rewards, discount, **options)
