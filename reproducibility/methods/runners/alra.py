"""ALRA's defaults, by the package halra: on log-normalised counts, which is undone afterwards."""

import numpy as np
from halra import halra

TOTAL = 10_000


def impute(counts: np.ndarray, seed: int) -> np.ndarray:
    sizes = counts.sum(axis=1, keepdims=True) / TOTAL
    cells, genes = map(np.arange, counts.shape)
    logged, _, _ = halra(np.log1p(counts / sizes), cells, genes, seed=seed)
    return np.expm1(logged.toarray()) * sizes
