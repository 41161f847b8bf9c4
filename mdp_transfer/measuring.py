"""Measure schemes on one model: how small each makes it, what that costs, and what its policy really loses."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

from abstraction import (
    FIVE_CLASSES,
    BaseAbstraction,
    ConvergenceError,
    InputError,
    Model,
    Scheme,
    SizeLimitError,
    Solution,
    abstract,
    counting,
    precise,
    solve,
    true_loss,
)
from abstraction.core import Row, checked_model
from abstraction.runtime import report
from abstraction.schemes import named_schemes
from abstraction.speedup import measure_ground
from abstraction.tabular import listed, without_repeated_actions

if TYPE_CHECKING:  # Only logs and models past a limit need these, so they are imported there.
    import gata
    from abstraction.learning import Estimate

INTERVAL = ("start_loss_low", "start_loss_high")
"""The columns that only an estimate's rows have."""

_Solver = Callable[[Model], Solution]
_OF_THE_ESTIMATE = (
    "The losses and bounds hold for the estimate only. Its counts allow a loss from the start between `low` and `high` "
    "(95%)."
)
_LARGEST_PLAN = 4096  # In states. Where there is no table, a row should not take longer than one.
_REPAIR_WORK = 100_000  # A round of repair costs about actions × features × stages, and doubles the plan.
_UPPER_BOUND = (
    "`states` is an upper bound on the blocks, the size of the projection onto features that "
    "suffice, and `loss_bound` certifies the best policy found on them."
)
_PROJECTED = "This is the projection that repair finds for the loss or size that you asked for."


def measure_schemes(mdp: Model, schemes: Mapping[str, Scheme] | None, requests: list[Row]) -> list[Row]:
    """The ground row, then a row for each scheme; an approximate one gets a row for each of `requests`."""
    checked_model(mdp)
    if schemes is None:
        schemes = named_schemes(
            [*["structure"] * (mdp.declares_structure or mdp.n_steps > 0), *FIVE_CLASSES, "homomorphism"]
        )
    jobs = [
        (name, scheme, request)
        for name, scheme in schemes.items()
        for request in (requests if scheme.approximate and requests != [{"epsilon": 0}] else [{}])
    ]
    comparison = _EstimateComparison(cast("Estimate", mdp)) if mdp.n_steps else _Comparison(mdp)
    report("Solving the ground model")
    ground = measure_ground(mdp) | {"scheme": "ground", "epsilon": 0.0}
    if "seconds" in ground:
        ground.update(build_seconds=0.0, plan_seconds=ground.pop("seconds"))
    rows = [ground]
    for done, (name, scheme, request) in enumerate(jobs):
        report(f"Comparing {name}", done, len(jobs))
        rows.append({"scheme": name, "epsilon": 0.0, "status": "ok"})
        try:
            comparison.measure(rows[-1], scheme, request)
        except (SizeLimitError, ConvergenceError) as error:
            rows[-1]["status"] = str(error)
            if isinstance(error, SizeLimitError):
                comparison.bound(rows[-1], scheme, request)
    comparison.finish(rows)
    loss = "start_loss" if any(request.get("from_start") for request in requests) else "loss"
    for row in rows:
        row["frontier"] = loss in row and not any(_beats(other, row, loss) for other in rows if loss in other)
    return rows


class _Comparison:
    """Measures rows on one model, sharing its table and its solution. Each fills its row as far as it gets."""

    def __init__(self, model: Model) -> None:
        self.model = model
        affordable = _REPAIR_WORK // (model.n_actions * (len(model.feature_names) or 1) * (model.horizon or 1))
        self._largest_plan = min(max(affordable, 1), _LARGEST_PLAN)
        self._refusal: SizeLimitError | None = None
        self._distinct: dict[Model, Model] = {}
        self._solved: dict[tuple[Model, _Solver], tuple[Solution, float]] = {}
        self._plans: dict[object, Row] = {}

    @cached_property
    def _sufficient(self) -> "gata.SufficientFeatures":
        import gata

        return gata.SufficientFeatures(self.model, self._largest_plan)

    def ground_for(self, scheme: Scheme) -> Model:
        """What a scheme runs on: as a rule the table, without repeated actions or features that affect nothing."""
        if self._refusal and scheme.needs_sources:
            raise self._refusal
        try:
            ground = scheme.works_on(self.model)
        except SizeLimitError as error:
            self._refusal = error  # Finding out may have taken seconds, so it is done once.
            raise
        if ground.declares_structure or not (self.model.declares_structure and scheme.respects_bisimulation):
            return ground
        if ground not in self._distinct:
            self._distinct[ground] = without_repeated_actions(listed(ground))
        return self._distinct[ground]

    def solved(self, table: Model, solver: _Solver = precise) -> tuple[Solution, float]:
        """A table's solution, and the seconds that it took."""
        if (table, solver) not in self._solved:
            with counting() as work:
                best = solver(table)
            self._solved[table, solver] = best, work.seconds
        return self._solved[table, solver]

    def needed_features(self, scheme: Scheme, phi: BaseAbstraction) -> tuple[str, ...]:
        """Where dead features were merged, the table holds one member of each block, which cannot show what the other
        members need. The structure is then all that is known to suffice."""
        if phi.ground is not self.model and scheme.reduction(self.model).features is None:
            return self.model.structure()
        return phi.needed_features()

    def measure(self, row: Row, scheme: Scheme, request: Row) -> None:
        row["epsilon"] = request.get("epsilon", math.nan) if request.keys() - {"from_start"} else 0.0
        ground = self.ground_for(scheme)
        best, solve_seconds = self.solved(ground) if scheme.needs_solution else (None, 0.0)
        with counting() as build:
            phi = abstract(ground, scheme, solution=best, **request)
            row.update(states=phi.n_states, epsilon=float(phi.epsilon), status=phi.status)
            small = phi.mdp
        row.update(build_seconds=build.seconds + solve_seconds, features=self.needed_features(scheme, phi))
        row["epsilon_bound"] = math.nan if phi.epsilon_bound is None else phi.epsilon_bound
        on_table = scheme.respects_bisimulation and not ground.declares_structure
        if on_table and phi.n_states == ground.n_states:
            whole, seconds = self.solved(ground, solve)  # Nothing was merged, so all such rows share one plan.
            row.update(policy=whole, plan_seconds=seconds, loss=0.0, start_loss=0.0, loss_bound=whole.error_bound)
            return
        is_plain = on_table and phi.weights is None and phi.action_map is None
        key = (ground, phi.labels.tobytes()) if is_plain else object()  # Classes often find the same blocks.
        if key in self._plans:
            row.update(self._plans[key])
            return
        try:
            with counting() as plan:
                solution = solve(small)
        except SizeLimitError:
            raise
        except InputError as error:  # At discount 1, averaging can make a loop that pays for ever.
            row["status"] = f"The abstract MDP has no solution. {error}"
            return
        row["policy"] = lifted = phi.lift(solution)
        row.update(plan_seconds=plan.seconds, loss_bound=lifted.loss_bound)
        shared = None if ground.declares_structure else self.solved(ground)[0]
        row["loss"], row["start_loss"] = true_loss(ground, lifted, shared)
        self._plans[key] = {name: row[name] for name in ("policy", "plan_seconds", "loss_bound", "loss", "start_loss")}

    def finish(self, rows: list[Row]) -> None:
        for row in rows:
            row.pop("policy", None)

    def bound(self, row: Row, scheme: Scheme, request: Row) -> None:
        """Fill the row of a scheme that is past a limit with the features that suffice, and their projection."""
        if "states" in row or not (self.model.declares_structure and scheme.respects_bisimulation):
            return
        if request.keys() & {"max_loss", "max_states"} and self.repaired(row, scheme, request):
            return
        import gata

        with counting() as build:
            features, plan = self._sufficient.under(scheme), self._sufficient.plan
        values = self.model.feature_values or {}
        size = math.prod(len(values[name]) for name in features)
        row.update(
            states=size, features=features, build_seconds=build.seconds, status=f"{_UPPER_BOUND} {row['status']}"
        )
        if size <= _LARGEST_PLAN:
            with suppress(InputError, ConvergenceError), counting() as work:
                row["loss_bound"] = gata.LearnedFeatures(scheme.name, features).solve(self.model, False).loss_bound
            row["plan_seconds"] = work.seconds
        elif plan and set(plan.features) <= set(features):  # Its policy is constant on these blocks too.
            row["loss_bound"] = plan.loss_bound

    def repaired(self, row: Row, scheme: Scheme, request: Row) -> bool:
        """Fill the row with the projection that repair finds for a wanted loss or size, and say if there is one."""
        import gata

        goal: Row = request | {"max_states": min(request.get("max_states", math.inf), self._largest_plan)}
        try:
            with counting() as work:
                plan = gata.LearnedFeatures(scheme.name, ()).solve(self.model, **goal)
        except SizeLimitError:
            return "max_states" in request  # A larger projection is no answer to that.
        if "max_loss" in request and plan.status != "ok":
            return False
        row.update(states=plan.n_states, features=plan.features, loss_bound=plan.loss_bound, plan_seconds=work.seconds)
        row["status"] = f"{_PROJECTED} {row['status']}"
        return True


class _EstimateComparison(_Comparison):
    """The schemes run on the pooled counts of the features that passed the tests, and each loss gets an interval."""

    def __init__(self, log: "Estimate") -> None:
        self.counts = cast("Estimate", log.without_exogenous().mdp).pooled().estimate
        super().__init__(self.counts.mdp)

    def finish(self, rows: list[Row]) -> None:
        from abstraction.learning import intervals

        rows[0]["policy"] = self.solved(self.model)[0] if "loss" in rows[0] else None
        measured = [row for row in rows if row.get("policy")]
        policies = [row["policy"].on(self.model) for row in measured]
        for row, found in zip(measured, intervals(self.counts, policies), strict=True):
            row.update(zip(INTERVAL, found.start_loss, strict=True))
            row["status"] = _OF_THE_ESTIMATE if row["status"] == "ok" else row["status"]
        super().finish(rows)


def _beats(one: Row, other: Row, loss: str) -> bool:
    same_loss = math.isclose(one[loss], other[loss], rel_tol=1e-6)
    if same_loss:
        return bool(one["states"] < other["states"])
    return bool(one[loss] < other[loss] and one["states"] <= other["states"])
