"""Room on Python's stack for the deep calls of imports and of the compiler.

CPython 3.11 to 3.13 keeps frames in chunks of 16 kB, and maps and unmaps one whenever a call crosses the end of the
last (https://github.com/python/cpython/issues/142183). At an unlucky depth that is a quarter of a short run.
"""

from collections.abc import Callable


def with_room(call: Callable[[], object]) -> None:
    """Make the call below a frame so large that its chunk has room for all deeper ones."""
    call()


# A chunk's size is a power of two, so a frame of just over 256 kB leaves as much again.
with_room.__code__ = with_room.__code__.replace(co_stacksize=2**15)
