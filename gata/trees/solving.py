"""Carry a tree to a target.

A tree of features gives blocks to plan in, and repair adds a feature only to the leaves that need it. A pi_star tree is
not planned in, since that can lose value even where its actions are optimal. Its policy is certified by its own value,
and repair splits only the leaves in which another action does better.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from abstraction.factored import FactoredMDP
from abstraction.factored.projection.projection import exact_projection
from abstraction.model import Model
from abstraction.partitions.classes.optimal import near_optimal
from abstraction.planning import evaluate, loss_bound, precise, value_tolerance
from abstraction.planning.solving import evaluate_to
from abstraction.planning.ties import tie_accuracy
from abstraction.result import Result, Stage
from abstraction.runtime.arrays import Bools, Ints
from abstraction.runtime.errors import UnboundedValueError
from abstraction.tabular.mdp import MDP
from gata.repair.goal import Certified, Goal, effective_horizon
from gata.repair.loop import solve_reduced
from gata.repair.plan import TreePlan
from gata.repair.reductions import Contexts
from gata.stages import stages
from gata.trees.growing import action_tree
from gata.trees.tree import Tree, staged_states


def solve_with_tree(target: Model, tree: Tree, goal: Goal) -> TreePlan:
    """The tree's plan. Of a factored target, only what its structure or the tree needs is listed."""
    mdp, lift = _listed_part(target, tree)
    if any(leaf.action is not None for leaf in tree.leaves.values()):
        plan = _follow(mdp, tree, goal)
    else:
        contexts, found = solve_reduced(mdp, Contexts(tree), goal)
        plan = TreePlan(**vars(found), tree=contexts.tree)
    return replace(plan, model=target, lifted=lift(plan.lifted))


def _listed_part(target: Model, tree: Tree) -> tuple[MDP, Callable[[Result], Result]]:
    if not isinstance(target, FactoredMDP):
        return target.listed(), lambda result: result
    used = [name for name in tree.features if name in target.feature_names]
    bisimilar = exact_projection(target, used)
    return bisimilar.mdp.listed(), bisimilar.lift


@dataclass(frozen=True, eq=False)
class _Actions(Result):
    """A policy for each stage, (stages, S), whose values are yet to be found."""

    model: MDP
    policies: Ints

    def _stage(self, steps_to_go: int | None) -> Stage:
        unknown = np.broadcast_to(np.nan, self.model.rewards.shape)
        return Stage(unknown[:, 0], unknown, self.policies[(steps_to_go or 1) - 1])


class _Policy:
    """A pi_star tree on one listed target, as repair changes it."""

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

    def actions(self) -> _Actions:
        chosen = np.empty(len(self.table), np.int64)
        for _, leaf, rows in self.tree.route(self.table):
            chosen[rows] = self.numbers[leaf.action]
        return _Actions(self.mdp, chosen.reshape(-1, self.mdp.n_states))


def _follow(mdp: MDP, tree: Tree, goal: Goal) -> TreePlan:
    policy = _Policy(mdp, tree)
    policy.confine(np.tile(mdp.available, (mdp.horizon or 1, 1)))
    try:
        found = goal.certified(partial(evaluate, mdp, policy.actions()), lambda own: own, partial(loss_bound, mdp))
    except UnboundedValueError:  # The policy goes round a loop whose total has no limit.
        if not goal.repair:
            raise
        found = _improve(policy, goal)
    else:
        found = _improve(policy, goal) if goal.repair and not found.met else found
    features = tuple(name for name in mdp.feature_names if name in policy.tree.features)
    n_leaves = sum(1 for _ in policy.tree.route(policy.table))
    return TreePlan(mdp, found.result, features, tuple(policy.added), n_leaves, found.loss_bound, policy.tree)


def _improve(policy: _Policy, goal: Goal) -> Certified:
    """Judging actions by their optimal values skips the rounds of policy iteration, and the splits that they undo."""
    mdp, best = policy.mdp, precise(policy.mdp)

    def confined(acceptable: list[Bools]) -> Certified:
        policy.confine(np.concatenate(acceptable))
        own = evaluate_to(mdp, policy.actions(), partial(tie_accuracy, mdp))
        loss = max((ideal.v - earned.v).max() for ideal, earned in zip(stages(best), stages(own), strict=True))
        bound = float(max(loss, 0) + best.error_bound + own.error_bound)
        return Certified(own, bound, bound <= goal.allowed(best))

    width = max(goal.allowed(best) / (2 * effective_horizon(mdp)), value_tolerance(mdp, best))
    with suppress(UnboundedValueError):
        if (found := confined([near_optimal(mdp, stage, width) for stage in stages(best)])).met:
            return found
    # At discount 1 equally good actions may go round a loop, which the solver's own policy never does.
    return confined([stage.policy[:, None] == np.arange(mdp.n_actions) for stage in stages(best)])
