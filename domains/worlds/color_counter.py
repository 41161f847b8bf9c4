"""The world of Section 5 of Walsh, Li and Littman, rebuilt so that each class keeps the features that they report."""

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import checked_count


def color_counter(d: int = 10) -> FactoredMDP:
    """A 2×2 grid with a Color and a Counter of d values each (Walsh, Li and Littman).

    Every action is deterministic. `Right` flips `X`, and from X = 1 also sets `Y` to 0. `Up` at X = 0 flips Y and costs
    1; at X = 1 it sets Y to 1 or, if Y is 1 already, sets X to 0 and pays 10. `CounterUP` adds 1 to `Counter` and pays
    4. `ColorUP` costs Color/(d − 1), and then adds 1 + Counter to `Color`. Both count modulo d.

    Returns:
        The factored model of the paper's Section 5, at discount 0.9.
    """
    checked_count(d, "d", least=2)
    return FactoredMDP(
        features={"X": [0, 1], "Y": [0, 1], "Color": range(d), "Counter": range(d)},
        actions=["Right", "Up", "CounterUP", "ColorUP"],
        rules=[
            Rule("X", ["X"], lambda x: 1 - x, actions=["Right"]),
            Rule("Y", ["X", "Y"], lambda x, y: np.where(x == 0, y, 0), actions=["Right"]),
            Rule("X", ["X", "Y"], lambda x, y: np.where(y == 0, x, 0), actions=["Up"]),
            Rule("Y", ["X", "Y"], lambda x, y: np.where(x == 0, 1 - y, 1), actions=["Up"]),
            Rule("Counter", ["Counter"], lambda count: (count + 1) % d, actions=["CounterUP"]),
            Rule("Color", ["Color", "Counter"], lambda color, count: (color + 1 + count) % d, actions=["ColorUP"]),
        ],
        rewards=[
            Term(["X", "Y"], lambda x, y: np.where(x == 0, -1.0, 10.0 * y), actions=["Up"]),
            Term([], 4.0, actions=["CounterUP"]),
            Term(["Color"], lambda color: -color / (d - 1), actions=["ColorUP"]),
        ],
        discount=0.9,
    )
