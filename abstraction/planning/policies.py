"""Policies as users give them, checked against a model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.core import SUM_TOLERANCE, Model, Result, Tabular
from abstraction.planning.methods.table import Table, table_from
from abstraction.runtime import Floats, InputError, Ints, as_floats, frozen, interruptibly


class Choices:
    """What each state does: its `actions`, which are the likeliest ones if there are `probabilities`.

    For a run of stages, `actions` has a row for each.
    """

    def __init__(self, mdp: Tabular, actions: Ints, probabilities: Floats | None = None) -> None:
        self.actions, self.probabilities = actions, probabilities
        self.extra_roundings = 0 if probabilities is None else mdp.n_actions + 2  # Those of `mean`.
        self._rows = np.arange(0, actions.size * mdp.n_actions, mdp.n_actions).reshape(actions.shape) + actions
        used = self._rows.ravel() if probabilities is None else np.flatnonzero(probabilities)
        if not (legal := np.tile(mdp.available.ravel(), actions.size // mdp.n_states)[used]).all():
            state, action = divmod(int(used[legal.argmin()]) % mdp.rewards.size, mdp.n_actions)
            raise InputError(
                f"The policy takes action {mdp.actions[action]!r} in {mdp.describe_state(state)}, where it is illegal; "
                "choose among the actions that `available` allows."
            )

    def mean(self, per_row: Floats) -> Floats:
        """For each state, and stage of a run, the mean under the policy of a number for each action there."""
        if self.probabilities is None:
            return per_row.take(self._rows)
        taken = np.where(self.probabilities > 0, per_row.reshape(*self.actions.shape, -1), 0.0)
        return np.asarray((taken * self.probabilities).sum(axis=-1))

    def chain(self, table: Table) -> Table:
        """The Markov chain that the policy makes of the model."""
        if self.probabilities is None:
            return table.following(self._rows)
        rows, n_states = np.flatnonzero(self.probabilities), table.n_states
        weights = (self.probabilities.ravel()[rows], (rows // self.probabilities.shape[1], rows))
        moves = interruptibly(lambda: sp.csr_array(weights, (n_states, len(table.ends))) @ table.moves(), table.cost)
        rewards = self.mean(table.rewards)
        # Rewards that cancel must not leave a trace, which an end component would add up for ever.
        rewards[np.abs(rewards) <= np.finfo(float).eps * self.mean(np.abs(table.rewards))] = 0
        indices = np.arange(n_states + 1), moves.indptr, moves.indices
        chain = table_from(indices, (moves.data, rewards, self.mean(table.ends)), table.discount)
        return chain._replace(width=chain.width + self.extra_roundings)


def choices_at(mdp: Tabular, policy: Any, steps: range | None = None) -> Choices:
    """The choices of an array or a result: for a run of steps to go, or else for the whole horizon."""
    if isinstance(policy, Result):
        check_actions(mdp, policy)
        if steps and policy.probabilities is None:
            checked_policy(mdp, (actions := policy._actions_over(steps)).max(axis=0), mdp.n_states)
            return Choices(mdp, actions)
        policy = policy.policy if policy.probabilities is None else policy.probabilities
    given = checked_policy(mdp, policy, mdp.n_states)
    actions, probabilities = (given, None) if given.ndim == 1 else (given.argmax(axis=1), given)
    return Choices(mdp, np.tile(actions, (len(steps), 1)) if steps else actions, probabilities)


def check_actions(model: Model, policy: Result) -> None:
    if policy.model.actions != model.actions and set(policy.model.actions) == set(model.actions):
        raise InputError("The policy's model has its actions in another order; give the actions by name.")


def checked_policy(model: Model, policy: Any, n_states: int) -> NDArray[Any]:
    """Returns our own copy of a list or array: the number of an action for each state, or probabilities (S, A)."""
    kinds = set(map(type, listed := policy if isinstance(policy, list | tuple) else ()))
    is_named = any(isinstance(each, str) or (isinstance(each, tuple) and each in model.actions) for each in listed)
    if is_named and not kinds & {list, np.ndarray}:
        array = np.fromiter(listed, object)  # NumPy would turn numbers into text, and tuples into rows.
    else:
        array = as_floats(policy, "policy") if kinds & {list, tuple, np.ndarray} else np.asarray(policy)
    if array.shape == (shape := (n_states, model.n_actions)):
        totals = (shares := as_floats(array, "policy")).sum(axis=1)
        if (bad := ~((shares >= 0).all(axis=1) & (np.abs(totals - 1) <= SUM_TOLERANCE))).any():
            raise InputError(f"The policy's row {bad.argmax()} is {shares[bad][0]}; give probabilities that sum to 1.")
        return frozen(np.asarray(shares / totals[:, None]))
    if array.shape != (n_states,):
        raise InputError(
            f"The policy has shape {array.shape}; give an action for each of the {n_states} states, probabilities of "
            f"shape {shape}, or a result for this model."
        )
    whole = array.dtype.kind == "f" and ((array == np.floor(array)) & (np.abs(array) < 2**53)).all()
    return np.array(model.action_numbers(array.astype(np.int64) if whole else array), np.int64)
