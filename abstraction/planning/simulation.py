"""Monte Carlo evaluation: many episodes at once, through the model's own sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from abstraction.core import Model, Result, States, by_name
from abstraction.planning.policies import check_actions, choices_at
from abstraction.runtime import Floats, Ints, Limit, ShownAsTable, checked_count, frozen, limits, report

SIMULATED_STEPS = Limit("MDP_TRANSFER_MAX_SIMULATED_STEPS", 200_000, "steps in one episode")

_NEGLIGIBLE = 1e-7  # An episode is cut where the discount has fallen to this, and the interval covers the rest.


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(ShownAsTable):
    """What a policy earned in simulated episodes.

    Attributes:
        returns: The discounted return of each episode.
        start_value: Their mean.
        interval: Student's 95% interval for the true value. It cannot allow for outcomes too rare to have been seen.
    """

    returns: Floats
    start_value: float
    interval: tuple[float, float]

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per episode, with its return."""
        return pd.DataFrame({"episode": np.arange(len(self.returns)), "return": self.returns})

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"Simulation({len(self.returns):,} episodes, start_value={self.start_value:.6g}, {low:.6g} to {high:.6g})"
        )


def simulate(model: Model, policy: Any, episodes: int, seed: int) -> Simulation:
    """`evaluate`, with `episodes`."""
    from scipy.special import stdtrit

    episodes, rng = checked_count(episodes, "`episodes`", 2), np.random.default_rng(checked_count(seed, "The seed", 0))
    limits.CELLS.enforce(episodes * (len(model.feature_names) + model.n_actions), "Simulating so many episodes")
    choose, states = _chooser(model, policy, rng), model.sample_start(episodes, rng)
    returns, running = np.zeros(episodes), np.arange(episodes)
    steps, weight, largest, tail = 0, 1.0, 0.0, 0.0
    while len(running) and steps != model.horizon:
        if weight <= _NEGLIGIBLE:
            tail = weight * largest / (1 - model.discount)
            break
        SIMULATED_STEPS.enforce(steps + 1, "Simulating this policy", "Give a horizon or a lower discount.")
        report("Simulating", steps, model.horizon)
        step = model.step(states, choose(states, model.horizon and model.horizon - steps), rng)
        returns[running] += weight * step.rewards
        states, running = step.states[~step.ended], running[~step.ended]
        steps, weight, largest = steps + 1, weight * model.discount, max(largest, float(np.abs(step.rewards).max()))
    mean = float(returns.mean())
    radius = float(stdtrit(episodes - 1, 0.975) * returns.std(ddof=1) / np.sqrt(episodes)) + tail
    return Simulation(frozen(returns), mean, (mean - radius, mean + radius))


def _chooser(model: Model, policy: Any, rng: np.random.Generator) -> Callable[[States, int | None], Ints]:
    """The policy as a function of the states and the steps to go."""
    if isinstance(policy, Result):
        check_actions(model, policy)
        if policy.probabilities is None:
            if set(policy.features) <= set(model.feature_names) and policy.model is not model:
                return lambda states, steps: policy.act(
                    states if by_name(states) is not None else model.states(states), steps
                )
            return policy.act
    choices = choices_at(model.listed(), policy, None)
    if choices.probabilities is None:
        return lambda states, _: choices.actions[model.state_numbers(states)]
    probabilities = choices.probabilities
    return lambda states, _: rng.multinomial(1, probabilities[model.state_numbers(states)]).argmax(axis=1)
