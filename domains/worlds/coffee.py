"""The Coffee robot of Dearden and Boutilier."""

from typing import Any

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import Bools, Floats
from domains.worlds.distractors import distractor_parts

_FEATURES = ("in_office", "raining", "has_umbrella", "wet", "has_coffee", "user_has_coffee")


def coffee(distractors: int = 0) -> FactoredMDP:
    """A robot fetches coffee from across the street, and tries to stay dry.

    This is Dearden and Boutilier's task, with the transitions of its PPDDL version. A step pays 0.8 if
    `user_has_coffee` and 0.2 if the robot is not `wet`, judged before the step; the PPDDL version judges after it.

    `move` changes `in_office` with probability 0.9 and independently, if it is `raining` and not `has_umbrella`, wets
    the robot with 0.9. Outside the office, `buy_coffee` sets `has_coffee` with 0.8. Inside, `get_umbrella` succeeds
    with 0.9. There `deliver_coffee` hands the coffee over with 0.8 and spills it with 0.1; outside, it spills it with
    0.8.

    Returns:
        A factored model at discount 0.9, which starts dry, with no coffee or umbrella.
    """
    noise, noise_rules = distractor_parts(distractors)
    handover = ("user_has_coffee", "has_coffee")
    return FactoredMDP(
        features={**{name: [False, True] for name in _FEATURES}, **noise},
        actions=["move", "buy_coffee", "get_umbrella", "deliver_coffee"],
        rules=[
            Rule("in_office", ["in_office"], lambda inside: [(~inside, 0.9), (inside, 0.1)], actions=["move"]),
            Rule("wet", ["wet", "raining", "has_umbrella"], _wet_after_move, actions=["move"]),
            Rule("has_coffee", ["has_coffee", "in_office"], _coffee_after_buying, actions=["buy_coffee"]),
            Rule("has_umbrella", ["has_umbrella", "in_office"], _umbrella_after_getting, actions=["get_umbrella"]),
            Rule(handover, [*handover, "in_office"], _after_delivery, actions=["deliver_coffee"]),
            *noise_rules,
        ],
        rewards=[Term(["user_has_coffee"], lambda served: 0.8 * served), Term(["wet"], lambda wet: 0.2 * ~wet)],
        start=dict.fromkeys(_FEATURES[2:], False),
        discount=0.9,
    )


def _becomes_true(already: Bools, probability: Floats) -> list[tuple[Any, Floats]]:
    return [(True, probability), (already, 1 - probability)]


def _wet_after_move(wet: Bools, raining: Bools, has_umbrella: Bools) -> list[tuple[Any, Floats]]:
    return _becomes_true(wet, np.where(raining & ~has_umbrella, 0.9, 0.0))


def _coffee_after_buying(has_coffee: Bools, in_office: Bools) -> list[tuple[Any, Floats]]:
    return _becomes_true(has_coffee, np.where(in_office, 0.0, 0.8))


def _umbrella_after_getting(has_umbrella: Bools, in_office: Bools) -> list[tuple[Any, Floats]]:
    return _becomes_true(has_umbrella, np.where(in_office, 0.9, 0.0))


def _after_delivery(served: Bools, has_coffee: Bools, in_office: Bools) -> list[tuple[Any, Floats]]:
    handed_over = np.where(has_coffee & in_office, 0.8, 0.0)
    spilled = np.where(in_office, 0.1, 0.8)
    return [((True, False), handed_over), ((served, False), spilled), ((served, has_coffee), 1 - handed_over - spilled)]
