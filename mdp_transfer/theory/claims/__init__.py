"""The catalogue: every theorem and bound that the library relies on, and the statements that look true but are not.

Each check runs the library's own algorithms, and judges them by the oracles. Only the bound that a claim states goes
through `at_most`, so that its ratio says how tight that bound is.
"""

from mdp_transfer.theory.claims import (
    approximate,
    certificates,
    classes,
    evidence,
    learning,
    maps,
    misses,
    pipeline,
    planning,
    reduction,
    relational,
    results,
    soft,
    transfer,
)
from mdp_transfer.theory.conjectures.claim import Claim

_PAPERS = (classes, planning, learning, transfer, misses, soft)
_LIBRARY = (certificates, approximate, evidence, reduction, results, maps, relational, pipeline)

CATALOGUE: dict[str, Claim] = {
    claim.name: claim for module in _PAPERS + _LIBRARY for claim in vars(module).values() if isinstance(claim, Claim)
}
"""The claims, by name."""
