"""The search for a counterexample: blind draws; for a bound, Hypothesis's `target` and local search; shrinking.

The same seed gives the same outcome. Hypothesis keeps no database here, and writes only to a temporary folder.
"""

import hashlib
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import hypothesis
from hypothesis import Phase, configuration
from hypothesis import strategies as st

from abstraction import watching
from mdp_transfer.theory.conjectures.annealing import BACKEND, Walk
from mdp_transfer.theory.conjectures.outcome import HOLDS, Outcome, Trial
from mdp_transfer.theory.conjectures.printing import as_code

Arguments = Mapping[str, Any]

_FEWEST_STEERED = 100  # Fewer examples are better spent on variety.
_DRAWS_PER_EXAMPLE = 5  # Many changes leave an example as it was, and those are not tried again.


class _Failed(Exception):
    """Tells Hypothesis to shrink this example."""


class _Enough(BaseException):
    """Stops Hypothesis, whose own limit on shrinking is in seconds, and so would differ between machines."""


class Search:
    """One search among `drawn` for arguments on which `judge` fails."""

    def __init__(
        self, judge: Callable[[Arguments], Trial], drawn: st.SearchStrategy[Arguments], seed: int, shrinks: int
    ) -> None:
        self.judge, self.drawn, self.seed, self.shrinks_left = judge, drawn, seed, shrinks
        self.walk = Walk(seed)
        self.marks: list[bool | None] = []
        self.seen: dict[object, Trial] = {}
        self.found, self.size = Outcome(HOLDS, 0), float("inf")

    def run(self, examples: int) -> Outcome:
        """Returns what up to `examples` examples show."""
        # Hypothesis starts to climb after 200 examples, or halfway through fewer than 1,000. Then the walk takes over.
        handover = examples if examples < _FEWEST_STEERED else 300 if examples >= 1000 else 3 * examples // 4
        # The progress of thousands of tiny solves would only hide that of the study.
        with _temporary_storage(), watching(None):
            self._draw(self._targeted, handover, examples, steered=handover < examples)
            if self.found and self.walk.best.numbers and handover <= len(self.marks) < examples:
                with self.walk.leading():
                    self._draw(self._annealed, examples, _DRAWS_PER_EXAMPLE * examples, backend=BACKEND)
        marked = any(mark is not None for mark in self.marks)
        share = sum(map(bool, self.marks)) / len(self.marks) if marked else None
        return replace(self.found, examples=len(self.marks), nontrivial=share)

    def _draw(
        self,
        attempt: Callable[[Arguments], None],
        until: int,
        most: int,
        steered: bool = False,
        backend: str = "hypothesis",
    ) -> None:
        """Attempt `most` examples, but stop at `until` in all if the claim has a margin to steer by."""

        @hypothesis.seed(self.seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=most,
            backend=backend,
            database=None,
            deadline=None,
            phases=[Phase.generate, *[Phase.target] * steered, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(self.drawn)
        def test(arguments: Arguments) -> None:
            attempt(arguments)
            if self.found and self.walk.best.numbers and len(self.marks) >= until:
                raise _Enough

        with suppress(_Failed, _Enough):
            test()

    def _targeted(self, arguments: Arguments) -> None:
        if margin := self._try(arguments).margin:
            hypothesis.target(margin.closeness)
            self.walk.tell(margin)

    def _annealed(self, arguments: Arguments) -> None:
        if (key := _identity(arguments)) not in self.seen:
            self.seen[key] = self._try(arguments)
        if margin := self.seen[key].margin:
            self.walk.tell(margin, key)

    def _try(self, arguments: Arguments) -> Trial:
        if not self.found:
            if not self.shrinks_left:
                raise _Enough
            self.shrinks_left -= 1
        trial = self.judge(arguments)
        if self.found:
            self.marks.append(trial.nontrivial)
        margin, largest = trial.margin, self.found.ratio
        if margin and margin.has_ratio and (largest is None or margin.closeness > largest + 1e-9):
            self.found = replace(self.found, ratio=margin.closeness, tightest=arguments)
        if trial.result == HOLDS:
            return trial
        if not self.found and trial.result != self.found.result:
            return Trial()  # A refutation must not shrink into a crash, nor the other way round.
        if (size := len(as_code(arguments))) <= self.size:
            self.found = replace(self.found, result=trial.result, counterexample=arguments, reason=trial.reason)
            self.size = size
        raise _Failed


def _identity(arguments: Arguments) -> object:
    """Equal only for equal examples. One that cannot be pickled, such as a function, always counts as new."""
    try:
        return hashlib.sha256(pickle.dumps(arguments)).digest()
    except (pickle.PicklingError, AttributeError, TypeError):
        return object()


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
