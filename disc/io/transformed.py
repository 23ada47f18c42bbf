"""Recognise fractional values that were scaled or log-transformed.

Fractions alone prove nothing: expected counts, FPKM and TPM have them, and are fit to impute.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from disc.io.counts import Counts
from disc.io.limits import PIECE

_LARGEST_LOG = 25  # log2 of 33 million
_BASES = (np.e, 2.0, 10.0)
_FEWEST_VALUES = 30  # below these, any verdict would be chance
_FEWEST_FOR_TAIL = 200


def transformation(counts: Counts, largest: float, moments: np.ndarray | None = None) -> str | None:
    """What was done to these non-negative values, or None if they can be counts.

    ``moments`` are the `gene_moments` of all cells, where they are known already.
    """
    if counts.nnz < _FEWEST_VALUES:
        return None
    if largest <= 2 * np.sqrt(counts.shape[0]) and _has_unit_variance(counts, moments):
        return "scaled"
    if largest <= _LARGEST_LOG and _is_logarithm(counts):
        return "log-normalised"
    return None


def gene_moments(block: sparse.csr_matrix | np.ndarray) -> np.ndarray:
    """Each gene's sum and sum of squares: 2 x genes."""
    if isinstance(block, np.ndarray):
        return np.stack([block.sum(axis=0, dtype=float), np.einsum("cg,cg->g", block, block, dtype=float)])
    values = block.data.astype(np.float64)
    return np.stack([np.bincount(block.indices, terms, block.shape[1]) for terms in (values, values**2)])


def _has_unit_variance(counts: Counts, moments: np.ndarray | None) -> bool:
    """Scaling without centring leaves no negative value, but gives each gene a variance of one."""
    cells, genes = counts.shape
    sums, squares = sum(map(gene_moments, counts.blocks()), np.zeros((2, genes))) if moments is None else moments
    spread = (squares - sums**2 / cells)[sums > 0]
    # scanpy, Seurat and scikit-learn differ in the divisor. Clipping spares only the commoner genes.
    unit = np.isclose(spread, cells, rtol=1e-3) | np.isclose(spread, cells - 1, rtol=1e-3)
    return bool(unit.sum() >= max(3, 0.1 * len(spread)))


def _is_logarithm(counts: Counts) -> bool:
    """Judged on evenly spaced cells with about a quarter of a piece of values."""
    sample = counts.read(np.arange(0, counts.shape[0], -(-counts.nnz * 4 // PIECE))).astype(np.float64)
    values = sample.data
    if not len(values):
        return False
    # Normalised molecule counts are whole multiples of their cell's smallest value, until a log is taken.
    linear = _share_of_multiples(sample, lambda x: x)
    logged = max(_share_of_multiples(sample, lambda x, base=base: base**x - 1) for base in _BASES)
    if max(linear, logged) > 0.6:
        return logged > linear
    # Expected and ambient-corrected counts stay close to whole numbers; by chance, 30% would.
    if np.mean((values > 0.5) & (abs(values - np.rint(values)) < 0.15)) > 0.6:
        return False
    # Otherwise the tail decides. Logs of small numbers keep more of it, being nearly linear.
    return len(values) >= _FEWEST_FOR_TAIL and _tail_weight(values) < (1.8 if values.max() < 10 else 1.4)


def _share_of_multiples(sample: sparse.csr_matrix, undo: Callable[..., np.ndarray]) -> float:
    sizes = np.diff(sample.indptr)
    smallest = np.repeat(np.minimum.reduceat(sample.data, sample.indptr[:-1][sizes > 0]), sizes[sizes > 0])
    telling = smallest > 0.15  # everything in a text file is a multiple of its last digit
    ratios = undo(sample.data[telling]) / undo(smallest[telling])
    ratios = ratios[(ratios > 1.1) & (ratios < 20.5)]  # beyond that, rounding blurs them
    return float(np.mean(abs(ratios - np.rint(ratios)) < 0.04)) if len(ratios) >= 20 else 0.0


def _tail_weight(values: np.ndarray) -> float:
    """1 for equal values, 1.5 for exponential ones, far more for expression; blind to values near zero."""
    scaled = values / values.max()
    return float((scaled**3).sum() * scaled.sum() / (scaled**2).sum() ** 2)
