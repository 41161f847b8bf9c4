"""Tabular models and their abstractions as the content of a file. Whatever is read is validated again."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from abstraction.core import BaseAbstraction, Tabular
from abstraction.runtime import pd
from abstraction.schemes import SCHEMES
from abstraction.schemes.problem import Problem
from abstraction.storage.atomic import FilePath
from abstraction.storage.container import Content, read
from abstraction.tabular import MDP, Abstraction

_MODEL_FIELDS = ("rewards", "discount", "actions", "available", "ends", "start", "horizon")
_ABSTRACTION_FIELDS = ("scheme", "epsilon", "status", "features", "action_map")


def load_model(path: FilePath) -> MDP:
    """A saved model, or the abstract MDP of a saved abstraction."""
    return read(path, {"model": model_from, "abstraction": lambda content: abstraction_from(content).mdp})


def model_content(mdp: Tabular) -> Content:
    table = mdp.transitions
    moves = {"starts": table.indptr, "successors": table.indices, "chances": table.data}
    return {name: getattr(mdp, name) for name in _MODEL_FIELDS} | moves | {"features": table_content(mdp.features)}


def model_from(content: Content) -> MDP:
    n_states, n_actions = content["rewards"].shape
    entries = content["chances"], content["successors"], content["starts"]
    table = sp.csr_array(entries, shape=(n_states * n_actions, n_states))
    table.check_format(full_check=True)  # Kernels do not check their indices.
    features = table_from(content["features"], n_states)
    return MDP(table, features=features, **{name: content[name] for name in _MODEL_FIELDS})


def abstraction_content(phi: BaseAbstraction) -> Content:
    """A factored model's rules are code, so its abstraction is saved over the enumerated states."""
    parts = {"ground": model_content(phi.ground.listed()), "labels": phi.labels, "weights": phi.weights}
    fields = {name: getattr(phi, name) for name in _ABSTRACTION_FIELDS}
    return parts | fields | {"guarantee": phi.guarantee}


def abstraction_from(content: Content) -> Abstraction:
    checked = Abstraction(model_from(content["ground"]), content["labels"], content["weights"])
    fields = {name: content[name] for name in _ABSTRACTION_FIELDS}
    labels = content["labels"]
    if labels.dtype.kind != "i" or (labels.min(), labels.max()) != (0, checked.n_states - 1):
        raise ValueError("its blocks are not numbered from 0")
    weights = None if checked.weights is None else content["weights"]
    if scheme := SCHEMES.get(content["guarantee"]):
        fields |= scheme.promises(Problem(checked.ground, weights), labels, content["epsilon"])
    return Abstraction.trusted(checked.ground, labels, weights, **fields)


def table_content(table: pd.DataFrame) -> Content:
    return {str(name): _column_content(column) for name, column in table.items()}


def table_from(content: Content, n_rows: int | None = None) -> pd.DataFrame:
    columns = {name: _column_from(column) for name, column in content.items()}
    return pd.DataFrame(columns, index=None if n_rows is None else range(n_rows))


def _column_content(column: pd.Series[Any]) -> Content:
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = _column_content(pd.Series(column.cat.categories))
        return {"codes": column.cat.codes.to_numpy(), "categories": categories, "ordered": bool(column.cat.ordered)}
    if isinstance(column.dtype, np.dtype) and not column.dtype.hasobject:
        return {"numbers": column.to_numpy()}
    codes, names = pd.factorize(column, use_na_sentinel=False)
    return {"codes": codes, "names": names.tolist(), "dtype": str(column.dtype)}


def _column_from(content: Content) -> pd.Series[Any]:
    if "numbers" in content:
        return pd.Series(content["numbers"])
    if "categories" in content:
        categories = pd.Index(_column_from(content["categories"]))
        return pd.Series(pd.Categorical.from_codes(content["codes"], categories, content["ordered"]))
    names: pd.Series[Any] = pd.Series(content["names"], dtype=content["dtype"])
    return names.take(content["codes"]).reset_index(drop=True)
