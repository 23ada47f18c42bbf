"""Seurat's "vst" ranking of variable genes."""

import numpy as np
from scipy import sparse

_BLOCK_ENTRIES = 4_000_000


def rank_variable_genes(counts: np.ndarray | sparse.csr_matrix) -> np.ndarray:
    """Columns of cells x genes from the most to the least variable; constant genes are left out."""
    from skmisc.loess import loess

    mean, variance = _moments(counts, np.full(counts.shape[1], np.inf))
    varying = np.flatnonzero(variance > 1e-12 * mean**2)
    log_mean, log_variance = np.log10(mean[varying]), np.log10(variance[varying])
    try:
        trend = loess(log_mean, log_variance, span=0.3)
        trend.fit()
        fitted = trend.outputs.fitted_values
    except ValueError:  # too few different means for a local fit
        fitted = np.polyval(np.linalg.lstsq(np.vander(log_mean, 3), log_variance, rcond=None)[0], log_mean)
    caps = np.full(counts.shape[1], np.inf)
    caps[varying] = mean[varying] + np.sqrt(10**fitted * counts.shape[0])  # z is at most the root of the cells
    return varying[np.argsort(-_moments(counts, caps)[1][varying] / 10**fitted, kind="stable")]


def _moments(counts: np.ndarray | sparse.csr_matrix, caps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean and sample variance once its values are capped, without a dense copy."""
    cells, genes = counts.shape
    step, sums = max(_BLOCK_ENTRIES // genes, 1), np.zeros((2, genes))
    for start in range(0, cells, step):
        block = counts[start : start + step]
        if isinstance(block, np.ndarray):
            capped = np.minimum(block, caps)
            sums += capped.sum(axis=0), np.einsum("cg,cg->g", capped, capped)
        else:
            capped = np.minimum(block.data, caps[block.indices])
            sums += [np.bincount(block.indices, terms, genes) for terms in (capped, capped**2)]
    return sums[0] / cells, (sums[1] - sums[0] ** 2 / cells) / max(cells - 1, 1)
