"""The graph of a table: where play can go on for ever, and how to get from any state to a target.

A loop (an end component) is a largest set of states with rows that never end or leave it, and that connect them all.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction.planning.methods.table import Indices, Table
from abstraction.runtime import Bools, Floats, Ints, interruptibly, kernel, report

_STATES_A_CALL = 200_000


class Loops(NamedTuple):
    """`inside` marks the rows that stay in a loop. A loop's states share a label, and other states have their own."""

    labels: Ints
    inside: Bools


class Graph:
    """The moves of some `rows` of a table, indexed by the state that they lead to."""

    def __init__(self, table: Table, rows: Ints) -> None:
        self.table, self.rows, self.owners = table, rows, table.owners()[rows]
        self.moves = interruptibly(lambda: table.moves()[rows], table.cost)
        self.moves.eliminate_zeros()
        into = interruptibly(self.moves.tocsc, table.cost)
        self._into = (into.indptr.astype(np.uint32), into.indices.astype(np.uint32))
        self._probabilities = into.data

    def routes(self, exits: Bools) -> Ints:
        """For each state a row that may bring it nearer to taking a row of `exits`, or −1 if there is none.

        A state that owns an exit takes it. A policy that follows routes in every state is sure to take an exit.
        """
        progress, route = np.where(exits[self.rows], 2.0, 0.0), np.full(self.table.n_states, -1)
        route[self.owners[progress > 0][::-1]] = np.flatnonzero(progress)[::-1]
        queue, taken = np.empty(len(route), np.uint32), route >= 0
        done, found = 0, int(np.count_nonzero(taken))
        queue[:found] = np.flatnonzero(taken)
        while done < found:
            done, found = _route(
                *self._into, self._probabilities, self.owners, progress, route, taken, queue, done, found
            )
        routes: Ints = np.append(self.rows.astype(np.int64), -1)[route]
        return routes

    def loops(self) -> Loops:
        """The loops of these rows, none of which may end."""
        from scipy.sparse.csgraph import connected_components

        n_states, entries = self.table.n_states, self.moves.tocoo()
        origins, alive = self.owners[entries.row], np.ones(len(self.rows), bool)
        roaming = self.roaming()
        while True:
            report("Finding loops")
            self.prune(alive, roaming)
            live = alive[entries.row]
            links = sp.csr_array((np.ones(live.sum(), bool), (origins[live], entries.col[live])), (n_states, n_states))
            labels = connected_components(links, connection="strong")[1]
            leaving = entries.row[live & (labels[origins] != labels[entries.col])]
            if not len(leaving):
                inside = np.zeros(len(self.table.ends), bool)
                inside[self.rows[alive]] = True
                return Loops(labels, inside)
            alive[leaving] = False

    def roaming(self) -> Bools:
        """Which of the rows may lead to another state."""
        entries, roaming = self.moves.tocoo(), np.zeros(len(self.rows), bool)
        roaming[entries.row[self.owners[entries.row] != entries.col]] = True
        return roaming

    def prune(self, alive: Bools, roaming: Bools) -> None:
        """Drop rows into states that cannot move on. Without this, a chain would take a round for each state."""
        ways = np.bincount(self.owners[alive & roaming], minlength=self.table.n_states)
        queue, done, found = np.empty(len(ways), np.uint32), 0, int(np.count_nonzero(ways == 0))
        queue[:found] = np.flatnonzero(ways == 0)
        while done < found:
            done, found = _prune(*self._into, self.owners, roaming, alive, ways, queue, done, found)


def find_loops(table: Table, allowed: Bools) -> Loops:
    """The loops that use only allowed rows."""
    rows = np.flatnonzero(allowed & (table.ends == 0))
    return Graph(table, rows).loops() if len(rows) else Loops(np.arange(table.n_states), np.zeros_like(allowed))


def proper_rows(table: Table, exits: Bools) -> Bools:
    """The rows after which some policy is still sure to take a row of `exits`."""
    rows = np.flatnonzero(table.rewards > -np.inf)
    while True:
        graph = Graph(table, rows)
        alive = (graph.routes(exits) >= 0)[graph.owners]
        if alive.all() and not (graph.moves @ (np.bincount(graph.owners, minlength=table.n_states) == 0)).any():
            return np.bincount(rows, minlength=len(exits)) > 0
        graph.prune(alive, graph.roaming() | exits[rows])
        rows = rows[alive]


def collapse(table: Table, loops: Loops, kept: Bools, rest: bool) -> tuple[Table, Ints]:
    """A table with a state per label and the `kept` rows, and the origin of each of its rows.

    With `rest`, each loop gets a last row that pays 0 and ends, whose origin is −1.
    """
    labels, owners, origins = loops.labels, table.owners(), np.flatnonzero(kept)
    resting = np.unique(labels[owners[loops.inside]]) if rest else labels[:0]
    states, n_states = np.concatenate([labels[owners[origins]], resting]), int(labels.max()) + 1
    origins = np.concatenate([origins, np.full(len(resting), -1)])[np.argsort(states, kind="stable")]
    moves = sp.vstack([table.moves(), sp.csr_array((1, table.n_states))], format="csr")[origins]
    # Entries that now share a successor stay apart, since adding them would round.
    moves = sp.csr_array((moves.data, labels[moves.indices], moves.indptr), (len(origins), n_states))
    first = np.append(0, np.cumsum(np.bincount(states, minlength=n_states)))
    rewards, ends = np.append(table.rewards, 0.0)[origins], np.append(table.ends, 1.0)[origins]
    return Table.from_rows(first, moves, rewards, ends, 1.0), origins


@kernel
def _route(
    offsets: Indices,
    rows: Indices,
    probabilities: Floats,
    owners: Indices,
    progress: Floats,
    route: Ints,
    taken: Bools,
    queue: Indices,
    done: int,
    found: int,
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
    owners: Indices,
    roaming: Bools,
    alive: Bools,
    ways: Ints,
    queue: Indices,
    done: int,
    found: int,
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
