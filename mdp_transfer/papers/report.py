"""What a rerun of the papers holds: each claim beside its measurement, with the tables and pictures behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Any

import pandas as pd

from abstraction.runtime import ShownAsTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REPRODUCED, IN_PART, NOT_REPRODUCED = VERDICTS = ("reproduced", "in part", "not reproduced")


@dataclass(frozen=True)
class Finding:
    """A paper's claim, in our words, and what we measured.

    Attributes:
        where: The place in the paper.
        claim: What the paper says, with our threshold wherever it gives none.
        measured: The figures.
        checks: For each case that was measured, whether the claim held.
    """

    where: str
    claim: str
    measured: str
    checks: Sequence[bool]

    @property
    def verdict(self) -> str:
        """Whether the claim held in all the cases, in some, or in none."""
        return NOT_REPRODUCED if not any(self.checks) else REPRODUCED if all(self.checks) else IN_PART


@dataclass(frozen=True)
class Picture:
    """A finished figure, as SVG."""

    caption: str
    svg: bytes

    @classmethod
    def of(cls, ax: "Axes", caption: str) -> "Picture":
        """Keep the figure that holds `ax`, and close it."""
        import matplotlib.pyplot as plt

        figure, file = ax.get_figure(root=True), BytesIO()
        assert figure is not None
        figure.set_size_inches(5.2, 3.5)  # Small, so that its text can be read on a phone.
        with plt.rc_context({"svg.fonttype": "path", "svg.image_inline": True}):  # Nothing outside the file is needed.
            figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
        plt.close(figure)
        return cls(caption, file.getvalue())


@dataclass(frozen=True, eq=False, repr=False)
class Section:
    """One experiment. `tables` goes from captions to tables, and `differences` says where we depart from the paper."""

    paper: str
    title: str
    method: str
    findings: Sequence[Finding]
    pictures: Sequence[Picture]
    tables: dict[str, pd.DataFrame]
    differences: Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class Report(ShownAsTable):
    """The experiments, and what is needed to run them again."""

    sections: Sequence[Section]
    seed: int
    parameters: dict[str, Any]
    versions: dict[str, str]

    def to_frame(self) -> pd.DataFrame:
        """A row per claim, with the seed, the parameters and the versions in its `attrs`."""
        table = pd.DataFrame(
            [
                (section.paper, finding.where, finding.claim, finding.measured, finding.verdict)
                for section in self.sections
                for finding in section.findings
            ],
            columns=["paper", "where", "claim", "measured", "verdict"],
        )
        table.attrs.update(seed=self.seed, parameters=self.parameters, versions=self.versions)
        return table

    def __repr__(self) -> str:
        counts = self.to_frame()["verdict"].value_counts()
        return f"Report({', '.join(f'{count} {verdict}' for verdict, count in counts.items())})"
