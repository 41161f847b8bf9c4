"""A hint that lets a sweep fetch values from memory before it needs them.

Where successors are scattered over more values than the cache holds, a sweep mostly waits for memory. Asking early
makes it several times faster. The hint changes no result, and does nothing with the JIT off.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

AHEAD = np.uint64(24)
"""How many table entries early a value is asked for."""


def prefetch(array: Any, index: Any) -> None:
    """Say that `array[index]` will soon be read. An index out of range is harmless."""


def _typed(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(start, [context.cast(builder, arguments[1], index, types.intp)])
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, pointer), word(0), word(3), word(1)])  # Read, keep, data.

    return types.void(array, index), generate


_hint = intrinsic(_typed)
overload(prefetch, inline="always")(lambda array, index: lambda array, index: _hint(array, index))
