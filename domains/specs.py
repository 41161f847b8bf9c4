"""The strings that name a model: NAME, or NAME:key=value,key=value."""

import ast
import re
from typing import Any

import numpy as np

from abstraction import InputError

_WORDS = {"true": True, "false": False, "none": None}
_BEFORE_OPTION = re.compile(r"[,:]\s*(?=[A-Za-z_][\w-]*\s*=)")


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the options of a spec. A comma or a colon stands before each option."""
    name, *pieces = _BEFORE_OPTION.split(spec.strip().rstrip(",:"))
    options: dict[str, Any] = {}
    for piece in pieces:
        key, _, text = piece.partition("=")
        key = key.strip().replace("-", "_")
        if key in options:
            raise InputError(f"{spec!r} gives {key} twice; give it once.")
        options[key] = parse_value(text)
    return name.strip(), options


def parse_value(text: str) -> Any:
    """A number, true, false, none, or a Python literal such as a list; anything else stays text."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return text


def is_drawn(value: Any) -> bool:
    """Whether a parameter is a range or a list of choices, from which a family draws."""
    return isinstance(value, str) and (".." in value or "|" in value)


def draw_value(name: str, value: Any, rng: np.random.Generator) -> Any:
    """A uniform draw from "a|b|c" or "low..high", both ends included. Any other value is fixed."""
    if not is_drawn(value):
        return value
    if "|" in value:
        choices = value.split("|")
        return draw_value(name, parse_value(choices[rng.integers(len(choices))]), rng)
    low, high = (parse_value(end) for end in value.split("..", 1))
    if not (isinstance(low, int | float) and isinstance(high, int | float) and -(2**63) < low <= high < 2**63 - 1):
        raise InputError(f"{name}={value} is not a range; give two numbers with the smaller first, as in {name}=2..6.")
    whole = isinstance(low, int) and isinstance(high, int)
    return int(rng.integers(int(low), int(high) + 1)) if whole else float(rng.uniform(low, high))
