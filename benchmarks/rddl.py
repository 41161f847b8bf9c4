"""The competitions' RDDL: time to load, to refuse and to compare, and an exact solution."""

import re
from collections.abc import Iterator

import numpy as np

from abstraction import SizeLimitError, solve
from benchmarks.harness import Row, best_time, in_fresh_process, main, verify
from domains import rddl
from mdp_transfer import compare
from tests.domains.rddl.against_simulator import Simulator

SYSADMIN = "SysAdmin_MDP_ippc2011/3"
BLOCKS = {
    "CrossingTraffic_MDP_ippc2011/5": [5310, 1096, 210, 88],
    "TriangleTireworld_MDP_ippc2014/10": [346, 323, 284, 183],
}


def _load_seconds(instance: str) -> float:
    return best_time(lambda: rddl.load(instance), repeats=1)[0]


def _refusal_seconds(instance: str) -> float:
    model = rddl.load(instance)

    def refused() -> bool:
        try:
            solve(model)
        except SizeLimitError:
            return True
        return False

    seconds, was_refused = best_time(refused, repeats=1)
    verify(was_refused, f"{instance} was expected to be too large")
    return seconds


def _solve_sysadmin() -> tuple[float, float, list[float]]:
    """The seconds, the start value, and what the policy earns in 200 episodes of pyRDDLGym's simulator."""
    model = rddl.load(SYSADMIN)
    seconds, best = best_time(lambda: solve(model), repeats=1)
    simulators = [Simulator(SYSADMIN, seed) for seed in range(200)]
    states, earned = [simulator.reset() for simulator in simulators], np.zeros(len(simulators))
    for steps_to_go in range(model.horizon or 0, 0, -1):
        actions = best.act({name: [state[name] for state in states] for name in states[0]}, steps_to_go)
        steps = [simulator.step(model.actions[action]) for simulator, action in zip(simulators, actions, strict=True)]
        states = [state for state, _, _ in steps]
        earned += [reward for _, reward, _ in steps]
    return seconds, best.start_value, earned.tolist()


def rows() -> Iterator[Row]:
    yield Row("load RDDL", "the first, with imports", _load_seconds("SysAdmin_MDP_ippc2011/1"), at_most=5)
    older = [name for name in rddl.names() if re.search(r"_MDP_ippc201[14]$", name)]
    newer = [name for name in rddl.names() if name.endswith("_ippc2018")]
    every = [instance for name in older for instance in rddl.instances(name)]
    verify((len(every), len(newer)) == (160, 8), "some competition problems are missing")
    for case, group in {"2011 and 2014": every, "instance 1 of 2018": [f"{name}/1" for name in newer]}.items():
        seconds, slowest = max((_load_seconds(instance), instance) for instance in group)
        yield Row("load RDDL", f"{case}, slowest of {len(group)}", seconds, at_most=5, note=slowest)

    for instance in ["SysAdmin_MDP_ippc2011/10", "AcademicAdvising_MDP_ippc2014/5", "CooperativeRecon_MDP_ippc2011/10"]:
        yield Row("refuse to solve", instance, _refusal_seconds(instance))

    compare(rddl.load("CrossingTraffic_MDP_ippc2011/1"))
    for instance, blocks in BLOCKS.items():
        seconds, table = best_time(lambda instance=instance: compare(rddl.load(instance)), repeats=1)
        found = table.set_index("scheme")["states"][["model", "q_star", "a_star", "pi_star"]].tolist()
        verify(found == blocks, f"{instance} has {found} blocks")
        yield Row("load and compare", instance, seconds, at_most=10)

    megabytes, (seconds, value, earned) = in_fresh_process(_solve_sysadmin)
    mean, error = np.mean(earned), np.std(earned) / np.sqrt(len(earned))
    verify(abs(mean - value) < 4 * error, f"the policy is worth {value:.1f}, but earns {mean:.1f} in the simulator")
    note = f"value {value:.6f}, simulated {mean:.1f} ± {error:.1f}, peak {megabytes:.0f} MB"
    yield Row("solve RDDL", SYSADMIN, seconds, note=note)


if __name__ == "__main__":
    main(rows)
