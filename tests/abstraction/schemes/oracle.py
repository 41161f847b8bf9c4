"""The schemes' definitions applied by brute force, on dense arrays, and small models that are rich in ties."""

import itertools

import numpy as np

from abstraction import MDP

CLOSE = 1e-9


def tied_model(seed, n_states=5, n_actions=2, discount=0.5, horizon=None):
    """Few rewards and round chances, with some states that copy another, perhaps under other actions."""
    rng = np.random.default_rng(seed)
    outcomes = n_states + (seed % 3 == 0)  # The extra outcome ends the episode.
    moves = np.zeros((n_states, n_actions, n_states + 1))
    for state, action in np.ndindex(n_states, n_actions):
        targets = rng.integers(outcomes, size=rng.integers(1, 3))
        np.add.at(moves[state, action], targets, 1 / len(targets))
    rewards = rng.choice([0.0, 0.0, 0.0, 1.0, 0.5], (n_states, 1 if seed % 2 else n_actions)) * np.ones(n_actions)
    legal = (rng.random((n_states, n_actions)) < 0.8) | (seed % 4 > 0)
    legal[~legal.any(axis=1), 0] = True
    for copy, original in rng.integers(n_states, size=(2, 2)):
        order = rng.permutation(n_actions) if rng.random() < 0.4 else np.arange(n_actions)
        for part in (moves, rewards, legal):
            part[copy] = part[original][order]
    return MDP(moves[..., :-1], rewards, discount, available=legal, ends=moves[..., -1], horizon=horizon)


def loops(rewards, discount=0.5, **others):
    """Every action stays where it is."""
    rewards = np.array(rewards, float)
    return MDP(np.repeat(np.eye(len(rewards))[:, None], rewards.shape[1], axis=1), rewards, discount, **others)


def deterministic(successors, rewards, discount, **others):
    return MDP(np.eye(len(successors))[np.array(successors)], rewards, discount, **others)


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def partitions(n_states):
    found = [[0]]
    for _ in range(n_states - 1):
        found = [[*labels, block] for labels in found for block in range(max(labels) + 2)]
    return [np.array(labels) for labels in found]


def blocks_of(labels):
    return {frozenset(np.flatnonzero(labels == block).tolist()) for block in set(labels.tolist())}


def refines(finer, coarser):
    return len(set(zip(finer.tolist(), coarser.tolist(), strict=True))) == len(set(finer.tolist()))


class Oracle:
    def __init__(self, mdp):
        self.mdp, self.moves = mdp, dense(mdp)
        if mdp.horizon is None:
            options = [np.flatnonzero(legal) for legal in mdp.available]
            self.q_of = {policy: self._evaluate(policy) for policy in itertools.product(*options)}
            self.optimal_q = [np.max(list(self.q_of.values()), axis=0)]
        else:
            self.optimal_q = [self._backup(np.zeros(mdp.n_states))]
            while len(self.optimal_q) < mdp.horizon:
                self.optimal_q.append(self._backup(self.optimal_q[-1].max(axis=1)))

    def holds(self, labels, scheme, epsilon=0.0):
        return all(self._alike(list(block), labels, scheme, epsilon + CLOSE) for block in blocks_of(labels))

    def coarsest(self, scheme):
        if scheme in ("a_star", "pi_star"):
            columns = [q >= q.max(axis=1, keepdims=True) - CLOSE for q in self.optimal_q]
            columns += [q.max(axis=1, keepdims=True) for q in self.optimal_q if scheme == "a_star"]
            rows = np.hstack(columns).astype(float)
            return (np.abs(rows[:, None] - rows).max(axis=2) <= CLOSE).argmax(axis=1)
        return next(labels for labels in sorted(partitions(self.mdp.n_states), key=max) if self.holds(labels, scheme))

    def _alike(self, block, labels, scheme, width):
        mdp = self.mdp
        if len(block) == 1:
            return True
        if scheme in ("a_star", "pi_star"):
            return all(
                (q[block] >= q[block].max(axis=1, keepdims=True) - width).all(axis=0).any()
                and (scheme == "pi_star" or np.ptp(q[block].max(axis=1)) <= width)
                for q in self.optimal_q
            )
        legal = mdp.available[block]
        if scheme != "homomorphism" and (legal != legal[0]).any():
            return False
        if scheme in ("q_star", "q_pi"):
            tables = self.optimal_q
            if scheme == "q_pi":
                tables = [q for policy, q in self.q_of.items() if refines(labels, np.array(policy))]
            return all(np.ptp(q[block][:, legal[0]], axis=0).max() <= width for q in tables)
        chances = np.dstack([self.moves @ np.eye(labels.max() + 1)[labels], mdp.ends])[block]
        rewards = mdp.rewards[block]
        if scheme == "model":
            return max(np.ptp(rewards, axis=0).max(), np.abs(chances[:, None] - chances).sum(axis=3).max()) <= width
        offers = np.dstack([rewards, chances])
        return len({frozenset(map(tuple, offers[i][legal[i]])) for i in range(len(block))}) == 1

    def _backup(self, v):
        return np.where(self.mdp.available, self.mdp.rewards + self.mdp.discount * self.moves @ v, -np.inf)

    def _evaluate(self, policy):
        chosen = np.arange(len(policy)), list(policy)
        system = np.eye(len(policy)) - self.mdp.discount * self.moves[chosen]
        return self._backup(np.linalg.solve(system, self.mdp.rewards[chosen]))
