"""Sorg and Singh's claims about maps learned from experience: Figure 6, and the gradient of equation 34."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from abstraction.runtime import Floats
from mdp_transfer.papers.effort import Effort
from mdp_transfer.papers.exact_maps import PAPER
from mdp_transfer.papers.figure6 import figure6
from mdp_transfer.papers.report import Finding, Picture, Section
from mdp_transfer.plots.canvas import axes_or_new, finish, styles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NEAR_OPTIMAL = 0.9
_BASELINES = {"chase": "--", "random": ":"}


def learned_maps(effort: Effort, seed: int) -> Section:
    """Carry the gridworld's values to Cat-and-Mouse, and check the printed gradient."""
    samples = {
        "online": effort.online_samples,
        "batch": effort.batch_samples,
        "no transfer": effort.batch_samples + effort.online_samples,
    }
    curves = figure6(effort.runs, effort.evaluation_steps, methods=samples, seed=seed)
    is_baseline = curves["method"].isin(_BASELINES)
    baselines = curves[is_baseline].drop_duplicates("method").assign(samples=None)
    table = pd.concat([curves[~is_baseline], baselines]).round(4).astype({"samples": "Int64"})
    return Section(
        PAPER,
        "Figure 6: from the gridworld to Cat-and-Mouse",
        "Each run learns a model of the 10×10 gridworld, then a map onto it from the cat's random steps. We freeze the "
        f"lifted policy and score it over {effort.evaluation_steps:,} steps, in each of {effort.runs} runs. “Online” "
        "uses each step once, as the paper does. “Batch” is our fit to all the steps at once. “No transfer” plans on "
        "a model counted from the same steps, and “chase” moves along the larger offset to the mouse.",
        [*judge_curves(table), _printed_gradient(seed)],
        [
            Picture.of(
                _draw(table), f"The mean of {effort.runs} runs. The bars go from the first quartile to the third."
            )
        ],
        {"Reward per step. The share is the median over that of chase.": table},
        [
            "Equation 34 prints a plus before the term for the next state. The gradient has a minus, and we use that.",
            "Our online learner departs from the printed update in more than the sign. It averages 50 steps an "
            "update, lets Adam set the step, whitens the features, blurs the weights over neighbouring source states, "
            "and weights the reward error by the rewards' variance. The paper gives no step size.",
            "Both worlds are reconstructed from the text. We did not have Figures 5 and 6, so we test what the text "
            "says of the curve, and cannot compare its values. Chase stands in for the paper's near-optimal policy.",
            f"The paper scores 20 runs over 1,000,000 steps; we score {effort.runs} over {effort.evaluation_steps:,}.",
            "The paper has no baseline without transfer, and claims nothing about the samples needed. We add that "
            "baseline and the batch learner, to show when the map pays.",
        ],
    )


def judge_curves(table: pd.DataFrame) -> list[Finding]:
    """The paper's claims, against a table of `figure6`."""
    last = table.groupby("method").last()
    online, random, chase = (last.loc[method] for method in ("online", "random", "chase"))
    best = online["upper_quartile"] / chase["median"]
    after = f"after {online['samples']:,.0f} samples"
    return [
        Finding(
            "Figure 6",
            "A useful map can be learned online (we ask that the mean reward beats random moves).",
            f"{online['mean']:.3g} a step {after}, against {random['mean']:.2g}",
            [bool(online["mean"] > random["upper_quartile"])],
        ),
        Finding(
            "Figure 6",
            f"The best runs are close to optimal (we ask for {_NEAR_OPTIMAL:.0%} of chase at the upper quartile).",
            f"upper quartile {best:.0%}, median {online['share']:.0%}, lower quartile "
            f"{online['lower_quartile'] / chase['median']:.0%} of chase, {after}",
            [bool(best >= _NEAR_OPTIMAL)],
        ),
    ]


def gradient_errors(seed: int, n_source: int = 5) -> dict[str, float]:
    """How far equation 34 is from the true gradient with each sign, as a share of its length, on one random step."""
    rng = np.random.default_rng(seed)
    moves, pays, reward = rng.dirichlet(np.ones(n_source), n_source), rng.random(n_source), rng.random()
    weights, (seen, seen_next) = rng.normal(size=(n_source, 3)), rng.normal(size=(2, 3))

    def soft(theta: Floats, features: Floats) -> Floats:
        odds = np.exp(theta @ features)
        return np.asarray(odds / odds.sum())

    def errors(theta: Floats) -> Floats:
        """Equation 36 for each x', and then equation 35 as often, since equation 17 sums it over x' too."""
        here = soft(theta, seen)
        return np.append(here @ moves - soft(theta, seen_next), [here @ pays - reward] * n_source)

    def slopes(features: Floats) -> Floats:
        """∂f(x)/∂θ, a row per x."""
        probabilities = soft(weights, features)
        return np.asarray(np.kron(np.diag(probabilities) - np.outer(probabilities, probabilities), features))

    step = 1e-5
    nudges = step * np.eye(weights.size).reshape(-1, *weights.shape)
    true = np.array([(errors(weights + h) ** 2 - errors(weights - h) ** 2).sum() / (4 * step) for h in nudges])
    moving, paying = np.split(errors(weights), 2)
    from_here, from_next = (moves @ moving + paying.sum() * pays) @ slopes(seen), moving @ slopes(seen_next)
    printed = {"plus": from_here + from_next, "minus": from_here - from_next}
    return {sign: float(np.linalg.norm(found - true) / np.linalg.norm(true)) for sign, found in printed.items()}


def _printed_gradient(seed: int) -> Finding:
    errors = gradient_errors(seed)
    return Finding(
        "Eq. 34, as printed",
        "The online update follows the gradient of the sampled squared error.",
        f"off finite differences by {errors['plus']:.0%} with the printed plus, and by {errors['minus']:.0e} with "
        "a minus",
        [errors["plus"] < 1e-6],
    )


def _draw(table: pd.DataFrame) -> "Axes":
    ax, series = axes_or_new(None), {}
    for (method, rows), style in zip(table.groupby("method", sort=False), styles(), strict=False):
        if method in _BASELINES:
            series[str(method)] = ax.axhline(rows["mean"].iloc[0], color="0.4", linestyle=_BASELINES[str(method)])
        else:
            samples = rows["samples"].astype(int)
            ax.vlines(samples, rows["lower_quartile"], rows["upper_quartile"], color=style["color"], linewidth=1)
            (series[str(method)],) = ax.plot(samples, rows["mean"], **style)
    ax.set(xscale="log", ylim=(0, None))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return finish(ax, "samples from Cat-and-Mouse", "reward per step", series)
