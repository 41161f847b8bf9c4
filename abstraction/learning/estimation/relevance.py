"""Which features matter, by tests on the steps: what rewards and ends depend on, then what those depend on, and so on.

An outcome's parents are grown while the outcome depends on a further feature given them and the action, and shrunk by
those on which it no longer does (Margaritis and Thrun, "Bayesian Network Induction via Local Neighborhoods", 1999).
Pairs of features are tried too, and all the rest at once, since an exclusive or shows in neither part. The level is
divided among the tests (Bonferroni). So, if the true parents are found, the probability that any other feature is
called relevant is at most `LEVEL`.

An exclusive or of more than two features is found only among few. A log is too poor to test, and keeps all its
features, if it has at most 50 steps, one reward and no end, or a handful of rewards that no feature explains, or if it
gives each choice just once, as a model's table does.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd

from abstraction.blocks import count_blocks
from abstraction.learning.estimation.independence import FEW_STEPS, Strata, jointly, ranks, usual_size
from abstraction.runtime import Ints, report
from abstraction.tabular import Outcomes

if TYPE_CHECKING:
    import networkx as nx

LEVEL = 0.05
"""The probability allowed, per log, of calling any feature relevant that is not."""

RELEVANT, EXOGENOUS, IRRELEVANT, UNDECIDED = "relevant", "exogenous", "no effect seen", "too few to tell"

_SCREENED = 5_000_000  # Candidates are ranked on a sample, of this many steps times candidates.
_LITTLE_EVIDENCE = 30.0  # The log e-value that about five rare events can give at best.
_FAR_OUT = 7  # Tukey's outer fence, in median deviations.

Names = tuple[str, ...]


class Outcome(NamedTuple):
    """What a step gave: its "rewards", its "ends", or the "next" values of some features."""

    kind: str
    features: Names = ()

    def __str__(self) -> str:
        return f"next {', '.join(self.features)}" if self.features else self.kind


REWARDS, ENDS, LEGALITY = Outcome("rewards"), Outcome("ends"), Outcome("available")


def is_exhaustive(steps: Outcomes, n_actions: int) -> bool:
    """Returns whether the steps give each choice of their states once, as the table of a deterministic model does."""
    n_pairs, n_left = count_blocks(jointly(steps.states, steps.actions)), count_blocks(ranks(steps.states))
    return bool(n_pairs == steps.probabilities.sum() and n_pairs >= min(1.5, n_actions) * n_left > n_left)


class Relevance:
    """The tests on one log. `states` has a row per state; of two features that serve equally, the earlier is kept."""

    def __init__(self, steps: Outcomes, states: pd.DataFrame, n_actions: int) -> None:
        self.steps, self.names, self._n_actions = steps, tuple(states.columns), n_actions
        self._codes = {name: _small_codes(states[name]) for name in self.names}
        self.now = {name: codes[steps.states] for name, codes in self._codes.items()}
        self._parents: dict[Outcome, dict[str, float]] = {}
        self._doubts: set[str] = set()

    def parents(self, outcome: Outcome) -> dict[str, float]:
        """Returns the features on which an outcome depends, each with its p-value, adjusted for all the tests."""
        if outcome not in self._parents:
            report(f"Testing features against {outcome}")
            if outcome == LEGALITY:
                self._parents[outcome] = self._legality()
            elif outcome == REWARDS:
                self._parents[outcome] = self._rewarding()
            else:  # Rewards, ends, and the next values between them, get nearly a third of the level each.
                share = 0.3 * LEVEL / (len(self.names) + 1 if outcome.features else 1)
                fixed = outcome.features if len(outcome.features) > 1 else ()
                self._parents[outcome] = self._search(*self._values(outcome), share, fixed, outcome.features)
        return self._parents[outcome]

    def ancestors(self, names: Iterable[str]) -> Names:
        """Returns these features, and all on which their next values depend."""
        found = list(dict.fromkeys(names))
        for name in found:
            if len(found) < len(self.names):
                found += [parent for parent in self.parents(Outcome("next", (name,))) if parent not in found]
        return tuple(name for name in self.names if name in found)

    def structure(self, including: Iterable[str] = ()) -> Names:
        """Returns the features that matter, with `including` and its ancestors; all, if the log is too poor to tell."""
        return self.names if self.is_too_poor else self.ancestors([*self._found, *including])

    @property
    def is_flat(self) -> bool:
        """Returns whether every step paid the same and none ended, as when the goal was never reached."""
        return not (np.ptp(self.steps.rewards) or self.steps.ended.any())

    @cached_property
    def is_too_poor(self) -> bool:
        """Returns whether rewards and ends vary so seldom that a feature could decide them and still pass no test."""
        steps = self.steps
        if steps.probabilities.sum() <= FEW_STEPS or self.is_flat or is_exhaustive(steps, self._n_actions):
            return True
        outcomes = jointly(ranks(steps.rewards), ranks(steps.ended))
        if Strata(steps.actions, outcomes, steps.probabilities).most_evidence() > _LITTLE_EVIDENCE:
            return False
        return len(Strata(self.strata(self._found), outcomes, steps.probabilities).rows) > 0

    def is_controlled(self, name: str) -> bool:
        """Returns whether a feature's next value depends on the action, or the log cannot show that it does not."""
        rows, values = self._values(outcome := Outcome("next", (name,)))
        given = jointly(np.zeros(len(rows), np.int64), *(self.now[parent][rows] for parent in self.parents(outcome)))
        strata, actions = Strata(given, values, self.steps.probabilities[rows]), self.steps.actions[rows]
        is_blind = self._comparisons(given, actions, rows) < FEW_STEPS
        return is_blind or strata.evidence(actions[strata.rows]) > -math.log(LEVEL)

    def without(self, rewarding: Iterable[str]) -> Self:
        """Returns the findings for a reward that no longer depends on these features."""
        other, gone = copy(self), set(rewarding)
        other._parents = dict(self._parents)
        other._parents[REWARDS] = {name: p for name, p in self.parents(REWARDS).items() if name not in gone}
        vars(other).pop("_found", None)
        return other

    def strata(self, given: Iterable[str], rows: Ints | slice = slice(None)) -> Ints:
        """Returns a number for each step's action and values of these features."""
        return jointly(self.steps.actions[rows], *(self.now[name][rows] for name in given))

    def to_frame(self, exogenous: Iterable[str] = ()) -> pd.DataFrame:
        """Returns a row per feature, as `Estimate.evidence` describes it."""
        kept, everywhere = self._found, np.arange(len(self.steps.states))
        tested = [outcome for outcome in self._parents if set(outcome.features) <= set(kept)]
        rows, all_kept = [], self.strata(kept)
        for name in self.names:
            affected = {outcome: self._parents[outcome][name] for outcome in tested if name in self._parents[outcome]}
            affected.pop(Outcome("next", (name,)), None)  # That is no reason to keep it.
            others = self.strata(other for other in kept if other != name) if name in kept else all_kept
            compared = self._comparisons(others, self.now[name], everywhere)
            is_open = self.is_too_poor or name in self._doubts or compared < FEW_STEPS
            p_value = min(affected.values(), default=math.nan)
            verdict = RELEVANT if p_value < LEVEL else UNDECIDED if is_open or affected else IRRELEVANT
            verdict = EXOGENOUS if name in exogenous else verdict
            rows.append((name, verdict, tuple(map(str, affected)), p_value, compared))
        return pd.DataFrame(rows, columns=["feature", "verdict", "affects", "p_value", "compared"])

    def graph(self) -> "nx.DiGraph[str]":
        """Returns a node per feature, and an edge from each parent of a relevant feature to it."""
        import networkx as nx

        graph: nx.DiGraph[str] = nx.DiGraph()
        for name in self.names:
            graph.add_node(name, **{root.kind: name in self.parents(root) for root in (REWARDS, LEGALITY, ENDS)})
        for child in self._found:
            found = self.parents(Outcome("next", (child,)))
            graph.add_edges_from((parent, child, {"p_value": p}) for parent, p in found.items())
        return graph

    @cached_property
    def _found(self) -> Names:
        kept = self.ancestors(name for root in (REWARDS, ENDS, LEGALITY) for name in self.parents(root))
        # A feature may leave each next value alone, and still decide how they go together.
        while 1 < len(kept) < len(self.names) and (more := self.parents(Outcome("next", kept))):
            kept = self.ancestors([*kept, *more])
        return kept

    def _values(self, outcome: Outcome) -> tuple[Ints, Ints]:
        """The steps that show an outcome, and its rank in each."""
        steps = self.steps
        if not outcome.features:
            return np.arange(len(steps.states)), ranks(steps.rewards if outcome == REWARDS else steps.ended)
        rows = np.flatnonzero(~steps.ended)
        return rows, jointly(*(self._codes[name][steps.successors[rows]] for name in outcome.features))

    def _rewarding(self) -> dict[str, float]:
        """Ranks hide how large a rare reward is, so those that lie far out are an outcome of their own."""
        rows, values = self._values(REWARDS)
        found, rewards = self._search(rows, values, 0.25 * LEVEL), pd.Series(self.steps.rewards)
        errors = (rewards - rewards.groupby(self.strata(found)).transform("median")).to_numpy()
        if (is_far := np.abs(errors) > _FAR_OUT * usual_size(errors)).any():
            found |= self._search(rows, ranks(np.sign(errors) * is_far), 0.05 * LEVEL, tuple(found))
        return found

    def _search(self, rows: Ints, values: Ints, share: float, fixed: Names = (), own: Names = ()) -> dict[str, float]:
        """The parents of some steps' values beyond those `fixed`, at the level `share`. Its `own` are tried first."""
        n_features = len(self.names)
        needed = math.log(2 * max(n_features, 1) / share)
        known = {*own, *(name for found in self._parents.values() for name in found)}

        def stratified(given: Iterable[str], some: Ints | slice = slice(None)) -> tuple[Strata, Ints]:
            strata = Strata(
                self.strata([*fixed, *given], rows[some]), values[some], self.steps.probabilities[rows[some]]
            )
            return strata, rows[some][strata.rows]

        def evidence(names: Sequence[str], strata: Strata, tested: Ints) -> float:
            first, *others = (self.now[name][tested] for name in names)
            return strata.evidence(jointly(first, *others) if others else first)

        def next_parents(given: Names) -> Names:
            everything = stratified(given)
            varying, rest = everything[0].rows, [name for name in self.names if name not in (*fixed, *given)]
            for groups, n_tests, is_thorough in _candidates(rest, known, n_features) if len(varying) else ():
                if (size := _SCREENED // len(groups)) < len(varying):
                    sample = stratified(given, np.random.default_rng(0).choice(varying, size, replace=False))
                    best = max(groups, key=lambda names: evidence(names, *sample))
                    if evidence(best, *everything) > math.log(n_tests / share):
                        return best
                    if not is_thorough:
                        continue
                scores = {names: evidence(names, *everything) for names in groups}
                if scores[best := max(scores, key=scores.__getitem__)] > math.log(n_tests / share):
                    return best
                self._doubts |= {names[0] for names in groups if is_thorough and scores[names] > -math.log(LEVEL)}
            return ()

        parents: Names = ()
        tried: set[frozenset[str]] = set()
        scores: dict[str, float] = {}
        while frozenset(parents) not in tried:
            tried.add(frozenset(parents))
            while more := next_parents(parents):
                parents += more
            tried.add(frozenset(parents))
            while parents:
                scores = {name: evidence([name], *stratified(p for p in parents if p != name)) for name in parents}
                if scores[weakest := min(reversed(parents), key=scores.__getitem__)] > needed:
                    break
                parents = tuple(name for name in parents if name != weakest)
        # What is left may vary too seldom for any test. Dropping a feature that explains it all is the greater risk.
        strata, tested = stratified(parents)
        if len(tested) and strata.most_evidence() < _LITTLE_EVIDENCE:
            others = {name: evidence([name], strata, tested) for name in self.names if name not in (*fixed, *parents)}
            best = max(others, key=others.__getitem__, default=None)
            if best and others[best] > 0 and not len(stratified((*parents, best), strata.rows)[1]):
                parents, scores = (*parents, best), scores | others
            else:
                self._doubts.update(others)
        return {name: min(1, LEVEL * math.exp(needed - scores[name])) for name in parents}

    def _legality(self) -> dict[str, float]:
        """Features at some value of which an action was never taken, though it was common. It may be illegal there."""
        steps, found = self.steps, {}
        shares = np.bincount(steps.actions, steps.probabilities, self._n_actions) / steps.probabilities.sum()
        for name, codes in self.now.items():
            cells = codes.astype(np.int64) * self._n_actions + steps.actions
            counts = np.bincount(cells, steps.probabilities, count_blocks(codes) * self._n_actions)
            counts = counts.reshape(-1, self._n_actions)
            expected = (counts.sum(axis=1, keepdims=True) * shares)[counts == 0].max(initial=0)
            if (p := math.exp(-expected) * counts.size * len(self.names) / 0.1) < LEVEL:
                found[name] = p
        return found

    def _comparisons(self, strata: Ints, column: Ints, rows: Ints) -> int:
        """How many steps can be set against another of their stratum: the fewer of those that differ, and agree."""
        cells, weights = jointly(strata, column), self.steps.probabilities[rows]
        sizes, owners = np.bincount(cells, weights), np.zeros(count_blocks(cells), np.int64)
        owners[cells] = strata
        commonest = np.zeros(count_blocks(strata))
        np.maximum.at(commonest, owners, sizes)
        return int(weights.sum() - max(commonest.sum(), len(sizes)))


def _candidates(rest: list[str], known: set[str], n_features: int) -> Iterator[tuple[list[Names], int, bool]]:
    """Groups to try in turn, the number of tests that share their level, and whether each is tried on all steps."""
    for wanted in (True, False):  # A feature that is kept already goes before a copy of it.
        if singles := [(name,) for name in rest if (name in known) == wanted]:
            yield list(singles), 2 * n_features, True
    if 0 < (n_pairs := math.comb(len(rest), 2)) <= _SCREENED // (4 * FEW_STEPS):
        yield list(combinations(rest, 2)), 4 * n_pairs, False
    if len(rest) > 2:
        yield [tuple(rest)], 4, False


def _small_codes(column: "pd.Series[int]") -> Ints:
    codes, values = pd.factorize(column, sort=column.dtype.kind in "biuf")
    return codes.astype(np.min_scalar_type(-len(values)))
