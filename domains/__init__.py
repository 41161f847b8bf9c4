"""Built-in worlds, families of them, and readers for the models that users already have."""

from importlib import import_module
from types import ModuleType

import abstraction

if not hasattr(abstraction, "MDPTransferError"):
    raise ImportError(f"{abstraction.__file__} hides the package 'abstraction' of mdp-transfer; give it another name.")

from abstraction.tabular import DEFAULT_DISCOUNT
from domains import worlds
from domains.catalogue import list_worlds
from domains.environments import abstract_observations, as_env
from domains.families import NamedFamily, family
from domains.functions import users_function, users_object
from domains.loading import TABLE_SUFFIXES, is_table, load
from domains.readers.arrays import Arrays, from_arrays, to_arrays
from domains.readers.gym import from_gymnasium
from domains.readers.simulator import from_simulator, state_of
from domains.readers.successors import from_successors
from domains.readers.tables import read_log, read_table

__all__ = [
    "DEFAULT_DISCOUNT",
    "TABLE_SUFFIXES",
    "Arrays",
    "NamedFamily",
    "abstract_observations",
    "as_env",
    "family",
    "from_arrays",
    "from_gymnasium",
    "from_simulator",
    "from_successors",
    "is_table",
    "list_worlds",
    "load",
    "read_log",
    "read_table",
    "state_of",
    "to_arrays",
    "users_function",
    "users_object",
    "worlds",
]


def __getattr__(name: str) -> ModuleType:
    """`domains.rddl` and `domains.cat_and_mouse` are imported on first use, since they are slow to import."""
    if name in ("rddl", "cat_and_mouse"):
        return import_module(f"domains.{name}")
    raise AttributeError(f"module 'domains' has no attribute {name!r}")
