"""The ground Bellman residuals of values and a policy that depend on kept features only.

An action's residual R + γ·P·V − V is a sum of tensors: one per reward term and per condition (0 or −inf), and one over
the kept features, their parents and the scopes of the ends. Variable elimination finds its extremes in each block, so
features outside those scopes cost nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from abstraction.core import Result
from abstraction.factored.modelling.network import Network
from abstraction.factored.modelling.space import Scope
from abstraction.factored.planning.contraction import Contraction
from abstraction.factored.planning.schedule import Schedule
from abstraction.factored.planning.tensors import Tensor, combined, eliminated, rounding_error, survival
from abstraction.planning.certificate import residual_bound
from abstraction.runtime import Bools, Floats, add_work, report


class _Residual(NamedTuple):
    """One action's residual at one stage: its terms, its extremes in each block, where it is taken, its rounding."""

    stage: int
    terms: list[Tensor]
    high: Floats
    low: Floats
    taken: Bools
    noise: float


class Residuals:
    """The residuals of `result`, whose states are all combinations of the features `kept`."""

    def __init__(self, model: Network, kept: Scope, result: Result) -> None:
        self._model, self._kept, self._result = model, kept, result
        self._schedule = Schedule(model, kept)
        self._tensors = {term: Tensor.payoff(term) for term in model.terms}
        add_work(backups=sum(term.n_rows for term in model.terms))

    def loss_bound(self) -> float:
        """The Bellman certificate."""
        model, ends = self._model, self._can_end()
        n_stages, drift = self._result._settled(model.horizon, ends)
        extremes = [(-np.inf, np.inf)] * n_stages
        for stage, _, high, low, taken, noise in self._residuals(n_stages):
            most, least = extremes[stage]
            extremes[stage] = max(most, high.max() + noise), min(least, low[taken].min(initial=np.inf) - noise)
        return residual_bound(extremes, model.discount, model.horizon, ends, drift)

    def policy_error(self) -> float:
        """A bound on how far the values are from what the policy earns in the ground model."""
        sizes = [0.0] * (self._model.horizon or 1)
        for stage, _, high, low, taken, noise in self._residuals(len(sizes)):
            sizes[stage] = max(sizes[stage], np.maximum(high, -low)[taken].max(initial=0) + noise)
        return residual_bound([(size, 0) for size in sizes], self._model.discount, self._model.horizon, ends=True)

    def candidates(self, on_policy: bool = False) -> Scope:
        """The dropped features on which some residual depends, first those that explain most of its violations.

        With `on_policy`, only the residuals of the actions that the policy takes count.
        """
        scores: dict[int, tuple[float, float]] = {}
        n_stages = self._result._settled(self._model.horizon, self._can_end())[0] if self._model.horizon else 1
        # A payoff varies in the same way at every stage, and under every action that has it.
        known = {id(term): self._variations(term) for term in self._tensors.values()}
        for _, terms, high, low, taken, noise in self._residuals(n_stages):
            violation = np.maximum(np.maximum(high, 0), np.where(taken, -low, 0))
            effects: dict[int, Floats] = {}
            for term in terms:
                for feature, change in known.get(id(term)) or self._variations(term):
                    effects[feature] = effects.get(feature, 0) + change
            for feature, effect in effects.items():
                effect = np.where(taken, effect, 0) if on_policy else effect
                score = float(np.minimum(violation, effect).max()), float(effect.max())
                if score[1] > noise:
                    scores[feature] = max(scores.get(feature, score), score)
        return tuple(sorted(sorted(scores), key=scores.__getitem__, reverse=True))

    def _variations(self, term: Tensor) -> list[tuple[int, Floats]]:
        kept = self._kept
        return [(feature, variation(term, feature, kept).over(kept)) for feature in term.scope if feature not in kept]

    def _residuals(self, n_stages: int) -> Iterator[_Residual]:
        model, space, kept = self._model, self._model.space, self._kept
        contraction, shape = Contraction(self._schedule), space.shape(kept)
        fixed = [self._fixed_terms(action) for action in range(model.n_actions)]
        before: Floats = np.zeros(shape)
        paid = sum(float(np.abs(self._tensors[term].array).max()) for term in model.reward_terms)
        for stage in range(n_stages):
            report("Certifying", stage, n_stages)
            values, policy = self._result.values_at(stage + 1), self._result.policy_at(stage + 1)
            values, policy = values.reshape(shape), policy.reshape(shape)
            size = max(np.abs(each[np.isfinite(each)]).max(initial=0) for each in (values, before))
            noise = rounding_error(kept, 2 * size + paid)
            for actions, expected in contraction.expectations(model.discount * (before if model.horizon else values)):
                for action in actions:
                    payoffs, going_on, uppers, lowers = fixed[action]
                    ahead = combined(space, [expected, going_on], np.multiply)
                    high, low = (
                        combined(space, eliminated(space, [ahead, *terms], kept, reduce)).over(kept) - values
                        for terms, reduce in ((uppers, np.max), (lowers, np.min))
                    )
                    yield _Residual(
                        stage, [ahead, *payoffs], np.asarray(high), np.asarray(low), policy == action, noise
                    )
            before = values

    def _fixed_terms(self, action: int) -> tuple[list[Tensor], Tensor, list[Tensor], list[Tensor]]:
        """What no stage changes: the payoffs, the probability of going on, and the payoffs' maxima and minima."""
        space = self._model.space
        used = [(term.role, tensor) for term, tensor in self._tensors.items() if term.actions[action]]
        payoffs = [tensor for role, tensor in used if role != "ends"]
        going_on = survival(space, [tensor for role, tensor in used if role == "ends"])
        needed = self._schedule.scopes[action] + going_on.scope
        return payoffs, going_on, eliminated(space, payoffs, needed, np.max), eliminated(space, payoffs, needed, np.min)

    def _can_end(self) -> bool:
        model = self._model
        for end in model.end_terms:
            for action in np.flatnonzero(end.actions):
                terms = [self._tensors[term] for term in (end, *model.legal_terms) if term.actions[action]]
                if sum(term.array for term in eliminated(model.space, terms, (), np.max)) > 0:
                    return True
        return False


def variation(tensor: Tensor, feature: int, kept: Scope) -> Tensor:
    """In each block, the most that one feature alone can change a tensor. A change of legality counts as infinite."""
    others = set(tensor.scope) - {feature}
    (scope, most), (_, least) = tensor.onto(others, np.max), tensor.onto(others, np.min)
    return Tensor(scope, np.subtract(most, least, out=np.zeros(most.shape), where=most > least)).onto(kept, np.max)
