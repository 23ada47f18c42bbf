"""Seurat's clustering: a shared-neighbour graph, divided by Louvain's method."""

import random
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

LARGE = 200_000  # cells; from here the neighbours are approximate, and Louvain starts once

_NEIGHBOURS, _WEAKEST_EDGE, _STARTS, _BLOCK_CELLS = 20, 1 / 15, 10, 20_000


def nearest_cells(coordinates: np.ndarray) -> np.ndarray:
    """(cells, 20): each cell's nearest cells, itself included."""
    if len(coordinates) >= LARGE:
        from pynndescent import NNDescent

        return NNDescent(coordinates, n_neighbors=_NEIGHBOURS, random_state=0).neighbor_graph[0]
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(coordinates))).fit(coordinates)
    return search.kneighbors(coordinates, return_distance=False)


def shared_neighbours(nearest: np.ndarray) -> sparse.coo_matrix:
    """The upper triangle of cells x cells: the Jaccard index of two cells' neighbours, where it is 1/15 or more."""
    cells, k = nearest.shape
    found = nearest >= 0  # an approximate search marks the neighbours that it lacks with -1
    chosen = sparse.csr_matrix((np.ones(found.sum(), np.float32), (found.nonzero()[0], nearest[found])), (cells, cells))
    chosen_by, blocks = chosen.T.tocsr(), []
    for start in range(0, cells, _BLOCK_CELLS):  # before pruning, the product is many times the graph's size
        block = sparse.triu(chosen[start : start + _BLOCK_CELLS] @ chosen_by, start + 1)
        block.data /= 2 * k - block.data
        block.data[block.data < np.float32(_WEAKEST_EDGE)] = 0
        block.eliminate_zeros()
        blocks.append(block)
    return sparse.vstack(blocks, "coo")


def neighbour_graph(coordinates: np.ndarray) -> Any:
    """An igraph graph with `shared_neighbours` as the edges' weights, and each cell's vertex in `graph["cells"]`."""
    import igraph

    # Cells in one place would all choose the same neighbours, and so all be linked: 20 of them stand for the rest.
    places = pd.Series(np.arange(len(coordinates))).groupby(
        pd.util.hash_pandas_object(pd.DataFrame(coordinates + 0.0), index=False)  # adding 0 makes -0 the same as 0
    )
    kept = places.cumcount().to_numpy() < _NEIGHBOURS
    vertices = np.cumsum(kept) - 1
    edges = shared_neighbours(nearest_cells(coordinates[kept]))
    graph = igraph.Graph(kept.sum(), np.column_stack([edges.row, edges.col]))
    graph.es["weight"] = edges.data.tolist()
    graph["cells"] = np.where(kept, vertices, vertices[places.transform("first")])
    return graph


def louvain(graph: Any, resolution: float, seed: int) -> np.ndarray:
    """(cells,): the clusters of the start with the best modularity, numbered from the largest."""
    import igraph

    starts = range(1 if graph.vcount() >= LARGE else _STARTS)
    igraph.set_random_number_generator(random.Random(seed))
    try:
        found = (graph.community_multilevel("weight", resolution=resolution) for _ in starts)
        clusters = np.array(max(found, key=lambda one: one.modularity).membership)[graph["cells"]]
    finally:
        igraph.set_random_number_generator(random)  # igraph has one generator, and this is its default
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters]
