"""SciPy fetches every part of NumPy as it is imported, even the slow ones that it never uses."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec


def defer_numpys_tools() -> None:
    """Let those parts load when something in them is first used. This affects the whole process."""
    import numpy

    for part in ("f2py", "testing"):
        if (name := f"numpy.{part}") not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, part, module)
