"""Imputed values at observed zeros, by whether the entry is zero at full depth too."""

import numpy as np

# Histograms add up over blocks of cells. The first bin holds what stayed 0; the others are half a percent wide.
EDGES = np.r_[0, np.geomspace(1e-6, 1.001e4, 4600)]


def zero_histograms(
    full: np.ndarray, observed: np.ndarray, imputed: np.ndarray, chosen_genes: np.ndarray
) -> np.ndarray:
    """(all genes, chosen genes) x (zero, positive at full depth) x bins, with each imputed cell scaled to 10,000."""
    scaled = 1e4 * imputed / np.maximum(imputed.sum(axis=1, keepdims=True), 1e-30)
    kinds = [(observed == 0) & (full == 0), (observed == 0) & (full > 0)]
    return np.array(
        [[np.histogram(scaled[kind & genes], EDGES)[0] for kind in kinds] for genes in (True, chosen_genes)]
    )


def separation(true_zeros: np.ndarray, induced_zeros: np.ndarray) -> float:
    """From two histograms, the chance that an induced zero lies above a true one; ties count half."""
    pairs = float(true_zeros.sum()) * float(induced_zeros.sum())
    return float(induced_zeros @ (true_zeros.cumsum() - true_zeros / 2)) / pairs if pairs else np.nan
