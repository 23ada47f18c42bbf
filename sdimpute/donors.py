"""Kernel-weighted means of each gene over its own donors."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from sdimpute.entries import entry_positions

# BLAS is about twenty times faster per entry than a sparse product, so it takes the rows with many entries.
_DENSE_ABOVE = 0.05
# Sums of weights below the first are redone in logarithms. Smaller weights than the second cannot matter to
# the other sums, and are raised to it, which keeps slow subnormal numbers out of the products.
_FAINT_SUM = np.exp(-500.0)
_NEGLIGIBLE_LOG_WEIGHT = -550.0


class Donors:
    """Candidate cells with their `values` and `is_donor`, both candidates x genes."""

    def __init__(self, values: csr_matrix, is_donor: np.ndarray) -> None:
        self._values, self._is_donor = values, is_donor
        # Genes x candidates from here on: both kinds of product then give whole rows of the result.
        is_donor = np.ascontiguousarray(is_donor.T)
        donated = values.T.tocsr().astype(np.float64)
        donated.data *= is_donor[entry_positions(donated)]
        # Most donors of UMI data have a count of 1, so sums of what exceeds 1 are far sparser.
        # With no donor below 1 nothing cancels, and they are as exact.
        genes, counts = entry_positions(donated)[0], np.count_nonzero(is_donor, axis=1)
        self._base = (counts > 0) & (np.bincount(genes[donated.data >= 1], minlength=len(counts)) == counts)
        donated.data -= self._base[genes] & (donated.data > 0)
        donated.eliminate_zeros()
        self._has_donors, self._excess, self._mask = counts > 0, _Rows(donated), _Rows(is_donor)

    def weighted_means(self, log_weights: np.ndarray) -> np.ndarray:
        """From log weights (cells x candidates) to means (cells x genes); 0 for a gene without donors."""
        weights = np.exp(np.maximum(log_weights, _NEGLIGIBLE_LOG_WEIGHT).T, order="C")
        means, weight_sums = self._excess.times(weights), self._mask.times(weights)
        weight_sums[~self._has_donors] = 1
        faint = weight_sums < _FAINT_SUM
        means /= weight_sums
        means += self._base[:, None]
        for cell in np.flatnonzero(faint.any(axis=0)):
            genes = np.flatnonzero(faint[:, cell])
            means[genes, cell] = self._means_from_afar(genes, log_weights[cell])
        return means.T

    def _means_from_afar(self, genes: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """One cell's means of genes whose donors are all far: weights relative to each gene's nearest."""
        donors = self._donor_lists[genes]
        starts, exponents = donors.indptr[:-1], log_weights[donors.indices]
        exponents -= np.repeat(np.maximum.reduceat(exponents, starts), np.diff(donors.indptr))
        weights = np.exp(exponents, out=np.zeros_like(exponents), where=exponents > _NEGLIGIBLE_LOG_WEIGHT)
        return np.add.reduceat(weights * donors.data, starts) / np.add.reduceat(weights, starts)

    @cached_property
    def _donor_lists(self) -> csr_matrix:
        """Genes x candidates, with an entry for every donor, even one whose value is 0."""
        lists = csr_matrix(self._is_donor.T)
        genes, candidates = entry_positions(lists)
        lists.data = np.asarray(self._values[candidates, genes], np.float64).ravel()
        return lists


class _Rows:
    """A matrix whose full rows are kept dense and whose other rows are kept sparse."""

    def __init__(self, matrix: csr_matrix | np.ndarray) -> None:
        entries = np.asarray((matrix != 0).sum(axis=1)).ravel()
        self._is_dense = entries > _DENSE_ABOVE * matrix.shape[1]
        dense, rest = matrix[self._is_dense], csr_matrix(matrix[~self._is_dense]).astype(np.float64)
        self._dense = dense.astype(np.float64) if isinstance(dense, np.ndarray) else dense.toarray()
        # With empty rows for the dense ones, so that its product has the shape of the result.
        offsets = np.r_[0, np.cumsum(entries * ~self._is_dense)]
        self._sparse = csr_matrix((rest.data, rest.indices, offsets), matrix.shape)

    def times(self, columns: np.ndarray) -> np.ndarray:
        product = self._sparse @ columns
        product[self._is_dense] = self._dense @ columns
        return product
