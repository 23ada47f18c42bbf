"""The DISC paper's down-sampling experiment: what is imputed, and what the result is scored against."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from scipy import sparse

from disc.io import open_counts
from disc.scan import scan
from disc.settings import resolve_settings
from reproducibility.metrics.recovery import downsample, recovery_scores

REPEATS = 5


def filter_pbmc_cells(data: AnnData) -> AnnData:
    """The paper's cells of PBMC 3k: 200 to 2,500 genes and under 5% mitochondrial, on genes seen in 3 cells."""
    common = data[:, sparse.csr_matrix(data.X).getnnz(axis=0) >= 3]
    counts = sparse.csr_matrix(common.X)
    genes, totals = counts.getnnz(axis=1), counts @ np.ones(common.n_vars)
    mitochondrial = counts @ common.var_names.str.startswith("MT-").astype(float)
    return data[(genes > 200) & (genes < 2500) & (mitochondrial < 0.05 * totals)].copy()


def selected_genes(counts: sparse.csr_matrix) -> np.ndarray:
    """The columns that DISC models by default, in order."""
    settings = resolve_settings({})
    with open_counts(counts) as opened:
        return np.sort(scan(opened, settings).modelled_columns(settings))


@dataclass(frozen=True)
class Downsampled:
    data: AnnData  # the first draw
    scored_genes: np.ndarray  # the columns selected in all five draws
    reference: np.ndarray  # their counts at full depth

    @classmethod
    def draw(cls, full: AnnData, share: float = 0.5) -> "Downsampled":
        counts = sparse.csr_matrix(full.X)
        draws = [downsample(counts, share, seed) for seed in range(REPEATS)]
        times_selected = np.bincount(np.concatenate([selected_genes(draw) for draw in draws]))
        genes = np.flatnonzero(times_selected == REPEATS)
        return cls(AnnData(draws[0], full.obs, full.var), genes, counts[:, genes].toarray())

    def score(self, imputed: np.ndarray | sparse.csr_matrix) -> dict[str, float]:
        """`imputed` has all the genes of `data`."""
        values = imputed[:, self.scored_genes]
        return recovery_scores(self.reference, values if isinstance(values, np.ndarray) else values.toarray())
