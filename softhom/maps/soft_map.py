"""A soft map F from a target's states onto a source's, and the values and policy that it lifts.

F is exact if F T'_a = T_a F and F R' = R. Nothing here assumes that it is: every figure is computed from the map and
the two models, so each holds for any row-stochastic matrix.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike

from abstraction import MDP, InputError, Model, Result, Solution, backup, precise
from abstraction.core import Stage
from abstraction.runtime import Floats, frozen
from abstraction.tabular import listed
from softhom.maps.adaptation import Adaptation, sparse_stochastic, stochastic
from softhom.maps.lifting import greedy, lifted_q
from softhom.programme.objective import Objective, check_size, residual_sizes


class Candidate(NamedTuple):
    """How a map was found, and what its policy earns from the start and on average."""

    method: str
    pace: float
    reward_weight: float
    look_ahead: bool
    value: float
    mean_value: float
    chosen: bool = False


class SoftMap(Result):
    """A map with its lifted `.q`, `.v` and `.policy` over the target's states.

    Args:
        target: The model to act in.
        source: The model whose values are lifted.
        matrix: The probability that each target state maps to each source state, (S, X), dense or SciPy sparse.
        adaptation: How the source is restated for the target. By default its actions are matched by name.
        look_ahead: Whether the lifted values go through one Bellman backup in the target.
        reward_weight: The weight of the rewards' residuals in `.objective`.
        method: How the map was found.
        tried: The candidates among which it was chosen, which only maps from older files have.
    """

    source: MDP
    adaptation: Adaptation
    look_ahead: bool
    reward_weight: float
    method: str
    tried: tuple[Candidate, ...]
    _given: tuple[str, ...]

    def __init__(
        self,
        target: Model,
        source: Model,
        matrix: ArrayLike | sp.sparray,
        adaptation: Adaptation | None = None,
        look_ahead: bool = False,
        reward_weight: float = 1.0,
        method: str = "given",
        tried: Iterable[Candidate] = (),
    ) -> None:
        target, source = listed_pair(target, source)
        table = sparse_stochastic(matrix, "matrix") if sp.issparse(matrix) else stochastic(matrix, "matrix")
        if table.shape != (target.n_states, source.n_states):
            raise InputError(
                f"The map has shape {table.shape}; give {(target.n_states, source.n_states)}, a row per state of the "
                "target and a column per state of the source."
            )
        adaptation, form = (
            adaptation or Adaptation.by_name(target, source),
            "sparse" if sp.issparse(table) else "matrix",
        )
        self._store(target, source, adaptation, look_ahead, reward_weight, method, tried, **{form: table})
        if not self.adapted_source.available.all():
            self._check_legal_actions()

    def _store(
        self,
        target: Model,
        source: MDP,
        adaptation: Adaptation,
        look_ahead: bool,
        reward_weight: float,
        method: str,
        tried: Iterable[Candidate],
        **own: Any,
    ) -> None:
        parts = {"model": target, "source": source, "adaptation": adaptation, "look_ahead": bool(look_ahead)}
        parts |= {"reward_weight": checked_weight(reward_weight), "method": str(method), "tried": tuple(tried)} | own
        vars(self).update(parts, _given=(*parts, "_given"))

    @property
    def target(self) -> MDP:
        """The model to act in, as a table."""
        return listed(self.model)

    @cached_property
    def matrix(self) -> Floats:
        """F as a dense array, (S, X), of at most 10⁸ entries."""
        check_size(self.model, self.source, "Use `.sparse`.")
        return frozen(self.sparse.toarray())

    @cached_property
    def sparse(self) -> sp.csr_array:
        """F as a sparse array, (S, X)."""
        return sp.csr_array(self.matrix)

    @cached_property
    def adapted_source(self) -> MDP:
        """The source as the map sees it: with the target's actions, discount and horizon."""
        return self.adaptation.apply(self.model, self.source)

    @cached_property
    def source_solution(self) -> Solution:
        """The optimal values of the adapted source."""
        return precise(self.adapted_source)

    @cached_property
    def residual(self) -> float:
        """From 0 for a homomorphism to 1 for models with nothing in common. It ranks sources, and bounds nothing."""
        target = self.target
        rewards, transitions = residual_sizes(target, self.adapted_source, self.sparse)
        spread = np.abs(target.rewards - target.rewards[target.available].mean())[target.available].sum()
        return float(min(max(transitions[target.available].mean(), rewards.sum() / (spread or np.inf)), 1.0))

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
        """The map's own row, with the fields of `Candidate`; from an older file, all that it was chosen from."""
        rows = list(self.tried)
        if not rows:
            how = self.method, self.adaptation.pace, self.reward_weight, self.look_ahead
            rows = [Candidate(*how, self.value, float(self.evaluation.v.mean()), chosen=True)]
        return pd.DataFrame(rows, columns=list(Candidate._fields))

    def with_look_ahead(self, look_ahead: bool) -> Self:
        """Returns the same map, with or without the backup."""
        return self._changed(look_ahead=bool(look_ahead), tried=())

    def action_frame(self) -> pd.DataFrame:
        """Returns the mixture: a row per action of the target, a column per action of the source, and "(stay)"."""
        names = [pd.Index(actions, tupleize_cols=False) for actions in (self.model.actions, self.source.actions)]
        return pd.DataFrame(self.adaptation.mixture, names[0], pd.Index([*names[1], "(stay)"]), copy=True)

    def map_frame(self) -> pd.DataFrame:
        """Returns a row per positive entry: the target's features, the source's as "source_...", the probability."""
        entries = self.sparse.tocoo()
        parts = [
            self.model.states().iloc[entries.row],
            self.source.features.iloc[entries.col].add_prefix("source_"),
            pd.DataFrame({"probability": entries.data}),
        ]
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    def to_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Returns the plain arrays and JSON-able fields from which `from_parts` rebuilds this map, given the models."""
        arrays, fields = self._shared_parts()
        if "matrix" in self._given:
            return arrays | {"matrix": self.matrix}, fields
        return arrays | {
            "weights": self.sparse.data,
            "images": self.sparse.indices,
            "starts": self.sparse.indptr,
        }, fields

    @staticmethod
    def from_parts(target: Model, source: Model, arrays: Mapping[str, Any], fields: Mapping[str, Any]) -> "SoftMap":
        """Returns the map that `to_parts` took apart. The parts are checked, and every bound is computed afresh."""
        from softhom.maps.factored_map import FactoredMap

        try:
            adaptation = Adaptation(arrays["mixture"], *(fields[name] for name in _ADAPTATION_FIELDS))
            if "axes" in fields:
                return FactoredMap.from_axes(target, listed(source, "The source"), adaptation, arrays, fields)
            if "starts" in arrays:
                entries = arrays["weights"], arrays["images"], arrays["starts"]
                matrix = sp.csr_array(entries, shape=(len(arrays["starts"]) - 1, source.n_listed))
                matrix.check_format(full_check=True)
            else:
                matrix = arrays["matrix"]
            rows = zip(fields["candidate_methods"], np.array(arrays["candidate_figures"]).tolist(), strict=True)
            tried = [
                Candidate(method, pace, weight, bool(ahead), value, mean, bool(chosen))
                for method, (pace, weight, ahead, value, mean, chosen) in rows
            ]
            options = {name: fields[name] for name in _OWN_FIELDS}
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"These are not the parts of a soft map ({error!r}); give what to_parts gave.") from None
        return SoftMap(target, source, matrix, adaptation, tried=tried, **options)

    def _shared_parts(self) -> tuple[dict[str, Any], dict[str, Any]]:
        numbers = {name: float(getattr(self.adaptation, name)) for name in _ADAPTATION_FIELDS}
        arrays = {"mixture": self.adaptation.mixture}
        arrays["candidate_figures"] = np.array([row[1:] for row in self.tried], float)  # JSON has no −inf.
        methods = {"candidate_methods": [row.method for row in self.tried]}
        return arrays, numbers | methods | {name: getattr(self, name) for name in _OWN_FIELDS}

    def _changed(self, **changes: Any) -> Self:
        """A copy that shares the solved source."""
        other = type(self).__new__(type(self))
        solved = {name: vars(self)[name] for name in ("adapted_source", "source_solution") if name in vars(self)}
        vars(other).update(self.__getstate__() | solved | changes)
        return other

    def _stage(self, steps_to_go: int | None) -> Stage:
        target, now = self.target, self.source_solution.at(steps_to_go)
        if not self.look_ahead:
            q = lifted_q(self.sparse, now, target.available)
        elif steps_to_go == 1:
            q = backup(target, np.zeros(target.n_states))
        else:
            later = self.source_solution.at(steps_to_go and steps_to_go - 1)
            q = backup(target, lifted_q(self.sparse, later, target.available).max(axis=1))
        return greedy(q, target.available, self.sparse, self.adapted_source, now, target.reward_scale)

    @cached_property
    def _objective_and_gap(self) -> tuple[float, float]:
        objective = Objective.of_rewards(self.target, self.adapted_source, self.reward_weight)
        matrix, gradient = np.array(self.matrix), np.empty(self.matrix.shape)
        value = objective(matrix, gradient)
        return value, objective.gap(matrix, gradient, value)

    def _check_legal_actions(self) -> None:
        stray = (self.sparse @ ~self.adapted_source.available > 0) & self.target.available
        if stray.any():
            state, action = np.argwhere(stray)[0]
            raise InputError(
                f"The map sends {self.target.describe_state(state)} to a source state that lacks its action "
                f"{self.target.actions[action]!r}; give such source states probability 0."
            )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A map is immutable, so its {name!r} cannot be set; make a new map.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._given}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: frozen(part) if name == "matrix" else part for name, part in state.items()})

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
