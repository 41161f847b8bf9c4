"""The speedup ratio on the world of Section 5 of Walsh, Li and Littman, who argue about it but do not measure it."""

import pandas as pd

import domains
from mdp_transfer import plots
from mdp_transfer.papers.effort import Effort
from mdp_transfer.papers.report import Finding, Picture, Section
from mdp_transfer.papers.section5 import PAPER
from mdp_transfer.speedups import speedup

_SOUND = ["q_star", "a_star"]


def speedups(effort: Effort, seed: int) -> Section:
    """Measure the paper's algorithm, without repair, against target size: in planning, and in learning."""
    planning = _measure(effort.planning_speedup_d, effort, seed, learning=False)
    learning = _measure(effort.learning_speedup_d, effort, seed, learning=True)
    return Section(
        PAPER,
        "The speedup",
        "The ratio is the mean cost of an optimal policy without transfer, over the mean cost with it. Each of "
        f"{effort.trials} trials draws {len(effort.source_d)} small sources. Both sides use the same solver or "
        "learner, and the transfer side also pays for its projection and, in planning, for its certificate.",
        judge_speedups(planning, learning),
        [
            Picture.of(plots.speedup(planning), "Planning, in seconds, with 95% intervals."),
            Picture.of(plots.speedup(learning, ratio="work_speedup"), "Q-learning, in steps, with 95% intervals."),
        ],
        {
            "Planning. Seconds depend on the machine and its load; backups do not.": _shown(planning, "backups"),
            "Q-learning, until the loss from the start stays within 1% of the optimal value.": _shown(
                learning, "steps"
            ),
        },
        [
            "The paper gives no measured speedup, so there is no figure of its own to match.",
            "The paper's argument counts states. On a small target the fixed cost of projecting and certifying can "
            "outweigh the saving, so the ratio in seconds can fall below 1.",
            "The paper expects learning to behave like planning. The learner here is ε-greedy, and through pi_star it "
            "may meet the tolerance all the same; Theorem 4 says only that it can fail, as it does above when it acts "
            "at random. So pi_star is shown for learning, but not judged.",
            "Finding the features on the sources is left out of the ratio, since it is paid once for all targets.",
            "By default this library adds features until the policy is certified, so that planning never misses. "
            "That is switched off here.",
        ],
    )


def judge_speedups(planning: pd.DataFrame, learning: pd.DataFrame) -> list[Finding]:
    """The paper's claims, against two tables of `speedup`."""
    sound, coarse = planning[planning["scheme"].isin(_SOUND)], planning[planning["scheme"] == "pi_star"]
    learned = learning[learning["scheme"].isin(_SOUND)]
    return [
        _no_slower("In planning, q_star and a_star give a speedup of at least 1, in backups.", sound, "work_speedup"),
        _no_slower("In planning, q_star and a_star give a speedup of at least 1, in seconds.", sound, "speedup"),
        Finding(
            "§5",
            "In planning, pi_star gives a speedup of 0, since it never finds an optimal policy.",
            f"speedup {coarse['speedup'].max():.3g}; {coarse['miss_rate'].mean():.0%} of trials missed",
            list(coarse["speedup"] == 0),
        ),
        _no_slower("In learning, q_star and a_star give a speedup of at least 1, in steps.", learned, "work_speedup"),
    ]


def _measure(sizes: tuple[int, ...], effort: Effort, seed: int, learning: bool) -> pd.DataFrame:
    sources = domains.family(f"color-counter:d={'|'.join(map(str, effort.source_d))}")
    targets = {f"d={d}": domains.family(f"color-counter:d={d}") for d in sizes}
    m, trials, schemes = len(effort.source_d), effort.trials, [*_SOUND, "pi_star"]
    return speedup(sources, targets, m=m, trials=trials, seed=seed, schemes=schemes, repair=False, learning=learning)


def _no_slower(claim: str, rows: pd.DataFrame, ratio: str) -> Finding:
    ranges = rows.groupby("scheme", sort=False)[ratio].agg(["min", "max"])
    measured = "; ".join(f"{scheme} {_ratio(low)} to {_ratio(high)}" for scheme, low, high in ranges.itertuples())
    return Finding("§5", claim, f"{measured}, over {rows['target'].nunique()} sizes", list(rows[ratio] >= 1))


def _ratio(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _shown(table: pd.DataFrame, work: str) -> pd.DataFrame:
    shown = table[["target", "scheme", "ground_states", "states"]].astype({"ground_states": int, "states": int})
    for unit, column in (("seconds", "speedup"), (work, "work_speedup")):
        figures = table[[column, f"{column}_low", f"{column}_high"]].map(_ratio).itertuples(index=False)
        shown[f"speedup in {unit} (95%)"] = [
            value if low == high else f"{value} ({low} to {high})" for value, low, high in figures
        ]
    return shown
