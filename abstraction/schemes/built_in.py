"""The built-in schemes.

In each bound on the loss, n = Σ γ^k over the steps of an episode, which is 1/(1 − γ) without a horizon. No scheme has
a bound at discount 1 without a horizon. The five classes are those of Li, Walsh and Littman, "Towards a Unified Theory
of State Abstraction for MDPs", 2006.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from abstraction.blocks import Constraints, combined, feature_codes, fewest_features, one_block
from abstraction.core import TOLERANCE, BaseAbstraction, Model
from abstraction.planning.ties import Ties, stage_ties
from abstraction.runtime import Bools, Floats, InputError, Ints, limits
from abstraction.schemes.bisimulation.homomorphism import homomorphism
from abstraction.schemes.bisimulation.model import model_labels, reward_width
from abstraction.schemes.checking import Verdict, Witnesses
from abstraction.schemes.classes.optimal import OptimalClasses
from abstraction.schemes.classes.q_pi import q_pi_labels
from abstraction.schemes.problem import Problem
from abstraction.schemes.scheme import Blocks, Request, Scheme, verdict
from abstraction.tabular.quotient import shares


class _BuiltIn(Scheme):
    respects_bisimulation = True

    def loss_bound(self, problem: Problem, labels: Ints, epsilon: float) -> float | None:
        discount, horizon = problem.mdp.discount, problem.mdp.horizon
        if not problem.mdp.residuals_certify:
            return None
        if epsilon == 0:
            return 0.0
        steps = horizon if horizon and discount == 1 else (1 - (discount**horizon if horizon else 0)) / (1 - discount)
        return self._approximate_bound(problem, labels, epsilon, steps)

    def _approximate_bound(self, problem: Problem, labels: Ints, epsilon: float, steps: float) -> float | None:
        """2εn², which holds wherever Q* is within ε."""
        return 2 * epsilon * steps**2

    def described_by(self) -> str:
        return self.name


class Bisimulation(_BuiltIn):
    """Equal rewards, and equal probabilities of entering each block (Givan, Dean and Greig, 2003)."""

    name = "model"
    approximate = True

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        return Blocks(model_labels(problem.mdp, epsilon))

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        return Witnesses(problem.mdp, labels).model(epsilon)

    def promises(self, problem: Problem, labels: Ints, epsilon: float) -> dict[str, Any]:
        return super().promises(problem, labels, epsilon) | {"is_bisimulation": epsilon == 0}

    def epsilon_range(self, problem: Problem) -> tuple[float, float]:
        return min(reward_width(problem.mdp), TOLERANCE), 2 * max(problem.mdp.reward_scale, 1)

    def relevant_features(self, problem: Problem, epsilon: float, prefer: Iterable[str] = ()) -> tuple[str, ...]:
        kept, before = super().relevant_features(problem, epsilon, prefer), None
        if not epsilon:
            return kept
        # The approximate blocks need not follow the features, so test the projections themselves.
        kept = min(kept, super().relevant_features(problem, 0.0, prefer), key=len)
        while kept != before:  # Dropping a feature may free its parents.
            before, codes = kept, feature_codes(problem.mdp.features[list(kept)])
            start = one_block(problem.mdp.n_states)
            kept = fewest_features(codes, lambda labels: verdict(self, problem, labels, epsilon), start, prefer)
        return kept

    def _approximate_bound(self, problem: Problem, labels: Ints, epsilon: float, steps: float) -> float:
        """2εn(1 + γρn/2), where ρ is the range of the rewards, with 0 among them if episodes can end."""
        mdp = problem.mdp
        rewards = np.append(mdp.rewards[mdp.available], [0.0] if mdp.ends.any() else [])
        return 2 * epsilon * steps * (1 + mdp.discount * float(np.ptp(rewards)) * steps / 2)


class QPi(_BuiltIn):
    """Equal Q^π for every policy that is constant on blocks."""

    name = "q_pi"

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        return Blocks(*q_pi_labels(problem.mdp, lambda: problem.classes.q_star()))

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        return Witnesses(problem.mdp, labels).q_pi()


class ValueScheme(_BuiltIn):
    """A class that depends on optimal values alone, so that estimates of Q* are enough to apply it."""

    approximate = needs_solution = True
    _labels: Callable[[OptimalClasses, float], Ints]
    _failures: Callable[[Witnesses, Iterable[Ties], float], Iterator[Verdict]]

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        return Blocks(self._labels(problem.classes, epsilon))

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        witnesses = Witnesses(problem.mdp, labels)
        if next(self._failures(witnesses, stage_ties(problem.best), epsilon), None) is not None:
            yield from self._failures(witnesses, problem.classes.pooled_ties(), epsilon)  # Pooling only excuses.

    @abstractmethod
    def constraints_within(self, low: Floats, high: Floats, legal: Bools) -> Constraints:
        """Returns the constraints if Q* lies between `low` and `high`, (stages, S, A); −inf if illegal."""

    def value_constraints(self, problem: Problem, epsilon: float, between: Any = None) -> Constraints:
        """Returns the constraints for Q*, or for values `between` two arrays. With ties, one common action will do."""
        mdp = problem.mdp
        limits.CELLS.enforce(4 * (mdp.horizon or 1) * mdp.rewards.size, "Comparing the values of this model")
        if between is None:
            q, radii = np.concatenate([(run.q, run.q_radii) for run in stage_ties(problem.best)], axis=1)
            stages = np.minimum(np.arange(mdp.horizon or 1), len(q) - 1)  # Later ones only add a constant.
            between = (q - radii)[stages], (q + radii)[stages]
        low, high = np.where(mdp.available, [between[0] - epsilon / 2, between[1] + epsilon / 2], -np.inf)
        return self.constraints_within(low, high, mdp.available)

    def constraints(self, problem: Problem, epsilon: float) -> Constraints:
        return self.value_constraints(problem, epsilon) if epsilon else super().constraints(problem, epsilon)

    def epsilon_range(self, problem: Problem) -> tuple[float, float]:
        finite = (np.where(np.isfinite(run.q), run.q, 0) for run in stage_ties(problem.best))
        spans = (float((q.max((1, 2), initial=0) - q.min((1, 2), initial=0)).max()) for q in finite)
        return reward_width(problem.mdp), max(*spans, problem.mdp.reward_scale)


class QStar(ValueScheme):
    """Equal Q*."""

    name = "q_star"
    finer = Bisimulation()
    _labels, _failures = staticmethod(OptimalClasses.q_star), staticmethod(Witnesses.q_star)

    def constraints_within(self, low: Floats, high: Floats, legal: Bools) -> Constraints:
        low, high = (np.vstack([legal.T, *end.transpose(0, 2, 1)]) for end in (low, high))
        return Constraints(low, high, np.empty((0, *legal.shape), bool))


class AStar(ValueScheme):
    """Equal V*, and one action that is optimal throughout the block."""

    name = "a_star"
    finer = QStar()
    _labels, _failures = staticmethod(OptimalClasses.a_star), staticmethod(Witnesses.a_star)

    def constraints_within(self, low: Floats, high: Floats, legal: Bools) -> Constraints:
        return Constraints(low.max(axis=2), high.max(axis=2), legal & (high >= low.max(axis=2, keepdims=True)))

    def _approximate_bound(self, problem: Problem, labels: Ints, epsilon: float, steps: float) -> float | None:
        """(1 + 2γ)εn²/w, where w is the least share that any state has of its block's weight."""
        least = float(shares(problem.mdp, labels, problem.weights).min())
        return (1 + 2 * problem.mdp.discount) * epsilon * steps**2 / least if least else None


class PiStar(ValueScheme):
    """One action that is optimal throughout the block. Planning in it can prefer another, so it has no bound."""

    name = "pi_star"
    finer = AStar()
    _labels, _failures = staticmethod(OptimalClasses.pi_star), staticmethod(Witnesses.pi_star)

    def constraints_within(self, low: Floats, high: Floats, legal: Bools) -> Constraints:
        return Constraints.common_action(legal & (high >= low.max(axis=2, keepdims=True)))

    def loss_bound(self, problem: Problem, labels: Ints, epsilon: float) -> None:
        return None


class Homomorphism(_BuiltIn):
    """The same set of (reward, block distribution), under any actions (Ravindran and Barto, 2003)."""

    name = "homomorphism"

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        labels, action_map = homomorphism(problem.mdp)
        return Blocks(labels, action_map=action_map)

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        return Witnesses(problem.mdp, labels).homomorphism()

    def promises(self, problem: Problem, labels: Ints, epsilon: float) -> dict[str, Any]:
        return super().promises(problem, labels, epsilon) | {"is_bisimulation": True}


class Metric(_BuiltIn):
    """A bisimulation distance of at most epsilon."""

    name = "metric"
    approximate = True

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        labels = problem.clusters.labels(epsilon)
        # Distances have an absolute error. At distance 0 the values are equal too, and those are known at their scale.
        return Blocks(labels if epsilon else combined(labels, problem.classes.q_star()))

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        yield from Witnesses(problem.mdp, labels).metric(problem.clusters, epsilon)
        if not epsilon:
            yield from QStar().failures(problem, labels, 0.0)


class Structure(_BuiltIn):
    """Keep the features that rewards, legal actions and ends read, and their ancestors. It needs no table."""

    name = "structure"
    needs_sources = False

    def blocks(self, problem: Problem, epsilon: float) -> Blocks:
        return Blocks(problem.mdp.project(problem.mdp.structure()).labels)

    def works_on(self, model: Model) -> Model:
        return model

    def abstract(self, model: Model, request: Request) -> BaseAbstraction:
        if request.weights is not None:
            raise InputError('The scheme "structure" is exact and takes no `weights`; leave it out.')
        found = model.project(model.structure())
        vars(found).update(scheme=self.name, epsilon_bound=0.0)  # Nobody else holds it yet.
        return found
