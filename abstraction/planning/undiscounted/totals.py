"""Optimal total rewards, and the total rewards of a Markov chain.

A policy has a total if it is sure to end, or to come to rest in a loop that pays nothing. Each such loop is collapsed
to one state with the further choice to stop, after which only policies that end need to be looked at.
"""

import numpy as np
import scipy.sparse as sp

from abstraction.planning.methods.accuracy import Accuracy, Estimate, refined
from abstraction.planning.methods.sweep import largest, sweep
from abstraction.planning.methods.table import Table
from abstraction.planning.undiscounted.bounds import earns, error_bound
from abstraction.planning.undiscounted.gains import GAINS, LOSES, SWINGS, EndlessReward, loop_signs
from abstraction.planning.undiscounted.iteration import at_own_scale, best_ending_policy, improved_policy
from abstraction.planning.undiscounted.loops import Graph, Loops, collapse, find_loops, proper_rows
from abstraction.runtime import Bools, Floats

_PLATEAU = 200  # Values within this many times the round-off of a backup are on one plateau.
_MERGINGS = 2


def solve_totals(table: Table, accuracy: Accuracy, initial: Floats | None, mergings: int = _MERGINGS) -> Estimate:
    """The optimal totals, and a policy that earns them. The bound may merge plateaus up to `mergings` times."""
    free, legal, owners = find_loops(table, table.rewards == 0), table.rewards > -np.inf, table.owners()
    proper = proper_rows(table, free.inside | (table.ends > 0))
    dead = np.bincount(owners[proper], minlength=table.n_states) == 0
    if dead.any():
        _check_dead_ends(table, dead)
    elif not free.inside.any():
        return _solve_ending(table, accuracy, initial, mergings)
    reduced, origins = collapse(table, Loops(free.labels, free.inside | dead[owners]), proper & ~free.inside, rest=True)
    members = np.unique(free.labels, return_index=True)[1]
    try:
        estimate = _solve_ending(reduced, accuracy, None if initial is None else initial[members], mergings)
    except EndlessReward as error:
        raise EndlessReward(int(members[error.state]), error.cause) from None

    # In a loop, each state makes for the row that was chosen, or stays inside if the choice was to rest.
    chosen = origins[estimate.rows]
    exits = np.zeros(len(table.ends), bool)
    exits[chosen[chosen >= 0]] = True
    routes = Graph(table, np.flatnonzero(exits | free.inside)).routes(exits)
    rows = np.where(routes >= 0, routes, table.first_rows(free.inside | (legal & dead[owners]))).astype(np.uint32)
    final = sweep(table.paying(np.where(proper, table.rewards, -np.inf)), estimate.v[free.labels])
    return Estimate(final.q, final.v, rows, estimate.error + table.noise(estimate.size), estimate.size)


def _check_dead_ends(table: Table, dead: Bools) -> None:
    """Raise unless all the end components among the dead ends lose on average, and some state is no dead end."""
    traps = find_loops(table, dead[table.owners()] & (table.rewards > -np.inf))
    if (traps.inside & (table.rewards > 0)).any():
        alone = Loops(np.arange(table.n_states), np.ones(len(table.ends), bool))
        stopping = collapse(table, alone, traps.inside, rest=True)[0]
        if (level := _certified(stopping, Accuracy(0.0), None, 0)[1]) is not None:
            raise EndlessReward(int(stopping.owners()[level.inside.argmax()]), SWINGS)
    if dead.all():
        raise EndlessReward(0, LOSES)


def without_loops(chain: Table) -> tuple[Table, Bools]:
    """The chain, ended wherever it rests or may go on losing for ever, and the states that may do the latter."""
    looping, signs = loop_signs(chain)
    if (signs > 0).any():
        raise EndlessReward(int(signs.argmax()), GAINS)
    lost = signs < 0
    if (swinging := looping & ~lost & (chain.rewards != 0)).any():
        raise EndlessReward(int(swinging.argmax()), SWINGS)
    if not looping.any():
        return chain, lost
    if lost.any():
        lost = Graph(chain, np.arange(chain.n_states)).routes(lost) >= 0
    over = looping | lost
    moves = sp.csr_array(sp.diags_array(1.0 - over) @ chain.moves())
    rewards, ends = np.where(over, 0.0, chain.rewards), np.where(over, 1.0, chain.ends)
    return Table.from_rows(chain.arrays.first, moves, rewards, ends, 1.0), lost


def _solve_ending(table: Table, accuracy: Accuracy, initial: Floats | None, mergings: int) -> Estimate:
    estimate, level = _certified(table, accuracy, initial, mergings)

    def correct(shaped: Table, tol: float) -> Estimate:
        if level is not None:  # Round-off must not make a level loop gain.
            shaped = shaped.paying(np.where(level.inside, np.minimum(shaped.rewards, 0), shaped.rewards))
        try:
            return _certified(shaped, Accuracy(tol, own=accuracy.own and 1e-3), np.zeros(table.n_states), 0)[0]
        except EndlessReward:  # A loop gains less than round-off could show before.
            return estimate._replace(error=np.inf)

    if estimate.error == np.inf:
        return estimate
    estimate = refined(table, estimate, accuracy, correct)
    if level is not None:
        _refuse_swings(table, level, estimate)
    return estimate


def _certified(
    table: Table, accuracy: Accuracy, initial: Floats | None, mergings: int
) -> tuple[Estimate, Loops | None]:
    tol, (v, rows) = accuracy.aim, at_own_scale(table, *best_ending_policy(table, 0.0, initial), accuracy)
    error, level = error_bound(table, v, rows, tol)
    if error > tol and ((table.rewards >= 0) & (table.ends < 1)).any():
        # Free steps let a policy dawdle for longer than float64 can count. A vanishing cost finds a brisk one.
        floor = None
        for cost in 1e-4 * table.scale, 1e-8 * table.scale, 16 * table.noise(min(largest(v), 1e6 * table.scale)):
            floor, brisk = best_ending_policy(table.paying(table.rewards - cost), 0.0, floor)
        assert floor is not None
        values = improved_policy(table, floor, brisk)[0]
        if (other := error_bound(table, values, brisk, tol, floor))[0] < error:
            v, rows, (error, level) = values, brisk, other
        never_costs = not ((table.rewards < 0) & (table.rewards > -np.inf)).any()
        if error > tol and mergings and never_costs and earns(table, brisk, floor):
            ceiling = _ceiling(table, values, tol / 2, mergings - 1)
            if (width := float((ceiling - floor).max()) + table.noise(largest(ceiling))) < error:
                v, rows, error, level = np.clip(values, floor, ceiling), brisk, width, None
    final = sweep(table, v)
    return Estimate(final.q, final.v, rows, error, final.size), level


def _ceiling(table: Table, v: Floats, tol: float, mergings: int) -> Floats:
    """An upper bound on the optimal totals: those of the model in which states of nearly equal value are one state.

    That state may take any row of its members, so nothing is lost, and a plateau on which play could dawdle is gone.
    """
    order, labels = np.argsort(v), np.empty(len(v), np.int64)
    rises = np.diff(v[order], prepend=-np.inf) > _PLATEAU * table.noise(largest(v))
    labels[order] = np.cumsum(rises) - 1
    legal = table.rewards > -np.inf
    merged = collapse(table, Loops(labels, np.zeros_like(legal)), legal, rest=False)[0]
    try:
        estimate = solve_totals(merged, Accuracy(tol), v[order][rises], mergings)
    except EndlessReward:  # Merging closed a loop that pays.
        return np.full(len(v), np.inf)
    return estimate.v[labels] + estimate.error


def _refuse_swings(table: Table, level: Loops, estimate: Estimate) -> None:
    """Raise if going round a loop of mean reward zero beats ending: then the best total has no limit.

    Staying for n steps earns V(start) − V(state reached), so it wins if V is negative on average along the way.
    """
    owners = table.owners()
    paying = np.bincount(level.labels[owners], level.inside & (table.rewards > 0))[level.labels] > 0
    margins = -estimate.v - 2 * estimate.error
    if not (paying & (margins > 0)).any():
        return
    staying = level.inside & paying[owners]
    alone = Loops(np.arange(table.n_states), np.ones(len(owners), bool))
    try:
        best_ending_policy(collapse(table.paying(margins[owners]), alone, staying, rest=True)[0], 0.0, None)
    except EndlessReward as error:
        raise EndlessReward(error.state, SWINGS) from None
