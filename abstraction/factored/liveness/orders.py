"""Orders in which decision diagrams may test the features.

Any order is sound, but a feature can be masked only by those before it, and no one order suits every model.
"""

from graphlib import TopologicalSorter

import numpy as np
import scipy.sparse as sp

from abstraction.factored.modelling.network import Network
from abstraction.runtime import Ints


def orders(model: Network) -> list[Ints]:
    """Returns the rank of each feature in each of a few orders.

    These put first the features nearest to the terms, those that most parts read, and those furthest from the terms.
    """
    from scipy.sparse.csgraph import connected_components, dijkstra

    terms = len(model.space.sizes)  # One more node stands for all terms.
    edges = {(child, parent) for factor in model.factors for child in factor.writes for parent in factor.parents}
    edges |= {(terms, parent) for term in model.terms for parent in (*term.parents, terms)} | {(terms, terms)}
    children, parents = np.array(list(edges), np.int32).T
    graph = sp.csr_array((np.ones(len(edges)), (children, parents)), shape=(terms + 1, terms + 1))
    distances = dijkstra(graph, indices=[terms], min_only=True)
    depths = _depths(edges, connected_components(graph, connection="strong")[1].tolist())
    reads = [parent for part in model.factors + model.terms for parent in part.parents]
    readers = np.bincount(np.array(reads, np.int64), minlength=terms + 1)
    keys = [distances, depths], [distances, depths, -readers], [distances, -depths]  # The last key decides first.
    ranks = [np.argsort(np.lexsort(np.array(key)[:, :terms])) for key in keys]
    return list({rank.tobytes(): rank for rank in ranks}.values())


def _depths(edges: set[tuple[int, int]], components: list[int]) -> Ints:
    """For each feature, the longest chain of strongly connected components through which it affects others."""
    affected: dict[int, set[int]] = {component: set() for component in components}
    for child, parent in edges:
        affected[components[parent]] |= {components[child]} - {components[parent]}
    depths: dict[int, int] = {}
    for component in TopologicalSorter(affected).static_order():
        depths[component] = 1 + max((depths[other] for other in affected[component]), default=0)
    return np.array([depths[component] for component in components])
