"""RDDL as a factored model: a rule for each form that a cpf takes under some joint actions, and likewise for terms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from abstraction import FactoredMDP, InputError, Rule, Term
from domains.rddl.formulas.evaluation import Expectation, Formula, NextValues
from domains.rddl.formulas.nodes import Builder, Expression, Node, parts
from domains.rddl.instance import Feature, Instance, ground_instance, located
from domains.rddl.parsing import lifted_model
from domains.rddl.relations import fluents_of
from domains.rddl.sources import Source, files_of


def load(source: Source, instance: Source | None = None) -> FactoredMDP:
    """An RDDL instance as a factored model, whose enumerated states are those that its start state can reach.

    An action is a joint setting of the action fluents: `noop`, `reboot(c1)`, `a + b`, `speed=2`, or `~on` for a default
    of true. Enum values lose their `@`. A horizon of `pos-inf` is none. `KronDelta`, `DiracDelta`, `Bernoulli`,
    `Discrete`, `UnnormDiscrete` and `Binomial` with fixed trials may stand anywhere in a cpf or the reward, and
    probabilities that sum to within 2e-5 of 1 are scaled. Features that share a random intermediate fluent get one
    joint rule, which is slow if they are many.

    An integer state fluent gets its range from invariants, preconditions, termination, or its cpf (`min`, `max`, `mod`
    or a guard). Failing those, it stops at the furthest value that an episode can reach. That changes no episode, but
    does change the values of states that no episode meets with so many steps to go.

    Unlike pyRDDLGym, whose parser this uses, it enforces `state-action-constraints`, adds up repeated sections such as
    two `init-state`s, and reads the `non-fluents` block that the instance names.

    Args:
        source: A name in rddlrepository ("SysAdmin_MDP_ippc2011/1"), a file that holds the domain and the instance, an
            instance file with its domain file in the same folder, "domain.rddl,instance.rddl", or a domain file.
        instance: The instance file, if `source` is a domain file.

    Returns:
        The `FactoredMDP`, with a feature for each ground state fluent.
    """
    lifted, builder = lifted_model(files_of(source, instance)), Builder()
    ground = ground_instance(lifted, builder)
    with located("the instance"):
        compiler = _Compiler(ground, builder)
        compiler.check_start()
        rules, rewards, available = list(compiler.rules()), list(compiler.rewards()), list(compiler.available())
    return (_Capped if ground.capped else FactoredMDP)(
        features={feature.name: feature.values for feature in ground.features},
        actions=list(ground.actions),
        rules=rules,
        rewards=rewards,
        discount=lifted.discount,
        available=available,
        ends=[compiler.term(ground.over, list(ground.actions))] if ground.over else [],
        start={feature.name: feature.start for feature in ground.features},
        horizon=lifted.horizon,
        groups={feature.name: feature.group for feature in ground.features},
        reachable_only=True,
        fluents=fluents_of(lifted, ground.actions),
    )


class _Capped(FactoredMDP):
    """An instance with a counter that stops at the furthest value which an episode of its horizon can reach."""

    def replace(self, **changes: Any) -> Self:
        changed, start = super().replace(**changes), self.arguments["start"]
        is_longer = changed.horizon is None or changed.horizon > (self.horizon or 0)
        if is_longer or changed.arguments["start"] != {name: start.get(name) for name in changed.feature_names}:
            raise InputError(
                "An integer fluent of this instance is bounded only by its start and its horizon; "
                "change those in the instance file, or bound the fluent in the state-invariants."
            )
        return changed


class _Compiler:
    """Once the episode is over every action is legal, pays nothing and ends it."""

    def __init__(self, ground: Instance, builder: Builder) -> None:
        self._ground, self._builder, self._actions = ground, builder, ground.actions

    def check_start(self) -> None:
        on_states = [part for part in self._ground.constraints if not (isinstance(part, Node) and part.options)]
        for invariant in self._ground.invariants + on_states:
            holds = Expectation([invariant])
            if not holds(*[self._ground.features[parent].start for parent in holds.parents]):
                culprits = ", ".join(self._parents(holds)) or "the non-fluents"
                raise InputError(f"the start state breaks an invariant or constraint on {culprits}")

    def rules(self) -> Iterator[Rule]:
        for cluster in _correlated([(feature, feature.next) for feature in self._ground.features]):
            features = [feature for feature, _ in cluster]
            users: dict[tuple[tuple[str, Expression], ...], list[str]] = defaultdict(list)
            for steps, actions in self._forms([feature.next for feature in features]).items():
                for group in _correlated(list(zip(features, steps, strict=True))):  # An action may undo a correlation.
                    users[tuple((feature.name, step) for feature, step in group)] += actions
            by_name = {feature.name: feature for feature in features}
            usual = max(users, key=lambda form: len(users[form])) if len(features) == 1 else None
            for form, actions in users.items():
                written, next_steps = [by_name[name] for name, _ in form], [step for _, step in form]
                if form != usual or next_steps[0] is not written[0].now:
                    function = NextValues(next_steps, [type(feature.start) for feature in written])
                    names = tuple(feature.name for feature in written)
                    writes = names if len(names) > 1 else names[0]
                    yield Rule(writes, self._parents(function), function, None if form == usual else actions)

    def rewards(self) -> Iterator[Term]:
        make = self._builder.make
        weights: dict[Expression, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for outer, addend in _addends(self._ground.reward, self._builder):
            for (form,), actions in self._forms([addend]).items():
                for inner, term in _addends(form, self._builder):
                    for action in actions:
                        weights[term][action] += outer * inner
        for term, by_action in weights.items():
            users: dict[float, list[str]] = defaultdict(list)
            for action, weight in by_action.items():
                users[weight].append(action)
            for weight, actions in users.items():
                if weight:
                    yield self.term(make("if", self._ground.over, 0, make("*", weight, term)), actions)

    def available(self) -> Iterator[Term]:
        users: dict[Expression, dict[str, None]] = defaultdict(dict)
        for constraint in self._ground.constraints:
            for (form,), actions in self._forms([constraint]).items():
                for condition in parts(form, "and") if form is not True else ():
                    users[condition].update(dict.fromkeys(actions))
        for condition, names in users.items():
            yield self.term(self._builder.make("or", self._ground.over, condition), list(names))

    def term(self, expression: Expression, actions: list[str]) -> Term:
        function = Expectation([expression])
        return Term(self._parents(function), function, actions if len(actions) < len(self._actions) else None)

    def _parents(self, formula: Formula) -> list[str]:
        return [self._ground.features[parent].name for parent in formula.parents]

    def _forms(self, expressions: Sequence[Expression]) -> dict[tuple[Expression, ...], list[str]]:
        return self._builder.forms(expressions, self._actions)


def _addends(expression: Expression, builder: Builder, weight: float = 1.0) -> Iterator[tuple[float, Expression]]:
    """The expression as a weighted sum of the smallest terms that we can find."""
    for part in parts(expression, "+"):
        first, *others = parts(part, "*")
        dividend, *divisors = parts(part, "/")
        if divisors and isinstance(divisors[0], int | float) and divisors[0]:
            yield from _addends(dividend, builder, weight / divisors[0])
        elif isinstance(first, Node):
            yield weight, part
        elif others:
            yield from _addends(builder.make("*", *others), builder, weight * float(first))
        elif first:
            yield weight * float(first), 1


def _correlated(steps: list[tuple[Feature, Expression]]) -> list[list[tuple[Feature, Expression]]]:
    """The features with their next values, in groups that share no draw."""
    if len(steps) == 1:
        return [steps]
    first_user: dict[Node, int] = {}
    links = []
    for place, (_, step) in enumerate(steps):
        pending = [step]
        while pending:
            if isinstance(node := pending.pop(), Node) and node.is_random:
                pending += () if node in first_user else node.args
                links.append((place, first_user.setdefault(node, place)))
    users, firsts = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (users, firsts)), shape=(len(steps), len(steps)))
    groups = defaultdict(list)
    for label, pair in zip(connected_components(graph, directed=False)[1].tolist(), steps, strict=True):
        groups[label].append(pair)
    return sorted(groups.values(), key=lambda group: isinstance(group[0][1], Node) and group[0][1].is_random)
