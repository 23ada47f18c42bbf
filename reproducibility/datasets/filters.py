"""The papers' choices of cells."""

import numpy as np
from anndata import AnnData
from scipy import sparse


def filter_pbmc_cells(data: AnnData) -> AnnData:
    """The paper's cells of PBMC 3k: 200 to 2,500 genes and under 5% mitochondrial, on genes seen in 3 cells."""
    common = data[:, sparse.csr_matrix(data.X).getnnz(axis=0) >= 3]
    counts = sparse.csr_matrix(common.X)
    genes, totals = counts.getnnz(axis=1), counts @ np.ones(common.n_vars)
    mitochondrial = counts @ common.var_names.str.startswith("MT-").astype(float)
    return data[(genes > 200) & (genes < 2500) & (mitochondrial < 0.05 * totals)].copy()
