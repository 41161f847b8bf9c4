"""Carry a tree to a target.

A tree of features gives blocks to plan in, and repair adds a feature only to the leaves that need it. A pi_star tree is
not planned in, since that can lose value even where its actions are optimal. Its policy is certified by its own value,
and repair splits only the leaves in which another action does better.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from abstraction import MDP, Model, UnboundedValueError, evaluate, precise
from abstraction.core import Tabulated
from abstraction.planning import precise_values, stage_ties
from abstraction.runtime import Bools
from abstraction.tabular import listed
from gata.repair.goal import Certified, Goal, effective_horizon
from gata.repair.loop import solve_reduced
from gata.repair.plan import TreePlan
from gata.repair.reductions import Contexts
from gata.trees.growing import action_tree
from gata.trees.tree import Tree, staged_states


def solve_with_tree(target: Model, tree: Tree, goal: Goal) -> TreePlan:
    """The tree's plan. Of a factored target, only what its structure or the tree needs is enumerated."""
    exact = target.reduced(name for name in tree.features if name in target.feature_names)
    mdp = listed(exact.mdp)
    if any(leaf.action is not None for leaf in tree.leaves.values()):
        plan = _follow(mdp, tree, goal)
    else:
        contexts, found = solve_reduced(mdp, Contexts(tree), goal)
        plan = TreePlan(
            found.lifted,
            found.features,
            found.added,
            found.n_states,
            found.loss_bound,
            contexts.tree,
            status=found.status,
        )
    return replace(plan, lifted=exact.lift(plan.lifted))


class _Policy:
    """A pi_star tree on one enumerated target, as repair changes it."""

    def __init__(self, mdp: MDP, tree: Tree) -> None:
        self.mdp, self.tree, self.table = mdp, tree, staged_states(mdp, mdp.feature_names)
        self.numbers = {name: number for number, name in enumerate(mdp.actions)}
        self.added: dict[str, None] = {}

    def confine(self, acceptable: Bools) -> None:
        """Grow a branch in place of each leaf whose action is not acceptable in all its rows."""
        branches = {
            place: action_tree(self.table.iloc[rows], acceptable[rows], self.mdp.actions)
            for place, leaf, rows in self.tree.route(self.table)
            if leaf.action not in self.numbers or not acceptable[rows, self.numbers[leaf.action]].all()
        }
        self.tree = self.tree.grafted(branches)
        self.added |= dict.fromkeys(name for branch in branches.values() for name in branch.features)

    def actions(self) -> Tabulated:
        chosen = np.empty(len(self.table), np.int64)
        for _, leaf, rows in self.tree.route(self.table):
            chosen[rows] = self.numbers[leaf.action]
        return Tabulated(self.mdp, chosen.reshape(-1, self.mdp.n_states))


def _follow(mdp: MDP, tree: Tree, goal: Goal) -> TreePlan:
    policy = _Policy(mdp, tree)
    policy.confine(np.tile(mdp.available, (mdp.horizon or 1, 1)))
    try:
        found = goal.certified(partial(evaluate, mdp, policy.actions()), lambda own: own)
    except UnboundedValueError:  # The policy goes round an end component whose total has no limit.
        if not goal.repair:
            raise
        found = _improve(policy, goal)
    else:
        if (goal.repair and not found.met) or goal.overlooks(found.result, found.solution.q):
            found = _improve(policy, goal)
    features = tuple(name for name in mdp.feature_names if name in policy.tree.features)
    n_leaves = sum(1 for _ in policy.tree.route(policy.table))
    return TreePlan(found.result, features, tuple(policy.added), n_leaves, found.loss_bound, policy.tree)


def _improve(policy: _Policy, goal: Goal) -> Certified:
    """Judging actions by their optimal values skips the rounds of policy iteration, and the splits that they undo."""
    mdp, best = policy.mdp, precise(policy.mdp)

    def confined(acceptable: list[Bools]) -> Certified:
        policy.confine(np.concatenate(acceptable))
        own = precise_values(mdp, policy.actions())
        stages, alive = zip(best.each_stage(), own.each_stage(), strict=True), best.v > -np.inf
        loss = max((ideal.v[alive] - earned.v[alive]).max() for ideal, earned in stages)
        bound = float(max(loss, 0) + best.error_bound + own.error_bound)
        return Certified(own, bound, bound <= goal.allowed(best), own)

    width = (goal.max_loss or goal.tol or 0.0) / (2 * effective_horizon(mdp))
    acceptable = [good for run in stage_ties(best) for good in run.near_optimal(mdp.available, width)]
    acceptable += acceptable[-1:] * ((mdp.horizon or 1) - len(acceptable))
    with suppress(UnboundedValueError):
        if (found := confined(acceptable)).met:
            return found
    # At discount 1 equally good actions may close an end component, which the solver's own policy never does.
    return confined([stage.policy[:, None] == np.arange(mdp.n_actions) for stage in best.each_stage()])
