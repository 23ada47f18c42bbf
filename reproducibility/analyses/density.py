"""Gaussian kernel densities with R's default bandwidth. SciPy's refuse constant values, such as a gene of zeros."""

import numpy as np

_BLOCK_ENTRIES = 4_000_000


def bandwidth_of(values: np.ndarray) -> float:
    """Silverman's rule as in R's `bw.nrd0`, which falls back on the deviation, then the value itself, then 1."""
    values = np.asarray(values, float)
    deviation = values.std(ddof=1) if np.ptp(values) > 0 else 0.0
    lower, upper = np.percentile(values, [25, 75])
    spread = min(deviation, (upper - lower) / 1.34) or deviation or abs(values[0]) or 1.0
    return float(0.9 * spread * len(values) ** -0.2)


def density(values: np.ndarray, grid: np.ndarray, bandwidth: float | None = None) -> np.ndarray:
    """The density of one or more finite `values` at each point of `grid`; `bandwidth` is the kernel's deviation."""
    width = bandwidth_of(values) if bandwidth is None else bandwidth
    centres, counts = np.unique(np.asarray(values, float), return_counts=True)
    grid = np.asarray(grid, float)
    total, step = np.zeros(len(grid)), max(_BLOCK_ENTRIES // len(grid), 1)
    for start in range(0, len(centres), step):
        distances = (grid[:, None] - centres[start : start + step]) / width
        total += np.exp(-0.5 * distances**2) @ counts[start : start + step]
    return total / (counts.sum() * width * np.sqrt(2 * np.pi))
