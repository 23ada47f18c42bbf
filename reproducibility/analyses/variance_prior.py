"""The spread of variances over genes, towards which one gene's variance is shrunk (Smyth 2004)."""

import numpy as np
from scipy import optimize, special

_MOST_DEGREES = 1e6  # stands for infinity: all genes have one variance


def variance_prior(variances: np.ndarray, degrees: np.ndarray | int) -> tuple[float, float]:
    """The prior's variance and degrees of freedom, from the moments of the log variances of two or more genes."""
    variances = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    half = np.divide(degrees, 2)
    logs = np.log(variances) - special.digamma(half) + np.log(half)
    spread = logs.var(ddof=1) - np.mean(special.polygamma(1, half))
    if spread <= special.polygamma(1, _MOST_DEGREES / 2):
        return float(variances.mean()), _MOST_DEGREES
    prior_half = optimize.brentq(lambda value: special.polygamma(1, value) - spread, 1e-6, _MOST_DEGREES / 2)
    return float(np.exp(logs.mean() + special.digamma(prior_half)) / prior_half), 2 * prior_half
