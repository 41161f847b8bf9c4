"""Step 1 by learning: several independent runs of Q-learning in place of a solver.

The runs give a t interval for each Q value, and the intervals hold simultaneously (Bonferroni). A feature is relevant
only if no values within them would let it be dropped. So, as far as the runs' means are normal and within `margin` of
Q*, the probability of keeping any irrelevant feature of a source is at most `significance`. Too little evidence drops a
feature, and repair on the target restores it.
"""

from dataclasses import dataclass

import numpy as np

from abstraction import MDP, InputError, q_learning
from abstraction.runtime import Floats, checked_amount, checked_count, limits, report
from abstraction.speedup import draw_seeds

_RESTART = 0.1  # Frequent restarts visit all states alike, so that the learner's bias is alike in all of them.


@dataclass(frozen=True)
class Learning:
    """How `fit` learns its sources. Each run acts at random, and starts its episodes in a random state.

    Attributes:
        steps: The steps in each run. By default, those of `q_learning`.
        runs: The number of independent runs on each source.
        significance: The probability allowed, per source, of keeping a feature that is irrelevant.
        margin: Values that differ by less than this share of the largest reward count as equal. It covers the
            learner's bias, which is the same in every run and so invisible to the test.
        seed: The same seed gives the same features.
    """

    steps: int | None = None
    runs: int = 10
    significance: float = 0.05
    margin: float = 0.01
    seed: int = 0

    def __post_init__(self) -> None:
        checked_count(self.runs, "The number of runs", least=2)
        checked_count(self.seed, "The seed", least=0)
        checked_amount(self.margin, "margin")
        if self.steps is not None:
            checked_count(self.steps, "The number of steps")
        if not 0 < checked_amount(self.significance, "significance") < 1:
            raise InputError(f"`significance` is {self.significance!r}; give a number between 0 and 1.")

    def intervals(self, mdp: MDP) -> tuple[Floats, Floats]:
        """Returns the lower and upper ends for Q*, (stages, S, A). A pair that some run never tried may be
        worth anything."""
        from scipy.special import stdtrit

        n_stages = mdp.horizon or 1
        limits.CELLS.enforce(self.runs * n_stages * mdp.rewards.size, "Learning this source")
        anywhere, restart = mdp.replace(start=None), None if mdp.horizon else _RESTART
        values, tried = [], mdp.available.copy()
        for done, seed in enumerate(draw_seeds(self.seed, self.runs)):
            report("Learning a source", done, self.runs)
            run = q_learning(anywhere, steps=self.steps, behaviour="uniform", restart=restart, seed=seed)
            values.append([np.where(mdp.available, stage.q, 0) for stage in run.each_stage()])
            tried &= run.visits > 0
        tail = self.significance / (2 * n_stages * mdp.available.sum())
        error = np.std(values, axis=0, ddof=1) / np.sqrt(self.runs)
        radius = np.where(tried, -stdtrit(self.runs - 1, tail) * error + self.margin * mdp.reward_scale / 2, np.inf)
        mean = np.mean(values, axis=0)
        return mean - radius, mean + radius
