"""Learning a soft map from all the steps at once, with no step size.

The map is f_s(x) ∝ exp⟨θ_x, φ(s)⟩, over the source states that offer every action. It needs no tuning because the
features are whitened, the rewards are mapped onto the source's range, and the weights are blurred over neighbouring
source states, which fills in where samples are few. With much less `reward_weight` the map collapses to a constant;
with much more it fits the few rewarded steps and ignores the dynamics.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from abstraction import MDP, InputError, Model, precise
from abstraction.runtime import Floats, checked_count, limits, report
from abstraction.tabular import listed
from softhom.experience.encoding import Features, Linear, Tabular, choose_encoding
from softhom.experience.learned_map import LearnedMap
from softhom.experience.objective import Objective, SourceTables, smoother
from softhom.experience.steps import distinct_observations, read_experience

_RIDGE = 2e-7


def learn(
    experience: Any,
    source: Model,
    *,
    features: Features = None,
    samples: int | None = None,
    reward_weight: float = 0.09,
    iterations: int | None = None,
    seed: int = 0,
) -> LearnedMap:
    """Learn a map from a target that has no model onto `source`, and return the policy that it lifts.

    Args:
        experience: A Gymnasium environment with discrete actions; a DataFrame with the columns action, reward,
            optionally terminated, and x and next_x for each part x of the observation; what `collect` returns; or the
            arrays (observations, actions, rewards, next_observations), with terminated as an optional fifth.
        source: A model with the target's actions, in the same order or under the same names.
        features: A function from one observation to a vector, "linear" (the observation itself) or "tabular". By
            default text and single whole numbers are tabular, and all else is linear.
        samples: How many random steps to take, if `experience` is an environment; by default 5,000.
        reward_weight: The weight of the rewards' error against the transitions', as a share of their variance.
        iterations: The most steps of L-BFGS: by default 50, or 300 for a tabular map.
        seed: Seeds the environment and the random actions; the learning itself draws nothing.

    Returns:
        The map, which is also a policy: call it on an observation.

    Reference:
        Sorg and Singh, Transfer via Soft Homomorphisms, 2009.
    """
    mdp, reward_weight = listed_source(source), checked_positive(reward_weight, "reward_weight")
    if (n_actions := getattr(getattr(experience, "action_space", None), "n", mdp.n_actions)) != mdp.n_actions:
        raise InputError(f"The target has {n_actions} actions and the source {mdp.n_actions}; give both the same.")
    if samples is not None and not hasattr(experience, "action_space"):
        raise InputError("`samples` is for an environment; leave it out, and slice the steps to use fewer of them.")
    steps, tables = read_experience(experience, 5000 if samples is None else samples, seed), SourceTables(mdp)
    low, high = tables.reward_range(steps.rewards)
    if low == high:
        raise InputError(f"All {len(steps):,} steps paid {low:g}, so nothing shows the goal; give more experience.")
    seen, states, arrivals = distinct_observations(steps)
    limits.CELLS.enforce(4 * len(seen) * mdp.n_states, "Learning this map", "Use fewer steps, or an OnlineLearner.")
    encoding, rewards = choose_encoding(features, seen), (steps.rewards - low) / (high - low)
    actions = steps.action_numbers(mdp.actions)
    objective = Objective(tables, encoding(seen), states, actions, rewards, arrivals, reward_weight / rewards.var())
    smooth = smoother(tables, encoding)
    weights = smooth(minimised(objective, smooth, encoding, iterations))
    error = objective(weights)[0]
    return LearnedMap(weights, encoding, precise(mdp).q, mdp.actions, seen.shape[1:], steps.columns, len(steps), error)


def minimised(
    objective: Objective, smooth: Callable[[Floats], Floats], encoding: Linear | Tabular, iterations: int | None = None
) -> Floats:
    """Returns the weights, before their blur, that L-BFGS reaches from the uniform map."""
    from scipy.optimize import minimize

    if iterations is None:
        iterations = 300 if isinstance(encoding, Tabular) else 50
    shape, ridge = (len(objective.source.usable), encoding.size), _RIDGE / encoding.size

    def penalised(rough: Floats) -> tuple[float, Floats]:
        report("Learning the map")
        error, gradient = objective(smooth(rough.reshape(shape)))
        return error + ridge * float(rough @ rough), smooth(gradient).ravel() + 2 * ridge * rough

    # At the uniform map the slope is tiny, and the usual tests of convergence would stop there.
    options: Any = {"maxiter": checked_count(iterations, "iterations"), "ftol": 0, "gtol": 0}
    return minimize(penalised, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(shape)


def listed_source(source: object) -> MDP:
    if not isinstance(source, Model):
        raise InputError(f"The source is a {type(source).__name__}; give a model, or estimate one with learn_source.")
    return listed(source)


def checked_positive(number: object, name: str) -> float:
    if not isinstance(number, Real) or not 0 < float(number) < np.inf:
        raise InputError(f"{name} is {number!r}; give a number above 0.")
    return float(number)
