"""What GATA carries from the sources to a target."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields
from typing import Any, cast

import pandas as pd

from abstraction import SCHEMES, BaseAbstraction, Fitted, InputError, Model, Result, abstract
from abstraction.core import Milestone, checked_model
from abstraction.runtime import ShownAsTable, short_list
from gata.evidence.findings import Finding, strongest
from gata.evidence.plan import with_caution
from gata.repair.goal import Goal
from gata.repair.loop import legal_reduction, plan_on
from gata.repair.plan import Plan, TreePlan
from gata.repair.reductions import Contexts, FeatureSet
from gata.repair.trees import solve_with_tree
from gata.trees.tree import Tree


def matching_names(model: Model) -> dict[str, str]:
    """Returns the name under which each feature is matched between tasks: its group's, or else its own."""
    groups = model.groups
    return {name: groups.get(name, name) for name in model.feature_names}


@dataclass(frozen=True, repr=False)
class LearnedFeatures(ShownAsTable, Fitted):
    """The features that the sources showed to be relevant.

    Attributes:
        scheme: The scheme that they were learned under.
        features: The kept features. One that has a group appears under the group's name, and stands for all of it.
        members: The sources' features in the kept groups, for a target that has their names but no groups.
        votes: For each feature or group of the sources, the number of sources that needed it.
        n_sources: The number of sources.
        epsilon: Effects up to this size were ignored.
        evidence: What tests found of each feature of the sources that were estimated from steps.
    """

    relational = False
    """What `fit` was given to learn this."""

    scheme: str
    features: tuple[str, ...]
    members: tuple[str, ...] = ()
    votes: tuple[tuple[str, int], ...] = ()
    n_sources: int = 0
    epsilon: float = 0.0
    evidence: tuple[Finding, ...] = ()

    def features_of(self, model: Model) -> tuple[str, ...]:
        """Returns the features of `model` that are kept. One that no source had is dropped."""
        if self._is_read_off_target:
            return abstract(checked_model(model, "The target"), self.scheme).reads
        matches, kept = matching_names(checked_model(model, "The target")), {*self.features, *self.members}
        groups = {match for name, match in matches.items() if name in kept or match in kept}
        return tuple(name for name, match in matches.items() if match in groups)

    def project(self, model: Model) -> BaseAbstraction:
        """Returns `model` reduced to the kept features, and any that a block needs to have a legal action (step 5).

        The answer has `.features`, `.n_states`, the reduced `.mdp`, and `.lift` for a result on it.
        """
        return legal_reduction(model, FeatureSet(self.features_of(model)))[1]

    def solve(
        self,
        target: Model,
        repair: bool = True,
        *,
        max_loss: float | None = None,
        tol: float | None = None,
        from_start: bool = False,
        max_states: int | None = None,
    ) -> Plan:
        """Plan in the reduced target, and certify the policy on the ground target.

        Args:
            target: A tabular or factored model. A factored one is not enumerated. An estimate gives an
                `EstimatedPlan`, and repair adds only features that pass its tests.
            repair: Add features until the policy is certified. Without it, as in the paper, only those are added that
                a block needs to have a legal action, and `loss_bound` says what may be lost.
            max_loss: Stop repairing once the loss is certified to be at most this. By default, once it is optimal.
            tol: The solver's tolerance, as for `abstraction.solve`. A loss within it counts as optimal.
            from_start: Judge the loss under the start distribution, and not at the worst state.
            max_states: Stop repairing before the model planned in has more states than this.

        Returns:
            The plan. If repair meets a limit it is the best so far, with its bound, and its `status` says so.
        """
        plan = plan_on(target, self.features_of(target), Goal(repair, max_loss, tol, from_start, max_states))
        return with_caution(plan, tol) if target.n_steps else plan

    def for_learner(self, target: Model) -> dict[str, Any]:
        return {"through": self.project(target)}

    def same_work(self, target: Model) -> Hashable | None:
        is_free = target.declares_structure or not self._is_read_off_target  # A table's structure takes work to find.
        return self.features_of(target) if is_free else None

    def milestones(self, result: Result, fit_seconds: float, solve_seconds: float) -> list[Milestone]:
        plan = cast(Plan, result)
        status = f"added {', '.join(plan.added)}" if plan.added and plan.status == "ok" else plan.status
        status = plan.caveat if status == "ok" and hasattr(plan, "caveat") else status
        return [
            Milestone("learn features", fit_seconds, features=self.features),
            Milestone("gata with repair", solve_seconds, plan.n_states, plan.features, plan, status),
        ]

    @property
    def _is_read_off_target(self) -> bool:
        return self.scheme in SCHEMES and not SCHEMES[self.scheme].needs_sources

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per feature or group of the sources: the `votes` for it, and whether it is `kept`.

        If sources were estimates, it also has the columns of `Estimate.evidence`, from the one that says most.
        """
        table = pd.DataFrame(list(self.votes), columns=["feature", "votes"])
        table["kept"] = table["feature"].isin(self.features)
        return table.merge(strongest(self.evidence), how="left") if self.evidence else table

    def to_dict(self) -> dict[str, Any]:
        """Returns plain fields that JSON can hold, and that `gata.from_dict` reads back."""
        parts = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "evidence"}
        return parts | ({"evidence": [list(finding) for finding in self.evidence]} if self.evidence else {})

    def __repr__(self) -> str:
        if self._is_read_off_target:
            return "LearnedFeatures('structure': whatever a target's rewards, legal actions and ends depend on)"
        return f"{type(self).__name__}({self.scheme!r}, {short_list(self.features)}, from {self.n_sources} sources)"


@dataclass(frozen=True, repr=False, kw_only=True)
class LearnedTree(LearnedFeatures):
    """Relevance that depends on the context: `tree` says which features matter where. `print` shows its rules."""

    tree: Tree

    def project(self, model: Model) -> BaseAbstraction:
        """Returns `model` in blocks: one for each leaf and each combination of the features that the leaf keeps."""
        return legal_reduction(checked_model(model, "The target"), Contexts(self.tree))[1]

    def solve(
        self,
        target: Model,
        repair: bool = True,
        *,
        max_loss: float | None = None,
        tol: float | None = None,
        from_start: bool = False,
        max_states: int | None = None,
    ) -> TreePlan:
        """Returns a plan as `LearnedFeatures` does, with the `.tree` whose leaves were repaired as needed."""
        return solve_with_tree(
            checked_model(target, "The target"), self.tree, Goal(repair, max_loss, tol, from_start, max_states)
        )

    def same_work(self, target: Model) -> None:
        return None

    def to_frame(self) -> pd.DataFrame:
        """Returns a row per rule: `when` it applies, and what to do `then`."""
        return self.tree.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"tree": self.tree.to_list()}

    def __str__(self) -> str:
        return str(self.tree)


def from_dict(given: Mapping[str, Any]) -> LearnedFeatures:
    """Returns learned features, or a learned tree, from the fields that `to_dict` gave."""
    try:
        if isinstance(given["features"], str):
            raise TypeError("`features` is not a list")
        parts: dict[str, Any] = dict(given)
        parts |= {name: tuple(map(str, given.get(name, ()))) for name in ("features", "members")}
        parts["votes"] = tuple((str(name), int(count)) for name, count in given.get("votes", ()))
        parts["evidence"] = tuple(Finding.from_plain(*row) for row in given.get("evidence", ()))
        if "tree" in given:
            parts["tree"] = Tree.from_list(given["tree"])
        return (LearnedTree if "tree" in given else LearnedFeatures)(**parts)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"These are not the fields of learned features ({error!r}); give what to_dict gave.") from None
