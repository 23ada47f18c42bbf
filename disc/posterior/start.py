"""Where the fit starts: the informative genes, and principal components of their residuals."""

import numpy as np
from scipy import sparse

from disc.posterior.arrays import blocks, map_blocks

MOST_FEATURES = 48

_FEWEST_GENES, _FEWEST_ENTRIES, _GENES_PER_FEATURE = 2_000, 5_000_000, 80
_LARGEST_RESIDUAL = 8
_DISPERSION = 0.1
_LEAST_VARIANCE = 0.2  # added to a gene's before scaling, or one with a few molecules would count as much as any
_SPARE_COMPONENTS, _POWER_STEPS = 8, 3


def surprises(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Of positive counts. Together with `mean * log(mean)` for every entry, their sum is about half the deviance
    beyond what Poisson noise gives, at any mean."""
    return counts * np.log(counts / means) - means * np.log1p(counts)


def rank_genes(by_gene: sparse.csr_matrix, sizes: np.ndarray) -> np.ndarray:
    """The rows, from the one that differs most from a constant share of the cells' totals."""
    sizes = sizes.astype(float)

    def score(rows: slice) -> np.ndarray:
        block = by_gene[rows].tocoo()
        shares = block @ np.ones(len(sizes)) / sizes.sum()
        of_positives = np.bincount(block.row, surprises(block.data, shares[block.row] * sizes[block.col]), len(shares))
        return of_positives + shares * (sizes @ np.log(sizes) + sizes.sum() * np.log(shares))

    scores = np.concatenate([score(rows) for rows in blocks(by_gene.shape[0], len(sizes) // 16)])
    return np.argsort(-scores, kind="stable")


def informative_genes(ranked: np.ndarray, cells: int, features: int = 0) -> np.ndarray:
    """Those from which the features are found. Few cells can afford more, and many features need more."""
    return np.sort(ranked[: max(_FEWEST_GENES, _FEWEST_ENTRIES // cells, _GENES_PER_FEATURE * features)])


def starting_features(
    counts: sparse.csr_matrix, sizes: np.ndarray, samples: np.ndarray, levels: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Cells x K, each of variance 1, for as many as stand out from the noise and some to spare.

    `counts` is cells x genes, and `levels` samples x genes: the log shares.
    """
    residuals, shares = np.empty(counts.shape, np.float32), np.exp(levels)

    def fill(rows: slice) -> None:
        means = sizes[rows, None] * shares[samples[rows]]
        pearson = (counts[rows].toarray() - means) / np.sqrt(means * (1 + _DISPERSION * means))
        residuals[rows] = np.clip(pearson, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)

    map_blocks(fill, counts.shape)
    residuals -= residuals.mean(axis=0)
    residuals /= np.sqrt(np.einsum("cg,cg->g", residuals, residuals) / len(residuals) + _LEAST_VARIANCE)
    components, variances = _principal_components(residuals, random)
    # The largest eigenvalue of noise alone, by Marchenko and Pastur. The prior makes spare features harmless.
    edge = np.mean(np.einsum("cg,cg->c", residuals, residuals)) * (1 + (counts.shape[0] / counts.shape[1]) ** 0.5) ** 2
    k = min(int(np.sum(variances > edge) * 1.5) + 2, MOST_FEATURES)
    return components[:, :k] * len(residuals) ** 0.5


def _principal_components(matrix: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first left singular vectors and squared singular values, by subspace iteration. Importing scikit-learn's
    takes longer than this runs."""
    basis = matrix @ random.standard_normal(
        (matrix.shape[1], min(MOST_FEATURES + _SPARE_COMPONENTS, *matrix.shape)), np.float32
    )
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(matrix @ (basis.T @ matrix).T)[0]
    projected = (basis.T @ matrix).astype(float)
    variances, rotation = np.linalg.eigh(projected @ projected.T)
    return basis @ rotation[:, ::-1].astype(np.float32), variances[::-1]
