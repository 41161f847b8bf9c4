"""The speedup ratio: the mean cost without transfer over the mean cost with it.

It is a ratio of means, never a mean of ratios. A miss has infinite cost, so one miss makes the ratio 0; the miss rate
and the ratio over the successful trials stand beside it. Intervals are 95% percentile bootstraps that resample whole
trials, since both costs of a trial come from one target. The noise that is left in the timings widens them further, as
if it were the same error in every trial, since a load on the machine may outlast them all.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction.core import Row
from abstraction.runtime import InputError

RESAMPLES = 2000


class Ratio(NamedTuple):
    """An estimate and its 95% interval. One trial gives no interval (NaN)."""

    value: float
    low: float
    high: float


_UNKNOWN = Ratio(math.nan, math.nan, math.nan)


def ratio_of_means(without: ArrayLike, with_transfer: ArrayLike, seed: int = 0, noise: float = 0.0) -> Ratio:
    """Returns the speedup from paired costs, one pair per trial. An infinite cost with transfer makes it 0.

    `noise` is the relative standard error of measuring a pair.
    """
    ground, transfer = np.asarray(without, float), np.asarray(with_transfer, float)
    if ground.ndim != 1 or ground.shape != transfer.shape or not ((ground >= 0) & (transfer >= 0)).all():
        raise InputError("Give two lists of equal length, with a cost of 0 or more for each trial.")
    if not ground.size:
        return _UNKNOWN
    if np.isinf(transfer).any():  # One miss proves that the expected cost is infinite.
        return Ratio(0.0, 0.0, 0.0)
    value = float(_ratio(ground, transfer))
    if ground.size == 1:
        return Ratio(value, math.nan, math.nan)
    # Drawn in batches, so that memory does not grow with trials times resamples.
    rng, batch = np.random.default_rng(seed), 100
    draws = (rng.integers(ground.size, size=(batch, ground.size)) for _ in range(RESAMPLES // batch))
    ratios = np.concatenate([_ratio(ground[picks], transfer[picks]) for picks in draws])
    ratios *= rng.lognormal(0, noise, len(ratios))
    low, high = np.quantile(ratios, [0.025, 0.975], method="inverted_cdf")  # No interpolation: a ratio may be inf.
    return Ratio(value, float(low), float(high))


def summarise(rows: Iterable[Row], seed: int = 0) -> pd.DataFrame:
    """Returns a row per scheme from the rows of trials, as `cost_row` makes them.

    Columns:
        speedup, work_speedup: The paper's ratio in seconds and in work, each with `_low` and `_high`.
        miss_rate: The share of trials whose transferred policy was not good enough.
        success_speedup, success_work_speedup: The same ratios over the other trials, with `_low` and `_high`.
        speedup_of_structure, work_speedup_of_structure: The paper's ratios with no sources, by dropping the features
            that the target itself shows to affect nothing.
        speedup_of_random, work_speedup_of_random, miss_rate_of_random: In learning, the ratios over its successful
            trials and the miss rate of a random projection of the scheme's size.
        ground_seconds, seconds, ground_work, work: The mean costs of a target without and with transfer.
        discovery_seconds, discovery_work: The mean cost of learning from the sources, which the ratios leave out.
        repaid_after, work_repaid_after: The number of targets whose savings pay for discovery; inf if none do.
        ground_reached_budget, reached_budget: How many runs were stopped. A stopped ground run is charged its budget,
            which understates the ratio. A stopped transfer is a miss. A target too large to plan in counts as stopped,
            and leaves the ratios NaN.
        ground_states, states, added: If the rows have them, the mean sizes of the target and of the model that was
            planned or learned in, and the mean number of features that repair added.
    """
    table = pd.DataFrame(list(rows))
    if table.empty:
        raise InputError("There are no trials to summarise; run at least one.")
    return pd.DataFrame([_summary(trials, seed) for _, trials in table.groupby("scheme", sort=False)])


def _summary(trials: pd.DataFrame, seed: int) -> Row:
    missed, is_solved = trials["missed"].to_numpy(bool), trials["ground_seconds"].notna().all()
    paper: Row = {}
    successful: Row = {}
    costs: Row = {}
    baselines: Row = {}

    def ratio(unit: str, rows: pd.DataFrame, side: str = "") -> Ratio:
        if not is_solved:
            return _UNKNOWN
        noise = np.mean(np.nan_to_num(rows.get(f"{unit}_noise", 0.0))) if len(rows) else 0.0
        return ratio_of_means(
            rows[f"ground_{unit}"], rows[side + unit].mask(rows[f"{side}missed"].astype(bool), np.inf), seed, noise
        )

    for prefix, unit in [("", "seconds"), ("work_", "work")]:
        ground, transfer, discovery = (trials[side + unit].to_numpy(float) for side in ("ground_", "", "discovery_"))
        ground = ground if is_solved else ground * math.nan
        paper |= _columns(f"{prefix}speedup", ratio(unit, trials))
        successful |= _columns(f"success_{prefix}speedup", ratio(unit, trials[~missed]))
        if "structure_missed" in trials:
            measured = trials[trials["structure_missed"].notna()]
            baselines[f"{prefix}speedup_of_structure"] = ratio(unit, measured, "structure_").value
        if "random_missed" in trials:
            passed = trials[trials["random_missed"].isin([False])]
            baselines[f"{prefix}speedup_of_random"] = ratio(unit, passed, "random_").value
            baselines["miss_rate_of_random"] = trials["random_missed"].astype(float).mean()
        saving = ground.mean() - np.where(missed, np.inf, transfer).mean()
        costs |= {
            f"ground_{unit}": ground.mean(),
            unit: transfer.mean(),
            f"discovery_{unit}": discovery.mean(),
            f"{prefix}repaid_after": np.ceil(discovery.mean() / saving) if saving > 0 or not is_solved else math.inf,
        }
    stopped = {name: int(trials[name].sum()) for name in ("ground_reached_budget", "reached_budget")}
    head = {"scheme": trials["scheme"].iloc[0], "trials": len(trials)}
    sizes = {name: trials[name].astype(float).mean() for name in ("ground_states", "states", "added") if name in trials}
    return head | paper | {"miss_rate": missed.mean()} | successful | baselines | costs | stopped | sizes


def _columns(name: str, ratio: Ratio) -> Row:
    return {name: ratio.value, f"{name}_low": ratio.low, f"{name}_high": ratio.high}


def _ratio(ground: Any, transfer: Any) -> Any:
    """Along the last axis. Where both sides are free, neither is faster."""
    above, below = ground.mean(axis=-1), transfer.mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(above == below, 1.0, above / below)
