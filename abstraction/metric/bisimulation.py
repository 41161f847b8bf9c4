"""The bisimulation metric of Ferns, Panangaden and Precup: the fixed point of

    d(s, t) = max_a |R(s, a) − R(t, a)| + γ·W_d(P(s, a), P(t, a)),

where W_d is the cost of the cheapest transport under d. The end of an episode counts as an absorbing state that pays 0.
An illegal action counts as one that ends the episode and pays less than any policy can earn. Neither changes a value,
so |V*(s) − V*(t)| ≤ d(s, t), and likewise for Q* at each action that is legal in both.
"""

from numbers import Real

import numpy as np
import scipy.sparse as sp

from abstraction.core import TOLERANCE, Model
from abstraction.metric.pair_game import ADVICE, PAIRS, PairGame, effective_steps
from abstraction.metric.transport import Side
from abstraction.runtime import ConvergenceError, Floats, InputError, Ints, frozen, pd, uncounted
from abstraction.tabular import MDP
from abstraction.tabular.mdp import listed


def distances(mdp: Model, other: Model | None = None, tol: float | None = None) -> Floats:
    """Returns the bisimulation distance between each two states, (S, S), or from each state to each state of `other`.

    Under a horizon these are the distances with all its steps to go, which bound those of every later stage.

    This is the metric of Ferns, Panangaden and Precup: bisimilar states are at distance 0, and no two differ in V* by
    more than their distance. Time and memory grow with the pairs, at about 250 bytes each with four actions and five
    successors. Past a limit, use `abstract(mdp, "model").mdp`, whose blocks have the same distances.

    Args:
        mdp: A model with a discount below 1, or a horizon.
        other: A second model with the same discount, horizon and action names, in any order.
        tol: The most by which any entry may be wrong. By default 1e-6: less if rewards are below 1, and more only
            where the distances are so large that floating point cannot hold it.
    """
    if tol is not None and (not isinstance(tol, Real) or not 0 < tol < np.inf):
        raise InputError(f"The tolerance is {tol!r}; give a positive number such as 1e-6.")
    models = _comparable(mdp, other)
    scale, finest = max(model.reward_scale for model in models), _finest_tolerance(models)
    if tol is None:
        tol = max(1e-6 * min(scale, 1), finest)
    elif tol < finest:
        raise ConvergenceError(f"Floating point cannot hold these distances to {tol:g}; give a tol above {finest:.2g}.")

    first = models[0]
    worst_reward = min(0, *(model.rewards.min() for model in models))
    forfeit = worst_reward * effective_steps(first.discount, first.horizon) - scale
    sides = [_side(model, [model.action_number(name) for name in first.actions], forfeit) for model in models]
    game = PairGame(sides[0], sides[-1], first.n_actions, first.discount)
    matrix = game.fixed_point(tol) if first.horizon is None else game.after(first.horizon, tol)
    return matrix[:-1, :-1].copy()


class Clusters:
    """A model's states merged by distance, the closest blocks first (complete linkage), so closeness never chains.

    Attributes:
        distances: The metric, (S, S), but infinite between states whose legal actions differ.
        tolerance: Their accuracy, which is that of equal values: a distance this far past epsilon still counts.
    """

    def __init__(self, mdp: Model) -> None:
        with uncounted():
            from scipy.cluster.hierarchy import linkage
            from scipy.spatial.distance import squareform

        (table,) = _comparable(mdp, None)
        self.tolerance = max(TOLERANCE * table.reward_scale / 2, _finest_tolerance([table]))
        d = distances(table, tol=self.tolerance)
        self._largest = float(d.max())
        kinds = np.unique(table.available, axis=0, return_inverse=True)[1]
        d[kinds[:, None] != kinds] = np.inf
        self.distances = frozen(d)
        finite = np.minimum(squareform(d, checks=False), 2 * self._largest + table.reward_scale)
        self._merges = linkage(finite, "complete") if len(finite) else None

    def labels(self, epsilon: float) -> Ints:
        """The block of each state, where any two states of a block lie within `epsilon`."""
        from scipy.cluster.hierarchy import fcluster

        reach = min(_checked_epsilon(epsilon) + self.tolerance, self._largest)
        if self._merges is None:
            return np.zeros(1, np.int64)
        return pd.factorize(fcluster(self._merges, reach, "distance"))[0]


def _checked_epsilon(epsilon: object) -> float:
    if not isinstance(epsilon, Real) or not 0 <= float(epsilon) < np.inf:
        raise InputError(f"Epsilon is {epsilon!r}; give a finite number of at least 0.")
    return float(epsilon)


def _comparable(mdp: Model, other: Model | None) -> list[MDP]:
    """The one or two models as tables, if the metric is defined for them and within the limit."""
    given = [mdp] if other is None else [mdp, other]
    for model in given:
        if not isinstance(model, Model):
            raise InputError(f"Distances are between the states of models, not of {model!r:.40}; give tol by name.")
    if mdp.discount == 1 and mdp.horizon is None:
        raise InputError(
            "At discount 1 without a horizon the distances need not be finite; "
            "use mdp.replace(discount=0.99) or mdp.replace(horizon=100)."
        )
    if other is not None:
        if (mdp.discount, mdp.horizon) != (other.discount, other.horizon):
            raise InputError(
                f"The models differ in discount or horizon; "
                f"use other.replace(discount={mdp.discount}, horizon={mdp.horizon})."
            )
        if unmatched := set(mdp.actions) ^ set(other.actions):
            raise InputError(
                f"Only one of the models has the action {min(unmatched, key=str)!r}; "
                "actions are matched by name, so give both the same ones with replace(actions=...)."
            )
    models = [listed(model) for model in given]
    PAIRS.enforce(models[0].n_states * models[-1].n_states // (2 if other is None else 1), "The metric", ADVICE)
    return models


def _finest_tolerance(models: list[MDP]) -> float:
    """The rounding error of one backup of the largest possible distance, summed over the steps, with room to spare."""
    steps = effective_steps(models[0].discount, models[0].horizon)
    return 256 * float(np.finfo(float).eps) * max(model.reward_scale for model in models) * steps**2


def _side(mdp: MDP, order: list[int], forfeit: float) -> Side:
    """The model with its actions in this order, and the end as a last state, where illegal actions lead."""
    n_states, n_actions = mdp.rewards.shape
    to_end = sp.csr_array(np.where(mdp.available, mdp.ends, 1).reshape(-1, 1))
    table = sp.block_array([[mdp.transitions, to_end], [None, sp.csr_array(np.ones((n_actions, 1)))]], format="csr")
    table = table[(np.arange(n_states + 1)[:, None] * n_actions + order).ravel()]
    table.eliminate_zeros()
    probabilities = table.data / np.repeat(table.sum(axis=1), np.diff(table.indptr))
    rewards = np.append(np.where(mdp.available, mdp.rewards, forfeit)[:, order], np.zeros(n_actions))
    return Side(table.indptr.astype(np.int64), table.indices.astype(np.int64), probabilities, rewards)
