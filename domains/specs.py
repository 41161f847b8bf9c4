"""The strings that name a model: NAME, or NAME:key=value,key=value."""

import ast
import re
from typing import Any

from abstraction.runtime.errors import InputError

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
