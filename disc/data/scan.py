"""Two passes over the counts that select the genes and find their statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from disc.data.scaling import Statistics, library_shares, outlier_limits
from disc.io import Counts, InputError
from disc.run.threads import ordered_map
from disc.settings import Settings

Result = TypeVar("Result")

_BLOCK_ENTRIES = 200_000


@dataclass(frozen=True)
class Scan:
    """Arrays have one value for each gene of the input, `library_size` one for each cell."""

    library_size: np.ndarray
    expressed_cells: np.ndarray
    totals: np.ndarray
    z_mean: np.ndarray
    z_std: np.ndarray
    norm_max: np.ndarray
    outliers: np.ndarray
    size_factor: float

    def statistics(self, columns: np.ndarray) -> Statistics:
        """For the genes in these columns; -1 stands for a gene that is never seen."""
        picked = (np.where(columns >= 0, values[columns], 0) for values in (self.z_mean, self.z_std, self.norm_max))
        z_mean, z_std, norm_max = picked
        return Statistics(z_mean, z_std, norm_max, self.size_factor)

    def modelled_columns(self, settings: Settings, named: np.ndarray | None = None) -> np.ndarray:
        """The genes that pass the filter, the most often seen first, which the sparse noisy path needs for speed.

        The columns `named` pass with a single count.
        """
        min_cells, min_mean = settings.min_expressed_cell, settings.min_expressed_cell_average_expression
        columns = np.argsort(-self.expressed_cells, kind="stable")
        if min_cells > 0 and min_mean > 0:
            passing = (self.expressed_cells >= min_cells) & (self.totals > min_mean * self.expressed_cells)
            if named is not None:
                passing[named] = self.expressed_cells[named] > 0
            columns = columns[passing[columns]]
        if not len(columns):
            raise InputError(
                f"no gene passes the filter: one must be positive in at least {min_cells} of the "
                f"{len(self.library_size):,} cells, with a mean above {min_mean:g} there; lower --min-expressed-cell "
                "or --min-expressed-cell-average-expression (min_expressed_cell=... in Python; 0 keeps all genes)"
            )
        return columns


def scan(counts: Counts, settings: Settings) -> Scan:
    n_cells, n_genes = counts.shape
    every_gene = np.ones(n_genes, bool)

    def over_blocks(function: Callable[[sparse.csr_matrix], Result]) -> Iterator[Result]:
        cells = max(max(_BLOCK_ENTRIES, 4 * n_genes) * n_cells // max(counts.nnz, 1), 1)
        starts = range(0, n_cells, cells)
        return ordered_map(lambda start: function(counts.rows(start, start + cells)), starts, settings.scan_workers)

    def moments(block: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        library, shares = library_shares(block, every_gene)
        logs, genes = np.log1p(settings.z_score_library_size_factor * shares), block.indices.astype(np.intp)
        return library, np.stack([np.bincount(genes, terms, n_genes) for terms in (None, block.data, logs, logs**2)])

    libraries, sums = [], np.zeros((4, n_genes))
    for library, block_sums in over_blocks(moments):
        libraries.append(library)
        sums += block_sums
    library_size, (expressed_cells, totals) = np.concatenate(libraries), sums[:2]
    if not library_size.any():
        raise InputError("every count is zero")
    z_mean, mean_square = sums[2:] / np.maximum(expressed_cells, 1)
    variance = mean_square - z_mean**2
    z_std = np.sqrt(np.where(variance > 1e-12 * mean_square, variance, 0))  # any less is rounding
    limits = outlier_limits(z_mean, z_std, settings)

    def extremes(block: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        shares, genes = library_shares(block, every_gene)[1], block.indices.astype(np.intp)
        outlying, highest = shares > limits[genes], np.zeros(n_genes)
        np.maximum.at(highest, genes, np.where(outlying, 0, shares))
        return highest, np.bincount(genes[outlying], minlength=n_genes)

    highest_share, outliers = np.zeros(n_genes), np.zeros(n_genes, np.int64)
    for highest, outlying in over_blocks(extremes):
        highest_share = np.maximum(highest_share, highest)
        outliers += outlying

    asked = settings.library_size_factor
    size_factor = float(np.median(library_size[library_size > 0]) if asked == "median" else asked)
    norm_max = (1 + settings.noise_intensity) * np.log1p(size_factor * highest_share)
    return Scan(library_size, expressed_cells.astype(np.int64), totals, z_mean, z_std, norm_max, outliers, size_factor)
