"""The evidence that learned features carry with them."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import pandas as pd


class Finding(NamedTuple):
    """What the tests on one source found of one feature: a row of `Estimate.evidence`."""

    feature: str
    verdict: str
    affects: tuple[str, ...]
    p_value: float | None
    compared: int

    @classmethod
    def from_plain(
        cls, feature: str, verdict: str, affects: Iterable[str], p_value: float | None, compared: int
    ) -> Self:
        """Returns the finding with plain values, which JSON can hold."""
        p_value = None if p_value is None or math.isnan(p_value) else float(p_value)
        return cls(str(feature), str(verdict), tuple(map(str, affects)), p_value, int(compared))


def strongest(findings: Iterable[Finding]) -> pd.DataFrame:
    """Returns a row per feature: the finding with the least p-value, or else with the most steps compared."""
    table = pd.DataFrame(list(findings)).astype({"p_value": float})
    return table.sort_values(["p_value", "compared"], ascending=[True, False]).drop_duplicates("feature")
