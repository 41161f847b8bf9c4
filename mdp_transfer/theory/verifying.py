"""Test many claims as one study, and test a user's abstraction function against the five classes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from operator import itemgetter
from typing import Any

import pandas as pd
from hypothesis import strategies as st

from abstraction import FIVE_CLASSES, MDP, InputError, Verdict, abstract, check
from abstraction.core import Row
from abstraction.runtime import checked_count, unknown
from abstraction.speedup import draw_seeds, with_provenance
from mdp_transfer.studies import Study
from mdp_transfer.theory import strategies
from mdp_transfer.theory.claims import CATALOGUE
from mdp_transfer.theory.conjectures.claim import SHRINKS, Claim, nontrivial
from mdp_transfer.theory.conjectures.outcome import ERROR, HOLDS, REFUTED, Outcome
from mdp_transfer.theory.conjectures.printing import as_code

_FIRST_BATCH = 250  # Examples in a claim's first task, so that a run which is stopped early has tried every claim.
_BATCH = 5000  # Those in each later one: enough for a local search to get somewhere.
_SEARCH = 3000  # A known counterexample is sought for this long, however few examples were asked for.
_BRIEF_SHRINKING = 10  # Its stored form is already minimal.


def verify(
    only: str | Iterable[str] | None = None,
    *,
    examples: int = 40,
    seed: int = 0,
    shrinks: int = SHRINKS,
    claims: Iterable[Claim] | None = None,
    run: Study | None = None,
) -> pd.DataFrame:
    """Test the catalogue. Returns a row per claim.

    The columns are `claim`, `source`, `result` ("holds", "refuted" or "error"), `expected`, `as_expected`, `examples`,
    `nontrivial` (their share), `seconds`, `statement`, `hypotheses`, and for a failure its `reason` and the
    `counterexample` found, as code. For a bound, `ratio` is the largest value/bound found, and `tightest` the example
    that gave it. A statement listed as false comes out as expected only if the search refutes it, and so does its
    `stored_counterexample`.

    Args:
        only: Keep the claims whose name or source contains this text, or any of several. `*` stands for anything.
        examples: How many to try for each claim. A search for a known counterexample goes on until it finds one.
        seed: The same seed gives the same table, apart from the seconds.
        shrinks: The most checks to spend on making an unexpected failure simpler.
        claims: Claims of your own, in place of the catalogue.
        run: The `Study` that runs the tasks.
    """
    count, seed = checked_count(examples, "The number of examples"), checked_count(seed, "The seed", least=0)
    job = _Job(seed, checked_count(shrinks, "`shrinks`", least=0), None if claims is None else _by_name(claims))
    study = run or Study()
    chosen = _matching(job.claims, only)
    sizes = [min(_FIRST_BATCH, count), *(min(_BATCH, count - done) for done in range(_FIRST_BATCH, count, _BATCH))]
    tasks = [
        (claim.name, f"{claim.name} batch={batch} examples={size if claim.expected == HOLDS else _SEARCH}")
        for batch, size in enumerate(sizes)
        for claim in chosen
        if claim.expected == HOLDS or batch == 0
    ]
    batches: dict[str, list[Row]] = {claim.name: [] for claim in chosen}
    for (name, task), rows in zip(tasks, study(job, [task for _, task in tasks]), strict=True):
        batches[name] += rows or [_batch_row(Outcome(ERROR, 0, reason=study.failures[task]))]
    table = pd.DataFrame([_summary(claim, batches[claim.name]) for claim in chosen])
    table = table.astype({"nontrivial": float, "ratio": float})
    return with_provenance(table, {"examples": count, "claims": list(batches)}, seed)


def classify(
    scheme: Callable[[MDP], Any],
    models: st.SearchStrategy[MDP] | None = None,
    *,
    examples: int = 200,
    seed: int = 0,
    shrinks: int = SHRINKS,
    run: Study | None = None,
) -> pd.DataFrame:
    """Test whether `scheme`, a function from an MDP to labels, always gives a partition in each of the five classes.

    It returns a row per class, with `result`, `examples`, `nontrivial` (the share on which it merged states), `reason`
    and `counterexample`. By default the `models` are a mix of planted and random ones. The rest is as for `verify`.
    """
    if not callable(scheme):
        raise InputError(f"The scheme is {scheme!r}; give a function from an MDP to a label for each state.")
    drawn = _varied_models() if models is None else models

    def is_in(name: str) -> Claim:
        def meets_the_condition(mdp: MDP) -> Verdict:
            phi = abstract(mdp, scheme)
            nontrivial(phi.n_states < mdp.n_states)
            return check(mdp, phi.labels, name)

        return Claim(name, meets_the_condition, {"mdp": drawn})

    table = verify(examples=examples, seed=seed, shrinks=shrinks, claims=map(is_in, FIVE_CLASSES), run=run)
    columns = ["claim", "result", "examples", "nontrivial", "reason", "counterexample"]
    return table[columns].rename(columns={"claim": "class"})


def _varied_models() -> st.SearchStrategy[MDP]:
    """Planted models show whether states that are alike get merged, and two-valued rewards whether others do too."""
    plain = strategies.mdps()
    coarse = plain.map(lambda mdp: mdp.replace(rewards=1.0 * (mdp.rewards > 1)))
    return strategies.planted().map(lambda case: case.mdp) | plain | coarse


@dataclass(frozen=True)
class _Job:
    """Runs the task "CLAIM batch=K examples=N". A worker has the catalogue, so only a user's own claims are sent."""

    seed: int
    shrinks: int
    own: dict[str, Claim] | None

    @property
    def claims(self) -> dict[str, Claim]:
        return CATALOGUE if self.own is None else self.own

    def __call__(self, task: str) -> list[Row]:
        name, *settings = task.rsplit(" ", 2)
        batch, count = (int(setting.partition("=")[2]) for setting in settings)
        claim, seed, began = self.claims[name], draw_seeds(self.seed, batch + 1)[batch], time.perf_counter()
        if claim.counterexample is None:
            found = claim.test(count, seed, shrinks=self.shrinks)
        elif (stored := claim.test_on(**claim.counterexample)).result == REFUTED:
            found = claim.test(count, seed, shrinks=_BRIEF_SHRINKING)
        else:
            found = Outcome(ERROR, 0, reason=f"The stored counterexample does not refute it. {stored.reason}".strip())
        return [_batch_row(found, time.perf_counter() - began)]


def _batch_row(found: Outcome, seconds: float = 0) -> Row:
    return {
        "result": found.result,
        "examples": found.examples,
        "nontrivial": found.nontrivial,
        "ratio": found.ratio,
        "seconds": seconds,
        "reason": found.reason,
        "counterexample": found.code,
        "tightest": as_code(found.tightest or {}),
    }


def _summary(claim: Claim, batches: list[Row]) -> Row:
    failures = [row for row in batches if row["result"] != HOLDS]
    shown = min(failures, key=lambda row: (row["result"] == ERROR, len(row["counterexample"])), default=batches[0])
    tried = sum(row["examples"] for row in batches)
    marked = [row["nontrivial"] * row["examples"] for row in batches if row["nontrivial"] is not None]
    # Rows from an older record have no ratio.
    tightest = max((row for row in batches if row.get("ratio") is not None), key=itemgetter("ratio"), default={})
    return {
        "claim": claim.name,
        "source": claim.source,
        "result": shown["result"],
        "expected": claim.expected,
        "as_expected": shown["result"] == claim.expected,
        "examples": tried,
        "nontrivial": sum(marked) / tried if marked else None,
        "ratio": tightest.get("ratio"),
        "seconds": sum(row["seconds"] for row in batches),
        "statement": claim.statement,
        "hypotheses": claim.hypotheses,
        "reason": shown["reason"],
        "counterexample": shown["counterexample"],
        "tightest": tightest.get("tightest", ""),
        "stored_counterexample": as_code(claim.counterexample or {}),
    }


def _by_name(claims: Iterable[Claim]) -> dict[str, Claim]:
    given = list(claims) if isinstance(claims, Iterable) else [claims]
    if not given or not all(isinstance(claim, Claim) for claim in given):
        raise InputError("`claims` is not a list of claims; make each with @conjecture(...).")
    named = {claim.name: claim for claim in given}
    if len(named) < len(given):
        raise InputError("Two claims have the same name; give each function its own.")
    return named


def _matching(claims: dict[str, Claim], only: str | Iterable[str] | None) -> list[Claim]:
    kept = set()
    for text in ([only] if isinstance(only, str) else list(only or [])) or ["*"]:
        found = {
            name
            for name, claim in claims.items()
            if any(fnmatchcase(field.lower(), f"*{text.lower()}*") for field in (name, claim.source))
        }
        if not found:
            raise unknown("claim", text, claims)
        kept |= found
    return [claim for name, claim in claims.items() if name in kept]
