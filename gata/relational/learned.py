"""What relational GATA carries from the sources to a target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from abstraction import Abstraction, Fitted, InputError, Model, Result, SizeLimitError
from abstraction.core import Milestone, checked_model
from abstraction.runtime import Floats, ShownAsTable
from gata.relational.features import Feature, Values
from gata.relational.policy import SCORED, RelationalPolicy, batches, repaired
from gata.relational.ranker import Ranker
from gata.repair.goal import Goal

_UNKNOWN = -1e6  # The score of a choice that no source had, which is taken only where nothing else is legal.
_EXPLORING = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class LearnedPolicy(ShownAsTable, Fitted):
    """Relational features, and a policy over them. `print` shows the features, with how much each matters.

    An action whose name no source had is taken only where no other is legal. The blocks of `project` merge few states,
    so a learner gains far more from `for_learner`, which leads it to the reward.

    Attributes:
        action_names: The sources' actions without their arguments.
        expressions: The kept features, the most important first.
        importances: Each one's share of what the policy loses in the sources when one feature at a time is shuffled.
        ranker: Scores a choice from its name and its features.
        n_sources: The number of sources.
    """

    relational = True
    """What `fit` was given to learn this."""

    action_names: tuple[str, ...]
    expressions: tuple[Feature, ...]
    importances: tuple[float, ...]
    ranker: Ranker
    n_sources: int

    @property
    def features(self) -> tuple[str, ...]:
        """The kept features as sentences, in which x is the object that the action is about."""
        return tuple(feature.sentence() for feature in self.expressions)

    def solve(
        self, target: Model, repair: bool = True, *, max_loss: float | None = None, tol: float | None = None
    ) -> Result:
        """Returns the policy in a target of the sources' domain, of any size.

        Args:
            target: The task to act in.
            repair: Solve the target if the size limits allow, and take its optimal action wherever the policy errs.
                The result lists those states as `.added`. Without repair, nothing is planned in the target.
            max_loss: Repair only as much as keeps the loss within this.
            tol: The solver's tolerance, as for `abstraction.solve`.

        Example:
            >>> import domains, gata
            >>> learned = gata.fit([domains.load("sysadmin:machines=4")], relational=True)
            >>> ring = domains.load("sysadmin:machines=50")
            >>> state = dict.fromkeys(ring.feature_names, 1) | {"machine17": 0}
            >>> ring.actions[learned.solve(ring, repair=False).act(state)[0]]
            'reboot17'
        """
        goal, start = Goal(repair, max_loss, tol), checked_model(target, "The target").sample_start(1, seed=0)
        values = Values(target.relations(start), target.horizon)
        if not any(choice.name in self.action_names for choice in values.relations.choices):
            names = ", ".join(self.action_names)
            raise InputError(f"The target has none of the sources' actions ({names}); give a task of their domain.")
        for feature in self.expressions:  # One that the target lacks is refused now, and searches are charged.
            values(feature)
        policy = RelationalPolicy(target, self._scores, any(feature.uses("steps") for feature in self.expressions))
        try:
            return repaired(policy, goal) if repair else policy
        except SizeLimitError:
            if max_loss is not None:  # That much cannot be promised.
                raise
            return policy

    def project(self, model: Model) -> Abstraction:
        """Returns the abstraction that merges the states in which each action has the same kept features."""
        SCORED.enforce(checked_model(model).n_listed * model.n_actions, "Finding the features of every state")
        keys = []
        for part, values in batches(model, model.states(), model.horizon):
            columns = np.column_stack([*map(values.in_each_state, self.expressions), model.legal(part)])
            keys.append(pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy())
        return Abstraction(model, np.concatenate(keys))

    def for_learner(self, target: Model) -> dict[str, Any]:
        """Returns the policy as the learner's behaviour, with random actions mixed in (Fernández and Veloso, 2006)."""
        own = np.eye(target.n_actions)[self.solve(target, repair=False).policy]
        return {"behaviour": (1 - _EXPLORING) * own + _EXPLORING / target.n_actions}

    def milestones(self, result: Result, fit_seconds: float, solve_seconds: float) -> list[Milestone]:
        return [
            Milestone("learn features", fit_seconds, status=f"kept {len(self.expressions)} relational features"),
            Milestone("relational policy", solve_seconds, result=result),
        ]

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per `feature`, with its `importance`, and whether it `searches` the target's map."""
        searches = [feature.uses("distance", "closure") for feature in self.expressions]
        return pd.DataFrame({"importance": self.importances, "searches": searches, "feature": self.features})

    def to_dict(self) -> dict[str, Any]:
        """Returns plain fields that JSON can hold, and that `from_dict` reads back."""
        return vars(self) | {"ranker": {name: part.tolist() for name, part in self.ranker._asdict().items()}}

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> "LearnedPolicy":
        """Returns the policy with the fields that `to_dict` gave."""
        names, features = tuple(map(str, given["action_names"])), tuple(map(Feature.from_plain, given["expressions"]))
        ranker = Ranker(**{name: np.array(part, float) for name, part in given["ranker"].items()})
        importances = tuple(float(share) for share, _ in zip(given["importances"], features, strict=True))
        if not np.isfinite(ranker.scores(np.zeros((1, 1, len(names) + len(features)), np.float32))).all():
            raise ValueError("a weight is not a number")
        return cls(names, features, importances, ranker, int(given["n_sources"]))

    def _scores(self, values: Values) -> Floats:
        """The score of each action in each state."""
        table = values.table(self.action_names, self.expressions)
        is_known = table[:, :, : len(self.action_names)].any(axis=2)
        return np.asarray(np.where(is_known, self.ranker.scores(table), _UNKNOWN) @ values.relations.actions.T)

    def __str__(self) -> str:
        return "\n".join(f"{share:4.0%}  {text}" for share, text in zip(self.importances, self.features, strict=True))

    def __repr__(self) -> str:
        return f"LearnedPolicy({len(self.expressions)} relational features, from {self.n_sources} sources)"
