"""How many sources are enough? The rate at which GATA without repair misses, beside what theory allows.

A target needs a feature that none of m sources needed with probability p(1 − p)^m, if p is the share of tasks that need
it. That is at most m^m/(m + 1)^(m + 1), which p = 1/(m + 1) attains. Where k votes are asked for, it is at most k/(m +
1): of the m + 1 tasks at most k need the feature, and each is as likely as any other to be the target.
"""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cache

import pandas as pd

from abstraction import Family, InputError, Model, solve
from abstraction.core import Row
from abstraction.runtime import checked_amount, checked_count
from abstraction.schemes import SchemeLike, as_scheme
from abstraction.speedup import Runner, attempt, check_families, draw_tasks, is_miss, run_trials, with_provenance
from gata.discovery.source import Source
from gata.fitting import Ballot
from gata.learned import matching_names
from gata.method import Unrepaired

_LOSSLESS = ("model", "q_pi", "q_star", "a_star")  # The others can miss even with the target's own features.


def miss_bound(n_features: int, m: int, votes: int = 1) -> float:
    """Returns a bound on the probability that a target needs a feature which under `votes` of m sources did."""
    n_features, m = checked_count(n_features, "The number of features", least=0), checked_count(m, "m")
    each = math.exp(-m * math.log1p(1 / m)) if checked_count(votes, "`votes`") == 1 else votes
    return min(1.0, n_features * each / (m + 1))


def sources_needed(n_features: int, risk: float, confidence: float | None = None) -> int:
    """Returns the number of sources after which the union misses with a probability of at most `risk`,
    whatever the family.

    By default the probability is over the sources and the target together. With a `confidence`, such as 0.95, that
    share of all sets of sources gives features whose own miss rate is at most `risk`.
    """
    n_features = checked_count(n_features, "The number of features")
    for name, share in {"risk": risk, "confidence": 0.5 if confidence is None else confidence}.items():
        if not 0 < checked_amount(share, name) < 1:
            raise InputError(f"`{name}` is {share!r}; give a number between 0 and 1.")
    if confidence is not None:
        return math.ceil((n_features * math.log(2) - math.log1p(-confidence)) / risk)
    m = math.ceil(n_features / (math.e * risk))  # Enough, and at most one too many.
    return m - 1 if m > 1 and miss_bound(n_features, m - 1) <= risk else m


@dataclass(frozen=True)
class MissTrial:
    """One trial of `miss_rates`, with the same arguments. Called with a seed, it gives a row per m and threshold."""

    family: Family
    targets: Family | None = None
    _: KW_ONLY
    scheme: SchemeLike = "q_star"
    m: Iterable[int] | int = (1, 2, 4, 8)
    votes: Iterable[int] | int = 1

    def __post_init__(self) -> None:
        check_families(self.family, self.targets)
        object.__setattr__(self, "scheme", scheme := as_scheme(self.scheme))
        if not scheme.needs_sources:
            raise InputError(f"The scheme {scheme.name!r} learns nothing from sources; choose one that does.")
        object.__setattr__(self, "m", _counts(self.m, "m"))
        object.__setattr__(self, "votes", _counts(self.votes, "votes"))
        if _counts(self.votes, "votes")[0] > _counts(self.m, "m")[-1]:
            raise InputError("`votes` asks for more votes than there are sources; lower it, or raise m.")

    def __call__(self, seed: int) -> list[Row]:
        sizes, thresholds = _counts(self.m, "m"), _counts(self.votes, "votes")
        sources, target = self.models(seed)
        best, ballot, rows, outcomes = cache(lambda: solve(target)), Ballot(), [], dict[tuple[str, ...], Row]()
        scheme = as_scheme(self.scheme)
        covered = scheme.described_by() in _LOSSLESS and self.targets is None and target.residuals_certify
        for m, source in enumerate(sources, start=1):
            ballot.count(Source(source, scheme))
            for votes in (votes for votes in thresholds if m in sizes and votes <= m):
                learned = ballot.result("", votes)
                if (kept := learned.features_of(target)) not in outcomes:
                    plan = attempt(Unrepaired(learned), target)
                    outcomes[kept] = {
                        "missed": is_miss(plan, best),
                        "states": plan.details()["states"] if plan else None,
                    }
                n_features = len({*ballot.votes, *matching_names(target).values()})
                bound = miss_bound(n_features, m, votes) if covered else None
                rows.append({"m": m, "votes": votes, **outcomes[kept], "features": len(kept), "bound": bound})
        return rows

    def models(self, seed: int) -> tuple[list[Model], Model]:
        """Returns the sources and the target of this seed."""
        return draw_tasks(self.family, self.targets, _counts(self.m, "m")[-1], seed)


def miss_rates(
    family: Family,
    targets: Family | None = None,
    *,
    scheme: SchemeLike = "q_star",
    m: Iterable[int] | int = (1, 2, 4, 8),
    votes: Iterable[int] | int = 1,
    trials: int = 100,
    seed: int = 0,
    run: Runner = map,
) -> pd.DataFrame:
    """How often GATA without repair gives a suboptimal policy, for each number of sources `m` and threshold `votes`.

    The other arguments are those of `speedup`. It returns the table of `summarise_misses`.
    """
    trial = MissTrial(family, targets, scheme=scheme, m=m, votes=votes)
    return with_provenance(summarise_misses(run_trials(trial, trials, seed, run)), trial, seed)


def summarise_misses(rows: list[Row]) -> pd.DataFrame:
    """Returns a row per m and threshold, from the rows of trials.

    `miss_rate` has an exact 95% interval, from `miss_rate_low` to `miss_rate_high`. `bound` is `miss_bound`, or NaN
    where that does not apply: to pi_star and homomorphism, to targets from another family, and at discount 1 without a
    horizon. `features` and `states` are the means of what was kept.
    """
    from scipy.stats import binomtest

    if not rows:
        raise InputError("There are no trials to summarise; run at least one.")
    table, summary = pd.DataFrame(rows).astype({"states": float, "bound": float}), []
    for (m, votes), trials in table.groupby(["m", "votes"]):
        low, high = binomtest(int(trials["missed"].sum()), len(trials)).proportion_ci()
        summary.append(
            {"m": m, "votes": votes, "trials": len(trials), "miss_rate": trials["missed"].mean()}
            | {"miss_rate_low": low, "miss_rate_high": high, "bound": trials["bound"].max(skipna=False)}
            | {"features": trials["features"].mean(), "states": trials["states"].mean()}
        )
    return pd.DataFrame(summary)


def _counts(given: Iterable[int] | int, name: str) -> tuple[int, ...]:
    counts = {checked_count(count, f"`{name}`") for count in (given if isinstance(given, Iterable) else [given])}
    if not counts:
        raise InputError(f"`{name}` is empty; give at least one number.")
    return tuple(sorted(counts))
