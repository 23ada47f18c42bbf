"""MAGIC as the DISC paper set it up: on square roots of library-size normalised counts, both undone afterwards."""

import magic
import numpy as np
from scipy import sparse


def impute(counts: sparse.csr_matrix, seed: int) -> np.ndarray:
    totals = counts @ np.ones(counts.shape[1])
    filled = totals > 0
    sizes = totals[filled, None] / np.median(totals[filled])
    roots = np.sqrt(counts[filled].toarray() / sizes)
    values = np.zeros(counts.shape, np.float32)
    values[filled] = magic.MAGIC(random_state=seed, verbose=0).fit_transform(roots, genes="all_genes") ** 2 * sizes
    return values
