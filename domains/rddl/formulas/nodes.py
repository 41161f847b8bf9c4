"""Ground expressions, folded as they are built. Equal expressions are one object, so they are compared by identity.

An expression is a constant or a Node. Each draw is a node of its own, so two expressions are correlated exactly when
they share one. A joint action is a bit mask with one bit for each action fluent's value other than its default.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from abstraction import InputError
from domains.rddl.formulas.operators import BOOLEAN, KEEPS_WHOLE, OPERATORS, WHOLE, are_probabilities

Constant = bool | int | float | str
Kind = Literal["bool", "number", "object"]


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """An operator on arguments, or one of three leaves.

    "state" has its feature's number as `about`. "action" has its values, the default first. "draw" has the values
    that it may take, and their probabilities as arguments. The mask `options` says which action bits lie below, and
    two flags whether a feature or a draw does. It is `fractional` if it may be a number that is not whole.
    """

    op: str
    args: tuple["Expression", ...]
    kind: Kind
    about: Any = None
    reads_state: bool = False
    options: int = 0
    is_random: bool = False
    fractional: bool = False


Expression = Node | Constant


def bits(mask: int) -> Iterator[int]:
    """The positions of the ones in a mask, in order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def features_read(expressions: Iterable[Expression]) -> list[int]:
    """Returns the numbers of the features below the expressions, in order."""
    pending, seen = list(expressions), set[Node]()
    while pending:
        if isinstance(node := pending.pop(), Node) and node.reads_state and node not in seen:
            seen.add(node)
            pending += node.args
    return sorted(node.about for node in seen if node.op == "state")


def kind_of(expression: Expression) -> Kind:
    if isinstance(expression, Node):
        return expression.kind
    return "object" if isinstance(expression, str) else "bool" if isinstance(expression, bool) else "number"


def is_fractional(expression: Expression) -> bool:
    """Returns whether the expression may be a number that is not whole."""
    if isinstance(expression, Node):
        return expression.fractional
    return isinstance(expression, float) and not expression.is_integer()


def parts(expression: Expression, op: str) -> tuple[Expression, ...]:
    """The terms of a sum, or of a conjunction: the arguments if `op` is on top, and otherwise the whole."""
    return expression.args if isinstance(expression, Node) and expression.op == op else (expression,)


def value_under(action_fluent: Node, action: int) -> Constant:
    """The value that a joint action gives to one action fluent."""
    lowest = action_fluent.options & -action_fluent.options
    value: Constant = action_fluent.about[((action & action_fluent.options) // lowest).bit_length()]
    return value


class Builder:
    """Makes the expressions of one instance."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Node] = {}
        self._specialised: dict[tuple[Node, int], Expression] = {}
        self._n_draws = 0

    def make(self, op: str, *args: Expression) -> Expression:
        """The operator applied to the arguments, with whatever is constant worked out."""
        if op == "if":
            return self._choice(*args)
        objects = [kind_of(arg) == "object" for arg in args]
        if any(objects) and not (op == "==" and all(objects)):
            raise InputError(f"an object or enum value is used as a number or truth value, with {op!r}")
        if op in ("and", "or"):
            return self._junction(op, args)
        if op in ("+", "*"):
            return self._arithmetic(op, args)
        if not any(isinstance(arg, Node) for arg in args):
            with np.errstate(all="ignore"):
                folded: Constant = OPERATORS[op](*args).item()
            return folded
        first = args[0]
        if op == "not" and isinstance(first, Node) and first.op == "not" and kind_of(first.args[0]) == "bool":
            return first.args[0]
        return self._node(op, args, "bool" if op in BOOLEAN else "number")

    def draw(self, values: Sequence[Constant], probabilities: Sequence[Expression]) -> Expression:
        """A new random variable, independent of all others once its probabilities are given."""
        fixed = [probability for probability in probabilities if isinstance(probability, int | float)]
        if len(fixed) == len(probabilities) and not are_probabilities(np.array(fixed, dtype=float)):
            listed = ", ".join(f"{probability:g}" for probability in fixed)
            raise InputError(
                f"a draw has the probabilities {listed}; each must lie from 0 to 1, and they must sum to 1"
            )
        self._n_draws += 1
        return self._draw(values, probabilities, self._n_draws)

    def under(self, expression: Expression, action: int) -> Expression:
        """The expression with the action fluents set by a joint action."""
        if not isinstance(expression, Node) or not expression.options:
            return expression
        key = expression, action & expression.options
        if (known := self._specialised.get(key)) is None:
            if expression.op == "action":
                known = value_under(expression, action)
            elif expression.op == "draw":
                values, serial = expression.about
                known = self._draw(values, [self.under(arg, action) for arg in expression.args], serial)
            else:
                known = self.make(expression.op, *[self.under(arg, action) for arg in expression.args])
            self._specialised[key] = known
        return known

    def forms(
        self, expressions: Sequence[Expression], actions: Mapping[str, int]
    ) -> dict[tuple[Expression, ...], list[str]]:
        """Returns each form that the expressions take once the action fluents are set, with its actions."""
        options = 0
        for expression in expressions:
            options |= expression.options if isinstance(expression, Node) else 0
        alike: dict[int, list[str]] = defaultdict(list)
        for name, mask in actions.items():
            alike[mask & options].append(name)
        forms: dict[tuple[Expression, ...], list[str]] = defaultdict(list)
        for mask, names in alike.items():
            forms[tuple(self.under(expression, mask) for expression in expressions)] += names
        return forms

    def _draw(self, values: Sequence[Constant], probabilities: Sequence[Expression], serial: int) -> Expression:
        if any(kind_of(probability) == "object" for probability in probabilities):
            raise InputError("an object or enum value is used as a probability")
        possible = [
            (value, probability) for value, probability in zip(values, probabilities, strict=True) if probability != 0
        ]
        if len(possible) == 1 and possible[0][1] == 1:
            return possible[0][0]
        values, probabilities = zip(*possible or [(values[0], 0)], strict=True)
        node = self._node("draw", probabilities, kind_of(values[0]), (values, serial))
        node.is_random = True
        return node

    def _choice(self, condition: Expression, yes: Expression, no: Expression) -> Expression:
        kinds = {kind_of(yes), kind_of(no)}
        if kind_of(condition) == "object" or ("object" in kinds and len(kinds) > 1):
            raise InputError("an object or enum value is used as a number or truth value, with 'if'")
        if not isinstance(condition, Node):
            return yes if condition else no
        if yes == no:
            return yes
        if kinds == {"bool"} and not isinstance(yes, Node):
            return self.make("or", condition, no) if yes else self.make("and", self.make("not", condition), no)
        if kinds == {"bool"} and not isinstance(no, Node):
            return self.make("or", self.make("not", condition), yes) if no else self.make("and", condition, yes)
        return self._node("if", (condition, yes, no), kinds.pop() if len(kinds) == 1 else "number")

    def _junction(self, op: str, args: Iterable[Expression]) -> Expression:
        decisive = op == "or"
        nodes: dict[Expression, None] = {}
        for arg in args:
            if not isinstance(arg, Node):
                if bool(arg) == decisive:
                    return decisive
            elif arg.kind == "bool":
                nodes.update(dict.fromkeys(parts(arg, op)))
            else:
                nodes[self.make("not", self.make("==", arg, 0))] = None
        if len(nodes) <= 1:
            return next(iter(nodes), not decisive)
        return self._node(op, tuple(nodes), "bool")

    def _arithmetic(self, op: str, args: Iterable[Expression]) -> Expression:
        """A flat sum or product, with its one constant first."""
        neutral = constant = 0.0 if op == "+" else 1.0
        nodes = []
        for arg in args:
            for part in parts(arg, op):
                if isinstance(part, Node):
                    nodes.append(part)
                else:
                    constant = constant + float(part) if op == "+" else constant * float(part)
        if not nodes or (op == "*" and constant == 0):
            return constant
        if constant == neutral and len(nodes) == 1:
            return nodes[0]
        return self._node(op, tuple(nodes) if constant == neutral else (constant, *nodes), "number")

    def _node(self, op: str, args: tuple[Expression, ...], kind: Kind, about: Any = None) -> Node:
        key = op, args, kind, about
        if (node := self._made.get(key)) is None:
            node = self._made[key] = Node(op, args, kind, about)
            if kind == "number" and op not in WHOLE:
                node.fractional = op not in KEEPS_WHOLE or any(map(is_fractional, args[op == "if" :]))
            for arg in args:
                if isinstance(arg, Node):
                    node.reads_state |= arg.reads_state
                    node.options |= arg.options
                    node.is_random |= arg.is_random
        return node
