"""The metric straight from its definition, with POT's low-level exact transport. Every action must be legal."""

import numpy as np
from ot.lp.emd_wrap import emd_c


def distances_by_pot(mdp, tol=1e-8):
    n, n_actions = mdp.rewards.shape
    moves = np.zeros((n + 1, n_actions, n + 1))
    moves[:n, :, :n] = mdp.transitions.toarray().reshape(n, n_actions, n)
    moves[:n, :, n], moves[n, :, n] = mdp.ends, 1
    rewards = np.vstack([mdp.rewards, np.zeros(n_actions)])
    rows = [[(np.flatnonzero(row), row[row > 0]) for row in state] for state in moves]
    size = n + 1 if mdp.ends.any() else n
    d = np.zeros((size, size))
    for _ in range(mdp.horizon or 10**9):
        new = np.zeros_like(d)
        for s in range(size):
            near = [d[here] for here, _ in rows[s]]
            for t in range(s):
                work = [
                    emd_c(p, q, costs.take(there, axis=1), 100_000, 1)[1]
                    for costs, (_, p), (there, q) in zip(near, rows[s], rows[t], strict=True)
                ]
                new[s, t] = new[t, s] = (np.abs(rewards[s] - rewards[t]) + mdp.discount * np.array(work)).max()
        d, change = new, np.abs(new - d).max()
        if not mdp.horizon and change * mdp.discount <= 0.9 * tol * (1 - mdp.discount):
            break
    return d[:n, :n]
