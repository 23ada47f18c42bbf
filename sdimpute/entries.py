"""Most entries are zeros, which a gene treats alike: the steps work on zeros and on stored entries apart."""

import numpy as np
from scipy.sparse import csr_matrix


def entry_positions(rows: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each stored entry."""
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr)), rows.indices


def merge_entries(rows: csr_matrix, at_zeros: np.ndarray, at_positives: np.ndarray) -> np.ndarray:
    """A new cells x genes array, from what holds at zeros (broadcast) and at each stored entry of `rows`."""
    merged = np.broadcast_to(at_zeros, rows.shape).astype(at_positives.dtype, order="C")
    merged[entry_positions(rows)] = at_positives
    return merged


def select_columns(rows: csr_matrix, genes: np.ndarray | None) -> csr_matrix:
    return rows if genes is None else rows[:, genes]
