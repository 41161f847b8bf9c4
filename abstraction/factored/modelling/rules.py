"""What users write: rules for the next values of features, and terms for rewards, legal actions and ends."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Rule:
    """How one feature, or several correlated ones, change in a step.

    It must be valid wherever its action is legal, even if the step ends the episode. In a sparse matrix, which suits a
    few rows with very many outcomes, the first feature changes slowest.

    Args:
        writes: The name of the feature, or a tuple of names.
        parents: The features whose current values the rule reads.
        function: Takes an array of values per parent and gives the outcomes: the certain next value, a list of
            (next value, probability), or a dict from next value to probability. Each part is an array or a scalar, and
            the next value of several features is a tuple. In place of a function, give the outcomes themselves, or a
            table: a dict from the parents' values (a tuple, if there are several) to outcomes, or a SciPy sparse
            matrix with a row per combination of the parents and a column per combination of next values.
        actions: The actions that the rule is for. By default, all that have no rule of their own for these features.
    """

    writes: str | Sequence[str]
    parents: str | Sequence[str]
    function: Any
    actions: Hashable | Iterable[Hashable] | None = None


@dataclass(frozen=True, eq=False)
class Term:
    """A number that depends on a few features: part of a reward, a condition for legality, or a probability of ending.

    Args:
        parents: The features whose current values the term reads.
        function: Takes an array of values per parent and gives an array or a scalar. In place of a function, give a
            constant, or a table: a dict from the parents' values (a tuple, if there are several) to numbers.
        actions: The actions that the term applies to. By default, all.
    """

    parents: str | Sequence[str]
    function: Any
    actions: Hashable | Iterable[Hashable] | None = None
