"""SysAdmin on a ring: failures spread from each machine to its right-hand neighbour."""

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import Floats, Ints
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.worlds.parameters import numbered_features


def sysadmin(machines: int = 8) -> FactoredMDP:
    """A ring of machines that fail and are rebooted, in which every feature matters."""
    names = numbered_features("machine", machines, "machines", least=2)
    reboots = [f"reboot{number + 1}" for number in range(machines)]
    return FactoredMDP(
        features={name: [0, 1] for name in names},
        actions=[*reboots, "wait"],
        rules=[
            *(Rule(name, [name, names[number - 1]], _left_alone) for number, name in enumerate(names)),
            *(Rule(name, [], 1, actions=[reboot]) for name, reboot in zip(names, reboots, strict=True)),
        ],
        rewards=[*(Term([name], lambda running: 1.0 * running) for name in names), Term([], -0.75, actions=reboots)],
        start=dict.fromkeys(names, 1),
        groups=dict.fromkeys(names, "machine"),
        discount=DEFAULT_DISCOUNT,
    )


def _left_alone(running: Ints, neighbour_running: Ints) -> dict[int, Floats]:
    runs_next = np.where(running, np.where(neighbour_running, 0.95, 0.6), 0.05)
    return {0: 1 - runs_next, 1: runs_next}
