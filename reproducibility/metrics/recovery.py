"""How well an imputation recovers full-depth counts from a down-sampled copy, as the DISC paper scores it.

These follow the authors' scripts, which mask and rescale more than the paper says. Matrices are cells x genes.
"""

import numpy as np
from scipy import sparse

_MIN_SHARE_POSITIVE = 0.1
_CMD_GENES = 300


def downsample(counts: sparse.csr_matrix, share: float, seed: int) -> sparse.csr_matrix:
    """Exactly `round(share * total)` of each cell's molecules, drawn without replacement."""
    random, drawn = np.random.default_rng(seed), counts.copy()
    for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False):
        molecules = counts.data[start:stop].astype(np.int64)
        drawn.data[start:stop] = random.multivariate_hypergeometric(molecules, round(share * molecules.sum()))
    drawn.eliminate_zeros()
    return drawn


def rank_variable_genes(counts: np.ndarray) -> np.ndarray:
    """Columns from the most to the least variable, by Seurat's "vst"; constant genes are left out."""
    from skmisc.loess import loess

    varying = np.flatnonzero(counts.std(axis=0) > 0)
    counts = counts[:, varying]
    mean, variance = counts.mean(axis=0, dtype=float), counts.var(axis=0, ddof=1, dtype=float)
    trend = loess(np.log10(mean), np.log10(variance), span=0.3)
    trend.fit()
    standardised = np.minimum((counts - mean) / np.sqrt(10**trend.outputs.fitted_values), np.sqrt(len(counts)))
    return varying[np.argsort(-standardised.var(axis=0, ddof=1), kind="stable")]


def cell_errors(reference: np.ndarray, imputed: np.ndarray) -> np.ndarray:
    """Each cell's mean absolute error at the reference's positive entries, once scaled to the reference's total."""
    positive = reference > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        scale = reference.sum(axis=1, keepdims=True) / imputed.sum(axis=1, keepdims=True)
        return np.abs(reference - scale * imputed).sum(axis=1, where=positive) / positive.sum(axis=1)


def row_correlations(reference: np.ndarray, imputed: np.ndarray) -> np.ndarray:
    """Pearson's r of each row over the reference's positive entries; NaN where those are too few, or constant."""
    positive = reference > 0
    count = positive.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = (
            np.where(positive, values - values.sum(axis=1, where=positive, keepdims=True, dtype=float) / count, 0)
            for values in (reference, imputed)
        )
        correlations = (left * right).sum(axis=1) / np.sqrt((left**2).sum(axis=1) * (right**2).sum(axis=1))
    return np.where(count[:, 0] >= _MIN_SHARE_POSITIVE * reference.shape[1], correlations, np.nan)


def gene_pair_correlations(values: np.ndarray) -> np.ndarray:
    """Pearson's r of each pair of genes over the cells in which either is positive; 0 where undefined."""
    values = values.astype(float)
    zero = (values == 0).astype(float)
    sums = values.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        # Cells in which both are zero add nothing to any sum, so only the number of cells depends on the pair.
        cells = len(values) - zero.T @ zero
        squares = (values**2).sum(axis=0)
        spread = squares - sums**2 / cells
        spread = np.where(spread > 1e-12 * squares, spread, np.nan)
        correlations = np.nan_to_num((values.T @ values - np.outer(sums, sums) / cells) / np.sqrt(spread * spread.T))
    np.fill_diagonal(correlations, 1)
    return correlations


def correlation_matrix_distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(1 - (first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second)))


def recovery_scores(reference: np.ndarray, imputed: np.ndarray) -> dict[str, float]:
    """The four scores of one repeat, for matrices already cut to the scored genes."""
    variable = rank_variable_genes(reference)[:_CMD_GENES]
    thresholded = np.where(imputed[:, variable] < 0.5, 0, imputed[:, variable])
    pairs = map(gene_pair_correlations, (reference[:, variable], thresholded))
    return {
        "MAE_median": float(np.nanmedian(cell_errors(reference, imputed))),
        "gene_correlation_median": float(np.nanmedian(row_correlations(reference.T, imputed.T))),
        "cell_correlation_median": float(np.nanmedian(row_correlations(reference, imputed))),
        "CMD_mean": correlation_matrix_distance(*pairs),
    }
