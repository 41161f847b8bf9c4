"""How much work a rerun of the papers does."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Effort:
    """The sizes of the experiments. Each d is the number of values of Color and of Counter.

    Attributes:
        source_d: The sources from which GATA finds the features.
        target_d: The targets on which losses are measured.
        learning_steps: The steps of Q-learning on each of them.
        planning_speedup_d: The targets on which the speedup of planning is measured.
        learning_speedup_d: The same for learning.
        trials: The trials behind each speedup.
        counter_bits: The sizes of the counter.
        runs: The runs behind each curve of Figure 6.
        evaluation_steps: The steps over which a frozen policy is scored.
        batch_samples: The numbers of samples at which the batch learner is scored.
        online_samples: The same for the online learner.
    """

    source_d: tuple[int, ...] = (3, 4, 5)
    target_d: tuple[int, ...] = (2, 6, 10, 20)
    learning_steps: int = 2_000_000
    planning_speedup_d: tuple[int, ...] = (10, 30, 100, 200, 500)
    learning_speedup_d: tuple[int, ...] = (5, 10, 20)
    trials: int = 10
    counter_bits: tuple[int, ...] = (4, 8, 12, 16, 18)
    runs: int = 20
    evaluation_steps: int = 100_000
    batch_samples: tuple[int, ...] = (1000, 2000, 5000)
    online_samples: tuple[int, ...] = (5000, 10_000, 20_000, 30_000, 50_000)


FULL = Effort()
QUICK = Effort(
    target_d=(2, 6),
    learning_steps=300_000,
    planning_speedup_d=(10, 50, 200),
    learning_speedup_d=(5, 10),
    trials=3,
    counter_bits=(4, 10, 16),
    runs=3,
    evaluation_steps=10_000,
    batch_samples=(1000, 2000),
    online_samples=(10_000, 20_000, 30_000),
)
