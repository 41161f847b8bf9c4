"""Each claim on a method is refuted once that method has a fault."""

from dataclasses import replace

import numpy as np
import pytest

import gata.relational.policy
import softhom.experience.batch
import softhom.factored.coarsening
import softhom.factored.fitting
import softhom.fitting.search
from abstraction.core.abstraction import Lifted
from abstraction.factored.planning import exogenous
from abstraction.planning import solving
from gata.relational.learned import LearnedPolicy
from mdp_transfer.pipeline import methods
from mdp_transfer.theory import CATALOGUE
from softhom.fitting import candidates
from softhom.maps.factored_map import Axis


def stopping_early(real):
    def solve(table, accuracy, v, method="auto"):
        found = real(table, accuracy._replace(aim=accuracy.aim * (1000 if method == "topological" else 1)), v, method)
        return found._replace(error=min(found.error, accuracy.aim / 2))

    return solve


def only_stretching(real):
    return lambda alignments: [Axis(knots[[0, -1]], positions[[0, -1]]) for knots, positions in real(alignments)]


def shifting_the_moves(real):
    def small_model(*given):
        source, axes = real(*given)
        return source.replace(transitions=source.transitions[:, ::-1]), axes

    return small_model


def first_source(real):
    return lambda fitted, target: real(replace(fitted, sources=fitted.sources[:1]), target)


FAULTS = {
    "solver_methods": (solving, "solve_discounted", stopping_early),
    "start_value": (Lifted, "_is_faithful", lambda _: True),
    "exogenous_reward": (exogenous, "_influenced", lambda real: lambda model: real(model) & {0, 1}),
    "fit_bisimilar": (softhom.fitting.search, "reward_units", lambda real: lambda *given: real(*given)[-1:]),
    "fit_exact": (candidates, "exact_map", lambda _: lambda *given: None),
    "fit_factored": (softhom.factored.fitting, "aligned", only_stretching),
    "coarsen": (softhom.factored.coarsening, "_small_model", shifting_the_moves),
    "learn_from_steps": (softhom.experience.batch, "minimised", lambda real: lambda *given: real(*given[:3], 1)),
    "transfer_certificate": (methods.MappedPolicy, "loss_bound", lambda real: property(lambda m: real.func(m) / 2)),
    "transfer_from_a_like_source": (methods._AbstractedSources, "solve", first_source),
    "relational_transfer": (LearnedPolicy, "_scores", lambda real: lambda *given: np.roll(real(*given), 1, axis=1)),
    "relational_repair": (gata.relational.policy, "effective_horizon", lambda _: lambda model: 0.1),
}


@pytest.mark.compiled
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    home, part, spoil = FAULTS[name]
    monkeypatch.setattr(home, part, spoil(getattr(home, part)))
    outcome = CATALOGUE[name].test(99, shrinks=0)
    assert outcome.result == "refuted", outcome
