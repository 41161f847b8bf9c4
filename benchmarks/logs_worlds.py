"""Logs of worlds whose relevant features are known. None of them is simulated by the code that is measured."""

from functools import cache
from itertools import product
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
import scipy.sparse as sp

import domains
from abstraction import MDP, solve
from domains.worlds.taxi import TAXI_ACTIONS, TAXI_FEATURES

TAXI = tuple(TAXI_FEATURES)
BLACKJACK = ("player", "dealer", "ace")
NOISE = {"fresh": range(4), "drifting": range(5), "driven": range(3)}


def frame(features: dict[str, Any], actions: Any, rewards: Any) -> pd.DataFrame:
    """One long episode, from features that have one more entry than there are steps."""
    nexts = {f"next_{name}": values[1:] for name, values in features.items()}
    nows = {name: values[:-1] for name, values in features.items()}
    return pd.DataFrame(nows | nexts | {"action": actions, "reward": rewards, "terminated": False}, copy=False)


def noise(actions: Any, rng: np.random.Generator) -> dict[str, Any]:
    """One feature that is drawn afresh, one that moves once in 50 steps, and one that the actions move."""
    moves = rng.choice([-1, 0, 1], len(actions) + 1, p=[0.01, 0.98, 0.01])
    driven = np.r_[0, np.cumsum(actions)] % 3
    return {"fresh": rng.integers(4, size=len(actions) + 1), "drifting": moves.cumsum() % 5, "driven": driven}


def with_columns(log: pd.DataFrame, features: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([log, frame(features, 0, 0).iloc[:, :-3]], axis=1)


@cache
def taxi() -> Any:
    return domains.load("gym:Taxi-v4")


def taxi_log(seed: int, n_steps: int = 20_000, random: float = 0.8) -> pd.DataFrame:
    """Gymnasium's Taxi with the three noise features. An action is optimal unless it is drawn at random."""
    env, rng, best = gymnasium.make("Taxi-v4"), np.random.default_rng([seed, 1]), solve(taxi()).policy
    decode, state, rows = env.unwrapped.decode, env.reset(seed=seed)[0], []
    for is_random, drawn in zip(rng.random(n_steps) < random, rng.integers(6, size=n_steps), strict=True):
        arrival, *outcome, _ = env.step(action := int(drawn if is_random else best[state]))
        rows.append((*decode(state), *decode(arrival), action, *outcome))
        state = env.reset()[0] if any(outcome[1:]) else arrival
    names = [*TAXI, *(f"next_{name}" for name in TAXI), "action", "reward", "terminated", "truncated"]
    log = pd.DataFrame(rows, columns=names)
    log = with_columns(log, noise(log["action"].to_numpy(), rng))
    return log.assign(action=np.array(TAXI_ACTIONS)[log["action"]])


@cache
def noisy_taxi() -> MDP:
    """The model of `taxi_log`, with 30,000 states."""
    plain, ring = taxi(), np.eye(5)
    drift = 0.98 * ring + 0.01 * (np.roll(ring, 1, axis=1) + np.roll(ring, -1, axis=1))
    noises = [np.kron(np.kron(np.full((4, 4), 0.25), drift), np.roll(np.eye(3), a, axis=1)) for a in range(6)]
    moves = sp.vstack([sp.kron(plain.transitions[a::6], sp.csr_array(noises[a])) for a in range(6)], "csr")
    features = plain.features.merge(pd.DataFrame(product(*NOISE.values()), columns=list(NOISE)), "cross")
    rewards, ends, start = (np.repeat(part, 60, axis=0) for part in (plain.rewards, plain.ends, plain.start / 60))
    by_state = np.arange(moves.shape[0]).reshape(6, -1).T.ravel()
    return MDP(moves[by_state], rewards, plain.discount, features, plain.actions, ends=ends, start=start)


def scrambled(log: pd.DataFrame) -> pd.DataFrame:
    """The log with its rewards and ends dealt out at random, so that no feature matters."""
    dealt = log[["reward", "terminated"]].sample(frac=1, random_state=0).reset_index(drop=True)
    return log.assign(**dealt)


def blackjack_log(seed: int, n_steps: int = 20_000, n_bits: int = 3) -> pd.DataFrame:
    """Random play of Gymnasium's Blackjack, with junk bits."""
    env, rng = gymnasium.make("Blackjack-v1"), np.random.default_rng([seed, 1])
    state, rows = env.reset(seed=seed)[0], []
    for action in rng.integers(2, size=n_steps).tolist():
        arrival, reward, ended, *_ = env.step(action)
        rows.append((*state, *arrival, action, reward, ended))
        state = env.reset()[0] if ended else arrival
    names = [*BLACKJACK, *(f"next_{name}" for name in BLACKJACK), "action", "reward", "terminated"]
    junk = {f"junk{n}": rng.integers(2, size=n_steps + 1) for n in range(n_bits)}
    return with_columns(pd.DataFrame(rows, columns=names), junk)


def _walk(actions: Any, size: int, rng: np.random.Generator) -> Any:
    """Places on a ring. Action 0 goes left and 1 right, and one step in ten slips."""
    return (np.r_[0, np.cumsum((2 * actions - 1) * (rng.random(len(actions)) < 0.9))] % size).astype(np.int8)


def _sticky(n_steps: int, size: int, rng: np.random.Generator) -> Any:
    return (np.cumsum(rng.random(n_steps + 1) < 0.2) % size).astype(np.int8)


def exogenous_log(seed: int, n_steps: int = 20_000, interaction: float = 0.0) -> pd.DataFrame:
    """The weather, which follows the season, adds to the reward. With an `interaction` it also moves the goal."""
    rng = np.random.default_rng(seed)
    actions, season = rng.integers(2, size=n_steps), _sticky(n_steps, 2, rng)
    place, weather = _walk(actions, 6, rng), np.r_[0, season[:-1] + (rng.random(n_steps) < 0.4)]
    pay = (place == 3) + 2.0 * weather + interaction * (place == 0) * (weather == 2)
    features = {"place": place, "weather": weather, "season": season, "junk": rng.integers(2, size=n_steps + 1)}
    return frame(features, actions, pay[:-1] + rng.normal(0, 0.5, n_steps))


def parity_log(seed: int, n_steps: int = 5000, n_junk: int = 6, n_bits: int = 2) -> pd.DataFrame:
    """An action mostly pays if it equals the exclusive or of some bits."""
    rng = np.random.default_rng(seed)
    names = [*(f"junk{n}" for n in range(n_junk)), *(f"bit{n}" for n in range(n_bits))]
    bits, actions = rng.integers(2, size=(len(names), n_steps + 1)), rng.integers(2, size=n_steps)
    is_right = bits[n_junk:, :-1].sum(axis=0) % 2 == actions
    return frame(dict(zip(names, bits, strict=True)), actions, 1.0 * (is_right ^ (rng.random(n_steps) < 0.1)))


def windy_log(seed: int, n_steps: int = 5000, n_junk: int = 3) -> pd.DataFrame:
    """Only the place pays. The wind reverses the actions, and the season decides the next wind."""
    rng = np.random.default_rng(seed)
    actions, season = rng.integers(2, size=n_steps), _sticky(n_steps, 2, rng)
    wind = np.r_[0, season[:-1] ^ (rng.random(n_steps) < 0.2)]
    place = _walk(actions ^ wind[:-1], 8, rng)
    junk = {f"junk{n}": _sticky(n_steps, 2 + n % 4, rng) for n in range(n_junk)}
    features = {"place": place, "wind": wind, "season": season} | junk
    return frame(features, actions, (place[:-1] == 3) + rng.normal(0, 0.3, n_steps))


def lure_log(seed: int, n_steps: int = 2000) -> pd.DataFrame:
    """Action 0 pays 1 on average and is nearly always taken. Twenty others pay 0, and were tried about twice each."""
    rng = np.random.default_rng(seed)
    actions = np.where(rng.random(n_steps) < 0.02, rng.integers(1, 21, n_steps), 0)
    return frame({"junk": rng.integers(2, size=n_steps + 1)}, actions, rng.normal(1.0 * (actions == 0), 3))


def drawn_log(seed: int, n_steps: int) -> tuple[MDP, pd.DataFrame]:
    """A random model with 3 outcomes to each of its 60 pairs, and steps drawn from it, with noisy rewards and junk."""
    rng = np.random.default_rng(seed)
    arrivals, shares, pay = rng.integers(20, size=(60, 3)), rng.dirichlet([1, 1, 1], 60), rng.random(60)
    moves = sp.csr_array((shares.ravel(), (np.repeat(range(60), 3), arrivals.ravel())), shape=(60, 20))
    pairs = rng.integers(60, size=n_steps)
    which = (rng.random((n_steps, 1)) > shares.cumsum(axis=1)[pairs, :2]).sum(axis=1)
    log = {
        "x": pairs // 3,
        "next_x": arrivals[pairs, which],
        "action": pairs % 3,
        "reward": rng.normal(pay[pairs], 0.5),
    }
    junk = {"junk": rng.integers(3, size=n_steps + 1)}
    return MDP(moves, pay.reshape(20, 3), 0.95, {"x": range(20)}), with_columns(pd.DataFrame(log), junk).assign(
        terminated=False
    )
