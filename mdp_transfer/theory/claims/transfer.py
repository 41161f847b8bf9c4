"""GATA: its steps 3 and 4, Walsh, Li and Littman's Theorems 3 and 4, and their example."""

from collections.abc import Sequence

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import gata
from abstraction import FIVE_CLASSES, MDP, Abstraction, check, fixed_point, minimal_features, policy_search, project
from abstraction.runtime import Floats, Ints
from domains.worlds import color_counter
from mdp_transfer.theory import oracles, strategies
from mdp_transfer.theory.claims.learning import RESTART, checked_limit, favouring, require_settling
from mdp_transfer.theory.claims.stating import CHATTERING, MISLEADING, claim, deterministic, require_loss
from mdp_transfer.theory.conjectures.claim import nontrivial, require
from mdp_transfer.theory.strategies import Planted, Tasks
from mdp_transfer.theory.strategies.sketches import whole_numbers

_SECTION_5 = {
    "model": ("X", "Y", "Color", "Counter"),
    "q_pi": ("X", "Y", "Color", "Counter"),
    "q_star": ("X", "Y", "Color"),
    "a_star": ("X", "Y"),
    "pi_star": ("X",),
}


def _with_features(case: Planted) -> MDP:
    """The model in which a state is known by its planted block and its place in it."""
    places = np.tril(case.labels[:, None] == case.labels, -1).sum(axis=1)
    return case.mdp.replace(features={"block": case.labels, "place": places})


def _featured(scheme: str, discounts: Sequence[float] = (0.5, 0.9)) -> st.SearchStrategy[MDP]:
    return strategies.planted(scheme, discounts=discounts).map(_with_features)


def _at_rest(states: Sequence[tuple[int, ...]]) -> MDP:
    """A model of which only the features matter."""
    features = dict(zip("fgh", np.transpose(states), strict=False))
    return deterministic(np.arange(len(states))[:, None], np.zeros((len(states), 1)), 0.5, features=features)


_SOME_COMBINATIONS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 1), st.integers(0, 2)), min_size=3, max_size=7, unique=True
).map(_at_rest)


def _some_labels(mdp: MDP) -> st.SearchStrategy[Ints]:
    """Partitions with at least two blocks."""
    return whole_numbers((mdp.n_states - 1,), 0, 2).map(lambda drawn: np.append(drawn, (drawn[0] + 1) % 3))


def _transferred(tasks: Tasks, scheme: str) -> tuple[gata.LearnedFeatures, MDP, Ints]:
    """What GATA learns, the target's table, and the partition of that by the learned features."""
    learned, target = gata.fit(tasks.sources, scheme), oracles.listed_by_hand(tasks.target)
    require(set(learned.features) <= set(tasks.relevant), f"{learned.features} has a feature that matters nowhere")
    labels = oracles.projected(target, learned.features)
    nontrivial(learned.features and oracles.merges(labels))
    return learned, target, labels


def _own_blocks(mdp: MDP, scheme: str) -> Ints:
    """The partition by the features that GATA learns from the target itself."""
    labels = oracles.projected(mdp, gata.fit([mdp], scheme).features)
    assume(oracles.in_class(mdp, labels, scheme))
    nontrivial(oracles.merges(labels))
    return labels


def _target_behaviours(tasks: Tasks) -> st.SearchStrategy[Floats]:
    return strategies.behaviours(oracles.listed_by_hand(tasks.target))


@claim("Walsh §4.2, step 3", mdp=_SOME_COMBINATIONS, labels=_some_labels)
def gata_step_3(mdp: MDP, labels: Ints) -> None:
    """Backward elimination keeps features that determine each state's block, and none of them can be dropped.

    Assumes: nothing; the states need not be all the combinations of the features.
    """
    kept = minimal_features(mdp, labels)
    nontrivial(0 < len(kept) < len(mdp.feature_names))
    require(oracles.refines(oracles.projected(mdp, kept), labels), f"{kept} does not determine the blocks")
    for name in kept:
        require(not oracles.refines(oracles.projected(mdp, set(kept) - {name}), labels), f"{name} is not needed")


@claim(
    "Walsh §4.2, step 3",
    {"mdp": _at_rest([(0, 0), (1, 1)]), "labels": np.array([0, 1])},
    mdp=_SOME_COMBINATIONS,
    labels=_some_labels,
)
def gata_step_3_one_at_a_time(mdp: MDP, labels: Ints) -> None:
    """The features that are each irrelevant on their own can all be dropped together.

    Assumes: nothing; the states need not be all the combinations of the features.
    """
    names = set(mdp.feature_names)
    kept = [name for name in names if not oracles.refines(project(mdp, names - {name}).labels, labels)]
    assume(len(kept) < len(names))
    nontrivial(len(set(labels)) > 1)
    require(oracles.refines(project(mdp, kept).labels, labels), "what is left does not determine the blocks")


@claim(
    "Walsh §4.2, step 4",
    case=strategies.planted("q_star", "a_star", "pi_star", min_states=4, ends=True, illegal=True),
    extra=lambda case: whole_numbers(case.labels.shape, 0, 1),
)
def gata_step_4(case: Planted, extra: Ints) -> None:
    """Keeping one more feature leaves a q_star, a_star or pi_star partition in its class, so unions are safe.

    Assumes: nothing about the feature.
    """
    mdp = case.mdp.replace(features={"block": case.labels, "extra": extra, "state": range(len(extra))})
    finer = project(mdp, ["block", "extra"]).labels
    nontrivial(oracles.merges(finer))
    require(oracles.refines(finer, case.labels) and oracles.refines(finer, extra), "a kept feature was ignored")
    for scheme in FIVE_CLASSES[2:]:
        require(check(mdp, finer, scheme) or not oracles.in_class(*case, scheme), f"it is no longer {scheme}")


@claim(
    "Walsh §4.2, step 4",
    {
        "case": Planted(deterministic([[2], [3], [2], [3]], [[0], [0], [1], [1]], 0.5), np.array([0, 0, 1, 1])),
        "extra": np.array([0, 0, 0, 1]),
    },
    case=strategies.planted("model", min_states=4),
    extra=lambda case: whole_numbers(case.labels.shape, 0, 1),
)
def gata_step_4_for_model(case: Planted, extra: Ints) -> None:
    """Keeping one more feature leaves a model partition in its class.

    Assumes: nothing about the feature.
    """
    assume(oracles.in_class(*case, "model"))
    finer = 2 * case.labels + extra
    assume(oracles.merges(finer))
    nontrivial(oracles.merges(finer))
    require(check(case.mdp, finer, "model"), "a partition finer than a bisimulation is not one")


@claim("Walsh Theorem 3", tasks=strategies.task_families(), scheme=st.sampled_from(FIVE_CLASSES[:-1]))
def walsh_3(tasks: Tasks, scheme: str) -> None:
    """With model, q_pi, q_star or a_star, planning in the target that GATA reduces is optimal, without repair.

    Assumes: γ < 1; in place of "m is large", the union of the sources' features holds a set valid for the target.
    """
    learned, target, _ = _transferred(tasks, scheme)
    for source in map(oracles.listed_by_hand, tasks.sources):
        labels = oracles.projected(source, learned.features)
        require(oracles.in_class(source, labels, "a_star"), f"{learned.features} is not enough for a source")
    require_loss(target, learned.solve(tasks.target, repair=False))


@claim("Walsh Theorem 3", {"mdp": _with_features(MISLEADING)}, mdp=_featured("pi_star"))
def walsh_3_pi_star(mdp: MDP) -> None:
    """With pi_star, planning in the target that GATA reduces is optimal. The theorem says that this is false.

    Assumes: γ < 1; the target is itself the source.
    """
    plan = gata.fit([mdp], "pi_star").solve(mdp, repair=False)
    nontrivial(plan.n_states < mdp.n_states)
    require_loss(mdp, plan)


@claim(
    "Walsh Theorem 3",
    {
        "source": _with_features(Planted(deterministic([[0, 0], [1, 1]], [[1, 0], [1, 0]], 0.5), np.array([0, 0]))),
        "rewards": np.array([[1, 0], [0, 1]]),
        "m": 50,
    },
    source=_featured("q_star"),
    rewards=lambda source: whole_numbers(source.rewards.shape, -2, 4),
    m=st.just(5),
)
def walsh_3_for_large_m(source: MDP, rewards: Ints, m: int) -> None:
    """With q_star, planning in the target that GATA reduces is optimal, without repair.

    Assumes: only that there are many sources. Here they are alike, and the target is a rare task with other rewards.
    """
    target = source.replace(rewards=rewards)
    plan = gata.fit([source] * m, "q_star").solve(target, repair=False)
    nontrivial(plan.n_states < target.n_states)
    require_loss(target, plan)


@claim(
    "Walsh Theorem 4.1",
    tasks=strategies.task_families(),
    behaviour=_target_behaviours,
    scheme=st.sampled_from(FIVE_CLASSES[:3]),
)
def walsh_4_optimal_values(tasks: Tasks, behaviour: Floats, scheme: str) -> None:
    """With model, q_pi or q_star, Q-learning on GATA's features converges to the target's Q* and an optimal policy.

    Assumes: γ < 1; the union holds a set valid for the target; every state and action is tried for ever.
    """
    learned, target, _ = _transferred(tasks, scheme)
    limit = fixed_point(tasks.target, learned.project(tasks.target), behaviour, restart=RESTART)
    require(oracles.close(limit.q, oracles.optimal_q(target)[0]), "the limit is not Q*")
    require_loss(target, limit)


@claim("Walsh Theorem 4.2", tasks=strategies.task_families(), behaviour=_target_behaviours)
def walsh_4_a_star(tasks: Tasks, behaviour: Floats) -> None:
    """With a_star, Q-learning on GATA's features converges under each fixed behaviour, always to an optimal policy.

    Assumes: γ < 1; the union holds a set valid for the target; every state and action is tried for ever.
    """
    _, target, labels = _transferred(tasks, "a_star")
    require_loss(target, checked_limit(target, labels, behaviour))


@claim("Walsh Theorem 4.2", {"mdp": _with_features(CHATTERING)}, mdp=_featured("a_star", [0.5]))
def walsh_4_a_star_always_converges(mdp: MDP) -> None:
    """With a_star, Q-learning on GATA's features converges. The theorem says that this is false.

    Assumes: γ < 1; the target is itself the source; the behaviour may change.
    """
    require_settling(mdp, _own_blocks(mdp, "a_star"), favouring(mdp, 0, 1))


@claim("Walsh Theorem 4.3", {"mdp": _with_features(MISLEADING)}, mdp=_featured("pi_star"))
def walsh_4_pi_star(mdp: MDP) -> None:
    """With pi_star, Q-learning on GATA's features converges to an optimal policy. The theorem says that this is false.

    Assumes: γ < 1; the target is itself the source; uniform behaviour.
    """
    require_loss(mdp, fixed_point(mdp, _own_blocks(mdp, "pi_star"), restart=RESTART))


@claim("Walsh Theorem 4.3", mdp=_featured("pi_star"))
def walsh_4_policy_search(mdp: MDP) -> None:
    """With pi_star, a search among the policies over GATA's features finds an optimal one.

    Assumes: γ < 1; the features are valid for the target; every state can start; policies are scored on the ground MDP.
    """
    require_loss(mdp, policy_search(mdp, Abstraction(mdp, _own_blocks(mdp, "pi_star"))))


@claim("Walsh §5", scheme=st.sampled_from(FIVE_CLASSES), source=st.integers(2, 4), target=st.integers(2, 4))
def walsh_example(scheme: str, source: int, target: int) -> None:
    """On color-counter GATA keeps [X, Y, Color] for q_star, [X, Y] for a_star and [X] for pi_star; only the last loses.

    Assumes: our reconstruction of the world; any sizes of source and target.
    """
    learned, world = gata.fit([color_counter(source)], scheme), color_counter(target)
    require(learned.features == _SECTION_5[scheme], f"GATA keeps {learned.features}")
    nontrivial(len(learned.features) < len(world.feature_names) or source != target)
    lost = oracles.loss(world.listed(), learned.solve(world, repair=False))
    require(oracles.close(lost, 140 / 19 if scheme == "pi_star" else 0), f"planning loses {lost:.6g}")
