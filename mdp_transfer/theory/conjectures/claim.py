"""A claim is a function that should pass on every example of some strategies. Testing it searches for one that fails.

The same seed gives the same outcome. Hypothesis keeps no database here, and writes only to a temporary folder.
"""

import dis
import inspect
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import hypothesis
from hypothesis import configuration, errors
from hypothesis import strategies as st

from abstraction import InputError, watching
from abstraction.runtime import checked_count
from mdp_transfer.theory.conjectures.printing import as_code

HOLDS, REFUTED, ERROR = "holds", "refuted", "error"
SHRINKS = 300

Check = Callable[..., object]
Given = st.SearchStrategy[Any] | Callable[[Any], st.SearchStrategy[Any]]
"""A strategy, or a function that makes one from the value drawn for the claim's first argument."""

_marks: ContextVar[list[bool]] = ContextVar("marks")


def require(condition: object, reason: str) -> None:
    """Refute the claim unless `condition` is true. Unlike `assert`, this also works under `python -O`."""
    if not condition:
        raise AssertionError(reason)


def nontrivial(condition: object) -> None:
    """Say whether the present example puts the claim to a real test. Outcomes give the share that did."""
    _marks.get([]).append(bool(condition))


@dataclass(frozen=True, repr=False)
class Outcome:
    """What a search found. It is true if the claim survived.

    Attributes:
        result: "holds", "refuted", or "error" if the check raised something other than a failed assertion.
        examples: How many were tried, up to the first failure. Those that `assume` turned away are not counted.
        nontrivial: The share of them that the check marked with `nontrivial`, or None if it marked nothing.
        counterexample: The simplest failing arguments found, by name.
        reason: The message of that failure.
    """

    result: str
    examples: int
    nontrivial: float | None = None
    counterexample: Mapping[str, Any] | None = None
    reason: str = ""

    @property
    def code(self) -> str:
        """The counterexample as Python that can be pasted; empty if there is none."""
        return as_code(self.counterexample) if self.counterexample else ""

    def __bool__(self) -> bool:
        return self.result == HOLDS

    def __repr__(self) -> str:
        count = f"{self.examples:,} example{'s' * (self.examples != 1)}"
        if self:
            share = "" if self.nontrivial is None else f", {self.nontrivial:.0%} of them non-trivial"
            return f"Survived {count}{share}."
        verdict = "Refuted" if self.result == REFUTED else "The check itself failed"
        return f"# {verdict} after {count}: {' '.join(self.reason.split())}\n{self.code}"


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
        """Try up to `examples` examples. If one fails, spend up to `shrinks` more checks on making it simpler."""
        examples, seed = checked_count(examples, "The number of examples"), checked_count(seed, "The seed", least=0)
        return _Search(self, checked_count(shrinks, "`shrinks`", least=0)).run(examples, seed)

    def test_on(self, **arguments: Any) -> Outcome:
        """Try one example."""
        return replace(self, given={name: st.just(value) for name, value in arguments.items()}).test(1)

    def described_by(self) -> object:
        """What stands for the claim in a study's record."""
        given = {name: made if callable(made) else repr(made) for name, made in self.given.items()}
        return self.name, self.check, given

    def __call__(self, *arguments: Any, **named: Any) -> object:
        return self.check(*arguments, **named)

    def __repr__(self) -> str:
        return f"Claim({self.name!r})"


def conjecture(**given: Given) -> Callable[[Check], Claim]:
    """Turn a function into a `Claim`, with a strategy for each of its arguments. Its docstring is the statement.

    In place of a strategy, give a function that makes one from the first argument, such as `strategies.weights`.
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


class _Failed(Exception):
    """Tells Hypothesis to shrink this example."""


class _Enough(BaseException):
    """Stops Hypothesis, whose own limit on shrinking is in seconds, and so would differ between machines."""


@dataclass
class _Search:
    claim: Claim
    shrinks_left: int
    marks: list[bool | None] = field(default_factory=list)
    simplest: Outcome | None = None
    size: float = float("inf")

    def run(self, examples: int, seed: int) -> Outcome:
        @hypothesis.seed(seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(_arguments(self.claim.given))
        def attempt(arguments: dict[str, Any]) -> None:
            self.attempt(arguments)

        try:
            # The progress of thousands of tiny solves would only hide that of the study.
            with _temporary_storage(), watching(None), suppress(_Failed, _Enough):
                attempt()
        except errors.Unsatisfiable:
            raise InputError(f"No example met the assumptions of {self.claim.name}; plant what it assumes.") from None
        except errors.Flaky:
            raise InputError(f"{self.claim.name} gave two answers for one example; seed what it draws.") from None
        marked = any(mark is not None for mark in self.marks)
        share = sum(map(bool, self.marks)) / len(self.marks) if marked else None
        found = Outcome(HOLDS, 0) if self.simplest is None else self.simplest
        return replace(found, examples=len(self.marks), nontrivial=share)

    def attempt(self, arguments: dict[str, Any]) -> None:
        if self.simplest is not None:
            if not self.shrinks_left:
                raise _Enough
            self.shrinks_left -= 1
        result, reason, mark = _judge(self.claim.check, arguments)
        if self.simplest is None:
            self.marks.append(mark)
        # A refutation must not shrink into a crash, nor the other way round.
        if result != HOLDS and (self.simplest is None or result == self.simplest.result):
            if (size := len(as_code(arguments))) <= self.size:
                self.simplest, self.size = Outcome(result, 0, None, arguments, reason), size
            raise _Failed


def _judge(check: Check, arguments: Mapping[str, Any]) -> tuple[str, str, bool | None]:
    """The result on one example, the reason for it, and whether the example was non-trivial."""
    marks: list[bool] = []
    token, result, reason = _marks.set(marks), HOLDS, ""
    try:
        answer = check(**arguments)
        if answer is not None and not answer:
            result, reason = REFUTED, getattr(answer, "witness", None) or f"the check returned {answer}"
    except errors.HypothesisException:
        raise
    except AssertionError as error:
        result, reason = REFUTED, str(error) or "an assertion failed"
    except Exception as error:
        result, reason = ERROR, f"{type(error).__name__}: {error}"
    finally:
        _marks.reset(token)
    return result, reason, all(marks) if marks else None


@contextmanager
def _temporary_storage() -> Iterator[None]:
    """Even with no database, Hypothesis caches things, by default in the working folder."""
    before: Any = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(getattr(before, "path", before))
