"""Q-learning's speed, and how well soft maps are learned from experience."""

from collections.abc import Iterator
from statistics import median

import domains
import softhom
from abstraction import MDP, q_learning
from benchmarks.docking import Docking, docking_score
from benchmarks.harness import Row, best_time, main, verify
from benchmarks.soft_maps import meaningless
from domains.cat_and_mouse import CatAndMouse, average_reward, chase
from mdp_transfer.papers.figure6 import figure6

_SPEED_CASES = [
    ("gym:Taxi-v4", None, 10**7, 10),
    ("gridworld:size=9,distractors=100", ["x", "y"], 10**7, None),
    ("color-counter:d=1000000", ["X", "Y"], 10**6, None),
]
_SHARE_TARGETS = {("batch", 2000): 0.9, ("batch", 5000): 0.97, ("online", 30_000): 0.95}


def rows() -> Iterator[Row]:
    for spec, through, steps, target in _SPEED_CASES:
        yield _speed(spec, through, steps, target)
    for (method, samples), target in _SHARE_TARGETS.items():
        shares = figure6(20, 100_000, [samples], methods=[method, "no transfer"]).set_index("method")["share"]
        case, note = f"Cat-and-Mouse, {method}, {samples:,} steps", f"no transfer {shares['no transfer']:.2f}"
        yield Row("learning a map", case, shares[method], "of chase", at_least=target, note=note)
    source = domains.load("gridworld:size=10")
    score = median(docking_score(softhom.learn(Docking(), source, seed=seed)) for seed in range(20))
    yield Row("learning a map", "docking, batch, 5,000 steps", score, "of steering straight", at_least=0.9)
    yield _control(source)


def _control(source: MDP) -> Row:
    """`learn` from a meaningless source, as a share of the way from random moves to `chase`."""
    low, high = 0.008, average_reward(chase, 20_000)
    policies = (softhom.learn(CatAndMouse(), meaningless(source, seed), seed=seed) for seed in range(20))
    score = median((average_reward(policy, 20_000) - low) / (high - low) for policy in policies)
    return Row("learning a map", "Cat-and-Mouse from the control, 5,000 steps", score, "score", at_most=0.3)


def _speed(spec: str, through: list[str] | None, steps: int, target: float | None) -> Row:
    model = domains.load(spec)
    q_learning(model, through, steps=10)
    seconds, learned = best_time(lambda: q_learning(model, through, steps=steps))
    loss = learned.curve.iloc[-1, 1]
    verify(loss <= 0.01 * abs(learned.start_value), f"Q-learning loses {loss} on {spec}")
    return Row("Q-learning", spec, steps / seconds / 1e6, "million steps/s", at_least=target)


if __name__ == "__main__":
    main(rows)
