"""A ground RDDL instance: its features, action fluents and expressions, checked to be something that we can model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from abstraction import InputError, SizeLimitError
from domains.rddl.actions import JOINT_ACTIONS
from domains.rddl.formulas.nodes import Builder, Constant, Expression, Kind, Node, kind_of, parts
from domains.rddl.grounding import Fluent, Grounder, ground_values
from domains.rddl.integers import narrowed, state_ranges, whole_numbers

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
    """`constraints` are the conditions that mention an action fluent, and `invariants` the others."""

    features: list[Feature]
    action_fluents: dict[str, Node]
    reward: Expression
    terminal: Expression
    constraints: list[Node]
    invariants: list[Expression]


def ground_instance(model: Any, builder: Builder) -> Instance:
    """Ground a lifted model."""
    _refuse_unsupported(model)
    starts = _groundings(model, model.state_fluents)
    states = {
        fluent: Node("state", (), _kind(model, fluent), number, features=1 << number)
        for number, fluent in enumerate(starts)
    }
    actions = _action_fluents(model, builder, states)
    grounder = Grounder(model, builder, {**states, **actions})
    steps = {}
    for (name, objects), node in states.items():
        with located(f"the cpf of {name}'"):
            steps[node] = grounder.fluent(name + "'", objects)
            if (kind_of(steps[node]) == "object") != (node.kind == "object"):
                raise InputError(f"its value is not of the type {model.variable_ranges[name]}")
    with located("the reward"):
        reward = builder.make("+", grounder.ground(model.reward))
    with located("the termination block"):
        terminal = builder.make("or", *map(grounder.ground, model.terminations))
    conditions = _conditions(model, grounder, builder)
    if isinstance(terminal, Node) and (terminal.draws or terminal.options):
        raise InputError("A termination condition that reads actions or draws cannot be modelled; use a state fluent.")
    constraints = [part for part in conditions if isinstance(part, Node) and part.options]
    invariants = [part for part in conditions if not (isinstance(part, Node) and part.options)]

    integers = {node: float(starts[fluent]) for fluent, node in states.items() if node.kind == "number"}
    for node in integers:  # A step from a terminal state is never taken, so it must not widen the range.
        steps[node] = builder.make("if", terminal, node, steps[node])
    ranges = state_ranges(integers, steps, invariants)
    features = []
    for fluent, node in states.items():
        name = _name(fluent)
        with located("the state fluents"):
            values = whole_numbers(name, ranges[node], "state-invariants") if node in ranges else _values(model, fluent)
        features.append(Feature(name, fluent[0], values, starts[fluent], node, steps[node]))
    choices = {_name(fluent): node for fluent, node in actions.items() if isinstance(node, Node)}
    return Instance(features, choices, reward, terminal, constraints, invariants)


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


def _conditions(model: Any, grounder: Grounder, builder: Builder) -> tuple[Expression, ...]:
    """All that must hold. Domains from before 2014 have preconditions and invariants in one section."""
    with located("the preconditions, constraints or invariants"):
        stated = [*model.preconditions, *model.ast.domain.constraints, *model.invariants]
        whole = builder.make("and", *map(grounder.ground, stated))
        if isinstance(whole, Node) and whole.draws:
            raise InputError("a random condition cannot be modelled")
    return parts(whole, "and")


def _action_fluents(model: Any, builder: Builder, states: dict[Fluent, Node]) -> dict[Fluent, Expression]:
    """A leaf for each ground action fluent, or its default where it can take no other value."""
    defaults = _groundings(model, model.action_fluents)
    # Integer ranges are read from the conditions, which are first grounded with stand-ins for the action fluents.
    stand_ins = {fluent: Node("state", (), _kind(model, fluent)) for fluent in defaults}
    ranges = {node: (-np.inf, np.inf) for node in stand_ins.values() if node.kind == "number"}
    if ranges:
        ranges |= {node: (-np.inf, np.inf) for node in states.values() if node.kind == "number"}
        ranges = narrowed(ranges, _conditions(model, Grounder(model, builder, {**states, **stand_ins}), builder))
    leaves: dict[Fluent, Expression] = {}
    n_options = 0
    for fluent, default in defaults.items():
        values = _values(model, fluent)
        if stand_ins[fluent] in ranges:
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
            if found[fluent] != value:
                raise InputError(f"{_name(fluent)} is given the value {value}; give a value of the type {kind}.")
    return found


def _kind(model: Any, fluent: Fluent) -> Kind:
    return _KINDS.get(model.variable_ranges[fluent[0]], "object")


def _values(model: Any, fluent: Fluent) -> Sequence[Constant]:
    return list(model.type_to_objects.get(model.variable_ranges[fluent[0]], [False, True]))


def _name(fluent: Fluent) -> str:
    name, objects = fluent
    return f"{name}({','.join(objects)})" if objects else name
