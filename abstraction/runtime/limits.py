"""Size limits. Each is checked before memory is taken, and an environment variable lifts it."""

import os
from dataclasses import dataclass
from decimal import Decimal

from abstraction.runtime.errors import InputError, SizeLimitError


@dataclass(frozen=True)
class Limit:
    """The most `unit` that a job may have, unless the environment variable `setting` says otherwise."""

    setting: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        text = os.environ.get(self.setting)
        try:
            return int(float(text)) if text else self.default
        except (ValueError, OverflowError):
            raise InputError(f"{self.setting} is {text!r}; set it to a number such as 1e8.") from None

    def allows(self, size: int) -> bool:
        return size <= self.value

    def enforce(self, size: int, job: str, advice: str = "") -> None:
        """Refuse `job` (such as "Enumerating this model") if it takes more than the limit."""
        if not self.allows(size):
            raise SizeLimitError(
                f"{job} takes {count_text(size)} {self.unit}, past the limit of {count_text(self.value)}. "
                f"{advice + ' ' if advice else ''}To lift the limit, set the environment variable {self.setting}."
            )


def count_text(count: int) -> str:
    """A count for people to read, however large: factored models pass the range of a float."""
    return f"{count:,}" if count < 10**15 else f"{Decimal(int(count)):.2e}"


STATES = Limit("MDP_TRANSFER_MAX_STATES", 30_000_000, "states")
TRANSITIONS = Limit("MDP_TRANSFER_MAX_TRANSITIONS", 400_000_000, "transitions")
CELLS = Limit("MDP_TRANSFER_MAX_CELLS", 500_000_000, "array cells")


def short_list(names: tuple[str, ...]) -> str:
    """Names for people to read, however many."""
    return str(list(names)) if len(names) <= 8 else f"{str(list(names[:6]))[:-1]}, and {len(names) - 6} more]"
