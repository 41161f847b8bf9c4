"""The errors that we raise on purpose. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class MDPTransferError(Exception):
    """The base of all our errors."""


class InputError(MDPTransferError, ValueError):
    """A model, file or argument cannot be used as given."""


class SizeLimitError(InputError):
    """A job is past a size limit, and was refused before it took the memory."""


class UnboundedValueError(InputError):
    """At discount 1 without a horizon, some value is not finite."""


class ConvergenceError(MDPTransferError, RuntimeError):
    """A solver could not reach the tolerance that it was asked for."""


class MissingExtraError(MDPTransferError, ImportError):
    """An optional dependency is not installed."""


def missing_extra(extra: str, purpose: str) -> MissingExtraError:
    """The error for a feature whose extra is not installed."""
    return MissingExtraError(
        f'{purpose} needs the "{extra}" extra: run pip install ".[{extra}]" in the project folder.'
    )


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices, with the nearest one as a hint."""
    names = [str(choice) for choice in choices]
    lowered = {choice.lower(): choice for choice in names[:1000]}
    nearest = get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed}.")
