"""Sorg and Singh's Theorem 2: two episodic models with an exact soft homomorphism, but no discrete one."""

import pandas as pd

from abstraction import MDP
from abstraction.tabular import Outcomes, from_outcomes

_Moves = dict[str, float]


def theorem2_source() -> MDP:
    """The source of Sorg and Singh's Theorem 2: a sure path and a chancy one.

    Under either action, `Solid` or `Dashed`, E leads to F, H to I, and I to G or J evenly. From F, Solid leads to G and
    Dashed to J. Entering G pays 1, and a step from G or J ends the episode.

    Returns:
        A table at discount 1, which starts in E with probability 0.6, and otherwise in H.
    """
    either = {"G": 0.5, "J": 0.5}
    paths = {"E": ({"F": 1.0},) * 2, "F": ({"G": 1.0}, {"J": 1.0}), "H": ({"I": 1.0},) * 2, "I": (either, either)}
    return _episodic("EFGHIJ", paths, goal="G", start={"E": 0.6, "H": 0.4})


def theorem2_target() -> MDP:
    """The target of Sorg and Singh's Theorem 2: one path that blends the source's two.

    A leads to B. From B, `Solid` leads to C with probability 0.8 and `Dashed` with 0.2, and otherwise to D. Entering C
    pays 1, and a step from C or D ends the episode.

    Returns:
        A table at discount 1, which starts in A.
    """
    paths = {"A": ({"B": 1.0},) * 2, "B": ({"C": 0.8, "D": 0.2}, {"C": 0.2, "D": 0.8})}
    return _episodic("ABCD", paths, goal="C", start={"A": 1.0})


def _episodic(names: str, paths: dict[str, tuple[_Moves, _Moves]], goal: str, start: _Moves) -> MDP:
    """`paths` gives the moves of Solid and Dashed. In the other states both actions end the episode."""
    rows = [
        (state, action, probability, names.index(successor), name in paths and successor == goal, name not in paths)
        for state, name in enumerate(names)
        for action, moves in enumerate(paths.get(name, ({name: 1.0},) * 2))
        for successor, probability in moves.items()
    ]
    features, first = pd.DataFrame({"state": list(names)}), [start.get(name, 0.0) for name in names]
    return from_outcomes(Outcomes.from_rows(rows), features, ("Solid", "Dashed"), discount=1.0, start=first)
