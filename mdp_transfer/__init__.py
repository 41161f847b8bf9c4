"""Compare abstractions, run the whole transfer pipeline, test theory claims, and keep the results."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mdp_transfer.comparison import compare
    from mdp_transfer.files import export, load, save
    from mdp_transfer.pipeline import Transfer, register_method, transfer
    from mdp_transfer.speedups import speedup
    from mdp_transfer.studies import Study
    from mdp_transfer.theory import verify

__all__ = ["Study", "Transfer", "compare", "export", "load", "register_method", "save", "speedup", "transfer", "verify"]

_HOMES = {
    "Study": "studies",
    "compare": "comparison",
    "export": "files",
    "load": "files",
    "save": "files",
    "verify": "theory",
    "speedup": "speedups",
    "register_method": "pipeline",
    "Transfer": "pipeline",
    "transfer": "pipeline",
}

for _package in ("abstraction", "domains", "gata", "softhom"):
    _file = getattr(find_spec(_package), "origin", None)
    if _file and Path(_file).resolve().parent != Path(__file__).resolve().parents[1] / _package:
        raise ImportError(f"{_file} hides the package {_package!r} of mdp-transfer; give yours another name.")


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command's help needs none of the numerical libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mdp_transfer' has no attribute {name!r}")
    return getattr(import_module(f"mdp_transfer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
