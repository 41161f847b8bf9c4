"""A small model and its soft map, built from the target itself.

The small model's states are the target's at a few knots of each feature. It takes the target's own step from each, and
shares the outcome among the knots around it: aggregation with representative states (Bertsekas, Dynamic Programming
and Optimal Control, volume 2, 2012, section 6.5).
"""

import heapq
from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from abstraction import MDP, Model
from abstraction.core import Probe, checked_model
from abstraction.runtime import Ints, add_work, checked_count, limits
from softhom.factored.alignment import clear_of
from softhom.factored.survey import Survey
from softhom.maps.adaptation import Adaptation, with_stand_ins
from softhom.maps.factored_map import Axis, FactoredMap, is_ordered
from softhom.maps.interpolation import Lattice

_LANDMARKS = 7  # Past this many, landmarks get at most half of a feature's knots.
_START_SAMPLES = 4096


def coarsen(mdp: Model, max_states: int) -> FactoredMap:
    """Build a model of at most `max_states` states from `mdp`, with the soft map onto it. `mdp` is not solved.

    Each numeric feature keeps evenly spread values, and those where goals, walls and doors are. The others keep all
    their values if there is room. A factored model is not enumerated, and loses the features that affect nothing.
    Numbers that are only labels, such as Taxi's passenger, are interpolated like any others; a hard abstraction suits
    such a model better.

    Returns:
        The map, which is also the lifted policy. `.source` is the small model, whose features have the kept values.
        Its start distribution is that of 4,096 sampled starts; `.start_value` uses the true one.

    Example:
        >>> import domains
        >>> found = coarsen(domains.load("pendulum:resolution=1000000"), max_states=400)
        >>> found.source.n_states, found.act({"angle": 510_000, "velocity": 500_000}).tolist()
        (400, [0])

    Reference:
        Munos and Moore, Variable Resolution Discretization in Optimal Control, 2002.
    """
    model, most = checked_model(mdp), checked_count(max_states, "`max_states`")
    probe = probe_of(model)
    sizes = list(map(len, probe.values))
    fits = prod(sizes) <= most or (model.n_listed <= most and limits.STATES.allows(prod(sizes)))
    counts = sizes if fits else _counts(sizes, list(map(is_ordered, probe.values)), most)
    limits.STATES.enforce(prod(counts), "The coarse model", "Ask for fewer states.")
    survey = Survey(probe)
    knots = [_knots(survey, row, count) for row, count in enumerate(counts)]
    states = probe.among(knots)
    if not states.shape[-1]:  # The features are far from a full product, and no state lies on the knots.
        states = probe.among(list(survey.codes[:, :1]))
    states = states[..., np.unique(probe.codes(states), axis=1, return_index=True)[1]]
    sides = zip(probe.features, probe.values, probe.codes(states), strict=True)
    features = pd.DataFrame({name: _decoded(values, codes) for name, values, codes in sides}, range(states.shape[-1]))
    source, axes = _small_model(model, probe, states, features)
    adaptation = Adaptation.by_name(model, source)
    if not source.available.all() and not fits:  # A state between two knots may have an action that one of them lacks.
        adaptation = with_stand_ins(adaptation)
    by_name = {name: _with_doors(axes[row], survey, row) for row, name in enumerate(probe.features)}
    return FactoredMap(model, source, by_name, adaptation, method="coarsened", probe=probe)


def probe_of(model: Model) -> Probe:
    """Returns the probe of the features that make up a state, without those that are known to affect nothing."""
    names = model.structure() if model.declares_structure else model.feature_names
    return model.probe(name for name in names if name not in model.derived_features)


def _counts(sizes: Sequence[int], ordered: Sequence[bool], most: int) -> list[int]:
    """How many knots each feature gets: labels first, as they cannot be interpolated, and then as evenly as fits."""
    counts, room = [1] * len(sizes), most
    order = sorted(range(len(sizes)), key=lambda row: (ordered[row], sizes[row]))
    for done, row in enumerate(order):
        fair = max(int(room ** (1 / (len(order) - done)) + 1e-9), 2) if ordered[row] else room
        counts[row] = min(sizes[row], fair, room)
        room //= counts[row]
    return counts


def _knots(survey: Survey, row: int, count: int) -> Ints:
    """The ends of a feature's range and its strongest landmarks, with the other knots spread evenly between them."""
    size = len(survey.probe.values[row])
    if count in (1, size):  # A feature with one knot is dropped, and any of its values will do.
        return np.arange(size) if count == size else survey.codes[row, :1]
    profile = survey.profile(row)
    strength = profile.landmarks.sum(axis=1) * (profile.codes % (size - 1) > 0)
    strongest = np.argsort(-strength, kind="stable")[
        : min(np.count_nonzero(strength), count - 2, max(count // 2, _LANDMARKS))
    ]
    fixed = np.union1d([0, size - 1], profile.codes[strongest]).tolist()
    gaps = [(begin - end, begin, end, 1) for begin, end in pairwise(fixed)]
    heapq.heapify(gaps)
    for _ in range(count - len(fixed)):
        _, begin, end, parts = gaps[0]
        heapq.heapreplace(gaps, ((begin - end) / (parts + 1), begin, end, parts + 1))
    return np.unique(
        np.concatenate([np.linspace(begin, end, parts + 1) for _, begin, end, parts in gaps]).round()
    ).astype(np.int64)


def _decoded(values: Any, codes: Ints) -> Any:
    return values.start + values.step * codes if isinstance(values, range) else values[codes]


def _axis(values: Any, ours: Ints, theirs: Ints) -> Axis:
    """The map that sends each of the codes `ours` to its match in `theirs`. Other labels go with the nearest."""
    knots, firsts = np.unique(ours, return_index=True)
    if is_ordered(values):
        whole = np.union1d(knots, [0, len(values) - 1])
        return Axis(whole, np.interp(whole, knots, theirs[firsts]))
    whole = np.arange(len(values))
    return Axis(whole, 1.0 * theirs[firsts][np.interp(whole, knots, np.arange(len(knots))).round().astype(int)])


def _with_doors(axis: Axis, survey: Survey, row: int) -> Axis:
    """The map that lifts a policy. Beside a door it is not linear, or states there would walk into the wall."""
    if len(axis.knots) in (2, len(survey.probe.values[row])):
        return axis
    profile = survey.profile(row)
    doors = np.intersect1d(axis.knots[1:-1], profile.codes[profile.passages & profile.landmarks.any(axis=1)])
    knots = np.unique(np.concatenate([axis.knots, doors - 1, doors + 1]))
    return clear_of(axis(doors).tolist(), Axis(knots, axis(knots)), profile)


def _small_model(model: Model, probe: Probe, states: Ints, features: pd.DataFrame) -> tuple[MDP, list[Axis]]:
    def weights(codes: Ints) -> sp.csr_array:
        return lattice.weights(np.reshape([axis(own) for axis, own in zip(axes, codes, strict=True)], codes.shape))

    rewards, ends, legal = probe.payoffs(states)
    parts = rewards, model.discount, features if probe.features else None, model.actions, legal
    still = sp.csr_array((rewards.size, len(rewards)))
    small = MDP(still, *parts, ends=np.ones(rewards.shape)).probe(probe.features)  # Its states come before its moves.
    axes = list(map(_axis, probe.values, probe.codes(states), small.codes()))
    lattice = Lattice(small.codes(), list(map(len, small.values)))
    table, numbers, codes = probe.moves(states)
    add_work(backups=rewards.size)
    read = table[np.add.outer(numbers * model.n_actions, range(model.n_actions)).ravel()]
    outcomes = sp.csr_array((read.data, np.arange(read.nnz), read.indptr), shape=(rewards.size, read.nnz))
    start = weights(probe.encode(model.sample_start(_START_SAMPLES, 0))).mean(axis=0)
    return MDP(outcomes @ weights(codes[:, read.indices]), *parts, ends, start, model.horizon), axes
