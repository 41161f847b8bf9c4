"""Policies as users give them, over the enumerated states, turned into policies over all states."""

from typing import Any

import numpy as np

from abstraction.core import Result
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.steps import legal_actions
from abstraction.factored.planning.bellman import Decisions
from abstraction.factored.planning.iteration import Policies
from abstraction.factored.planning.results import listed_numbers
from abstraction.planning.policies import checked_policy
from abstraction.runtime import InputError


def over_all_states(model: Network, policy: Any) -> Policies:
    """The policy at each stage. States that are not enumerated, and so never reached, take their first legal action."""
    if (mixed := policy.probabilities if isinstance(policy, Result) else None) is not None:
        policy = mixed
    if not isinstance(policy, Result):
        stationary = _extended(model, policy)
        return lambda steps_to_go: stationary
    if policy.model.horizon not in (None, model.horizon):
        raise InputError(f"The policy is for horizon {policy.model.horizon}, not {model.horizon}; give its `.policy`.")
    return lambda steps_to_go: _extended(model, policy.policy_at(steps_to_go))


def _extended(model: Network, given: Any) -> Decisions:
    listed = listed_numbers(model)
    policy = checked_policy(model, given, model.n_states if isinstance(listed, slice) else len(listed))
    if len(policy) == model.n_states:
        return policy
    first_legal = legal_actions(model, model.space.grid(model.space.everything)).argmax(axis=0)
    whole = first_legal if policy.ndim == 1 else np.eye(model.n_actions)[first_legal]
    whole[listed] = policy
    return np.asarray(whole)
