"""Section 5 of Walsh, Li and Littman: the features that each class keeps, and what planning and learning lose."""

from collections.abc import Callable

import numpy as np
import pandas as pd

import gata
from abstraction import (
    FIVE_CLASSES,
    MDP,
    FactoredMDP,
    abstract,
    fixed_point,
    policy_search,
    q_learning,
    solve,
    true_loss,
)
from domains.worlds import color_counter
from mdp_transfer import plots
from mdp_transfer.papers.effort import Effort
from mdp_transfer.papers.report import Finding, Picture, Section

PAPER = "Walsh, Li and Littman"

_REPORTED = {"q_star": {"X", "Y", "Color"}, "a_star": {"X", "Y"}, "pi_star": {"X"}}
_POWERS_OF_D = {"ground": 2, "q_star": 1, "a_star": 0, "pi_star": 0}
_SOUND = ["model", "q_pi", "q_star", "a_star"]
_SAME_VALUE = 1e-6


def section5(effort: Effort, seed: int, world: Callable[[int], FactoredMDP] = color_counter) -> Section:
    """Fit GATA on small tasks `world(d)`, then plan and learn on the kept features in others."""
    sources = [world(d) for d in effort.source_d]
    learned = {scheme: gata.fit(sources, scheme) for scheme in FIVE_CLASSES}
    targets = {d: world(d) for d in effort.target_d}
    rows = pd.DataFrame(
        {"scheme": scheme, "d": d} | _measure(target, features, effort.learning_steps, seed)
        for scheme, features in learned.items()
        for d, target in targets.items()
    )
    worst = rows.groupby("scheme", sort=False).max()
    sizes = rows.pivot(index="d", columns="scheme", values="states")[list(learned)]
    sizes.insert(0, "ground", [targets[d].n_states for d in sizes.index])
    kept = {scheme: features.features for scheme, features in learned.items()}
    search_loss = max(true_loss(target, policy_search(target, list(kept["pi_star"])))[0] for target in targets.values())
    summary = worst[["planning_loss", "learning_loss", "limit_loss", "limit_error"]].round(9)
    summary.insert(0, "features", pd.Series(kept))
    graph = plots.dependency_graph(sources[0], learned["a_star"])
    return Section(
        PAPER,
        "Which features transfer",
        "The world is a small grid with a Color and a Counter of d values each. From fine to coarse, the five classes "
        "keep the one-step model, every policy's values (q_pi), the optimal values (q_star), the best action and its "
        "value (a_star), or the best action alone (pi_star). The paper's algorithm, GATA, finds "
        f"each class's features on the sources d = {_listed(effort.source_d)}. On the targets "
        f"d = {_listed(effort.target_d)} we plan and learn with those features alone, without repair, and measure "
        "the loss in the ground task at its worst state. Q-learning acts uniformly at random; we run it for "
        f"{effort.learning_steps:,} steps, and also compute its limit exactly.",
        [
            _features(kept),
            _growth(sizes),
            *_planning(worst, sizes),
            *_learning(worst, search_loss),
            _printed_relevance(sources[0].listed(), kept["a_star"]),
        ],
        [Picture.of(graph, "Which feature affects which. The filled ones are those that a_star keeps.")],
        {
            "The worst over the targets. The limit is Q-learning's, and its error is the distance from Q*.": (
                summary.reset_index()
            ),
            "The number of states.": sizes.reset_index(),
        },
        [
            "The world is a reconstruction. The paper defines it in a figure that we did not have, so we built one "
            "with its four features and four actions that gives its three feature sets. Matching them shows that such "
            "a world exists and that our GATA finds them; it is no independent confirmation. The losses are this "
            "world's.",
            "The paper names the five classes without defining them in full. We use the standard definitions.",
            "Step 3 prints the definition of an irrelevant feature under the word “relevant”. We keep the others. We "
            "also drop features one at a time and test the whole kept set, since two features can each be "
            "dispensable alone.",
            "Theorems 3 and 4 assume many sources. What they need is that the kept features are valid for the target.",
        ],
    )


def _listed(numbers: tuple[int, ...]) -> str:
    return ", ".join(map(str, numbers))


def _measure(target: FactoredMDP, learned: gata.LearnedFeatures, steps: int, seed: int) -> dict[str, float]:
    features, plan = list(learned.features), learned.solve(target, repair=False)
    limit, run = (
        fixed_point(target, features),
        q_learning(target, features, steps=steps, behaviour="uniform", seed=seed),
    )
    return {
        "states": plan.n_states,
        "planning_loss": true_loss(target, plan)[0],
        "learning_loss": true_loss(target, run)[0],
        "limit_loss": true_loss(target, limit)[0],
        "limit_error": float(np.abs(limit.q - solve(target, _SAME_VALUE / 100).q).max()),
    }


def _features(kept: dict[str, tuple[str, ...]]) -> Finding:
    return Finding(
        "§5",
        "q_star keeps X, Y and Color; a_star keeps X and Y; pi_star keeps X.",
        "; ".join(f"{scheme}: {', '.join(kept[scheme])}" for scheme in _REPORTED),
        [set(kept[scheme]) == features for scheme, features in _REPORTED.items()],
    )


def _growth(sizes: pd.DataFrame) -> Finding:
    powers = {name: np.polyfit(np.log(sizes.index), np.log(sizes[name]), 1)[0] for name in _POWERS_OF_D}
    return Finding(
        "§5",
        "The ground task grows as d², q_star's as d, and those of a_star and pi_star not at all.",
        "fitted powers of d: " + ", ".join(f"{name} {power:z.2f}" for name, power in powers.items()),
        [abs(powers[name] - power) < 0.05 for name, power in _POWERS_OF_D.items()],
    )


def _planning(worst: pd.DataFrame, sizes: pd.DataFrame) -> list[Finding]:
    losses, states = worst["planning_loss"], sizes.iloc[-1]
    optimal = list(losses.index[losses <= _SAME_VALUE])
    return [
        Finding(
            "Theorem 3",
            "Planning on the features of model, q_pi, q_star or a_star is optimal in the ground target.",
            f"largest loss {losses[_SOUND].max():.4g}",
            [scheme in optimal for scheme in _SOUND],
        ),
        Finding(
            "Theorem 3, §5",
            "Planning on the features of pi_star is suboptimal here.",
            f"loss {losses['pi_star']:.4g}",
            ["pi_star" not in optimal],
        ),
        Finding(
            "§5",
            "Of the classes that plan optimally, a_star gives the smallest model.",
            f"states at d = {sizes.index[-1]}: " + ", ".join(f"{scheme} {states[scheme]:,}" for scheme in optimal),
            ["a_star" in optimal and states["a_star"] == states[optimal].min()],
        ),
    ]


def _learning(worst: pd.DataFrame, search_loss: float) -> list[Finding]:
    exact = worst.loc[["model", "q_pi", "q_star"], ["limit_error", "limit_loss", "learning_loss"]]
    coarse, coarsest = (worst.loc[scheme, ["limit_loss", "learning_loss"]] for scheme in ("a_star", "pi_star"))
    losses = "loss {limit_loss:.4g} in the limit, and {learning_loss:.4g} after the run"
    return [
        Finding(
            "Theorem 4.1",
            "With model, q_pi or q_star, Q-learning converges to the ground Q* and an optimal policy.",
            f"limit within {exact['limit_error'].max():.0e} of Q*; " + losses.format_map(exact.max()),
            list((exact <= _SAME_VALUE).all(axis=1)),
        ),
        Finding(
            "Theorem 4.2",
            "With a_star and a fixed behaviour, Q-learning converges, and its greedy policy is optimal.",
            losses.format_map(coarse),
            list(coarse.to_numpy() <= _SAME_VALUE),
        ),
        Finding(
            "Theorem 4.3",
            "With pi_star, Q-learning can converge to a suboptimal policy.",
            losses.format_map(coarsest),
            list(coarsest.to_numpy() > _SAME_VALUE),
        ),
        Finding(
            "Theorem 4.3",
            "Policy search on the features of pi_star can still do well.",
            f"loss {search_loss:.4g}",
            [search_loss <= _SAME_VALUE],
        ),
    ]


def _printed_relevance(source: MDP, kept: tuple[str, ...]) -> Finding:
    blocks, names = pd.Series(abstract(source, "a_star").labels), source.feature_names
    chosen = [
        name
        for name in names
        if blocks.groupby([source.features[other] for other in names if other != name]).nunique().max() == 1
    ]
    return Finding(
        "§4.2, as printed",
        "A feature is relevant if ignoring it merges no states that the abstraction keeps apart.",
        f"for a_star that selects {', '.join(chosen) or 'nothing'}, where the blocks need {', '.join(kept)}",
        [set(chosen) == set(kept)],
    )
