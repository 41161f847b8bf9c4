"""Save and load models, abstractions, learned features and maps, and export tables."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

import pandas as pd

import gata
import softhom
from abstraction import MDP, BaseAbstraction, InputError, Model, Result
from abstraction.core import checked_model
from abstraction.learning import Estimate
from abstraction.storage import (
    Content,
    FilePath,
    abstraction_content,
    abstraction_from,
    model_content,
    model_from,
    read,
    replacing,
    write,
)
from domains import TABLE_SUFFIXES
from mdp_transfer.tables import to_csv

_TEXT_SUFFIXES = (*TABLE_SUFFIXES, ".rddl")
_ROWS_AT_ONCE = 100_000
_SAVED_STATES = 1_000_000  # A larger factored target is left out of its map's file.
_NOT_CSV_SUFFIXES = (".npz", ".rddl", ".xlsx", ".xls", ".json", ".parquet", ".gz", ".zip")


class _Format(NamedTuple):
    """One kind of saved file: its name there, the class that it holds, and the ways to and from its content."""

    kind: str
    type: type
    content: Callable[[Any], Content]
    built: Callable[[Content], object]


class _AwaitsTarget(NamedTuple):
    """The target that a file holds, if any, and the way from a target to the saved map."""

    target: MDP | None
    built: Callable[[Model], object]


def save(value: object, path: FilePath) -> None:
    """Write a table, an abstraction, learned features, a relational policy or a soft map to a file, best *.npz.

    An abstraction or a map is saved with its models. A file that was there stays as it was if anything fails.
    """
    if isinstance(value, Estimate):  # Its table is saved, and not its steps.
        value = value.listed()
    form = next((form for form in _FORMATS if isinstance(value, form.type)), None)
    if form is None:
        raise InputError(
            f"{value!r:.80} cannot be saved, since a file holds no code. Give a model's table, "
            "model.listed(); an abstraction; learned features; or a soft map. `export` writes a policy or a table."
        )
    kind, content = form.kind, form.content(value)
    if Path(path).suffix.lower() in _TEXT_SUFFIXES:  # It could not be read back, and may be the model's own source.
        raise InputError(f"{path} is named as text, but a saved {kind} is binary; name it *.npz. `export` writes CSV.")
    write(path, kind, content)


def load(path: FilePath, *, features: Callable[[Any], Any] | None = None, target: Model | None = None) -> Any:
    """Returns whatever `save` wrote.

    A file holds no code. So a map learned on a function needs it again as `features`, and a factored map of a large
    factored model needs that model as `target`.
    """
    loaded = read(path, {form.kind: form.built for form in _FORMATS})
    # These are built out here, so that forgetting an argument is not reported as damage to the file.
    if isinstance(loaded, _AwaitsTarget):
        if target is None and loaded.target is None:
            raise InputError(f"{path} holds a map of a model too large to save; give it as load(path, target=model).")
        return loaded.built(checked_model(target or loaded.target, "The target"))
    if target is not None:
        raise InputError(f"{path} holds no factored map, so it takes no `target`; leave it out.")
    if type(loaded) is dict:
        return softhom.LearnedMap.from_parts(loaded["arrays"], loaded["fields"], features)
    return loaded


def load_features(path: FilePath) -> gata.LearnedFeatures:
    """As `load`, but anything other than learned features is an error."""
    return read(path, {"set of features": gata.from_dict})


def load_learned(path: FilePath) -> gata.LearnedFeatures | gata.LearnedPolicy:
    """As `load`, but anything other than learned features or a relational policy is an error."""
    readers: dict[str, Any] = {"set of features": gata.from_dict, "relational policy": gata.LearnedPolicy.from_dict}
    return cast("gata.LearnedFeatures | gata.LearnedPolicy", read(path, readers))


def export(value: Any, path: FilePath) -> None:
    """Write a DataFrame, or the `to_frame()` of a model, policy or partition, as CSV that is safe in a spreadsheet.

    Under a horizon a policy has a row for each state at each number of `steps_to_go`.
    """
    if not isinstance(value, pd.DataFrame) and not hasattr(value, "to_frame"):
        raise InputError(
            f"A {type(value).__name__} is no table; give a DataFrame, a model, a result or an abstraction."
        )
    if Path(path).suffix.lower() in _NOT_CSV_SUFFIXES:
        raise InputError(f"A table is written as CSV, which {path} would misname; name it *.csv.")
    with replacing(path) as file:
        for position, table in enumerate(_tables(value)):
            for first in range(0, len(table) or 1, _ROWS_AT_ONCE):  # As text, a table takes many times its memory.
                file.write(to_csv(table.iloc[first : first + _ROWS_AT_ONCE], header=position == first == 0).encode())


def _tables(value: Any) -> Iterator[pd.DataFrame]:
    if isinstance(value, Result) and value.model.horizon:
        for steps in range(value.model.horizon, 0, -1):
            table = value.to_frame(steps)
            table.insert(0, "steps_to_go", steps, allow_duplicates=True)
            yield table
    else:
        yield value if isinstance(value, pd.DataFrame) else value.to_frame()


def _pair_content(found: softhom.SoftMap | softhom.ReusableMap) -> Content:
    return {"target": model_content(found.target), "source": model_content(found.source)}


def _pair_from(content: Content) -> tuple[MDP, MDP]:
    return model_from(content["target"]), model_from(content["source"])


def _parts_content(found: softhom.SoftMap | softhom.LearnedMap) -> Content:
    arrays, fields = found.to_parts()
    return {"arrays": arrays, "fields": fields}


def _soft_map_from(content: Content) -> softhom.SoftMap:
    return softhom.SoftMap.from_parts(*_pair_from(content), content["arrays"], content["fields"])


def _factored_content(found: softhom.FactoredMap) -> Content:
    fits = not found.model.declares_structure or found.model.n_listed <= _SAVED_STATES
    models = {"target": model_content(found.target) if fits else None, "source": model_content(found.source)}
    return models | _parts_content(found)


def _factored_from(content: Content, wrap: Callable[[Any], object] = lambda found: found) -> _AwaitsTarget:
    parts = model_from(content["source"]), content["arrays"], content["fields"]
    saved = content["target"] and model_from(content["target"])
    return _AwaitsTarget(saved, lambda target: wrap(softhom.SoftMap.from_parts(target, *parts)))


_FORMATS = (
    _Format("factored map", softhom.FactoredMap, _factored_content, _factored_from),
    _Format(
        "coarsening",
        softhom.Coarsening,
        lambda phi: _factored_content(phi.map),
        lambda content: _factored_from(content, softhom.Coarsening),
    ),
    _Format("model", MDP, model_content, model_from),
    _Format("abstraction", BaseAbstraction, abstraction_content, abstraction_from),
    _Format("set of features", gata.LearnedFeatures, lambda learned: learned.to_dict(), gata.from_dict),
    _Format("relational policy", gata.LearnedPolicy, gata.LearnedPolicy.to_dict, gata.LearnedPolicy.from_dict),
    _Format("soft map", softhom.SoftMap, lambda found: _pair_content(found) | _parts_content(found), _soft_map_from),
    _Format(
        "reusable map",
        softhom.ReusableMap,
        lambda found: _pair_content(found) | {"matrix": found.matrix, "objective": found.objective},
        lambda content: softhom.ReusableMap(*_pair_from(content), content["matrix"], content["objective"]),
    ),
    _Format("learned map", softhom.LearnedMap, _parts_content, dict),
)
