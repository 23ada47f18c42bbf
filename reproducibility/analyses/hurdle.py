"""A two-group hurdle test in the manner of MAST (Finak et al. 2015), in closed form."""

import numpy as np
from scipy import special, stats

from reproducibility.analyses.variance_prior import variance_prior

_MOST_PRIOR_CELLS = 50  # where genes have equal variances, the prior would otherwise silence the levels


def hurdle(logged_a: np.ndarray, logged_b: np.ndarray, shrink: bool = True) -> np.ndarray:
    """Each gene's p value, from two groups of log-normalised cells x genes.

    Two likelihood ratios are added: a logistic model's for detection and a Gaussian one's for the positive levels.
    Each has one degree of freedom if it can differ between the groups. With `shrink`, the variance of the levels
    is drawn towards that of other genes, so that a few similar values are not taken for a precise mean.
    """
    sizes = np.array([[len(logged_a)], [len(logged_b)]])
    detected, means, squares = np.stack([_positive_moments(logged_a), _positive_moments(logged_b)], axis=1)
    positives = detected.sum(axis=0)
    detection = 2 * (_log_likelihood(detected, sizes).sum(axis=0) - _log_likelihood(positives, sizes.sum()))

    within = squares.sum(axis=0)
    between = detected.prod(axis=0) / np.maximum(positives, 1) * (means[0] - means[1]) ** 2
    if shrink:
        within = within + _prior_squares(within + between, positives - 1)
    has_levels = (detected > 0).all(axis=0) & (positives > 2) & (within > 0)
    levels = positives * np.log1p(np.divide(between, within, out=np.zeros_like(within), where=has_levels))
    return stats.chi2.sf(detection + levels, 1 + (has_levels & (positives < sizes.sum())))


def _positive_moments(logged: np.ndarray) -> np.ndarray:
    """3 x genes: the number of positive values, their mean, and their sum of squares about it."""
    positive = logged > 0
    count = positive.sum(axis=0)
    mean = logged.sum(axis=0, where=positive, dtype=float) / np.maximum(count, 1)
    return np.array([count, mean, np.square(logged - mean).sum(axis=0, where=positive)])


def _log_likelihood(detected: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return special.xlogy(detected, detected / cells) + special.xlogy(cells - detected, 1 - detected / cells)


def _prior_squares(squares: np.ndarray, degrees: np.ndarray) -> float:
    """The sum of squares that the other genes lend to each."""
    known = (degrees > 0) & (squares > 0)
    if known.sum() < 2:
        return 0.0
    variance, prior_degrees = variance_prior(squares[known] / degrees[known], degrees[known])
    return variance * min(prior_degrees, _MOST_PRIOR_CELLS)
