"""The dropout index: which entries of a block are suspected of being dropouts."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import expit

from sdimpute.entries import merge_entries
from sdimpute.genes import GeneStatistics
from sdimpute.logistic import fit_logistic
from sdimpute.variants import Variant

CV_OFFSET = 0.001
_LARGEST_EXPONENT = np.log(np.finfo(np.float64).max)


@dataclass(frozen=True)
class DropoutModel:
    """An entry y of gene g has the index `scaled_cv[g] * sigmoid(intercept + slope * y)`."""

    intercept: float
    slope: float
    scaled_cv: np.ndarray  # (genes,)
    threshold: float
    overflow_gives_zero: bool  # as the R package has it, in place of the sigmoid's limit of 1

    def index(self, rows: csr_matrix) -> np.ndarray:
        """The index of every entry: cells x genes."""
        return merge_entries(rows, self._index_of_zeros(), self._index_of_positives(rows))

    def suspects(self, rows: csr_matrix) -> np.ndarray:
        """Where the index exceeds the threshold: cells x genes, boolean."""
        return merge_entries(rows, self.suspects_zeros(), self.suspects_positives(rows))

    def suspects_zeros(self) -> np.ndarray:
        """The genes whose zeros are suspect: (genes,), boolean."""
        return self._index_of_zeros() > self.threshold

    def suspects_positives(self, rows: csr_matrix) -> np.ndarray:
        """Which stored entries of `rows` are suspect: (entries,), boolean."""
        return self._index_of_positives(rows) > self.threshold

    def _index_of_zeros(self) -> np.ndarray:
        return self.scaled_cv * self._curve(np.zeros(1))

    def _index_of_positives(self, rows: csr_matrix) -> np.ndarray:
        return self.scaled_cv[rows.indices] * self._curve(rows.data)

    def _curve(self, values: np.ndarray) -> np.ndarray:
        exponent = self.intercept + self.slope * values.astype(np.float64, copy=False)
        if self.overflow_gives_zero:
            exponent[exponent > _LARGEST_EXPONENT] = -np.inf
        return expit(exponent)


def mostly_zero(genes: GeneStatistics, threshold: float) -> np.ndarray:
    """The regression's outcome: (genes,), boolean."""
    return genes.zeros / genes.cells > threshold


def fit_dropout_model(genes: GeneStatistics, threshold: float, variant: Variant) -> DropoutModel:
    """Learn from a block's genes how low a value must be to look like a dropout."""
    intercept, slope = fit_logistic(genes.mean, mostly_zero(genes, threshold), damped=variant.safeguarded)
    cv = genes.sd / (genes.mean + CV_OFFSET)
    scaled_cv = 2 / np.pi * np.arctan(cv * cv.std(ddof=1))
    return DropoutModel(intercept, slope, scaled_cv, threshold, overflow_gives_zero=not variant.safeguarded)
