"""Zeros as the SDImpute paper counts them. Matrices are cells x genes."""

import numpy as np

NEAR_ZERO = 0.05
BULK_EDGES = (0, 1, 10, 100)
BULK_BINS = ("0", "0-1", "1-10", "10-100", ">100")
KEPT_SHARE = 0.9


def zero_share_by_bin(values: np.ndarray, bulk_means: np.ndarray) -> np.ndarray:
    """The share of entries up to `NEAR_ZERO` in each of `BULK_BINS`, which hold their upper edge; NaN if empty."""
    bins = np.digitize(bulk_means, BULK_EDGES, right=True)
    shares = np.bincount(bins, (values <= NEAR_ZERO).mean(axis=0), len(BULK_BINS))
    with np.errstate(invalid="ignore"):
        return shares / np.bincount(bins, minlength=len(BULK_BINS))


def zeros_kept(at_true_zeros: np.ndarray, which: str) -> tuple[float, bool, str]:
    """From the values at `which` zeros: the share kept, whether that bears out the paper, and the evidence."""
    share = float(np.mean(at_true_zeros <= NEAR_ZERO))
    evidence = f"{share:.1%} of the {at_true_zeros.size:,} {which} stay at {NEAR_ZERO} or less"
    return share, share >= KEPT_SHARE, f"{evidence} (needed: {KEPT_SHARE:.0%})"
