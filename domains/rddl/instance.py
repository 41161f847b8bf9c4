"""A ground RDDL instance: its features, action fluents and expressions, checked to be something that we can model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeGuard

from abstraction import InputError, SizeLimitError
from domains.rddl.actions import JOINT_ACTIONS, joint_actions
from domains.rddl.formulas.intervals import bounds
from domains.rddl.formulas.nodes import Builder, Constant, Expression, Kind, Node, features_read, parts
from domains.rddl.grounding import Fluent, Grounder, ground_values
from domains.rddl.integers import EVERYTHING, Counters, finite_ends, is_bounded, narrowed, whole_numbers

_KINDS: dict[str, Kind] = {"bool": "bool", "int": "number"}


class Feature(NamedTuple):
    """A ground state fluent: `now` stands for its value in expressions, and `next` gives its next one."""

    name: str
    group: str
    values: Sequence[Constant]
    start: Constant
    now: Node
    next: Expression


class Instance(NamedTuple):
    """`constraints` say which `actions` are legal. The episode is `over` in a state that is terminal or breaks one of
    the `invariants`. The `capped` features are counters that only the horizon bounds.
    """

    features: list[Feature]
    actions: dict[str, int]
    reward: Expression
    over: Expression
    constraints: list[Expression]
    invariants: list[Expression]
    capped: list[str]


def ground_instance(model: Any, builder: Builder) -> Instance:
    """Returns the ground instance of a lifted model."""
    _refuse_unsupported(model)
    with located("the instance"):
        starts = _groundings(model, model.state_fluents)
        defaults = _groundings(model, model.action_fluents)
    states = {
        fluent: Node("state", (), _kind(model, fluent), number, reads_state=True)
        for number, fluent in enumerate(starts)
    }
    choices = _action_fluents(model, builder, states, defaults)
    grounder = _grounder(model, builder, {**states, **choices})
    constraints, invariants = _conditions(model, grounder, builder)
    with located("the termination block"):
        terminal = _on_states(builder.make("or", *grounder.conditions(model.terminations)))
    steps = {}
    for (name, objects), node in states.items():
        with located(f"the cpf of {name}'"):
            steps[node] = grounder.fluent(name + "'", objects)
    with located("the reward"):
        reward = builder.make("+", grounder.ground(model.reward))
    with located("the instance"):
        fluents = {_name(fluent): node for fluent, node in choices.items() if isinstance(node, Node)}
        actions = joint_actions(fluents, [c for c in constraints if _reads_actions(c)], model.max_allowed_actions)

    def over_unless(conditions: Iterable[Expression]) -> Expression:
        return builder.make("or", terminal, builder.make("not", builder.make("and", *conditions)))

    integers = {node: (float(starts[fluent]),) * 2 for fluent, node in states.items() if node.kind == "number"}
    readers = defaultdict(list)
    for constraint in constraints if integers else ():
        for number in features_read([constraint]):
            readers[number].append(constraint)
    forms = {node: _legal_steps(node, steps[node], readers[node.about], actions, builder) for node in integers}
    counters = Counters(integers, forms, over_unless(invariants))
    ranges, stated = counters.ever(), narrowed(dict.fromkeys(integers, EVERYTHING), invariants)
    endless = [node for node in integers if not is_bounded(ranges[node])]
    for node in endless:  # One value past a stated bound can stand for all, since the episode is over there.
        ranges[node] = finite_ends(ranges[node], (stated[node][0] - 1, stated[node][1] + 1))
    capped = [node for node in endless if not is_bounded(ranges[node])]
    in_time = counters.within(model.horizon) if capped else {}
    ranges |= {node: finite_ends(ranges[node], in_time[node]) for node in capped}
    for node in endless:
        steps[node] = builder.make("min", builder.make("max", steps[node], ranges[node][0]), ranges[node][1])

    # An invariant that cannot fail would only make every reward read its fluents.
    over = over_unless(invariant for invariant in invariants if not bounds(invariant, dict(ranges))[0])
    features = []
    for fluent, node in states.items():
        name, step = _name(fluent), steps[node]
        with located("the state fluents"):
            values = whole_numbers(name, ranges[node], "state-invariants") if node in ranges else _values(model, fluent)
        if node in ranges or _has_varying_draw(step):  # The cpf need not be valid once the episode is over.
            step = builder.make("if", over, node, step)
        features.append(Feature(name, fluent[0], values, starts[fluent], node, step))
    return Instance(features, actions, reward, over, constraints, invariants, [features[n.about].name for n in capped])


@contextmanager
def located(place: str) -> Iterator[None]:
    """Make a whole message of a complaint about some part of the instance."""
    try:
        yield
    except SizeLimitError:
        raise
    except InputError as error:
        raise InputError(f"In {place}, {error}.") from None
    except RecursionError:
        raise InputError(f"In {place}, expressions are nested too deeply; use sum_ or switch.") from None


def _refuse_unsupported(model: Any) -> None:
    if model.observ_fluents:
        raise InputError(
            f"The observ-fluent {min(model.observ_fluents)} makes this a partially observed problem, "
            "which cannot be modelled; use the MDP version of the domain."
        )
    for name in [*model.state_fluents, *model.action_fluents]:
        kind, role = model.variable_ranges[name], model.variable_types[name]
        if kind == "real":
            raise InputError(f"The real-valued {role} {name} cannot be modelled; make it a bool, enum or bounded int.")
        if kind not in _KINDS and kind not in model.type_to_objects:
            raise InputError(f"The {role} {name} has the type {kind}, which is not declared; add it to the types.")
    if not model.state_fluents:
        raise InputError("The domain has no state-fluent; declare at least one.")


def _grounder(model: Any, builder: Builder, leaves: dict[Fluent, Expression]) -> Grounder:
    with located("the non-fluents"):
        return Grounder(model, builder, leaves)


def _conditions(model: Any, grounder: Grounder, builder: Builder) -> tuple[list[Expression], list[Expression]]:
    """The conditions on actions, and those on states. Domains from before 2014 have both in one section."""

    def conjuncts(stated: Sequence[Any]) -> list[Expression]:
        return [part for part in parts(builder.make("and", *grounder.conditions(stated)), "and") if part is not True]

    with located("the preconditions or constraints"):
        constraints, mixed = conjuncts(model.preconditions), conjuncts(model.ast.domain.constraints)
    with located("the state-invariants"):
        invariants = [_on_states(part) for part in conjuncts(model.invariants)]
    for part in mixed:
        (constraints if _reads_actions(part) else invariants).append(part)
    return constraints, invariants


def _reads_actions(expression: Expression) -> TypeGuard[Node]:
    return isinstance(expression, Node) and bool(expression.options)


def _on_states(condition: Expression) -> Expression:
    if _reads_actions(condition):
        raise InputError("a condition reads an action fluent; use a state fluent, or the action-preconditions")
    return condition


def _has_varying_draw(step: Expression) -> bool:
    return isinstance(step, Node) and step.is_random and step.reads_state


def _legal_steps(
    node: Node, step: Expression, constraints: Sequence[Expression], actions: dict[str, int], builder: Builder
) -> list[Expression]:
    """The forms of an integer's next value, each guarded by what its actions' constraints ask of that integer."""
    guard = builder.make("and", *constraints)
    return (
        [step]
        if guard is True
        else [form for (form,) in builder.forms([builder.make("if", guard, step, node)], actions)]
    )


def _action_fluents(
    model: Any, builder: Builder, states: dict[Fluent, Node], defaults: dict[Fluent, Constant]
) -> dict[Fluent, Expression]:
    """A leaf for each ground action fluent, or its default where it can take no other value."""
    # Integer ranges are read from the conditions, which are first grounded with stand-ins for the action fluents.
    stand_ins = {fluent: Node("state", (), _kind(model, fluent), options=1) for fluent in defaults}
    ranges = {node: EVERYTHING for node in stand_ins.values() if node.kind == "number"}
    if ranges:
        constraints, invariants = _conditions(model, _grounder(model, builder, {**states, **stand_ins}), builder)
        ranges = narrowed(ranges, invariants + constraints)
    leaves: dict[Fluent, Expression] = {}
    n_options = 0
    for fluent, default in defaults.items():
        values = _values(model, fluent)
        if stand_ins[fluent].kind == "number":
            with located("the action fluents"):
                values = whole_numbers(_name(fluent), ranges[stand_ins[fluent]], "action-preconditions")
            JOINT_ACTIONS.enforce(len(values), "This RDDL instance")
        others = [value for value in values if value != default]
        options = (2 ** len(others) - 1) << n_options
        leaves[fluent] = (
            Node("action", (), _kind(model, fluent), (default, *others), options=options) if others else default
        )
        n_options += len(others)
    return leaves


def _groundings(model: Any, fluents: dict[str, Any]) -> dict[Fluent, Constant]:
    """The start or default value of each grounding, in the type of its fluent."""
    found = {}
    for name, values in fluents.items():
        kind = model.variable_ranges[name]
        for fluent, value in ground_values(model, name, values):
            found[fluent] = {"bool": bool, "int": int}.get(kind, str)(value)
    return found


def _kind(model: Any, fluent: Fluent) -> Kind:
    return _KINDS.get(model.variable_ranges[fluent[0]], "object")


def _values(model: Any, fluent: Fluent) -> Sequence[Constant]:
    return list(model.type_to_objects.get(model.variable_ranges[fluent[0]], [False, True]))


def _name(fluent: Fluent) -> str:
    name, objects = fluent
    return f"{name}({','.join(objects)})" if objects else name
