"""The features that a log needs under a scheme.

The tests on its steps find the features that rewards and dynamics depend on. The scheme then proposes fewer, on the
pooled counts, and may ignore differences of values that are within their noise. A proposal stands only if planning on
it is as good as planning on them all in every one of the tables that the counts allow.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import cast

import numpy as np

from abstraction import Scheme, UnboundedValueError
from abstraction.learning import Estimate, drawn_values, standard_errors
from abstraction.schemes import Problem

_HARMLESS = 0.01  # A loss from the start of this share of the value there is none, as for `learning_cost`.
_NOISE = 6  # Two estimates of one value are seldom more standard errors apart.


def tested_counts(log: Estimate) -> Estimate:
    """Returns the counts, pooled on the features that can change a decision."""
    rest = cast(Estimate, log.without_exogenous().mdp)
    return rest.project(rest.structure()).estimate


def supported_features(counts: Estimate, scheme: Scheme, epsilon: float, prefer: Collection[str]) -> tuple[str, ...]:
    """Returns the features of `tested_counts` that the scheme needs. An `epsilon` is taken at its word."""
    if counts.relevance.is_flat:  # Any features would do for these steps, which says nothing of the task.
        return counts.feature_names
    problem, widths = Problem(counts.mdp), [0.0]
    if epsilon:
        return scheme.relevant_features(problem, epsilon, prefer)
    if scheme.approximate and scheme.needs_solution:
        noise = np.sqrt(np.average(standard_errors(counts, problem.best) ** 2, weights=counts.counts))
        widths.insert(0, _NOISE * float(noise))
    for features in dict.fromkeys(scheme.relevant_features(problem, width, prefer) for width in widths):
        with suppress(UnboundedValueError):  # Pooling can make an end component that pays.
            if len(features) == len(counts.feature_names) or _loses_nothing(counts, features, problem):
                return features
    return counts.feature_names


def _loses_nothing(counts: Estimate, features: tuple[str, ...], problem: Problem) -> bool:
    fewer, best = counts.project(features), problem.best
    _, with_all, with_fewer = drawn_values(counts, [best, fewer.lift(fewer.mdp.solve())]).T
    starting = (counts.start > 0) & np.isfinite(best.v)
    return bool((with_fewer >= with_all - _HARMLESS * (counts.start[starting] @ np.abs(best.v[starting]))).all())
