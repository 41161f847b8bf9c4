"""Stands in for pandas, and imports it on first use: that takes longer than all the work on a small model.

The modules that `import abstraction` loads take `pd` from `abstraction.runtime`, and leave annotations unevaluated.
"""

from typing import Any

from abstraction.runtime.work import uncounted


def __getattr__(name: str) -> Any:
    if name in ("__path__", "__wrapped__"):  # Python's own tools ask these of every module.
        raise AttributeError(name)
    with uncounted():
        import pandas

    globals()[name] = getattr(pandas, name)
    return globals()[name]
