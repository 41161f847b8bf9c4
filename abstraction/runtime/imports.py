"""A package's root can offer names without importing their modules until one is used (PEP 562)."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def on_first_use(package: str, *homes: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Returns `__getattr__` and `__dir__` for a root. The names in its `__all__` are sought in `homes`, in order."""
    root = sys.modules[package]

    def find(name: str) -> Any:
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        if name in root.__all__:
            for home in homes:
                if name in (names := vars(import_module(f"{package}.{home}"))):
                    setattr(root, name, names[name])
                    return names[name]
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*vars(root), *root.__all__})
