"""Arrays in the layouts of pymdptoolbox and QuantEcon, in and out.

The caller names the layout, since shapes are ambiguous where S = A.

| layout | transitions | rewards |
|---|---|---|
| pymdptoolbox | (A, S, S), or A sparse (S, S) | (S,), (S, A), or shaped like the transitions |
| quantecon | (S, A, S), or sparse (S·A, S) | (S, A) with −inf where illegal, or shaped like the transitions |
| quantecon-pairs | (L, S), dense or sparse, for L legal pairs | (L,), or shaped like the transitions |
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from abstraction import MDP, InputError, Model
from abstraction.runtime import Floats, Ints, as_floats, limits, per_pair, unknown
from abstraction.tabular import listed

LAYOUTS = ("pymdptoolbox", "quantecon", "quantecon-pairs")


class Arrays(NamedTuple):
    """A model in another library's layout, in the order of the arguments of `from_arrays`."""

    transitions: Any
    rewards: Floats
    discount: float
    layout: str
    s_indices: Ints | None = None
    a_indices: Ints | None = None


def from_arrays(
    transitions: Any,
    rewards: Any,
    discount: float,
    layout: str,
    s_indices: ArrayLike | None = None,
    a_indices: ArrayLike | None = None,
    **details: Any,
) -> MDP:
    """Returns the model in arrays of the layout "pymdptoolbox", "quantecon" or "quantecon-pairs".

    The pair layout takes the state and action of each row as `s_indices` and `a_indices`. A reward of −inf marks an
    illegal action. `details` are further arguments of `MDP`, such as `features`, `actions` or `start`.

    The transitions are (A, S, S) or A sparse matrices for pymdptoolbox, (S, A, S) or sparse (S·A, S) for QuantEcon, and
    (L, S) for L pairs. The rewards are by pair, or shaped like the transitions; pymdptoolbox's may also be (S,).
    """
    by_pairs = _checked_layout(layout) == "quantecon-pairs" or (layout == "quantecon" and s_indices is not None)
    if (s_indices is not None, a_indices is not None) != (by_pairs, by_pairs):
        raise InputError("Give both s_indices and a_indices with the layout 'quantecon-pairs', and with no other.")
    table = _stacked(transitions, "transitions")
    n_rows, n_states = table.shape
    if by_pairs:
        states, actions = _checked_pairs(s_indices, a_indices, n_rows, n_states)
    else:
        states, actions = _all_pairs(_shape(transitions), layout, n_rows, n_states)
    shape = (n_states, int(actions.max()) + 1)
    limits.CELLS.enforce(shape[0] * shape[1], "This model", "Number the actions from 0 without gaps.")
    pays = np.full(shape, -np.inf)
    if _shape(rewards) == _shape(transitions):
        pays[states, actions] = _expected(table, _stacked(rewards, "rewards"))
    elif by_pairs and _shape(rewards) == (n_rows,):
        pays[states, actions] = as_floats(rewards, "rewards")
    elif not by_pairs and _shape(rewards) in (shape, (n_states,)):
        pays[:] = as_floats(rewards.toarray() if hasattr(rewards, "toarray") else rewards, "rewards").reshape(
            n_states, -1
        )
    else:
        raise InputError(
            f"`rewards` has shape {_shape(rewards)}; give {(n_rows,) if by_pairs else shape}, or "
            f"{_shape(transitions)} for a reward per transition."
        )
    entries = table.tocoo()
    rows = (states * shape[1] + actions)[entries.row]
    moves = sp.csr_array((entries.data, (rows, entries.col)), shape=(pays.size, n_states))
    given = details.pop("available", None)
    legal = (pays != -np.inf) * (1 if given is None else per_pair(given, "available", shape))
    return MDP(moves, pays, discount, available=legal, **details)


def to_arrays(model: Model, layout: str, sparse: bool | None = None) -> Arrays:
    """Returns the model's `.transitions` and `.rewards` in a layout of `from_arrays`, sparse where it allows.

    Neither library has episode ends, so a model with ends gains a last state that absorbs and pays 0. pymdptoolbox has
    no illegal actions either: there, one copies a legal action at a lower reward, so that no optimal policy takes it.
    """
    if sparse and layout == "quantecon":
        raise InputError("QuantEcon's product layout is dense; use the layout 'quantecon-pairs' for sparse arrays.")
    sparse = _checked_layout(layout) != "quantecon" and sparse is not False
    mdp = _without_ends(listed(model))
    n_states, n_actions = mdp.rewards.shape
    if not sparse:
        limits.CELLS.enforce(n_states * n_actions * n_states, "A dense table", "Ask for sparse arrays.")
    if layout == "quantecon-pairs":
        states, actions = np.nonzero(mdp.available)
        table = mdp.transitions[states * n_actions + actions]
        moves = sp.csr_matrix(table) if sparse else table.toarray()
        return Arrays(moves, mdp.rewards[states, actions], mdp.discount, layout, states, actions)
    stand_ins = np.where(mdp.available, np.arange(n_actions), mdp.available.argmax(axis=1, keepdims=True))
    pairs = np.arange(n_states)[:, None] * n_actions + stand_ins
    if layout == "quantecon":
        product = mdp.transitions[pairs.ravel()].toarray().reshape(n_states, n_actions, n_states)
        return Arrays(product, np.where(mdp.available, mdp.rewards, -np.inf), mdp.discount, layout)
    tables = [sp.csr_matrix(mdp.transitions[rows]) for rows in pairs.T]
    rewards = mdp.rewards.ravel()[pairs] - mdp.reward_scale * ~mdp.available
    return Arrays(tables if sparse else np.stack([table.toarray() for table in tables]), rewards, mdp.discount, layout)


def _checked_layout(layout: str) -> str:
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    return layout


def _holds_matrices(array: Any) -> bool:
    """Whether this is a list with a matrix for each action, of which some may be sparse."""
    is_list = isinstance(array, list | tuple) or (isinstance(array, np.ndarray) and array.dtype == object)
    return is_list and len(array) > 0 and all(sp.issparse(item) or getattr(item, "ndim", 0) == 2 for item in array)


def _shape(array: Any) -> tuple[int, ...]:
    if not _holds_matrices(array):
        return tuple(array.shape if hasattr(array, "shape") else as_floats(array, "An argument").shape)
    if len(shapes := {item.shape for item in array}) > 1:
        raise InputError(f"The matrices have the shapes {sorted(shapes)}; give each action one of the same shape.")
    return (len(array), *array[0].shape)


def _stacked(array: Any, name: str) -> sp.csr_array:
    """A sparse table with a column per next state, whose rows run over the other axes."""
    if len(shape := _shape(array)) not in (2, 3) or 0 in shape:
        raise InputError(f"`{name}` has shape {shape}; give a table whose last axis is the next state.")
    if _holds_matrices(array):
        return sp.csr_array(sp.vstack([_stacked(item, name) for item in array]))
    if not sp.issparse(array) and not (isinstance(array, np.ndarray) and array.dtype.kind in "biuf"):
        array = as_floats(array, name)
    return sp.csr_array(array.reshape((-1, shape[-1])), dtype=np.float64)


def _all_pairs(shape: tuple[int, ...], layout: str, n_rows: int, n_states: int) -> tuple[Ints, Ints]:
    """The state and action of each row of a stacked table."""
    n_actions, rows = n_rows // n_states, np.arange(n_rows)
    if layout == "pymdptoolbox" and shape == (n_actions, n_states, n_states):
        return rows % n_states, rows // n_states
    if layout == "quantecon" and shape in ((n_states, n_actions, n_states), (n_states * n_actions, n_states)):
        return rows // n_actions, rows % n_actions
    wanted = "(actions, states, states)" if layout == "pymdptoolbox" else "(states, actions, states)"
    raise InputError(f"`transitions` has shape {shape}; the layout {layout!r} has {wanted}. Check the layout.")


def _checked_pairs(s_indices: Any, a_indices: Any, n_rows: int, n_states: int) -> tuple[Ints, Ints]:
    states, actions = np.asarray(s_indices), np.asarray(a_indices)
    for name, numbers, count in [("s_indices", states, n_states), ("a_indices", actions, 2**31)]:
        if numbers.shape != (n_rows,) or numbers.dtype.kind not in "iu":
            raise InputError(f"`{name}` is not {n_rows} whole numbers; give one for each row of `transitions`.")
        if (outside := numbers[(numbers < 0) | (numbers >= count)]).size:
            raise InputError(f"`{name}` holds {outside[0]}; give numbers from 0 to {count - 1}.")
    states, actions = states.astype(np.int64), actions.astype(np.int64)
    keys = np.sort(states << 31 | actions)
    if (twice := keys[1:][keys[1:] == keys[:-1]]).size:
        state, action = divmod(int(twice[0]), 2**31)
        raise InputError(f"The pair of state {state} and action {action} is given twice; give each pair one row.")
    return states, actions


def _expected(table: sp.csr_array, rewards: sp.csr_array) -> Floats:
    """Each row's mean reward. That of a transition which never happens is not read, unless the whole row is −inf."""
    entries, n_rows = table.tocoo(), table.shape[0]
    rows, columns, probabilities = (part[entries.data != 0] for part in (entries.row, entries.col, entries.data))
    means = np.bincount(rows, probabilities * rewards[rows, columns], n_rows) if len(rows) else np.zeros(n_rows)
    listed = rewards.tocoo()
    illegal = np.bincount(listed.row[listed.data == -np.inf], minlength=n_rows) == table.shape[1]
    return np.where(illegal, -np.inf, means)


def _without_ends(mdp: MDP) -> MDP:
    if not mdp.ends.any():
        return mdp
    ending = sp.csr_array(mdp.ends.reshape(-1, 1))
    blocks: list[list[Any]] = [[mdp.transitions, ending], [None, sp.csr_array(np.ones((mdp.n_actions, 1)))]]
    last_row = ((0, 1), (0, 0))
    available = np.pad(mdp.available, last_row, constant_values=True)
    return MDP(sp.block_array(blocks), np.pad(mdp.rewards, last_row), mdp.discount, available=available)
