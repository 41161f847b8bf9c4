"""Theory as tests: a catalogue of claims about abstraction and transfer, and the kit to state one's own."""

from hypothesis import assume

from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims import CATALOGUE
from mdp_transfer.theory.conjectures.claim import Claim, at_most, conjecture, nontrivial, require
from mdp_transfer.theory.conjectures.outcome import Outcome
from mdp_transfer.theory.conjectures.printing import as_code
from mdp_transfer.theory.verifying import classify, verify

__all__ = [
    "CATALOGUE",
    "Claim",
    "Outcome",
    "as_code",
    "assume",
    "at_most",
    "classify",
    "conjecture",
    "nontrivial",
    "oracles",
    "require",
    "strategies",
    "verify",
]
