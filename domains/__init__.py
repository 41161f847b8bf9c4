"""Built-in worlds, families of them, and readers for the models that users already have."""

from typing import TYPE_CHECKING

import abstraction

if not hasattr(abstraction, "MDPTransferError"):
    raise ImportError(f"{abstraction.__file__} hides the package 'abstraction' of mdp-transfer; give it another name.")

from abstraction.runtime import on_first_use
from abstraction.tabular import DEFAULT_DISCOUNT
from domains.loading import TABLE_SUFFIXES, is_table, load
from domains.readers.gym import from_gymnasium
from domains.readers.successors import from_successors

if TYPE_CHECKING:
    from domains import worlds
    from domains.catalogue import list_worlds
    from domains.environments import abstract_observations, as_env
    from domains.families import NamedFamily, family
    from domains.functions import users_function, users_object
    from domains.readers.arrays import Arrays, from_arrays, to_arrays
    from domains.readers.simulator import from_simulator, state_of
    from domains.readers.tables import read_log, read_table
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        *("functions", "readers.arrays", "readers.simulator", "catalogue"),
        *("readers.tables", "families", "environments"),
    )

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
