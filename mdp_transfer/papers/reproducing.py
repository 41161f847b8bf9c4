"""Rerun both papers."""

from dataclasses import asdict

from abstraction.runtime import checked_count
from abstraction.speedup import versions
from mdp_transfer.papers.effort import FULL, Effort
from mdp_transfer.papers.exact_maps import counters, theorem2
from mdp_transfer.papers.learned_maps import learned_maps
from mdp_transfer.papers.report import Report
from mdp_transfer.papers.section5 import section5
from mdp_transfer.papers.speedups import speedups


def reproduce(effort: Effort = FULL, seed: int = 0) -> Report:
    """Run both papers' experiments, and judge their claims. The same seed gives the same report, apart from seconds."""
    checked_count(seed, "The seed", least=0)
    sections = section5(effort, seed), speedups(effort, seed), theorem2(), counters(effort), learned_maps(effort, seed)
    return Report(sections, seed, asdict(effort), versions())
