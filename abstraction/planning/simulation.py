"""Monte Carlo evaluation: many episodes at once, through the model's own sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from abstraction.core import Model, Result, States, by_name
from abstraction.planning.methods.components import layers
from abstraction.planning.methods.table import table_of
from abstraction.planning.policies import check_actions, choices_at
from abstraction.planning.undiscounted.end_components import gain_signs
from abstraction.runtime import Floats, Ints, ShownAsTable, SizeLimitError, checked_count, frozen, limits, pd, report

SIMULATED_STEPS = limits.Limit("MDP_TRANSFER_MAX_SIMULATED_STEPS", 200_000, "steps in one episode")
_LONG_EPISODE = 100  # At discount 1, the table is then consulted for states that the policy never leaves.
_NEGLIGIBLE = 1e-7  # An episode may be cut once the discount has fallen to this, and the interval covers the rest.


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

    def to_frame(self) -> "pd.DataFrame":
        """Returns a row per episode, with its return."""
        return pd.DataFrame({"episode": np.arange(len(self.returns)), "return": self.returns})

    def __repr__(self) -> str:
        low, high = self.interval
        figures = f"start_value={self.start_value:.6g}, {low:.6g} to {high:.6g}"
        return f"Simulation({len(self.returns):,} episodes, {figures})"


def simulate(model: Model, policy: Any, episodes: int, seed: int) -> Simulation:
    """`evaluate`, with `episodes`."""
    from scipy.special import stdtrit

    episodes, rng = checked_count(episodes, "`episodes`", 2), np.random.default_rng(checked_count(seed, "The seed", 0))
    limits.CELLS.enforce(episodes * (len(model.feature_names) + model.n_actions), "Simulating so many episodes")
    choose, states = _chooser(model, policy, rng), model.sample_start(episodes, rng)
    returns, running, later = np.zeros(episodes), np.arange(episodes), None
    steps, weight, largest, tail = 0, 1.0, 0.0, 0.0
    while len(running) and steps != model.horizon:
        if steps == _LONG_EPISODE and not model.residuals_certify:
            later = _known_totals(model, policy)
        if later is not None and not (going := np.isnan(rest := later[model.state_numbers(states)])).all():
            returns[running[~going]] += rest[~going]
            states, running = states[going], running[going]
            continue
        if weight <= _NEGLIGIBLE:  # Returns far below the rewards, or none so far, call for looking further.
            rest_bound = weight * largest / (1 - model.discount)
            if 0 < rest_bound <= 1e-4 * np.abs(returns).mean() or weight < 1e-40 or steps == SIMULATED_STEPS.value:
                tail = rest_bound
                break
        SIMULATED_STEPS.enforce(steps + 1, "Simulating this policy", "Give a horizon or a lower discount.")
        report("Simulating", steps, model.horizon)
        step = model.step(states, choose(states, model.horizon and model.horizon - steps), rng)
        returns[running] += weight * step.rewards
        states, running = step.states[~step.ended], running[~step.ended]
        steps, weight, largest = steps + 1, weight * model.discount, max(largest, float(np.abs(step.rewards).max()))
    mean = float(returns.mean())
    spread = returns.std(ddof=1) if mean > -np.inf else 0.0
    radius = float(stdtrit(episodes - 1, 0.975) * spread / np.sqrt(episodes)) + tail
    return Simulation(frozen(returns), mean, (mean - radius, mean + radius))


def _known_totals(model: Model, policy: Any) -> Floats | None:
    """0 where the policy is never paid again, −inf where it stays for ever at a cost, and NaN elsewhere."""
    try:
        chain = choices_at(mdp := model.listed(), policy).chain(table_of(mdp))
    except SizeLimitError:
        return None
    (inside, signs), paying = gain_signs(chain), layers(chain, chain.rewards != 0).reached()
    return np.where(inside & (signs < 0), -np.inf, np.where(paying, np.nan, 0.0))


def _chooser(model: Model, policy: Any, rng: np.random.Generator) -> Callable[[States, int | None], Ints]:
    """The policy as a function of the states and the steps to go."""
    if isinstance(policy, Result):
        check_actions(model, policy)
        if policy.probabilities is None:
            if policy.model is model or not set(policy.features) <= set(model.feature_names):
                return policy.act
            return lambda states, steps: policy.act(model.states(states) if by_name(states) is None else states, steps)
    choices = choices_at(model.listed(), policy)
    if (probabilities := choices.probabilities) is None:
        return lambda states, _: choices.actions[model.state_numbers(states)]
    return lambda states, _: rng.multinomial(1, probabilities[model.state_numbers(states)]).argmax(axis=1)
