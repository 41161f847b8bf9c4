"""What a claim did on one example, and what a whole search found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from mdp_transfer.theory.conjectures.printing import as_code

HOLDS, REFUTED, ERROR = "holds", "refuted", "error"


class Margin(NamedTuple):
    """How near a value came to its bound.

    Attributes:
        closeness: From 0 up, and above 1 if the bound is broken. For a positive value it is value/bound.
        size: The value, or 0 if it is not positive.
        has_ratio: Whether `closeness` can be reported as value/bound.
    """

    closeness: float
    size: float
    has_ratio: bool


@dataclass
class Trial:
    """One call of a check: its result and the reason, whether it was non-trivial, and its closest margin."""

    result: str = HOLDS
    reason: str = ""
    nontrivial: bool | None = None
    margin: Margin | None = None


@dataclass(frozen=True, repr=False)
class Outcome:
    """What a search found. It is true if the claim survived.

    Attributes:
        result: "holds", "refuted", or "error" if the check raised something other than a failed assertion.
        examples: How many were tried, up to the first failure. Those that `assume` turned away are not counted.
        nontrivial: The share of them that the check marked with `nontrivial`, or None if it marked nothing.
        counterexample: The simplest failing arguments found, by name.
        reason: The message of that failure.
        ratio: The largest value/bound that `at_most` saw, or None if it saw no positive value or bound.
        tightest: The arguments that gave that ratio.
    """

    result: str
    examples: int
    nontrivial: float | None = None
    counterexample: Mapping[str, Any] | None = None
    reason: str = ""
    ratio: float | None = None
    tightest: Mapping[str, Any] | None = None

    @property
    def code(self) -> str:
        """The counterexample as Python that can be pasted; empty if there is none."""
        return as_code(self.counterexample) if self.counterexample else ""

    def __bool__(self) -> bool:
        return self.result == HOLDS

    def __repr__(self) -> str:
        count = f"{self.examples:,} example{'s' * (self.examples != 1)}"
        if not self:
            verdict = "Refuted" if self.result == REFUTED else "The check itself failed"
            return f"# {verdict} after {count}: {' '.join(self.reason.split())}\n{self.code}"
        share = "" if self.nontrivial is None else f", {self.nontrivial:.0%} of them non-trivial"
        if self.tightest is None:
            return f"Survived {count}{share}."
        return f"# Survived {count}{share}. The largest value/bound was {self.ratio:.3g}, at:\n{as_code(self.tightest)}"
