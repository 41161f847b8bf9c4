"""The graph of a table: where play can go on for ever, and how to get from any state to a target.

An end component is a largest set of states with rows that never end or leave it, and that connect them all (de Alfaro,
Formal Verification of Probabilistic Systems, 1997).
"""

from typing import Any, NamedTuple

import numpy as np

from abstraction.planning.methods.components import strong_components
from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, Floats, Ints, interruptibly, kernel, report

_STATES_A_CALL = 200_000


class EndComponents(NamedTuple):
    """`inside` marks the rows that stay in a component. Its states share a label, and other states have their own."""

    labels: Ints
    inside: Bools


class Graph:
    """The moves of some `rows` of a table, in increasing order, indexed by the state that they lead to."""

    def __init__(self, table: Table, rows: Ints) -> None:
        self.n_states, self.rows, self.owners = table.n_states, rows, table.owners()[rows]
        self.moves = interruptibly(lambda: table.moves()[rows], table.cost)
        self.moves.eliminate_zeros()
        into = interruptibly(self.moves.tocsc, table.cost)
        self._into = (into.indptr.astype(np.uint32), into.indices.astype(np.uint32), into.data)

    def routes(self, exits: Bools) -> Ints:
        """Returns for each state a row that may bring it nearer to taking a row of `exits`, or −1 if there is none.

        A state that owns an exit takes it. A policy that follows routes in every state is sure to take an exit.
        """
        progress, route = np.where(exits[self.rows], 2.0, 0.0), np.full(self.n_states, -1)
        route[self.owners[progress > 0][::-1]] = np.flatnonzero(progress)[::-1]
        self._search(_route, route >= 0, progress, route, route >= 0)
        routes: Ints = np.append(self.rows.astype(np.int64), -1)[route]
        return routes

    def pruned(self, alive: Bools, exits: Bools) -> Bools:
        """Returns `alive` without the rows into states that cannot move on, or a chain would take a round a state."""
        entries, roaming, alive = self.moves.tocoo(), exits[self.rows], alive.copy()
        roaming[entries.row[self.owners[entries.row] != entries.col]] = True
        ways = np.bincount(self.owners[alive & roaming], minlength=self.n_states)
        self._search(_prune, ways == 0, roaming, alive, ways)
        return alive

    def _search(self, step: Any, sources: Bools, *arrays: Any) -> None:
        queue, done, found = np.empty(self.n_states, np.uint32), 0, int(np.count_nonzero(sources))
        queue[:found] = np.flatnonzero(sources)
        while done < found:
            done, found = step(*self._into, self.owners, queue, done, found, *arrays)


def end_components(table: Table, allowed: Bools) -> EndComponents:
    """Returns the end components that use only allowed rows."""
    labels, inside = np.arange(table.n_states), np.zeros_like(allowed)
    if len(rows := np.flatnonzero(allowed & (table.ends == 0))):
        graph, alive = Graph(table, rows), np.ones(len(rows), bool)
        entries = graph.moves.tocoo()
        origins, successors = graph.owners[entries.row], entries.col.astype(np.uint32)
        while (alive := graph.pruned(alive, inside)).any():
            report("Finding end components")
            live = alive[entries.row]
            offsets = np.append(0, np.bincount(origins[live], minlength=len(labels)).cumsum()).astype(np.uint32)
            parts = strong_components(offsets[:-1], offsets[1:], successors[live]).labels().astype(np.int64)
            if not len(leaving := entries.row[live & (parts[origins] != parts[successors])]):
                labels, inside[rows[alive]] = parts, True
                break
            alive[leaving] = False
    return EndComponents(labels, inside)


def proper_rows(table: Table, exits: Bools) -> Bools:
    """Returns the rows after which some policy is still sure to take a row of `exits`."""
    rows = np.flatnonzero(table.rewards > -np.inf)
    while True:
        graph = Graph(table, rows)
        stuck = graph.routes(exits) < 0
        if (alive := ~stuck[graph.owners] & (graph.moves @ stuck == 0)).all():
            return np.bincount(rows, minlength=len(exits)) > 0
        rows = rows[graph.pruned(alive, exits)]


@kernel
def _route(
    offsets: Indices,
    rows: Indices,
    probabilities: Floats,
    owners: Indices,
    queue: Indices,
    done: int,
    found: int,
    progress: Floats,
    route: Ints,
    taken: Bools,
) -> tuple[int, int]:
    """Search backwards. A state takes the row that is likeliest to reach the states that came before it."""
    pause = done + _STATES_A_CALL
    while done < found and done < pause:
        state = queue[done]
        taken[state] = True
        done += 1
        for link in range(offsets[state], offsets[state + 1]):
            row, owner = rows[link], owners[rows[link]]
            if not taken[owner]:
                progress[row] += probabilities[link]
                if route[owner] < 0:
                    queue[found] = owner
                    found += 1
                if route[owner] < 0 or progress[row] > progress[route[owner]]:
                    route[owner] = row
    return done, found


@kernel
def _prune(
    offsets: Indices,
    rows: Indices,
    _: Floats,
    owners: Indices,
    queue: Indices,
    done: int,
    found: int,
    roaming: Bools,
    alive: Bools,
    ways: Ints,
) -> tuple[int, int]:
    pause = done + _STATES_A_CALL
    while done < found and done < pause:
        state = queue[done]
        done += 1
        for link in range(offsets[state], offsets[state + 1]):
            row = rows[link]
            if alive[row] and roaming[row]:
                alive[row] = False
                ways[owners[row]] -= 1
                if ways[owners[row]] == 0:
                    queue[found] = owners[row]
                    found += 1
    return done, found
