"""From solved sources to the few relational features that their optimal actions need, and a policy over them.

About 6,000 states are drawn from the sources' noisy optimal episodes, and the pool takes the 400 simplest features that
differ in them. A group lasso, heavier on complex features, leaves at most 30. Ten small networks are trained on those,
and averaged. The same sources give the same policy.
"""

from collections import defaultdict

import numpy as np
from threadpoolctl import threadpool_limits

from abstraction import InputError, Model
from abstraction.runtime import Floats, report
from gata.relational.examples import Examples, examples
from gata.relational.features import Feature, Values
from gata.relational.learned import LearnedPolicy
from gata.relational.pool import pool
from gata.relational.ranker import Lesson, Ranker, train

_STATES = 6000
_ROWS = 200_000  # The most pairs of a state and an action, which bounds the memory.
_PROBED = 600
_POOL = 400
_KEPT = 30
_PENALTY = 0.002  # For each unit of a feature's complexity.
_NEGLIGIBLE = 0.02  # A feature is dropped once its weights are this share of the largest.
_NETWORKS = 10


def fit_relational(sources: list[Model], seed: int = 0) -> LearnedPolicy:
    """Returns the features and the policy that these sources teach."""
    rng, found = np.random.default_rng(seed), []
    for done, source in enumerate(sources):
        report("Solving the sources", done, len(sources))
        size = min(_STATES, _ROWS // source.n_actions) // len(sources)
        found.append(examples(source, max(size, 50), rng))
    if not (found := [each for each in found if len(each.states)]):
        raise InputError("All actions are equally good in the sources, so they teach nothing; give other sources.")
    report("Choosing features")
    probes = [_values(each, slice(max(_PROBED // len(found), 10))) for each in found]
    names = tuple(dict.fromkeys(choice.name for probe in probes for choice in probe.relations.choices))
    complexities = pool(probes, _POOL)
    features = list(complexities)
    lessons = _lessons(found, names, features)

    def keep(positions: list[int]) -> tuple[list[Feature], list[Lesson]]:
        columns = [*range(len(names)), *(len(names) + position for position in positions)]
        return [features[at] for at in positions], [old._replace(table=old.table[:, :, columns]) for old in lessons]

    with threadpool_limits(1):  # Threads would add in another order, so the policy would depend on their number.
        for most in (3 * _KEPT, _KEPT):
            penalties = _PENALTY * np.array([0] * len(names) + [complexities[feature] for feature in features])
            sizes = train(lessons, rng, 2, penalties)[1][len(names) :]
            features, lessons = keep([at for at in np.argsort(-sizes)[:most] if sizes[at] > _NEGLIGIBLE * sizes.max()])
        ranker = train(lessons, rng, _NETWORKS)[0]
        harms = _importances(ranker, lessons, rng)[len(names) :]
    order = np.argsort(-harms, kind="stable")
    ranker = ranker.reordered([*range(len(names)), *(len(names) + order)])
    shares = tuple((harms[order] / (harms.sum() or 1)).tolist())
    return LearnedPolicy(names, tuple(features[at] for at in order), shares, ranker, len(sources))


def _values(found: Examples, rows: slice) -> Values:
    return Values(found.source.relations(found.states.iloc[rows]), found.steps_to_go[rows])


def _lessons(found: list[Examples], names: tuple[str, ...], features: list[Feature]) -> list[Lesson]:
    """Each source counts equally, whatever its number of states and the scale of its rewards."""
    alike: dict[object, list[Lesson]] = defaultdict(list)
    for each in found:
        values = _values(each, slice(None))
        weights = np.sqrt(each.visits) / np.sqrt(each.visits).sum()
        usual = weights @ each.regrets.mean(axis=1, where=(each.regrets > 0) & (each.regrets < np.inf))
        actions = values.relations.actions.toarray().astype(np.float32)
        lesson = Lesson(values.table(names, features), actions, each.regrets / usual, weights / len(found))
        alike[actions.shape, actions.tobytes()].append(lesson)
    merged = []
    for group in alike.values():
        tables, every, regrets, shares = zip(*group, strict=True)
        merged.append(Lesson(np.concatenate(tables), every[0], np.concatenate(regrets), np.concatenate(shares)))
    return merged


def _importances(ranker: Ranker, lessons: list[Lesson], rng: np.random.Generator) -> Floats:
    """Permutation importance (Breiman, Random Forests, 2001), on a part of the examples."""
    few = [Lesson(table[::4], actions, regrets[::4], weights[::4]) for table, actions, regrets, weights in lessons]

    def shuffled(lesson: Lesson, feature: int) -> Lesson:
        table = lesson.table.copy()
        table[:, :, feature] = rng.permuted(table[:, :, feature])
        return lesson._replace(table=table)

    regrets = [ranker.regret([shuffled(lesson, feature) for lesson in few]) for feature in range(len(ranker.low))]
    return np.array(np.maximum(np.array(regrets) - ranker.regret(few), 0))
