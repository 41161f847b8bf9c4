"""Kernels for the metric's backup: an exact transport problem for each pair of states and each action.

Transport is solved by the network simplex method. Nodes 0..m−1 supply mass and nodes m..m+n−1 take it. A basis is a
spanning tree, kept as each node's parent and the flow between the two. Arcs without flow always point away from the
root, which keeps degenerate pivots from cycling.
"""

from typing import NamedTuple

import numpy as np

from abstraction.runtime import Floats, Ints, kernel


class Side(NamedTuple):
    """A model in which every action is legal and every row sums to 1, as CSR rows s·A + a."""

    starts: Ints
    successors: Ints
    probabilities: Floats
    rewards: Floats


class Pairs(NamedTuple):
    """The pair (s, t) has the number offsets[s] + t. If `symmetric`, only pairs with s ≤ t have numbers."""

    first: Ints
    second: Ints
    offsets: Ints
    symmetric: bool


class Couplings(NamedTuple):
    """For each pair, the action that parts it most, the gap in its rewards, and its coupling as a CSR row of pairs."""

    actions: Ints
    gaps: Floats
    starts: Ints
    pairs: Ints
    probabilities: Floats


class Tree(NamedTuple):
    """Room for one transport problem. The arc from i to m + j costs costs[i·n + j]."""

    costs: Floats
    masses: Floats
    parents: Ints
    flows: Floats
    prices: Floats
    depths: Ints
    path: Ints


@kernel
def _greedy_tree(m: int, n: int, costs: Floats, masses: Floats, parents: Ints, flows: Floats) -> None:
    """Each supplier in turn ships along its cheapest open arc. The last one is the root, and fills what is left."""
    for node in range(m + n):
        parents[node] = -1
    n_open = n
    for i in range(m - 1):
        while parents[i] < 0:
            taker, cheapest = 0, np.inf
            for j in range(n):
                if parents[m + j] < 0 and costs[i * n + j] < cheapest:
                    taker, cheapest = m + j, costs[i * n + j]
            if masses[i] <= masses[taker] or n_open == 1:
                parents[i], flows[i] = taker, masses[i]
                masses[taker] = max(masses[taker] - masses[i], 0.0)
            else:
                parents[taker], flows[taker] = i, masses[taker]
                masses[i] -= masses[taker]
                n_open -= 1
    for node in range(m, m + n):
        if parents[node] < 0:
            parents[node], flows[node] = m - 1, masses[node]


@kernel
def _price(
    m: int, n: int, costs: Floats, parents: Ints, flows: Floats, prices: Floats, depths: Ints, path: Ints
) -> float:
    """Set depths, and prices whose sum over each arc of the tree is its cost. Returns the cost of the flow."""
    for node in range(m + n):
        depths[node] = -1
    depths[m - 1], prices[m - 1] = 0, 0.0
    total = 0.0
    for start in range(m + n):
        node, length = start, 0
        while depths[node] < 0:
            path[length] = node
            node, length = parents[node], length + 1
        for step in range(length - 1, -1, -1):
            node = path[step]
            parent = parents[node]
            cost = costs[min(node, parent) * n + max(node, parent) - m]
            depths[node], prices[node] = depths[parent] + 1, cost - prices[parent]
            total += cost * flows[node]
    return total


@kernel
def _pivot(m: int, supplier: int, taker: int, parents: Ints, flows: Floats, depths: Ints) -> None:
    """Send as much as possible from `supplier` to `taker`, and swap that arc for one that runs dry."""
    left, right = supplier, taker
    left_room, right_room, left_dry, right_dry = np.inf, np.inf, 0, 0
    while left != right:  # Among ties, the first arc round the cycle from its top runs dry.
        if depths[left] >= depths[right]:
            if left < m and flows[left] <= left_room:
                left_room, left_dry = flows[left], left
            left = parents[left]
        else:
            if right >= m and flows[right] < right_room:
                right_room, right_dry = flows[right], right
            right = parents[right]
    top, amount = left, min(left_room, right_room)
    left, right = supplier, taker
    while left != top:
        flows[left] += -amount if left < m else amount
        left = parents[left]
    while right != top:
        flows[right] += amount if right < m else -amount
        right = parents[right]
    node, parent, dry = (supplier, taker, left_dry) if left_room <= right_room else (taker, supplier, right_dry)
    while True:  # Turn round the branch that was cut off, so that it hangs from the new arc.
        above, carried = parents[node], flows[node]
        parents[node], flows[node] = parent, amount
        if node == dry:
            break
        node, parent, amount = above, node, carried


@kernel
def back_up(
    begin: int,
    end: int,
    left: Side,
    right: Side,
    pairs: Pairs,
    discount: float,
    slack: float,
    old: Floats,
    new: Floats,
    ceilings: Floats,
    couplings: Couplings,
    tree: Tree,
) -> None:
    """Back up pairs begin..end−1 from `old` into `new`, at most `slack` too high, and note their couplings.

    ceilings[pair, a] is at least the value of action a, before and after. An action that cannot win is passed over.
    """
    costs, masses, parents, flows, prices, depths, path = tree
    left_starts, left_successors, left_probabilities, left_rewards = left
    right_starts, right_successors, right_probabilities, right_rewards = right
    first, second, offsets, symmetric = pairs
    actions, gaps, slots, next_pairs, next_probabilities = couplings
    n_actions = ceilings.shape[1]
    for pair in range(begin, end):
        s, t = first[pair], second[pair]
        if symmetric and s == t:
            new[pair] = 0.0
            continue
        best, favourite = -1.0, actions[pair]
        for turn in range(n_actions):
            action = favourite + turn - (n_actions if favourite + turn >= n_actions else 0)
            if ceilings[pair, action] <= best:
                continue
            row, column = s * n_actions + action, t * n_actions + action
            gap = abs(left_rewards[row] - right_rewards[column])
            here, there = left_starts[row], right_starts[column]
            m, n = left_starts[row + 1] - here, right_starts[column + 1] - there
            for j in range(n):
                masses[m + j] = right_probabilities[there + j]
            for i in range(m):
                masses[i], x = left_probabilities[here + i], left_successors[here + i]
                for j in range(n):
                    y = right_successors[there + j]
                    costs[i * n + j] = old[offsets[y] + x if symmetric and y < x else offsets[x] + y]
            _greedy_tree(m, n, costs, masses, parents, flows)
            i = 0
            while True:
                value = gap + discount * _price(m, n, costs, parents, flows, prices, depths, path)
                if value <= best:
                    break
                saving, supplier, taker = slack, -1, -1
                for scanned in range(1, m + 1):  # The best arc among the next few dozen, or else the first good one.
                    for j in range(n):
                        if prices[i] + prices[m + j] - costs[i * n + j] > saving:
                            saving, supplier, taker = prices[i] + prices[m + j] - costs[i * n + j], i, m + j
                    i = i + 1 if i + 1 < m else 0
                    if supplier >= 0 and scanned * n >= 4 * (m + n):
                        break
                if supplier < 0:
                    break
                _pivot(m, supplier, taker, parents, flows, depths)
            ceilings[pair, action] = value
            if value > best:
                best, actions[pair], gaps[pair] = value, action, gap
                slot = slots[pair]
                for node in range(m + n):
                    if node != m - 1:
                        x = left_successors[here + min(node, parents[node])]
                        y = right_successors[there + max(node, parents[node]) - m]
                        next_pairs[slot] = offsets[y] + x if symmetric and y < x else offsets[x] + y
                        next_probabilities[slot] = flows[node]
                        slot += 1
                for unused in range(slot, slots[pair + 1]):
                    next_probabilities[unused] = 0.0
        new[pair] = best
