"""Where play can go on for ever, whether it then gains or loses, and how to get out.

An end component is a largest set of states with rows that never end or leave it, and that connect them all (de Alfaro,
Formal Verification of Probabilistic Systems, 1997).
"""

from typing import NamedTuple

import numpy as np

from abstraction.planning.methods.accuracy import advantages
from abstraction.planning.methods.components import attractor, components, layers
from abstraction.planning.methods.evaluation import policy_values
from abstraction.planning.methods.sweep import sweep
from abstraction.planning.methods.table import ROUNDING, Table
from abstraction.runtime import Bools, Ints, report


class EndlessReward(Exception):
    """From `state`, play can go on for ever, and the total reward has no limit. Its mean reward has this `sign`."""

    def __init__(self, state: int | np.integer, sign: int) -> None:
        self.state, self.sign = int(state), sign


class EndComponents(NamedTuple):
    """`inside` marks the rows that stay in a component. Its states share a label, and other states have their own."""

    labels: Ints
    inside: Bools


def end_components(table: Table, allowed: Bools) -> EndComponents:
    """Returns the end components that use only allowed rows."""
    inside = allowed & (table.ends == 0)
    while inside.any() and (inside := _pruned(table, inside, np.zeros_like(inside))).any():
        report("Finding end components")
        graph, rows = table.restricted(inside)
        labels = components(graph).labels().astype(np.int64)
        entries, origins, successors = _entries(graph)
        if not len(leaving := entries[labels[origins] != labels[successors]]):
            return EndComponents(labels, inside)
        inside[rows[leaving]] = False
    return EndComponents(np.arange(table.n_states), inside)


def gain_signs(chain: Table) -> tuple[Bools, Ints]:
    """Returns the states in end components, and for each state the sign of its mean reward, 0 within round-off."""
    labels, inside = end_components(chain, np.ones(chain.n_states, bool))

    def anywhere(states: Bools) -> Bools:
        return np.bincount(labels, states & inside)[labels] > 0

    pays, costs = anywhere(chain.rewards > 0), anywhere(chain.rewards < 0)
    rewards, doubt = chain.rewards, np.abs(chain.rewards)
    # Shaping keeps the mean reward, and the values at a discount next to 1 make every reward nearly equal to it.
    for _ in range(3):
        if (mixed := pays & costs).any():
            shaped = chain.paying(rewards * mixed)
            h = policy_values(shaped._replace(discount=1 - 1e-12), mixed.astype(float), 0.0)
            rewards, doubt = advantages(shaped, h), doubt + np.abs(h)
            pays &= ~mixed | anywhere(rewards >= -16 * ROUNDING * doubt)
            costs &= ~mixed | anywhere(rewards <= 16 * ROUNDING * doubt)
    return inside, pays.astype(np.int64) - costs


def routes(table: Table, allowed: Bools, exits: Bools) -> Ints:
    """Returns for each state an allowed row that may bring it nearer to a row of `exits`, or −1 if there is none.

    A state that owns an exit takes it, and any other the row that is likeliest to reach a state that a backward search
    found earlier. A policy that follows routes in every state is sure to take an exit.
    """
    (graph, rows), progress = table.restricted(allowed), np.zeros(len(allowed))
    entries, origins, successors = _entries(graph)
    distances = layers(graph, np.bincount(table.owners(), allowed & exits) > 0)
    ranks, found = np.full(table.n_states, table.n_states), distances.order[: distances.bounds[-2]]
    ranks[found] = np.arange(len(found))
    nearer = graph.probabilities * (ranks[successors] < ranks[origins])
    progress[rows] = np.where(exits[rows], 2.0, np.bincount(entries, nearer, len(rows)))
    best = sweep(table.paying(progress), np.zeros(table.n_states), counted=False)
    return np.where(best.v > 0, best.rows, np.int64(-1))


def proper_rows(table: Table, exits: Bools) -> Bools:
    """Returns the rows after which some policy is still sure to take a row of `exits`."""
    alive, owners = table.rewards > -np.inf, table.owners()
    while True:
        stuck = ~layers(table.restricted(alive)[0], np.bincount(owners, alive & exits) > 0).reached()
        if not stuck.any() or not (risky := alive & (stuck[owners] | (table.moves() @ stuck > 0))).any():
            return alive
        alive = _pruned(table, alive & ~risky, exits)


def _entries(table: Table) -> tuple[Ints, Ints, Ints]:
    """The row, the state and the successor of each entry."""
    rows = np.arange(len(table.ends)).repeat(np.diff(table.starts))
    return rows, table.owners()[rows], table.successors


def _pruned(table: Table, alive: Bools, exits: Bools) -> Bools:
    """`alive` without the rows into states that cannot move on. Otherwise a chain would take a round for each state."""
    graph, rows = table.restricted(alive)
    size, (entries, origins, successors), roaming = table.n_states, _entries(graph), exits[rows]
    roaming[entries[origins != successors]] = True
    # The rows are nodes too. A state is lost with all its roaming rows, and such a row with any of its successors.
    needs = np.append(np.bincount(graph.owners()[roaming], minlength=size), np.where(roaming, 1, table.width + 1))
    targets = np.append(np.arange(size, len(needs), dtype=np.uint32), graph.successors)
    lost = attractor(np.append(graph.first[:-1], len(rows) + graph.starts), targets, needs).reached()
    return np.bincount(rows[~lost[size:]], minlength=len(alive)) > 0
