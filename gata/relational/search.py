"""The two searches of a fixed relation that features use. Each edge that they follow is charged as a backup."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from abstraction.runtime import Bools, Ints, add_work, kernel, limits


def distances(pairs: sp.csr_array, goals: Bools) -> NDArray[np.float32]:
    """Returns the fewest steps from each object to a goal, for each row of goals. Equal rows share one search."""
    packed = np.ascontiguousarray(np.packbits(goals, axis=1))
    _, firsts, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    back = sp.csr_array(pairs.T)
    add_work(backups=len(firsts) * pairs.nnz)
    rows = np.ascontiguousarray(goals[firsts])
    return _breadth_first(back.indptr.astype(np.int64), back.indices.astype(np.int64), rows)[which]


def reachable(pairs: sp.csr_array) -> sp.csr_array:
    """Returns the transitive closure of a relation, without the pairs of an object and itself."""
    if not hasattr(pairs, "closure"):  # Kept on the matrix, which lasts as long as its model.
        size = pairs.shape[0]
        limits.CELLS.enforce(4 * size**2, "The transitive closure of a relation")
        steps = distances(pairs, np.eye(size, dtype=bool)).T
        vars(pairs)["closure"] = sp.csr_array((steps > 0) & (steps < np.inf), dtype=np.float32)
    return sp.csr_array(vars(pairs)["closure"])


@kernel
def _breadth_first(starts: Ints, sources: Ints, goals: Bools) -> NDArray[np.float32]:
    found, queue = np.full(goals.shape, np.inf, np.float32), np.empty(goals.shape[1], np.int64)
    for row in range(len(goals)):
        done = waiting = 0
        for node in range(goals.shape[1]):
            if goals[row, node]:
                found[row, node], queue[waiting] = 0, node
                waiting += 1
        while done < waiting:
            node = queue[done]
            done += 1
            for earlier in sources[starts[node] : starts[node + 1]]:
                if found[row, earlier] == np.inf:
                    found[row, earlier], queue[waiting] = found[row, node] + 1, earlier
                    waiting += 1
    return found
