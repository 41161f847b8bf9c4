"""The graph of a table: where play can go on for ever, and how to get from any state to a target.

An end component is a largest set of states with rows that never end or leave it, and that connect them all (de Alfaro,
Formal Verification of Probabilistic Systems, 1997).
"""

from typing import Any, NamedTuple

import numpy as np

from abstraction.planning.methods.components import components, layers
from abstraction.planning.methods.table import Indices, Table
from abstraction.planning.undiscounted.collapsing import restricted
from abstraction.runtime import Bools, Ints, interruptibly, kernel, report


class EndComponents(NamedTuple):
    """`inside` marks the rows that stay in a component. Its states share a label, and other states have their own."""

    labels: Ints
    inside: Bools


def end_components(table: Table, allowed: Bools) -> EndComponents:
    """Returns the end components that use only allowed rows."""
    inside = allowed & (table.ends == 0)
    while inside.any() and (inside := _pruned(table, inside, np.zeros_like(inside))).any():
        report("Finding end components")
        graph, rows = restricted(table, inside)
        labels = components(graph).labels().astype(np.int64)
        entries, origins, successors = _entries(graph)
        if not len(leaving := entries[labels[origins] != labels[successors]]):
            return EndComponents(labels, inside)
        inside[rows[leaving]] = False
    return EndComponents(np.arange(table.n_states), inside)


def routes(table: Table, allowed: Bools, exits: Bools) -> Ints:
    """Returns for each state an allowed row that may bring it nearer to a row of `exits`, or −1 if there is none.

    A state that owns an exit takes it, and any other the row that is likeliest to reach a state that a backward search
    found earlier. A policy that follows routes in every state is sure to take an exit.
    """
    graph, rows = restricted(table, allowed)
    owners, (entries, origins, successors), size = graph.owners(), _entries(graph), table.n_states
    order, bounds = layers(graph, np.bincount(owners[exits[rows]], minlength=size) > 0)
    ranks, best, found = np.full(size, size), np.zeros(size), np.full(size, -1)
    ranks[order[: bounds[-2]]] = np.arange(bounds[-2])
    nearer = graph.arrays.probabilities * (ranks[successors] < ranks[origins])
    progress = np.where(exits[rows], 2.0, np.bincount(entries, nearer, len(rows)))
    np.maximum.at(best, owners, progress)
    chosen = np.flatnonzero((progress == best[owners]) & (progress > 0))[::-1]
    found[owners[chosen]] = rows[chosen]
    return found


def reaching(table: Table, goals: Bools) -> Bools:
    """Returns the states from which some moves lead to one of the states `goals`."""
    order, bounds = layers(table, goals)
    return np.bincount(order[: bounds[-2]], minlength=len(goals)) > 0


def proper_rows(table: Table, exits: Bools) -> Bools:
    """Returns the rows after which some policy is still sure to take a row of `exits`."""
    alive, owners = table.rewards > -np.inf, table.owners()
    while True:
        stuck = ~reaching(restricted(table, alive)[0], np.bincount(owners[alive & exits], minlength=table.n_states) > 0)
        if not stuck.any() or not (risky := alive & (stuck[owners] | (table.moves() @ stuck > 0))).any():
            return alive
        alive = _pruned(table, alive & ~risky, exits)


def _entries(table: Table) -> tuple[Ints, Ints, Ints]:
    """The row, the state and the successor of each entry."""
    rows = np.arange(len(table.ends)).repeat(np.diff(table.arrays.starts))
    return rows, table.owners()[rows], table.arrays.successors


def _pruned(table: Table, alive: Bools, exits: Bools) -> Bools:
    """`alive` without the rows into states that cannot move on. Otherwise a chain would take a round for each state."""
    graph, rows = restricted(table, alive)
    owners, (entries, origins, successors), roaming = graph.owners(), _entries(graph), exits[rows]
    roaming[entries[origins != successors]] = True
    ways, left = np.bincount(owners[roaming], minlength=table.n_states), roaming.copy()
    if not ways.all():
        into, stuck = interruptibly(graph.moves().tocsc, graph.cost), np.flatnonzero(ways == 0)
        queue = np.resize(stuck, len(ways))
        interruptibly(lambda: _prune(into.indptr, into.indices, owners, left, ways, queue, len(stuck)), graph.cost)
    return np.bincount(rows[left == roaming], minlength=len(alive)) > 0


@kernel
def _prune(offsets: Any, rows_into: Any, owners: Indices, left: Bools, ways: Ints, queue: Ints, found: int) -> None:
    """`ways` counts the rows that each state has `left`, and `queue` starts with the `found` that have none."""
    done = 0
    while done < found:
        for row in rows_into[offsets[queue[done]] : offsets[queue[done] + 1]]:
            if left[row]:
                left[row] = False
                ways[owners[row]] -= 1
                if ways[owners[row]] == 0:
                    queue[found], found = owners[row], found + 1
        done += 1
