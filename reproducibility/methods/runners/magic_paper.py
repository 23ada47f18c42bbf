"""MAGIC's defaults on square roots of counts with equal totals, both undone afterwards."""

import magic
import numpy as np


def impute(counts: np.ndarray, seed: int, by_gene_totals: bool = False) -> np.ndarray:
    """MAGIC expects the totals of cells to be made equal. The DISC authors' script does so `by_gene_totals`."""
    totals = counts.sum(axis=0 if by_gene_totals else 1, keepdims=True)
    sizes = totals / np.median(totals)
    return magic.MAGIC(random_state=seed).fit_transform(np.sqrt(counts / sizes)) ** 2 * sizes
