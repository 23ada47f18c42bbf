"""Blocks by k-means, with K given or chosen.

scikit-learn is imported where it is used: --help, refusals and runs with labels need not wait for it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from disc.run.labels import appearing
from sdimpute.census import Census
from sdimpute.components import Components
from sdimpute.merging import merge_clusters
from sdimpute.settings import Settings

STARTS = 10
# K-means is fitted on at most this many cells, and K is judged on at most this many of those.
FITTED_CELLS = 10_000
JUDGED_CELLS = 2_000
_ROUGH_COMPONENTS = 20
# For automatic blocks. A K between two large ones is not missed: what the higher one divides is merged again.
_AUTOMATIC_KS = (*range(2, 11), 12, 15, 20, 25, 30, 40, 50, 65, 80, 100)
_AUTOMATIC_STARTS = 3


def cluster_cells(census: Census, components: Components, settings: Settings) -> np.ndarray:
    """Each cell's block, from 0 in order of appearance; -1 for a cell without counts: (cells,)."""
    cells = census.sample(components.cells, FITTED_CELLS)
    if settings.automatic:  # the starts are drawn by position
        cells = cells[census.ranking(cells)]
    points = components.scores[np.searchsorted(components.cells, cells)]
    fits = _k_means(points, _feasible_ks(points, settings), settings)
    if not settings.variant.safeguarded:
        fits = _without_lone_cells(fits)
    best = max(fits, key=_bayesian_information) if settings.automatic else _best(fits, points, settings)

    if (project := components.projection) is None:
        nearest = best.predict(components.scores)
    else:
        nearest = census.per_cell(lambda rows: best.predict(project(rows)), np.int16)[census.detected_genes > 0]
    if settings.automatic:
        # Among reads a small type cannot prove its markers, so what the silhouette tells apart stays apart.
        fewest = 2 if census.is_shallow(settings) else _best(fits, points, settings).n_clusters
        nearest = merge_clusters(census, cells, best.labels_, best.cluster_centers_, fewest, settings)[nearest]
    clusters = np.full(len(census.detected_genes), -1, np.int16)
    order, renumbered = appearing(nearest, best.n_clusters), np.zeros(best.n_clusters, np.int16)
    renumbered[order] = np.arange(len(order))
    clusters[census.detected_genes > 0] = renumbered[nearest]
    return clusters


def _feasible_ks(points: np.ndarray, settings: Settings) -> Sequence[int]:
    """K cannot exceed the number of different cells, and a criterion needs a block of two."""
    grain = 1e-5 * np.abs(points).max() or 1.0
    most = len(np.unique(np.round(points / grain), axis=0))
    if settings.automatic:  # up to the root of the cells, or clusters get too small to show their markers
        return [k for k in _AUTOMATIC_KS if k <= most and k**2 <= len(points)] or [min(2, most)]
    if settings.k is not None:
        low = high = settings.k
    else:
        (low, high), most = settings.k_range, min(most, max(len(points) - 1, 1))
    return range(min(low, most), min(high, most) + 1)


def _k_means(points: np.ndarray, ks: Sequence[int], settings: Settings) -> list[Any]:
    """For each K the best of several starts, as a fitted `KMeans`."""
    from sklearn.cluster import KMeans

    def fit(k: int) -> Any:
        random = np.random.RandomState(settings.seed)
        if settings.variant.block_components is not None:
            tries = _AUTOMATIC_STARTS if settings.automatic else STARTS
            return KMeans(k, n_init=tries, random_state=random).fit(points)
        # Amid the noise of all components Lloyd's rounds hardly leave their start, unlike the Hartigan-Wong
        # moves that R makes. So each start first settles on the leading components.
        starts = []
        for _ in range(STARTS):
            rough = KMeans(k, init="random", n_init=1, random_state=random).fit(points[:, :_ROUGH_COMPONENTS])
            centres = np.pad(rough.cluster_centers_, [(0, 0), (0, points.shape[1] - rough.n_features_in_)])
            starts.append(KMeans(k, init=centres, n_init=1).fit(points))
        return min(_without_lone_cells(starts), key=lambda start: start.inertia_)

    # With more threads the order of k-means' sums varies from run to run, and they contend with BLAS's.
    with threadpool_limits(1):
        return [fit(k) for k in ks]


def _without_lone_cells(fits: list[Any]) -> list[Any]:
    """The fits that the R package could go on with, or all if there is none."""
    return [fit for fit in fits if np.bincount(fit.labels_).min() > 1] or fits


def _bayesian_information(fit: Any) -> float:
    """Schwarz's criterion for round Gaussian blocks of one size; higher is better.

    It divides a group of cells for as long as its parts differ by more than chance. The silhouette stops at the widest
    gap, between lineages, and the types that then share a block lend each other their markers.
    """
    sizes = np.unique(fit.labels_, return_counts=True)[1]
    cells, dimensions = len(fit.labels_), fit.n_features_in_
    spread = np.log(max(fit.inertia_, np.finfo(np.float64).tiny))
    likelihood = sizes @ np.log(sizes / cells) - cells * dimensions / 2 * spread
    return likelihood - len(sizes) * (dimensions + 1) / 2 * np.log(cells)


def _best(fits: list[Any], points: np.ndarray, settings: Settings) -> Any:
    """By the silhouette, or by Calinski and Harabasz."""
    if len(fits) == 1:
        return fits[0]
    from sklearn.metrics import calinski_harabasz_score, pairwise_distances, silhouette_score

    judged = np.arange(len(points))
    if settings.criterion != "ch":
        judged = np.random.default_rng(settings.seed).permutation(judged)[:JUDGED_CELLS]
        distances = pairwise_distances(points[judged])

    def quality(labels: np.ndarray) -> float:
        # Cells in blocks too small to impute have no say. Otherwise one stray cell against all the others
        # would be the best split, and all types would share a block.
        counted = (np.bincount(labels)[labels] >= settings.variant.smallest_block)[judged]
        labels = labels[judged][counted]
        if not 1 < len(np.unique(labels)) < len(labels):
            return -np.inf
        if settings.criterion == "ch":
            return calinski_harabasz_score(points[counted], labels)
        among_counted = distances if counted.all() else distances[np.ix_(counted, counted)]
        return silhouette_score(among_counted, labels, metric="precomputed")

    return max(fits, key=lambda fit: quality(fit.labels_))
