"""The interface of a scheme, and the scheme that a user's function stands for."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from abstraction.blocks import Constraints, checked_labels, count_blocks, feature_codes
from abstraction.core import TOLERANCE, BaseAbstraction, Identity, LiftedSolution, Model, Solution
from abstraction.runtime import InputError, Ints, SizeLimitError
from abstraction.schemes.bisimulation.model import reward_width
from abstraction.schemes.checking import Verdict, Witnesses
from abstraction.schemes.epsilon import best_within_size, smallest_within_loss
from abstraction.schemes.problem import Problem
from abstraction.tabular import Abstraction
from abstraction.tabular.mdp import listed
from abstraction.tabular.quotient import checked_weights


class Blocks(NamedTuple):
    """A scheme's labels, with what else it has to say. `Abstraction` describes the fields."""

    labels: Any
    status: str = "ok"
    action_map: Ints | None = None


class Request(NamedTuple):
    """The options of `abstract`."""

    epsilon: float | None = None
    weights: ArrayLike | None = None
    max_loss: float | None = None
    max_states: int | None = None
    solution: Solution | None = None
    from_start: bool = False


class Scheme(ABC):
    """A way to choose blocks. A new one defines `blocks`; `register_scheme` makes the name known.

    Attributes:
        name: What tables and options call it. By default, the name of its class.
        approximate: Whether it takes an epsilon.
        needs_solution: Whether it reads `problem.best`, so that `compare` charges it for that solve.
        needs_sources: Whether GATA learns its features on sources, and does not read them off the target.
        respects_bisimulation: Whether bisimilar states always share a block, so that it may run on a reduced model.
        finer: The scheme to search next if no partition of this one is certified within `max_loss`.
        default_epsilon: The epsilon that applies where none is asked for.

    Example:
        >>> from abstraction import MDP, abstract
        >>> class ByBestReward(Scheme):
        ...     name = "best_reward"
        ...
        ...     def blocks(self, problem, epsilon):
        ...         return problem.mdp.rewards.max(axis=1)
        >>> abstract(MDP([[[0, 1]], [[1, 0]]], [[3], [3]], 0.5), ByBestReward()).n_states
        1
    """

    name: str
    approximate = False
    needs_solution = False
    needs_sources = True
    respects_bisimulation = False
    finer: "Scheme | None" = None
    default_epsilon = 0.0

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)  # A subclass is another scheme, so it inherits no name.

    @abstractmethod
    def blocks(self, problem: Problem, epsilon: float) -> Any:
        """Returns anything hashable for each state of `problem.mdp`. States with equal labels form a block."""

    def failures(self, problem: Problem, labels: Ints, epsilon: float) -> Iterator[Verdict]:
        """Returns the ways in which a partition breaks the condition. By default, by joining two of our own blocks."""
        own = self.partition(problem, epsilon).labels
        return Witnesses(problem.mdp, labels).joins(own, f"the scheme {self.name!r} keeps them apart")

    def loss_bound(self, problem: Problem, labels: Ints, epsilon: float) -> float | None:
        """Returns what planning in the abstract MDP can lose, known before planning. By default None: no promise."""
        return None

    def epsilon_range(self, problem: Problem) -> tuple[float, float]:
        """Returns an epsilon that is as good as 0, and one past which nothing more merges."""
        mdp = problem.mdp
        return reward_width(mdp), 2 * mdp.reward_scale * (mdp.horizon or 1 / max(1 - mdp.discount, TOLERANCE))

    def constraints(self, problem: Problem, epsilon: float) -> Constraints:
        """Returns what the scheme asks of a block. By default, that it lies within one of our own."""
        return Constraints.close(self.partition(problem, epsilon).labels[None])

    def relevant_features(self, problem: Problem, epsilon: float, prefer: Iterable[str] = ()) -> tuple[str, ...]:
        """Returns the features that the blocks need, with none to spare. Given a choice, it keeps those in `prefer`."""
        return self.constraints(problem, epsilon).features_needed(feature_codes(problem.mdp.features), prefer=prefer)

    def reduction(self, model: Model) -> BaseAbstraction:
        """Returns the exact abstraction on whose table the scheme runs."""
        if not self.respects_bisimulation and model.reduced().mdp is not model:
            with suppress(SizeLimitError):  # It may read any feature, so it gets them all if it can.
                model.listed()
                return Identity(model)
        return model.reduced(evenly=True)

    def works_on(self, model: Model) -> Model:
        """Returns the model to hand to `abstract` so that the time which that takes leaves out enumerating."""
        return self.reduction(model).mdp.listed()

    def abstract(self, model: Model, request: Request) -> BaseAbstraction:
        """Returns the abstraction of any model: that of a table, carried back to the ground states."""
        solution, exact = request.solution, self.reduction(model)
        if solution is not None and not isinstance(solution, Solution):
            raise InputError("`solution` is not a solution of this model; give precise(mdp), or leave it out.")
        smaller = solution.abstract_result if isinstance(solution, LiftedSolution) else solution
        through = solution.lifted_through if solution else None
        if through and through.ground is model and through.features is None and through is not exact:
            solution = smaller = None  # Its values are over other blocks.
        is_ground = smaller and through is not exact and smaller.model.feature_names == model.feature_names
        if request.weights is not None or is_ground:
            exact = Identity(model)
        mdp = listed(exact.mdp)
        known = smaller if exact.mdp is not model and isinstance(smaller, Solution) else solution
        problem = Problem(mdp, checked_weights(request.weights, mdp), known)
        if request.max_loss is not None:
            return exact.compose(smallest_within_loss(problem, self, request.max_loss, request.from_start))
        if request.max_states is not None:
            return exact.compose(best_within_size(problem, self, request.max_states, request.from_start))
        return exact.compose(
            self.partition(problem, self.default_epsilon if request.epsilon is None else request.epsilon)
        )

    def partition(self, problem: Problem, epsilon: float = 0.0, status: str | None = None) -> Abstraction:
        """Returns the abstraction of a table."""
        found = self.blocks(problem, epsilon)
        if not isinstance(found, Blocks):
            found = Blocks(checked_labels(found, problem.mdp.n_states))
        facts = {"scheme": self.name, "epsilon": epsilon, "status": status or found.status}
        facts |= self.promises(problem, found.labels, epsilon)
        return Abstraction.trusted(problem.ground, found.labels, problem.weights, action_map=found.action_map, **facts)

    def promises(self, problem: Problem, labels: Ints, epsilon: float) -> dict[str, Any]:
        """Returns the attributes of an abstraction that follow from meeting the scheme's condition."""
        return {"guarantee": self.name, "epsilon_bound": self.loss_bound(problem, labels, epsilon)}

    def described_by(self) -> Any:
        """Returns what a study records of the scheme."""
        return self.name, type(self).blocks, vars(self)

    def __repr__(self) -> str:
        return f"Scheme({self.name!r})"


@dataclass(frozen=True, repr=False)
class FunctionScheme(Scheme):
    """A function from an MDP to a label per state. If it has a parameter `epsilon`, the scheme is approximate."""

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        vars(self)["name"] = getattr(self.function, "__name__", "custom")
        with suppress(ValueError, KeyError):  # Some built-in functions have no signature.
            default = inspect.signature(self.function).parameters["epsilon"].default
            vars(self).update(approximate=True, default_epsilon=default if isinstance(default, Real) else 0.0)

    def blocks(self, problem: Problem, epsilon: float) -> Any:
        return self.function(problem.ground, epsilon=epsilon) if self.approximate else self.function(problem.ground)

    def promises(self, problem: Problem, labels: Ints, epsilon: float) -> dict[str, Any]:
        return {}

    def described_by(self) -> Any:
        return self.function


def verdict(scheme: Scheme, problem: Problem, labels: Ints, epsilon: float) -> Verdict:
    """The first way in which a partition breaks a scheme's condition, if there is one."""
    if count_blocks(labels) == len(labels):
        return Verdict()
    return next(scheme.failures(problem, labels, epsilon), Verdict())
