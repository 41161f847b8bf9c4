"""Factored models: certified projection of huge targets, listing, and planning without the table.

Run as `python -m benchmarks.factored`.
"""

import time
from collections.abc import Iterator

import numpy as np

import domains
from abstraction import FactoredMDP, project, solve
from benchmarks.harness import Row, best_time, in_fresh_process, main, verify


def certified(spec: str, small: str, features: list[str]) -> tuple[float, float]:
    """The seconds to project, solve and certify, and the bound."""

    def run(spec: str) -> float:
        projection = project(domains.load(spec), features)
        return projection.lift(solve(projection.mdp, 1e-9)).loss_bound

    run(small)
    return best_time(lambda: run(spec))


def solved(spec: str) -> tuple[float, float]:
    """The seconds to solve, and how far the answer is from the model's own sampled steps, in standard errors."""
    solve(domains.load("sysadmin:machines=9"))
    solve(domains.load("color-counter:d=30"))
    model = domains.load(spec)
    began = time.perf_counter()
    best = solve(model, 1e-6)
    seconds = time.perf_counter() - began
    verify(best.error_bound <= 1e-6, f"the error bound on {spec} is {best.error_bound}")
    returns = sampled_returns(model, best)
    return seconds, abs(returns.mean() - best.start_value) / (returns.std() / len(returns) ** 0.5 + 1e-3)


def sampled_returns(model: FactoredMDP, best, episodes: int = 2000) -> np.ndarray:
    rng, returns = np.random.default_rng(0), np.zeros(episodes)
    states, policy = model.sample_start(episodes, rng), best.policy
    for step in range(model.horizon or 300):
        if model.horizon:
            actions = best.act(states, model.horizon - step)
        else:
            actions = policy[model.space.ravel(model.space.everything, model.codes(states))]
        states, rewards, _ = model.step(states, actions, rng)
        returns += model.discount**step * rewards
    return returns


def against_quantecon(machines: int) -> Row:
    from quantecon.markov import DiscreteDP

    model = domains.load(f"sysadmin:machines={machines}")
    solve(model)
    ours, best = best_time(lambda: solve(model.replace(), 1e-6))
    mdp = model.listed()
    peer = DiscreteDP(
        mdp.rewards.ravel(), mdp.transitions, mdp.discount, *np.divmod(np.arange(mdp.rewards.size), mdp.n_actions)
    )
    theirs, answer = best_time(lambda: peer.solve("modified_policy_iteration", epsilon=1e-6), budget=6)
    verify(np.abs(answer.v - best.v).max() < 2e-6, "QuantEcon's values differ")
    return Row("solve factored", f"ring of {machines}", ours, "s", "QuantEcon", theirs, 2, note="its table is given")


def rows() -> Iterator[Row]:
    for spec, small, features in [
        ("color-counter:d=1000000", "color-counter:d=3", ["X", "Y"]),
        ("gridworld:distractors=100", "gridworld:distractors=1", ["x", "y"]),
    ]:
        megabytes, (seconds, bound) = in_fresh_process(certified, spec, small, features)
        verify(bound < 1e-6, f"the certificate on {spec} is {bound}")
        yield Row("project and certify", spec, seconds, at_most=1)
        yield Row("project and certify", spec, megabytes, "MB", at_most=500)
    yield against_quantecon(12)
    for spec, most_seconds, most_megabytes in [
        ("color-counter:d=1000", None, None),
        ("sysadmin:machines=16", 5, None),
        ("sysadmin:machines=20", 180, 2000),
        ("rddl:SysAdmin_MDP_ippc2011/3", None, None),
    ]:
        megabytes, (seconds, distance) = in_fresh_process(solved, spec)
        verify(distance < 4.5, f"on {spec} the sampled return is {distance:.1f} standard errors from the start value")
        yield Row("solve factored", spec, seconds, at_most=most_seconds)
        yield Row("solve factored", spec, megabytes, "MB", at_most=most_megabytes)


if __name__ == "__main__":
    main(rows)
