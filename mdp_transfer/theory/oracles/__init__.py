"""Slow, plain answers for small models, by dense linear algebra and enumeration.

They judge the library's algorithms, so they share no code with them. Values and policies come by stage: the first axis
is 1 to H steps to go, or has length 1 where there is no horizon.
"""

from mdp_transfer.theory.oracles.classes import averaged, in_class, merges, refines, visit_frequencies
from mdp_transfer.theory.oracles.tables import listed_by_hand, projected
from mdp_transfer.theory.oracles.values import (
    SLACK,
    TIE,
    backup,
    certificate,
    close,
    earnings,
    loss,
    moves,
    optimal_actions,
    optimal_q,
    policy_q,
    stages,
)

__all__ = [
    "SLACK",
    "TIE",
    "averaged",
    "backup",
    "certificate",
    "close",
    "earnings",
    "in_class",
    "listed_by_hand",
    "loss",
    "merges",
    "moves",
    "optimal_actions",
    "optimal_q",
    "policy_q",
    "projected",
    "refines",
    "stages",
    "visit_frequencies",
]
