"""SysAdmin on a ring: failures spread from each machine to its right-hand neighbour."""

import numpy as np

from abstraction import FactoredMDP, Rule, Term
from abstraction.runtime import Floats, Ints
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.worlds.parameters import numbered_features


def sysadmin(machines: int = 8) -> FactoredMDP:
    """A ring of machines that fail and are rebooted, in which every feature matters.

    Each running machine pays 1 a step. `rebootK` costs 0.75 and makes machine K run, and `wait` is free. Otherwise a
    running machine keeps running with probability 0.95, or 0.6 if the one before it is down, and a machine that is down
    recovers with 0.05. This version is our own; the competition's is "rddl:SysAdmin_MDP_ippc2011".

    Returns:
        A factored model whose bits `machine1` to `machineN` form the group "machine". All start at 1, running.
    """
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
