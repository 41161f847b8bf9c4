"""Gymnasium environments as sources."""

from collections.abc import Iterable
from typing import Any

from abstraction import InputError
from abstraction.learning import estimate_environment
from abstraction.speedup import draw_seeds

_USUAL_STEPS = 100_000


def with_estimates(sources: Any, steps: int | None, seed: int) -> list[Any]:
    """Returns one source or several as a list, with an estimate from random steps in place of each environment."""
    given = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    are_live = [hasattr(source, "action_space") for source in given]
    if steps is not None and not any(are_live):
        raise InputError("`steps` is for a source that is a Gymnasium environment, and there is none; leave it out.")
    return [
        estimate_environment(source, _USUAL_STEPS if steps is None else steps, seed=own) if is_live else source
        for source, is_live, own in zip(given, are_live, draw_seeds(seed, len(given)), strict=True)
    ]
