"""Lifted RDDL expressions to ground ones, with the non-fluents folded in.

Each lifted expression is first turned into a function from the objects that its variables stand for to a ground
expression. Names and types are checked then, once, however many objects there are.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import comb
from typing import Any

from abstraction import InputError
from domains.rddl.formulas.intervals import bounds
from domains.rddl.formulas.nodes import Builder, Constant, Expression, Node, is_fractional, kind_of
from domains.rddl.formulas.operators import FUNCTION_ARITY

Binding = dict[str, str]
"""The object that each variable stands for."""
Scope = dict[str, str]
"""The type of each variable."""
Template = Callable[[Binding], Expression]
Fluent = tuple[str, tuple[str, ...]]

_CHAINS = {"^": "and", "&": "and", "|": "or", "+": "+", "*": "*"}
_AGGREGATES = {"forall": "and", "exists": "or", "sum": "+", "avg": "+", "prod": "*", "min": "min", "max": "max"}
_DECISIVE = {"and": False, "or": True, "*": 0}
_UNSUPPORTED = {"pyfunc": "an external Python function", "randomvector": "a random vector"}


class Grounder:
    """Grounds the expressions of a lifted model. `leaves` holds the state and action fluents."""

    def __init__(self, model: Any, builder: Builder, leaves: dict[Fluent, Expression]) -> None:
        self._model, self._builder, self._make = model, builder, builder.make
        self._values = dict(leaves)
        self._cpfs: dict[str, Template] = {}
        self._open: set[Fluent] = set()
        self._looks_ahead = True
        for name, values in model.non_fluents.items():
            self._values.update(ground_values(model, name, values))

    def ground(self, expression: Any) -> Expression:
        """An expression without free variables, such as the reward."""
        return self._template(expression, {})({})

    def conditions(self, expressions: Sequence[Any]) -> list[Expression]:
        """Returns conditions on the present state and action. Ask for them before the cpfs and the reward."""
        self._looks_ahead = False
        found = [self.ground(expression) for expression in expressions]
        self._looks_ahead = True
        if any(isinstance(condition, Node) and condition.is_random for condition in found):
            raise InputError("a random condition cannot be modelled; keep the draw in a state fluent")
        return found

    def fluent(self, name: str, objects: tuple[str, ...]) -> Expression:
        """A ground fluent. One that a cpf defines is built once, so all who use it share its draws."""
        key = name, objects
        if (known := self._values.get(key)) is not None:
            return known
        if key in self._open:
            raise InputError(f"{name} depends on itself within one step")
        if name.endswith("'") and not self._looks_ahead:
            raise InputError(f"the next-state fluent {name} cannot be read; write {name[:-1]}")
        self._open.add(key)
        parameters, body = self._model.cpfs[name]
        if name not in self._cpfs:
            self._cpfs[name] = self._template(body, dict(parameters))
        self._values[key] = self._cpfs[name](dict(zip((variable for variable, _ in parameters), objects, strict=True)))
        self._open.remove(key)
        _check_type(self._model, name, self._values[key])
        return self._values[key]

    def _template(self, expression: Any, scope: Scope) -> Template:
        if isinstance(expression, str):
            return self._reference(expression, [], scope)
        op, args = expression[0], expression[1]
        match op:
            case "number" | "boolean":
                return lambda binding: args
            case "pvar_expr":
                return self._reference(args[0], args[1] or [], scope)
            case "randomvar":
                return self._random(args[0], args[1], scope)
            case "if":
                return self._choice(*[self._template(arg, scope) for arg in args])
            case "switch":
                return self._switch(args[0], args[1:], scope)
            case "func":
                op, args = args
                if FUNCTION_ARITY.get(op) != len(args):
                    raise InputError(f"there is no function {op} of {len(args)} arguments")
            case "argmax" | "argmin":
                return self._extreme(op, args, scope)
            case _ if op in _AGGREGATES:
                return self._aggregate(op, args, scope)
            case _ if op in _CHAINS:
                return self._chain(expression, scope)
            case _ if op not in ("-", "/", "~", "=>", "<=>", "==", "~=", "<", "<=", ">", ">="):
                raise InputError(f"{_UNSUPPORTED.get(op, f'the operator {op}')} cannot be modelled")
        templates = [self._template(arg, scope) for arg in args]
        if op == "=>":
            return self._choice(templates[0], lambda b: self._make("or", templates[1](b)), lambda b: True)
        return lambda binding: self._apply(op, *[template(binding) for template in templates])

    def _apply(self, op: str, *args: Expression) -> Expression:
        """Apply an RDDL operator, in terms of the fewer that ground expressions have."""
        make = self._make
        match op:
            case "-":
                return make("+", *args[:-1], make("*", -1, args[-1]))
            case "~":
                return make("not", *args)
            case "~=":
                return make("not", self._apply("==", *args))
            case "<=>":
                return make("==", *[make("not", arg) for arg in args])
            case ">" | ">=":
                return make(op.replace(">", "<"), *reversed(args))
            case "==" if not isinstance(args[0], Node):
                return args[0] == args[1] if type(args[0]) is type(args[1]) else make(op, *reversed(args))
        return make(op, *args)

    def _reference(self, name: str, terms: Sequence[Any], scope: Scope) -> Template:
        """A variable, an object, or a fluent with its arguments."""
        model = self._model
        if name in scope:
            return lambda binding: binding[name]
        if name not in model.variable_params:
            if terms or (literal := name.removeprefix("@")) not in model.object_to_type:
                minus = "; a hyphen is part of a name, so put spaces round a minus sign" if "-" in name else ""
                raise InputError(f"{name} is not declared{minus}")
            return lambda binding: literal
        wanted, given = model.variable_params[name], [self._type_of(term, scope) for term in terms]
        templates = [self._template(term, scope) for term in terms]
        if wanted != given:
            raise InputError(f"{name} takes ({', '.join(wanted)}), but is given ({', '.join(given)})")
        if all(isinstance(term, str) and term in scope for term in terms):
            return lambda binding: self.fluent(name, tuple([binding[term] for term in terms]))
        return lambda binding: self._select(name, [template(binding) for template in templates])

    def _type_of(self, term: Any, scope: Scope) -> str:
        if not isinstance(term, str) and term[0] != "pvar_expr":  # An argmax or a draw, over one variable.
            return str((term[1][1] if term[0] == "randomvar" else term[1])[0][1][1])
        name = term if isinstance(term, str) else term[1][0]
        model = self._model
        return str(scope.get(name) or model.variable_ranges.get(name) or model.object_to_type.get(name.lstrip("@")))

    def _select(self, name: str, args: list[Any]) -> Expression:
        """A fluent whose arguments may themselves be fluents."""
        for place, arg in enumerate(args):
            if isinstance(arg, Node):
                objects = self._model.type_to_objects[self._model.variable_params[name][place]]
                *others, result = [self._select(name, [*args[:place], one, *args[place + 1 :]]) for one in objects]
                for one, other in zip(objects, others, strict=False):
                    result = self._make("if", self._make("==", arg, one), other, result)
                return result
        return self.fluent(name, tuple(args))

    def _choice(self, condition: Template, yes: Template, no: Template) -> Template:
        def choose(binding: Binding) -> Expression:
            test = condition(binding)
            if isinstance(test, Node | str):
                return self._make("if", test, yes(binding), no(binding))
            return yes(binding) if test else no(binding)

        return choose

    def _switch(self, subject: Any, cases: Sequence[Any], scope: Scope) -> Template:
        selector = self._template(subject, scope)
        branches = [[self._template(part, scope) for part in body] for kind, body in cases if kind == "case"]
        defaults = [self._template(body, scope) for kind, body in cases if kind == "default"]
        named = [str(label({**scope})) for label, _ in branches]
        if twice := [f"case @{name}" for name in named if named.count(name) > 1] + ["default"] * (len(defaults) > 1):
            raise InputError(f"a switch has the {twice[0]} twice; keep one")
        kind = self._type_of(subject, scope) if subject[0] == "pvar_expr" else None
        values = self._model.type_to_objects.get(kind or self._model.object_to_type.get(min(named, default="")), [])
        if strangers := [name for name in named if name in self._model.object_to_type and name not in values]:
            raise InputError(f"a switch has the case @{strangers[0]}, which is of another type than its subject")
        if not defaults and (missing := set(values) - set(named)):
            raise InputError(f"a switch has no case for @{min(missing)}, and no default")
        otherwise = defaults[0] if defaults else branches.pop()[1]

        def switch(binding: Binding) -> Expression:
            value, result = selector(binding), otherwise(binding)
            for label, body in reversed(branches):
                result = self._make("if", self._apply("==", value, label(binding)), body(binding), result)
            return result

        return switch

    def _chain(self, expression: Any, scope: Scope) -> Template:
        """A run of one operator, such as a ^ b ^ c. Non-fluents come first, as they often settle it."""
        op, pending, operands = _CHAINS[expression[0]], [expression], []
        while pending:
            if _CHAINS.get((part := pending.pop())[0]) == op:
                pending += reversed(part[1])
            else:
                operands.append(part)
        operands.sort(key=lambda part: part[0] != "pvar_expr" or part[1][0] not in self._model.non_fluents)
        templates = [self._template(part, scope) for part in operands]
        decisive = _DECISIVE.get(op)

        def chain(binding: Binding) -> Expression:
            values = []
            for template in templates:
                if (value := template(binding)) == decisive:
                    return value
                values.append(value)
            return self._make(op, *values)

        return chain

    def _over(self, args: Sequence[Any], scope: Scope) -> tuple[list[Any], Callable[[Binding], Iterator[Expression]]]:
        """The objects that a quantifier's variables range over, and a function that gives its body for each."""
        variables = dict(typed for _, typed in args[:-1])
        if strangers := set(variables.values()) - self._model.type_to_objects.keys():
            raise InputError(f"the type {min(strangers)} is not declared")
        ranges = [self._model.type_to_objects[kind] for kind in variables.values()]
        body = self._template(args[-1], scope | variables)

        def each(binding: Binding) -> Iterator[Expression]:
            inner = dict(binding)
            for objects in product(*ranges):
                inner.update(zip(variables, objects, strict=True))
                yield body(inner)

        return ranges[0], each

    def _aggregate(self, name: str, args: Sequence[Any], scope: Scope) -> Template:
        op, (_, each) = _AGGREGATES[name], self._over(args, scope)
        if name == "avg":
            return lambda binding: self._make("/", self._make(op, *(values := list(each(binding)))), len(values))
        if op in ("+", "or"):
            return lambda binding: self._make(op, *filter(None, each(binding)))
        return lambda binding: self._make(op, *each(binding))

    def _extreme(self, name: str, args: Sequence[Any], scope: Scope) -> Template:
        """The first object at which the body is largest, or smallest."""
        objects, each = self._over(args, scope)
        if len(args) != 2:
            raise InputError(f"{name} takes one variable")

        def extreme(binding: Binding) -> Expression:
            values = list(each(binding))
            top, result = self._make(name.removeprefix("arg"), *values), objects[-1]
            for one, value in zip(objects[-2::-1], values[-2::-1], strict=True):
                result = self._make("if", self._make("==", value, top), one, result)
            return result  # type: ignore[no-any-return]

        return extreme

    def _random(self, name: str, args: Sequence[Any], scope: Scope) -> Template:
        make, scaled = self._make, name.startswith("Unnorm")
        if name in ("Discrete(p)", "UnnormDiscrete(p)") and len(args) == 2:
            objects, each = self._over([args[0], args[1][0]], scope)
            return lambda binding: self._draw(objects, list(each(binding)), scaled)
        if name in ("Discrete", "UnnormDiscrete"):
            cases = {label.removeprefix("@"): probability for _, (label, probability) in args[1:]}
            if len(cases) < len(args) - 1 or not cases.keys() <= set(self._model.type_to_objects.get(args[0][1], [])):
                raise InputError(f"the cases of a {name} are not distinct values of the type {args[0][1]}")
            probabilities = [self._template(probability, scope) for probability in cases.values()]
            return lambda binding: self._draw(
                list(cases), [probability(binding) for probability in probabilities], scaled
            )
        if name not in ("KronDelta", "DiracDelta", "Bernoulli", "Binomial"):
            raise InputError(
                f"the {name} distribution cannot be modelled, as it has infinitely many outcomes; "
                "use Bernoulli, Binomial or Discrete"
            )
        first, last = self._template(args[0], scope), self._template(args[-1], scope)

        def bernoulli(binding: Binding) -> Expression:
            probability = first(binding)
            return self._draw([True, False], [probability, self._apply("-", 1, probability)])

        def binomial(binding: Binding) -> Expression:
            trials, p = first(binding), last(binding)
            if isinstance(trials, Node | str) or trials not in range(1001):
                raise InputError("a Binomial can be modelled only with a fixed whole number of trials, up to 1,000")
            n, q = int(trials), self._apply("-", 1, p)
            terms = [make("*", float(comb(n, k)), make("pow", p, k), make("pow", q, n - k)) for k in range(n + 1)]
            return self._draw(range(n + 1), terms)

        return {"Bernoulli": bernoulli, "Binomial": binomial}.get(name, first)

    def _draw(self, values: Sequence[Constant], probabilities: list[Expression], scaled: bool = False) -> Expression:
        total = self._make("+", *probabilities) if scaled else 1
        return self._builder.draw(
            values, [self._make("/", one, total) for one in probabilities] if scaled else probabilities
        )


def _check_type(model: Any, name: str, value: Expression) -> None:
    """Refuse a value that a fluent could hold only once it was rounded or cast."""
    kind = model.variable_ranges[name]
    if kind not in ("bool", "int", "real"):
        fits = kind_of(value) == "object" and (isinstance(value, Node) or model.object_to_type[value] == kind)
    else:
        fits = kind_of(value) != "object" and (kind == "real" or not is_fractional(value))
    if fits and kind == "bool" and kind_of(value) != "bool":
        low, high = bounds(value, {})
        fits = low >= 0 and high <= 1
    if not fits:
        given = "may get a value" if isinstance(value, Node) else f"is given the value {value},"
        remedy = {"int": "; use floor, ceil or round", "bool": "; use a comparison"}.get(kind, "")
        raise InputError(f"{name} {given} which is not of the type {kind}{remedy * isinstance(value, Node)}")


def ground_values(model: Any, name: str, values: Any) -> Iterator[tuple[Fluent, Constant]]:
    """Each grounding of a fluent with its value, from the list or scalar that the lifted model keeps."""
    kinds = model.variable_params[name]
    for value in set(values if kinds else [values]) - {None}:
        _check_type(model, name, value)
    groundings = product(*[model.type_to_objects[kind] for kind in kinds])
    for objects, value in zip(groundings, values if kinds else [values], strict=True):
        yield (name, objects), value
