"""Where transfer pays: each method on tasks that others wrote. It rewrites the table in docs/transfer.md."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import domains
from abstraction import MDP, Fitted, MDPTransferError, Model, Result, TransferMethod, evaluate, solve
from abstraction.speedup import Estimator
from benchmarks.soft_maps import meaningless
from mdp_transfer import transfer
from mdp_transfer.pipeline import baselines
from tests.gata.relational.tasks import Shuffled

PAGE = Path(__file__).parent.parent / "docs/transfer.md"
HEADER = "| target, from sources | method | speedup | loss | control's loss | pays |\n|---|---|---|---|---|---|\n"
METHODS = ("gata", "soft", "gata+soft", "relational")
TASKS = {
    "FrozenLake 8×8, from 4×4": (["gym:FrozenLake-v1"], "gym:FrozenLake8x8-v1"),
    "mountain car 300², from 40²": (["mountain-car:resolution=40"], "mountain-car:resolution=300"),
    "DoorKey-8x8, from six of 6x6": (
        [f"gym:MiniGrid-DoorKey-6x6-v0,seed={seed}" for seed in range(6)],
        "gym:MiniGrid-DoorKey-8x8-v0,seed=100",
    ),
    "CrossingTraffic 4, from 1 and 2": (
        [f"rddl:CrossingTraffic_MDP_ippc2014/{number}" for number in (1, 2)],
        "rddl:CrossingTraffic_MDP_ippc2014/4",
    ),
    "SkillTeaching 3, from 1 and 2": (
        [f"rddl:SkillTeaching_MDP_ippc2011/{number}" for number in (1, 2)],
        "rddl:SkillTeaching_MDP_ippc2011/3",
    ),
}
GOOD, FAILED = 0.1, 0.5  # Losses, as a share of what random actions lose.


class Meaningless(Shuffled):
    """The control: a source whose moves are random too."""

    @cached_property
    def table(self) -> MDP:
        return meaningless(self.source.listed(), seed=0)

    def replace(self, **changes: object) -> "Meaningless":
        return Meaningless(self.source.replace(**changes))


@dataclass(frozen=True)
class Already(TransferMethod):
    """A method that was fitted before."""

    fitted: Fitted

    def fit(self, sources: list[Model]) -> Fitted:
        return self.fitted


def rows(task: str) -> Iterator[list[str]]:
    names, target_name = TASKS[task]
    *sources, target = (
        domains.load(name, discount=0.99 if name.startswith("gym:") else None) for name in (*names, target_name)
    )
    best, at_random = solve(target).start_value, evaluate(target, baselines(target)["random"], episodes=500).start_value

    def loss(policy: Result) -> float:
        try:
            earned = policy.start_value
        except MDPTransferError:
            earned = evaluate(target, policy, episodes=500).start_value
        return max(best - earned, 0) / (best - at_random)

    for method in METHODS:
        try:
            found = transfer(sources, target, method=method)
        except MDPTransferError:
            yield [method, "", "refused", "", "no"]
            continue
        lost, control = loss(found), loss(transfer([Meaningless(source) for source in sources], target, method=method))
        # The loss has a column of its own, so here none counts as a miss.
        [cost] = Estimator(tol=1e-6, max_loss=1e9).rows({method: Already(found.fitted)}, [], target, seed=0)
        ratio = cost["ground_seconds"] / cost["seconds"]
        pays = ratio > 1 and lost <= GOOD and control >= FAILED
        yield [method, f"{float(f'{ratio:.2g}'):g}", f"{lost:.2f}", f"{control:.2f}", "**yes**" if pays else "no"]


def main() -> None:
    table = HEADER
    for task in TASKS:
        for position, cells in enumerate(rows(task)):
            line = f"| {' | '.join([task * (position == 0), *cells])} |"
            print(line, flush=True)
            table += line + "\n"
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(re.escape(HEADER) + r"(\|.*\n)*", table, page), encoding="utf-8")


if __name__ == "__main__":
    main()
