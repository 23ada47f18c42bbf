"""Blocks by k-means, with K given or chosen."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from sdimpute.census import Census
from sdimpute.components import Components
from sdimpute.settings import Settings

STARTS = 10
# K-means is fitted on at most this many cells, and K is judged on at most this many of those.
FITTED_CELLS = 10_000
JUDGED_CELLS = 2_000


def cluster_cells(census: Census, components: Components, settings: Settings) -> np.ndarray:
    """Each cell's block, from 0 in order of appearance; -1 for a cell without counts: (cells,)."""
    # Imported here: scikit-learn takes a second to load, which --help, refusals and given labels skip.
    from sklearn.cluster import KMeans

    cells = census.sample(components.cells, FITTED_CELLS)
    points = components.scores[np.searchsorted(components.cells, cells)]
    # With more threads the order of k-means' sums varies from run to run, and they contend with BLAS's.
    with threadpool_limits(1):
        ks = _feasible_ks(points, settings)
        fits = [KMeans(k, n_init=STARTS, random_state=settings.seed).fit(points) for k in ks]
    best = fits[0]
    if len(fits) > 1:
        quality = _criterion(points, settings)
        best = max(fits, key=lambda fit: quality(fit.labels_))

    clusters = np.full(len(census.detected_genes), -1)
    if components.projection is None:
        clusters[components.cells] = best.predict(components.scores)
    else:
        clusters[:] = np.concatenate([best.predict(components.projection(r)) for r in census.counts.blocks()])
    placed = census.detected_genes > 0
    clusters[placed], clusters[~placed] = pd.factorize(clusters[placed])[0], -1
    return clusters


def _feasible_ks(points: np.ndarray, settings: Settings) -> range:
    """K cannot exceed the number of different cells, and a criterion needs a block of two."""
    grain = 1e-5 * np.abs(points).max() or 1.0
    most = len(np.unique(np.round(points / grain), axis=0))
    if settings.k is not None:
        low = high = settings.k
    else:
        (low, high), most = settings.k_range, min(most, max(len(points) - 1, 1))
    return range(min(low, most), min(high, most) + 1)


def _criterion(points: np.ndarray, settings: Settings) -> Callable[[np.ndarray], float]:
    """From one label a point to a score; higher is better."""
    from sklearn.metrics import calinski_harabasz_score, pairwise_distances, silhouette_score

    if settings.criterion == "ch":
        return lambda labels: calinski_harabasz_score(points, labels)

    judged = np.random.default_rng(settings.seed).permutation(len(points))[:JUDGED_CELLS]
    distances = pairwise_distances(points[judged])

    def silhouette(labels: np.ndarray) -> float:
        if np.ptp(labels[judged]) == 0:  # the other blocks are so small that the sample missed them
            return -1.0
        return silhouette_score(distances, labels[judged], metric="precomputed")

    return silhouette
