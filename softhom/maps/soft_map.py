"""A soft map F from a target's states onto a source's, and the values and policy that it lifts.

F is exact if F T'_a = T_a F and F R' = R. Nothing here assumes that it is: every figure is computed from the map and
the two models, so each holds for any row-stochastic matrix.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abstraction import MDP, InputError, Model, Result, Solution, backup, precise
from abstraction.core import Stage
from abstraction.runtime import Floats, frozen
from abstraction.tabular import listed
from softhom.maps.adaptation import Adaptation, stochastic
from softhom.maps.lifting import greedy, lifted_q
from softhom.programme.objective import Objective


class Candidate(NamedTuple):
    """A policy that `fit` evaluated: how its map was found, and what it earns from the start and on average."""

    method: str
    pace: float
    reward_weight: float
    look_ahead: bool
    value: float
    mean_value: float
    chosen: bool = False


@dataclass(frozen=True, eq=False, repr=False, init=False)
class SoftMap(Result):
    """A map with its lifted `.q`, `.v` and `.policy` over the target's states.

    Args:
        target: The model to act in.
        source: The model whose values are lifted.
        matrix: The probability that each target state maps to each source state, (S, X).
        adaptation: How the source is restated for the target. By default its actions are matched by name.
        look_ahead: Whether the lifted values go through one Bellman backup in the target.
        reward_weight: The weight of the rewards' residuals in `.objective`.
        method: How the map was found.
        tried: The candidates among which it was chosen.
    """

    model: MDP
    source: MDP
    matrix: Floats
    adaptation: Adaptation
    look_ahead: bool
    reward_weight: float
    method: str
    tried: tuple[Candidate, ...]

    def __init__(
        self,
        target: Model,
        source: Model,
        matrix: ArrayLike,
        adaptation: Adaptation | None = None,
        look_ahead: bool = False,
        reward_weight: float = 1.0,
        method: str = "given",
        tried: Iterable[Candidate] = (),
    ) -> None:
        target, source = listed_pair(target, source)
        table = stochastic(matrix, "matrix")
        if table.shape != (target.n_states, source.n_states):
            raise InputError(
                f"The map has shape {table.shape}; give {(target.n_states, source.n_states)}, a row per state of the "
                "target and a column per state of the source."
            )
        self.__dict__.update(
            model=target,
            source=source,
            matrix=table,
            adaptation=adaptation or Adaptation.by_name(target, source),
            look_ahead=bool(look_ahead),
            reward_weight=checked_weight(reward_weight),
            method=str(method),
            tried=tuple(tried),
        )
        if not self.adapted_source.available.all():
            self._check_legal_actions()

    @property
    def target(self) -> MDP:
        """The model to act in; the same as `.model`."""
        return self.model

    @cached_property
    def adapted_source(self) -> MDP:
        """The source as the map sees it: with the target's actions, discount and horizon."""
        return self.adaptation.apply(self.target, self.source)

    @cached_property
    def source_solution(self) -> Solution:
        """The optimal values of the adapted source."""
        return precise(self.adapted_source)

    @property
    def objective(self) -> float:
        """Σ_a ‖F T'_a − T_a F‖² + reward_weight·‖F R' − R‖², for the adapted source."""
        return self._objective_and_gap[0]

    @property
    def gap(self) -> float:
        """A bound on how far `.objective` is above that of the best unconstrained map onto the adapted source."""
        return self._objective_and_gap[1]

    @property
    def value(self) -> float:
        """What `.policy` earns under the target's start distribution; the same as `.start_value`."""
        return self.start_value

    @property
    def candidates(self) -> pd.DataFrame:
        """A row per policy that `fit` evaluated, with the fields of `Candidate`. Other maps have none."""
        return pd.DataFrame(list(self.tried), columns=list(Candidate._fields))

    def with_look_ahead(self, look_ahead: bool) -> "SoftMap":
        """The same map, with or without the backup."""
        other = SoftMap.__new__(SoftMap)
        shared = [field.name for field in fields(SoftMap)] + ["adapted_source", "source_solution"]
        other.__dict__.update({name: getattr(self, name) for name in shared}, look_ahead=bool(look_ahead), tried=())
        return other

    def action_frame(self) -> pd.DataFrame:
        """The mixture by name: a row per action of the target, a column per action of the source, and "(stay)"."""
        names = [pd.Index(actions, tupleize_cols=False) for actions in (self.target.actions, self.source.actions)]
        return pd.DataFrame(self.adaptation.mixture, names[0], pd.Index([*names[1], "(stay)"]), copy=True)

    def map_frame(self) -> pd.DataFrame:
        """A row per positive entry: the target's features, the source's with the prefix "source_", the probability."""
        states, images = np.nonzero(self.matrix)
        parts = [
            self.target.features.iloc[states],
            self.source.features.iloc[images].add_prefix("source_"),
            pd.DataFrame({"probability": self.matrix[states, images]}),
        ]
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    def to_parts(self) -> tuple[dict[str, Floats], dict[str, Any]]:
        """The plain arrays and JSON-able fields from which `from_parts` rebuilds this map, given the two models."""
        numbers = {name: float(getattr(self.adaptation, name)) for name in _ADAPTATION_FIELDS}
        arrays = {"matrix": self.matrix, "mixture": self.adaptation.mixture}
        arrays["candidate_figures"] = np.array([row[1:] for row in self.tried], float)  # JSON has no −inf.
        methods = {"candidate_methods": [row.method for row in self.tried]}
        return arrays, numbers | methods | {name: getattr(self, name) for name in _OWN_FIELDS}

    @staticmethod
    def from_parts(target: Model, source: Model, arrays: Mapping[str, Any], fields: Mapping[str, Any]) -> "SoftMap":
        """The map that `to_parts` took apart. The parts are checked, and every bound is computed afresh."""
        try:
            matrix = arrays["matrix"]
            adaptation = Adaptation(arrays["mixture"], *(fields[name] for name in _ADAPTATION_FIELDS))
            rows = zip(fields["candidate_methods"], np.array(arrays["candidate_figures"]).tolist(), strict=True)
            tried = [
                Candidate(method, pace, weight, bool(ahead), value, mean, bool(chosen))
                for method, (pace, weight, ahead, value, mean, chosen) in rows
            ]
            options = {name: fields[name] for name in _OWN_FIELDS}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"These are not the parts of a soft map ({error!r}); give what to_parts gave.") from None
        return SoftMap(target, source, matrix, adaptation, tried=tried, **options)

    def _stage(self, steps_to_go: int | None) -> Stage:
        if not self.look_ahead:
            q = lifted_q(self.target, self.matrix, self.source_solution.at(steps_to_go))
        elif steps_to_go == 1:
            q = backup(self.target, np.zeros(self.target.n_states))
        else:
            later = self.source_solution.at(steps_to_go and steps_to_go - 1)
            q = backup(self.target, lifted_q(self.target, self.matrix, later).max(axis=1))
        return greedy(self.target, q, self.matrix, self.source_solution.at(steps_to_go))

    @cached_property
    def _objective_and_gap(self) -> tuple[float, float]:
        objective = Objective.of_rewards(self.target, self.adapted_source, self.reward_weight)
        matrix, gradient = np.array(self.matrix), np.empty(self.matrix.shape)
        value = objective(matrix, gradient)
        return value, objective.gap(matrix, gradient, value)

    def _check_legal_actions(self) -> None:
        stray = (self.matrix @ ~self.adapted_source.available > 0) & self.target.available
        if stray.any():
            state, action = np.argwhere(stray)[0]
            raise InputError(
                f"The map sends {self.target.describe_state(state)} to a source state that lacks its action "
                f"{self.target.actions[action]!r}; give such source states probability 0."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, matrix=frozen(state["matrix"]))

    def __repr__(self) -> str:
        adaptation = self.adaptation
        changes = {
            f"pace={adaptation.pace:.3g}": adaptation.pace < 1,
            "rescaled rewards": (adaptation.reward_factor, adaptation.reward_shift) != (1, 0),
            "look-ahead": self.look_ahead,
        }
        notes = "".join(f", {note}" for note, made in changes.items() if made)
        return f"SoftMap({self.target.n_states:,} states onto {self.source.n_states:,}, {self.method}{notes})"


_ADAPTATION_FIELDS = ("pace", "reward_factor", "reward_shift")
_OWN_FIELDS = ("look_ahead", "reward_weight", "method")


def listed_pair(target: Model, source: Model) -> tuple[MDP, MDP]:
    return listed(target, "The target"), listed(source, "The source")


def checked_weight(weight: object, name: str = "reward_weight") -> float:
    if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
        raise InputError(f"`{name}` is {weight!r}; give a finite number of at least 0.")
    return float(weight)
