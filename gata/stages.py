"""Walk through the stages of a result."""

from collections.abc import Iterator

from abstraction.result import Result, Stage


def stages(result: Result) -> Iterator[Stage]:
    """The result at each of 1 to H steps to go, or its one stage where there is no horizon."""
    return map(result.at, range(1, (result.model.horizon or 1) + 1))
