"""voom (Law et al. 2014) and limma's moderated t test (Smyth 2004), for two groups of bulk samples."""

import numpy as np
from scipy import stats

from reproducibility.analyses.variance_prior import variance_prior


def voom_test(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's log2 fold change, first over second, and its p value.

    Both are counts, samples x genes, with three or more samples in all and no gene that is zero in all of them.
    """
    counts = np.concatenate([first, second]).astype(float)
    group = np.repeat([0, 1], [len(first), len(second)])
    log_millions = np.log2((counts.sum(axis=1, keepdims=True) + 1) / 1e6)
    logged = np.log2(counts + 0.5) - log_millions
    means, variances, totals = _fit_groups(logged, group, _precision_weights(logged, group, log_millions))

    degrees = len(counts) - 2
    prior, prior_degrees = variance_prior(variances, degrees)
    moderated = (degrees * variances + prior_degrees * prior) / (degrees + prior_degrees)
    change = means[0] - means[1]
    statistic = change / np.sqrt(moderated * (1 / totals).sum(axis=0))
    return change, 2 * stats.t.sf(np.abs(statistic), min(degrees + prior_degrees, degrees * len(change)))


def _precision_weights(logged: np.ndarray, group: np.ndarray, log_millions: np.ndarray) -> np.ndarray:
    """Samples x genes: the inverse of the variance that is usual at each fitted count."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    means, variances, _ = _fit_groups(logged, group, np.ones_like(logged))
    log_counts = logged.mean(axis=0) + log_millions.mean()
    trend = lowess(variances**0.25, log_counts, frac=0.5, it=3, delta=0.01 * np.ptp(log_counts))
    return np.interp(means[group] + log_millions, *trend.T) ** -4


def _fit_groups(logged: np.ndarray, group: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Weighted least squares: the means (2 x genes), the residual variances and the sums of weights (2 x genes)."""
    members = np.eye(2)[:, group]
    totals = members @ weights
    means = members @ (weights * logged) / totals
    return means, (weights * (logged - means[group]) ** 2).sum(axis=0) / (len(group) - 2), totals
