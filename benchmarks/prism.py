"""Expected rewards at discount 1 against Storm's sound solver, and bisimulation against Storm's, on PRISM models.

`python -m benchmarks.prism FOLDER [tuned|untouched]` takes a folder with coin4.nm, csma3_2.nm, firewire.nm and wlan3.nm
from the PRISM Benchmark Suite (Kwiatkowska, Norman and Parker, QEST 2012). Building the models is not timed.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from abstraction import MDP, solve
from benchmarks.harness import Row, best_time, main, mean_ratio, verify
from benchmarks.partitions import model_rows


class Query(NamedTuple):
    """The least or most total of a reward until the goal holds."""

    file: str
    constants: str
    reward: str
    sense: str
    goal: str

    def __str__(self) -> str:
        return f"{self.file} {self.constants} {self.sense} {self.reward}"


_SENT = "s1=12 & s2=12"
QUERIES = {
    "tuned": [
        Query("coin4", "K=2", "steps", "max", '"finished"'),
        Query("coin4", "K=4", "steps", "min", '"finished"'),
        Query("coin4", "K=4", "steps", "max", '"finished"'),
        Query("csma3_2", "", "time", "min", '"all_delivered"'),
        Query("csma3_2", "", "time", "max", '"all_delivered"'),
        Query("wlan3", "COL=0", "time", "min", _SENT),
        Query("wlan3", "COL=0", "cost", "max", _SENT),
        Query("wlan3", "COL=0", "collisions", "max", _SENT),
        Query("firewire", "delay=3", "time", "min", '"done"'),
        Query("firewire", "delay=36", "time", "max", '"done"'),
    ],
    # The solver was not tuned on these.
    "untouched": [
        Query("coin4", "K=8", "steps", "min", '"finished"'),
        Query("csma3_2", "", "time", "max", '"one_delivered"'),
        Query("wlan3", "COL=2", "time", "max", _SENT),
        Query("wlan3", "COL=6", "cost", "min", _SENT),
        Query("firewire", "delay=24", "time_sending", "max", '"done"'),
    ],
}


def load(folder: Path, query: Query) -> tuple[MDP, Callable[[], float]]:
    """The query as our model, which always maximises, and a call of Storm that gives the same start value."""
    import stormpy

    source = stormpy.parse_prism_program(str(folder / f"{query.file}.nm"))
    program = stormpy.instantiate_constants(source, query.constants)[0]
    (asked,) = stormpy.parse_properties(f'R{{"{query.reward}"}}{query.sense}=? [F {query.goal}]', program)
    built = stormpy.build_model(program, [asked])
    (goal,) = stormpy.parse_properties(query.goal, program)
    arrived = np.isin(np.arange(built.nr_states), list(stormpy.model_checking(built, goal).get_truth_values_vector()))

    counts = np.diff(built.nondeterministic_choice_indices)
    legal = np.arange(counts.max()) < counts[:, None]
    ends, pairs, rewards = legal & arrived[:, None], np.flatnonzero(legal), np.zeros(legal.shape)
    (payoff,) = built.reward_models.values()
    if payoff.has_state_action_rewards:
        rewards[legal] = payoff.state_action_rewards
    if payoff.has_state_rewards:
        rewards += np.array(payoff.state_rewards)[:, None]
    get_row, going = built.transition_matrix.get_row, np.flatnonzero(~ends[legal]).tolist()
    entries = np.array([(pairs[row], entry.column, entry.value) for row in going for entry in get_row(row)])
    moves = sp.csr_array((entries[:, 2], entries[:, :2].T.astype(int)), shape=(legal.size, len(legal)))

    sign, start = 1 if query.sense == "max" else -1, int(built.initial_states[0])
    settings = stormpy.environments.Environment()
    settings.solver().force_soundness = True
    mdp = MDP(moves, sign * rewards * ~ends, 1, available=legal, ends=ends, start=start)
    return mdp, lambda: sign * float(stormpy.model_checking(built, asked, environment=settings)[start])


def rows(folder: Path, parts: list[str]) -> Iterator[Row]:
    for part in parts:
        found, loaded = [], []
        for query in QUERIES[part]:
            mdp, storm = load(folder, query)
            loaded.append((str(query), mdp))
            solve(mdp)
            ours, best = best_time(partial(solve, mdp))
            theirs, value = best_time(storm)
            verify(abs(best.start_value - value) <= 2e-6 * abs(value) + best.error_bound, f"{query}: {best}, {value}")
            note = f"{mdp.n_states:,} states, value {best.start_value:.8g} ± {best.error_bound:.1g}"
            found.append(Row(f"solve, {part}", str(query), ours, "s", "Storm", theirs, at_least=0.7, note=note))
            yield found[-1]
        yield mean_ratio(found, at_least=2)
        yield from model_rows(f"model, {part}", loaded)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(QUERIES):
        raise SystemExit(__doc__)
    main(partial(rows, Path(sys.argv[1]), sys.argv[2:] or list(QUERIES)))
