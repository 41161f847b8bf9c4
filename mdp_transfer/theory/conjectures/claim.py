"""A claim is a function that should pass on every example of some strategies, and these are the checks it makes."""

import dis
import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from hypothesis import errors
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from abstraction import InputError
from abstraction.runtime import checked_count
from mdp_transfer.theory.conjectures.outcome import ERROR, HOLDS, REFUTED, Margin, Outcome, Trial
from mdp_transfer.theory.conjectures.search import Search

SHRINKS = 300

Check = Callable[..., object]
Given = st.SearchStrategy[Any] | Callable[[Any], st.SearchStrategy[Any]]
"""A strategy, or a function that makes one from the value drawn for the claim's first argument."""

_trial: ContextVar[Trial] = ContextVar("trial")


def require(condition: object, reason: str) -> None:
    """Refute the claim unless `condition` is true. Unlike `assert`, this also works under `python -O`."""
    if not condition:
        raise AssertionError(reason)


def at_most(value: ArrayLike, bound: ArrayLike, *, tolerance: float = 1e-5) -> bool:
    """Refute the claim unless value ≤ bound, and steer the search towards examples that come close.

    Arrays are compared entry by entry. Of several calls on one example, the closest counts.

    Args:
        value: What is bounded, such as a loss.
        bound: What the claim says that it cannot pass.
        tolerance: What either may be off by. The default covers the solvers at theirs; lower it for tiny values.

    Returns:
        True, so that a claim can return it. If the bound is broken it raises AssertionError.

    Example:
        >>> from hypothesis import strategies as st
        >>> @conjecture(n=st.integers(1, 9))
        ... def squares(n):
        ...     at_most(n * n, 10 * n)
        >>> outcome = squares.test()
        >>> outcome.result, outcome.ratio, outcome.tightest
        ('holds', 0.9, {'n': 9})
    """
    values, bounds = (part.ravel().tolist() for part in np.broadcast_arrays(np.asarray(value, float), bound))
    if not values:
        return True
    margin, found, allowed = max((_margin(*pair, tolerance), *pair) for pair in zip(values, bounds, strict=True))
    trial = _trial.get(Trial())
    trial.margin = max(margin, trial.margin or margin)
    require(margin.closeness <= 1, f"{found:.6g} is more than the bound, {allowed:.6g}")
    return True


def _margin(value: float, bound: float, tolerance: float) -> Margin:
    if value != value or bound != bound:
        raise ValueError(f"at_most cannot compare {value} with {bound}.")
    if value > bound + tolerance:
        return Margin(value / bound if bound > 0 else np.inf, max(value, 0), value > 0)
    if value < -tolerance:  # A ratio means nothing here, so the difference steers, and ranks below any ratio.
        return Margin(1e-6 / (1 + abs(bound - value)) if value > -np.inf else 0, 0, False)
    if value <= tolerance or bound == np.inf:
        return Margin(0.0, 0, tolerance < bound < np.inf)
    return Margin(min(value / bound, 1.0), value, True)


def nontrivial(condition: object) -> None:
    """Say whether the present example puts the claim to a real test. Outcomes give the share that did."""
    trial = _trial.get(Trial())
    trial.nontrivial = bool(condition) and trial.nontrivial is not False


@dataclass(frozen=True, eq=False, repr=False)
class Claim:
    """A statement, and the check that tests it. Calling the claim calls the check.

    Attributes:
        name: A short name, which filters match.
        check: Takes an example's arguments by name. It fails by returning something false, or by a failed assertion.
        given: Where each argument is drawn from.
        statement: The claim in words.
        hypotheses: What it assumes.
        source: Where it is stated, in that paper's numbering.
        counterexample: For a statement that is known to be false, arguments that show it.
    """

    name: str
    check: Check
    given: Mapping[str, Given]
    statement: str = ""
    hypotheses: str = ""
    source: str = ""
    counterexample: Mapping[str, Any] | None = None

    @property
    def expected(self) -> str:
        """How the claim should come out: "refuted" if it has a stored counterexample, and otherwise "holds"."""
        return HOLDS if self.counterexample is None else REFUTED

    def test(self, examples: int = 500, seed: int = 0, *, shrinks: int = SHRINKS) -> Outcome:
        """Returns the outcome of up to `examples` examples. A failure gets `shrinks` more checks to make it simpler."""
        examples, seed = checked_count(examples, "The number of examples"), checked_count(seed, "The seed", least=0)
        shrinks = checked_count(shrinks, "`shrinks`", least=0)
        try:
            return Search(partial(_judge, self.check), _arguments(self.given), seed, shrinks).run(examples)
        except errors.Unsatisfiable:
            raise InputError(f"No example met the assumptions of {self.name}; plant what it assumes.") from None
        except errors.Flaky:
            raise InputError(f"{self.name} gave two answers for one example; seed what it draws.") from None

    def test_on(self, **arguments: Any) -> Outcome:
        """Returns the outcome of one example."""
        return replace(self, given={name: st.just(value) for name, value in arguments.items()}).test(1)

    def described_by(self) -> object:
        """Returns what stands for the claim in a study's record."""
        given = {name: made if callable(made) else repr(made) for name, made in self.given.items()}
        return self.name, self.check, given

    def __call__(self, *arguments: Any, **named: Any) -> object:
        return self.check(*arguments, **named)

    def __repr__(self) -> str:
        return f"Claim({self.name!r})"


def conjecture(**given: Given) -> Callable[[Check], Claim]:
    """Returns a decorator that makes a `Claim` of a function, given a strategy for each of its arguments.

    Its docstring is the statement. In place of a strategy, give a function that makes one from the first argument, such
    as `strategies.weights`.
    """

    def decorate(check: Check) -> Claim:
        try:
            inspect.signature(check).bind(**given)
        except TypeError as error:
            raise InputError(f"The strategies do not fit the function ({error}); name one for each argument.") from None
        drawn = list(given.values())
        if not drawn or not _is_strategy(drawn[0]) or not all(_is_strategy(made) or callable(made) for made in drawn):
            raise InputError("Give a strategy for each argument, as in conjecture(mdp=strategies.mdps()).")
        if _drops_a_comparison(check):
            raise InputError("The function makes a comparison and drops its result; put `return` or `assert` first.")
        statement = " ".join((check.__doc__ or "").split())
        return Claim(getattr(check, "__name__", "conjecture"), check, given, statement)

    return decorate


def _drops_a_comparison(check: Check) -> bool:
    """A forgotten `return` would let any conjecture survive, since a function that only asserts also gives None."""
    steps = [step.opname for step in dis.get_instructions(check)] if inspect.isfunction(check) else []
    return ("COMPARE_OP", "POP_TOP") in pairwise(steps)


def _is_strategy(given: object) -> bool:
    return isinstance(given, st.SearchStrategy)


@st.composite
def _arguments(draw: st.DrawFn, given: Mapping[str, Given]) -> dict[str, Any]:
    drawn: dict[str, Any] = {}
    for name, made in given.items():
        drawn[name] = draw(made if isinstance(made, st.SearchStrategy) else made(next(iter(drawn.values()))))
    return drawn


def _judge(check: Check, arguments: Mapping[str, Any]) -> Trial:
    token = _trial.set(trial := Trial())
    try:
        answer = check(**arguments)
        if answer is not None and not answer:
            trial.result, trial.reason = REFUTED, getattr(answer, "witness", None) or f"the check returned {answer}"
    except errors.HypothesisException:
        raise
    except AssertionError as error:
        trial.result, trial.reason = REFUTED, str(error) or "an assertion failed"
    except Exception as error:
        trial.result, trial.reason = ERROR, f"{type(error).__name__}: {error}"
    finally:
        _trial.reset(token)
    return trial
