"""Kernel-weighted means of each gene over its own donors."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix, vstack

from sdimpute.entries import entry_positions

# BLAS is about twenty times faster per entry than a sparse product, so it takes the genes with many donors.
_DENSE_ABOVE = 0.05
# Sums of weights below the first are redone in logarithms. Smaller weights than the second cannot matter to
# the other sums, and are raised to it, which keeps slow subnormal numbers out of the products.
_FAINT_SUM = np.exp(-500.0)
_NEGLIGIBLE_LOG_WEIGHT = -550.0


class Donors:
    """Candidate cells with their `values` and `is_donor`, both candidates x genes."""

    def __init__(self, values: csr_matrix, is_donor: np.ndarray) -> None:
        share = is_donor.mean(axis=0)
        dense = np.flatnonzero(share > _DENSE_ABOVE)
        sparse = np.flatnonzero((share > 0) & (share <= _DENSE_ABOVE))
        self._genes, self._all_genes = np.concatenate([dense, sparse]), len(share)

        # Genes x candidates from here on: both kinds of product then give whole rows of the result.
        by_gene, is_donor = values.T.tocsr().astype(np.float64, copy=False), is_donor.T
        self._dense_mask = is_donor[dense].astype(np.float64)
        self._dense_values = by_gene[dense].toarray()
        self._dense_values *= self._dense_mask
        self._sparse_mask = csr_matrix(is_donor[sparse]).astype(np.float64)
        self._sparse_values = by_gene[sparse].multiply(self._sparse_mask).tocsr()

    def weighted_means(self, log_weights: np.ndarray) -> np.ndarray:
        """From log weights (cells x candidates) to means (cells x genes); 0 for a gene without donors."""
        weights = np.exp(np.maximum(log_weights, _NEGLIGIBLE_LOG_WEIGHT).T, order="C")
        means = np.vstack([self._dense_values @ weights, self._sparse_values @ weights])
        weight_sums = np.vstack([self._dense_mask @ weights, self._sparse_mask @ weights])
        faint = weight_sums < _FAINT_SUM
        np.divide(means, weight_sums, out=means, where=~faint)
        for cell in np.flatnonzero(faint.any(axis=0)):
            genes = np.flatnonzero(faint[:, cell])
            means[genes, cell] = self._means_from_afar(genes, log_weights[cell])
        all_means = np.zeros((self._all_genes, len(log_weights)))
        all_means[self._genes] = means
        return all_means.T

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
        lists = vstack([csr_matrix(self._dense_mask), self._sparse_mask], format="csr")
        values = vstack([csr_matrix(self._dense_values), self._sparse_values], format="csr")
        lists.data = np.asarray(values[entry_positions(lists)]).ravel()
        return lists
