"""The choice among a fixed list of candidate maps, by what their policies earn in the target.

The target's model is used to fit the maps, to evaluate each candidate, and for one Bellman backup of its lifted values.
The evaluated values choose a candidate, and never enter a policy or another fit.
"""

import math
from collections.abc import Iterator

from abstraction import MDP, Model, UnboundedValueError
from abstraction.runtime import report
from softhom.fitting import candidates, smoothing
from softhom.fitting.actions import closest_matching, matched, named_matching
from softhom.maps.soft_map import Candidate, SoftMap, listed_pair
from softhom.programme.objective import check_size

_MARGIN = 1e-5  # A later candidate must win by this share of the rewards' span, which is above the evaluation's error.


def fit(target: Model, source: Model, *, look_ahead: bool = True) -> SoftMap:
    """The map whose lifted policy earns most in the target, of those that we know how to find.

    It needs no tuning. The models may differ in size, in the unit of reward, and in the names, order and number of
    their actions. Policies are ranked by their value from the target's start, and then by their mean value.
    The result's `.method`, `.adaptation` and `.look_ahead` say what was chosen, and `.candidates` what else was tried.

    Args:
        target: The model to act in.
        source: The model whose values are lifted.
        look_ahead: Whether a candidate may pass its lifted values through one Bellman backup in the target.
    """
    target, source = listed_pair(target, source)
    check_size(target, source)
    best: SoftMap | None = None
    tried: list[Candidate] = []
    chosen, failure, margin = 0, None, _MARGIN * candidates.reward_span(target, source)
    for plain in _maps(target, source):
        report("Choosing a map", len(tried))
        try:
            for found in [plain, plain.with_look_ahead(True)] if look_ahead else [plain]:
                row = _row(found)
                if best is None or _beats(row, tried[chosen], margin):
                    best, chosen = found, len(tried)
                tried.append(row)
        except UnboundedValueError as error:  # At discount 1, a restated source can have a loop that pays.
            failure = error
    if best is None:
        raise UnboundedValueError(f"At the target's discount of 1, no map has finite values. {failure}")
    tried[chosen] = tried[chosen]._replace(chosen=True)
    vars(best)["tried"] = tuple(tried)  # Nobody else holds this map yet, and a new one would solve its source again.
    return best


def _maps(target: MDP, source: MDP) -> Iterator[SoftMap]:
    """The candidates, from the one that says most about the two models to the one that says least."""
    units, weight = candidates.reward_units(target, source), candidates.reward_span(target, source) ** -2
    for unit in reversed(units):
        if found := candidates.bisimilar_maps(target, source, unit, weight):
            yield from found
            return
    named = named_matching(target, source)
    matchings = [named] if named else []
    if not named or target.actions == tuple(range(target.n_actions)):  # Actions that have only numbers may be any.
        matchings = list(dict.fromkeys([*matchings, closest_matching(target, source, units[0], weight)]))
    for unit in reversed(units):
        for matching in matchings:
            yield from candidates.exact_maps(target, source, unit, weight, matching)
    for matching in matchings:
        yield from candidates.slowed_maps(target, source, units[0], weight, matching)
    adaptation = matched(target, source, units[0], matchings[0])
    for pooled in (False, True):
        yield from smoothing.smooth_maps(target, source, adaptation, weight, pooled)
    yield from smoothing.guarded_maps(target, source, adaptation, weight)


def _row(found: SoftMap) -> Candidate:
    how = found.method, found.adaptation.pace, found.reward_weight, found.look_ahead
    return Candidate(*how, found.value, float(found.evaluation.v.mean()))


def _beats(row: Candidate, best: Candidate, margin: float) -> bool:
    if not math.isclose(row.value, best.value, rel_tol=1e-12, abs_tol=margin):
        return row.value > best.value
    return row.mean_value > best.mean_value + margin
