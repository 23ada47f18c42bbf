"""Joining the clusters that no marker tells apart.

Cells lend their markers to their whole block, so types must not share one. But to cut a type up would leave its cells
fewer donors, and the cuts would stay in the result as false clusters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from sdimpute.census import Census
from sdimpute.genes import GeneStatistics
from sdimpute.settings import Settings

_LEAST_TOTAL = 20  # of a marker in its cluster, and to be expected in the other; less could be chance


@dataclass(frozen=True)
class _Evidence:
    fold: float
    cells: int  # that show the marker in its cluster, and would be expected to in the other


_IN_MOLECULES = _Evidence(fold=10, cells=1)
# Amplification and dropouts make tenfold differences common within a type, so the gene must be as good as absent.
_IN_READS = _Evidence(fold=1_000, cells=20)


def merge_clusters(
    census: Census, cells: np.ndarray, clusters: np.ndarray, centres: np.ndarray, fewest: int, settings: Settings
) -> np.ndarray:
    """The block of each cluster, from the `clusters` of some `cells` and their `centres` (clusters x components).

    The closest pair without a marker is joined first, until `fewest` are left. A cluster too small to impute stays
    apart and is not counted: it holds stray cells.
    """
    blocks = np.arange(len(centres))
    kept = np.flatnonzero(np.bincount(clusters, minlength=len(centres)) >= settings.variant.smallest_block)
    if len(kept) <= fewest:
        return blocks
    profiles = _Profiles(census, [np.sort(cells[clusters == cluster]) for cluster in kept], centres[kept])
    evidence = _IN_MOLECULES if census.is_shallow(settings) else _IN_READS
    distances = np.array([profiles.distances_to_alike(one, evidence) for one in range(len(kept))])
    while len(np.unique(blocks[kept])) > fewest and np.isfinite(distances.min()):
        one, other = map(int, np.unravel_index(distances.argmin(), distances.shape))
        profiles.join(one, other)
        blocks[blocks == kept[other]] = kept[one]
        distances[other] = distances[:, other] = np.inf
        distances[one] = distances[:, one] = profiles.distances_to_alike(one, evidence)
    return blocks


class _Profiles:
    """Sums over the cells of each cluster, for the genes that most cells of some cluster show."""

    def __init__(self, census: Census, members: list[np.ndarray], centres: np.ndarray) -> None:
        totals, positives = np.empty((2, len(members), census.counts.shape[1]), np.float32)
        for cluster, cells in enumerate(members):
            genes = GeneStatistics(census, cells)
            totals[cluster], positives[cluster] = genes.total, genes.cells - genes.zeros
        self._sizes = np.array([[len(cells)] for cells in members])  # clusters x 1
        self._depths = totals.sum(axis=1, keepdims=True, dtype=float)  # clusters x 1
        common = (2 * positives > self._sizes).any(axis=0)
        self._totals, self._positives = totals[:, common], positives[:, common]  # clusters x genes
        self._scores = centres * self._sizes  # clusters x components
        self._is_left = np.ones(len(members), bool)

    def join(self, one: int, other: int) -> None:
        for sums in (self._sizes, self._depths, self._totals, self._positives, self._scores):
            sums[one] += sums[other]
        self._is_left[other] = False

    def distances_to_alike(self, one: int, evidence: _Evidence) -> np.ndarray:
        """From this cluster to each other one; infinite where either has a marker that the other lacks."""
        others = np.setdiff1d(np.flatnonzero(self._is_left), one)
        alike = others[~(self._has_marker([one], others, evidence) | self._has_marker(others, [one], evidence))]
        centres, distances = self._scores / self._sizes, np.full(len(self._sizes), np.inf)
        distances[alike] = cdist(centres[[one]], centres[alike])[0]
        return distances

    def _has_marker(
        self, own: np.ndarray | list[int], other: np.ndarray | list[int], evidence: _Evidence
    ) -> np.ndarray:
        """For each pair of clusters (one side is broadcast), whether most cells of `own` show a gene `other` lacks."""
        level, share = self._totals[own] / self._depths[own], self._positives[own] / self._sizes[own]
        is_marker = (share > 0.5) & (level > evidence.fold * self._totals[other] / self._depths[other])
        is_marker &= level * np.minimum(self._depths[own], self._depths[other]) >= _LEAST_TOTAL
        is_marker &= share * np.minimum(self._sizes[own], self._sizes[other]) >= evidence.cells
        return is_marker.any(axis=1)
