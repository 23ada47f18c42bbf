"""Normalisation and principal components: the space in which cells are clustered and compared."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.sparse.linalg import LinearOperator, eigsh
from threadpoolctl import threadpool_limits

from disc.run.threads import useful_workers
from sdimpute.census import Census
from sdimpute.settings import Settings

# Up to here the cells' inner products are the fastest way to the leading components.
FEW_CELLS = 1_000
# "All components" has as many as there are cells. Past this size k-means gets the leading ones.
ALL_COMPONENTS_CELLS = 3_000
LEADING_COMPONENTS = 50
# The components of a larger data set are fitted on a sample within both bounds.
SAMPLE_CELLS = 30_000
SAMPLE_ENTRIES = 30_000_000
# The package's log2(CPM + 2) is, but for a constant, log2(x + 1) of a cell that was scaled to this total.
PAPER_TOTAL = 500_000
# Values that were scaled down, such as shares of 1, must not escape the logarithm.
_LEAST_TOTAL = 1_000
_GENES_AT_ONCE = 4_096
_ENTRIES_PER_PART, _MOST_PARTS = 500_000, 8

Projection = Callable[[csr_matrix], np.ndarray]


@dataclass(frozen=True)
class Components:
    """The cells that the components were fitted on, and a way to place the others."""

    cells: np.ndarray  # (fitted,), rising
    scores: np.ndarray  # fitted x components
    projection: Projection | None  # None when every cell with counts was fitted

    def locate(self, cells: np.ndarray, rows: csr_matrix) -> np.ndarray:
        """Cells x components, from the cells' numbers and their values."""
        if self.projection is None:
            return self.scores[np.searchsorted(self.cells, cells)]
        return self.projection(rows)


def principal_components(census: Census, settings: Settings, count: int | None) -> Components:
    """Centred, unscaled PCA of the cells that have counts: `count` components, or all for None."""
    cells = all_cells = np.flatnonzero(census.detected_genes)
    # Scaled far beyond its depth, a cell's step from 0 to 1 molecule outweighs that from 1 to 100. Chance then hides
    # the types that differ in a few strong markers.
    total = max(census.median_total, _LEAST_TOTAL) if census.is_shallow(settings) else PAPER_TOTAL
    if settings.variant.samples_large_data:
        affordable = int(SAMPLE_ENTRIES / census.detected_genes[cells].mean())
        cells = census.sample(cells, min(SAMPLE_CELLS, max(affordable, FEW_CELLS + 1)))
    if len(cells) <= (FEW_CELLS if count else ALL_COMPONENTS_CELLS):
        matrix = transform(census.counts.read(cells), settings, total)
        return Components(cells, _scores_from_inner_products(matrix, count or len(cells)), None)

    # The parts depend on the data alone, so that the sums have one order on any number of cores.
    n_parts = np.clip(census.detected_genes[cells].sum() // _ENTRIES_PER_PART, 1, _MOST_PARTS)
    parts = [transform(census.counts.read(some), settings, total) for some in np.array_split(cells, n_parts)]
    mean = np.sum([np.asarray(part.sum(axis=0)).ravel() for part in parts], axis=0) / len(cells)
    axes = _leading_axes(parts, mean, count or LEADING_COMPONENTS)
    centre = mean @ axes
    scores = np.concatenate([part @ axes for part in parts]) - centre
    if len(cells) == len(all_cells):
        return Components(cells, scores, None)
    return Components(cells, scores, lambda rows: transform(rows, settings, total) @ axes - centre)


def transform(rows: csr_matrix, settings: Settings, total: float = PAPER_TOTAL) -> csr_matrix:
    """The package's log2(CPM + 1 + 1), less its value at 0: centring removes that, and zeros stay sparse.

    That is log2(x + 1) of cells that are scaled to `total`.
    """
    values = csr_matrix((rows.data.astype(np.float64), rows.indices, rows.indptr), shape=rows.shape)
    if settings.normalize:
        values.data /= np.repeat(values @ np.ones(rows.shape[1]), np.diff(rows.indptr))
        values.data *= 2 * total
    if settings.log:
        values.data /= 2 if settings.normalize else 1
        np.log1p(values.data, out=values.data)
        values.data /= np.log(2)
    return values


def _scores_from_inner_products(matrix: csr_matrix, count: int) -> np.ndarray:
    cells, genes = matrix.shape
    products = np.zeros((cells, cells))
    for start in range(0, genes, _GENES_AT_ONCE):
        part = matrix[:, start : start + _GENES_AT_ONCE].toarray()
        part -= part.mean(axis=0)
        products += part @ part.T
    variances, directions = np.linalg.eigh(products)
    variances, directions = variances[::-1][:count], directions[:, ::-1][:, :count]
    # The root would turn rounding noise of 1e-16 into distances of 1e-8 between identical cells.
    variances[variances < 1e-13 * variances[0]] = 0
    return directions * np.sqrt(variances)


def _leading_axes(parts: list[csr_matrix], mean: np.ndarray, count: int) -> np.ndarray:
    """Genes x components, for many cells in `parts`, whose genes have this `mean`."""
    genes = len(mean)
    if genes <= 2 * count:
        centred = vstack(parts).toarray() - mean
        return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]

    # A shift of all eigenvalues leaves the axes as they are, and lets ARPACK cope when all cells are alike.
    shift = 1e-9 * sum(part.data @ part.data for part in parts)
    start = np.random.default_rng(0).standard_normal(genes)
    # NumPy and SciPy each bring a pool of BLAS threads, and taking turns between them is slower than one.
    with threadpool_limits(1), ThreadPoolExecutor(useful_workers(len(parts))) as pool:

        def scatter(axis: np.ndarray) -> np.ndarray:
            return sum(pool.map(lambda part: part.T @ (part @ axis - mean @ axis), parts), shift * axis)

        operator = LinearOperator((genes, genes), scatter, dtype=np.float64)
        return eigsh(operator, count, v0=start, tol=1e-12)[1][:, ::-1].copy()
