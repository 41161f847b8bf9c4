"""Policies as users give them, over the listed states, turned into policies over all states."""

from typing import Any

import numpy as np

from abstraction.factored.modelling.model import FactoredMDP
from abstraction.factored.modelling.steps import legal_actions
from abstraction.factored.planning.bellman import Policy
from abstraction.factored.planning.iteration import Policies
from abstraction.factored.planning.results import choices, listed_numbers
from abstraction.result import Result
from abstraction.runtime.errors import InputError
from abstraction.tabular.validation import SUM_TOLERANCE, as_floats


def over_all_states(model: FactoredMDP, policy: Any) -> Policies:
    """The policy at each stage. States that are not listed, and so never reached, take their first legal action."""
    if (mixed := getattr(policy, "probabilities", None)) is not None:
        policy = mixed
    if not isinstance(policy, Result):
        stationary = _extended(model, policy)
        return lambda steps_to_go: stationary
    if policy.model.horizon not in (None, model.horizon):
        raise InputError(f"The policy is for horizon {policy.model.horizon}, not {model.horizon}; give its `.policy`.")
    return lambda steps_to_go: _extended(model, choices(policy, steps_to_go)[1])


def _extended(model: FactoredMDP, given: Any) -> Policy:
    listed = listed_numbers(model)
    policy = _checked(model, np.asarray(given), model.n_states if isinstance(listed, slice) else len(listed))
    if len(policy) == model.n_states:
        return policy
    first_legal = legal_actions(model, model.space.grid(model.space.everything)).argmax(axis=0)
    whole = first_legal if policy.ndim == 1 else np.eye(model.n_actions)[first_legal]
    whole[listed] = policy
    return np.asarray(whole)


def _checked(model: FactoredMDP, policy: Any, n_states: int) -> Policy:
    if policy.shape == (n_states, model.n_actions):
        chances = as_floats(policy, "policy")
        totals = chances.sum(axis=1)
        if (bad := ~((chances.min(axis=1) >= 0) & (np.abs(totals - 1) <= SUM_TOLERANCE))).any():
            raise InputError(f"The policy's row {bad.argmax()} is not a distribution; give chances that sum to 1.")
        return np.asarray(chances / totals[:, None])
    if policy.shape != (n_states,):
        raise InputError(f"The policy has shape {policy.shape}; give ({n_states},) or {(n_states, model.n_actions)}.")
    return model.action_numbers(policy)
