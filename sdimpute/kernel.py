"""How much each donor counts for a cell: log weights, cells x donors."""

import numpy as np
from scipy.spatial.distance import cdist

_DISTANCES_AT_ONCE = 4_000_000


def gaussian_log_weights(cells: np.ndarray, donors: np.ndarray, is_self: np.ndarray, neighbors: int) -> np.ndarray:
    """-(distance / width)^2, where the width is the mean distance to the nearest other cells.

    `cells` and `donors` hold components in their columns; `is_self` (cells x donors) marks a cell's own
    place among the donors.
    """
    distances = cdist(cells, donors)
    # Among duplicates the width would be 0. The floor gives the kernel's limit: the nearest donor alone.
    floor = 1e-12 * distances.max(axis=1, keepdims=True) + np.finfo(np.float64).tiny
    nearest = min(neighbors, len(donors) - 1)
    to_others = np.where(is_self, np.inf, distances)
    to_others.partition(nearest - 1, axis=1)
    widths = to_others[:, :nearest].mean(axis=1, keepdims=True)
    distances /= np.maximum(widths, floor)
    return -np.square(distances, out=distances)


def exponential_log_weights(cells: np.ndarray, donors: np.ndarray, all_cells: np.ndarray) -> np.ndarray:
    """The R package's -distance / width, where the width is the mean distance to `all_cells`."""
    widths = np.maximum(mean_distances(cells, all_cells), np.finfo(np.float64).tiny)
    return -cdist(cells, donors) / widths[:, None]


def mean_distances(cells: np.ndarray, all_cells: np.ndarray) -> np.ndarray:
    """Each cell's mean distance to all cells, itself included: (cells,)."""
    parts = np.array_split(all_cells, 1 + len(cells) * len(all_cells) // _DISTANCES_AT_ONCE)
    return np.sum([cdist(cells, part).sum(axis=1) for part in parts], axis=0) / len(all_cells)
