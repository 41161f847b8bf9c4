"""What the tests and the benchmark of relational transfer share."""

from functools import cached_property

import gymnasium
import numpy as np

import domains
from abstraction import Model


class Shuffled(Model):
    """A source with the same objects and moves, whose rewards are dealt out again among its states and actions."""

    def __init__(self, source):
        self.source, self.actions = source, source.actions
        self.discount, self.horizon = source.discount, source.horizon

    @cached_property
    def table(self):
        table = self.source.listed()
        rewards = table.rewards.copy()
        rewards[table.available] = np.random.default_rng(0).permutation(rewards[table.available])
        return table.replace(rewards=rewards)

    def listed(self):
        return self.table

    def replace(self, **changes):
        return Shuffled(self.source.replace(**changes))

    def relations(self, states):
        return self.source.relations(self.states(states))


def succeeds(learned, world, seed):
    """Whether the policy reaches the goal of the real environment."""
    policy = learned.solve(domains.load(f"gym:MiniGrid-{world}-v0,seed={seed}"), repair=False)
    env, seen = gymnasium.make(f"MiniGrid-{world}-v0"), []
    env.reset(seed=seed)
    while (state := domains.state_of(env)) not in seen:  # The policy would go round until time ran out.
        seen.append(state)
        _, reward, terminated, truncated, _ = env.step(policy.act(state)[0])
        if terminated or truncated:
            return reward > 0
    return False
