"""How much the cells of one type differ, before and after imputation. Matrices are cells x genes."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Variation:
    """Coefficients of variation (CV) of three sets of genes."""

    differences: np.ndarray  # positive in two cells or more: the CV afterwards, less that of the positive input
    unexpressed: np.ndarray  # zero in every cell: the CV afterwards
    expressed_before: np.ndarray  # positive in every cell
    expressed_after: np.ndarray

    @classmethod
    def of(cls, observed: np.ndarray, imputed: np.ndarray) -> "Variation":
        positives = (observed > 0).sum(axis=0)
        before, after = variation(observed, observed > 0), variation(imputed, np.ones(imputed.shape, bool))
        everywhere = positives == len(observed)
        return cls((after - before)[positives >= 2], after[positives == 0], before[everywhere], after[everywhere])


def variation(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each gene's sample deviation over its mean, from the entries `among`; 0 if those are zeros or fewer than two."""
    count = among.sum(axis=0)
    means = values.sum(axis=0, where=among, dtype=float) / np.maximum(count, 1)
    deviations = np.sqrt(((values - means) ** 2).sum(axis=0, where=among) / np.maximum(count - 1, 1))
    return np.divide(deviations, means, out=np.zeros(len(means)), where=means > 0)


def cell_correlations(values: np.ndarray) -> np.ndarray:
    """Pearson's r of each pair of cells; 0 with a constant cell."""
    unit = _unit_rows(values)
    return unit @ unit.T


def mean_cell_correlations(values: np.ndarray) -> np.ndarray:
    """Each cell's mean r with the other cells, without the table of all pairs."""
    unit = _unit_rows(values)
    return (unit @ unit.sum(axis=0) - (unit**2).sum(axis=1)) / max(len(unit) - 1, 1)


def _unit_rows(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=1, keepdims=True, dtype=float)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.divide(centred, lengths, out=np.zeros_like(centred), where=lengths > 0)
