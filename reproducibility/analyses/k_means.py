"""K-means from many random starts at once. One library call a start spends most of its time outside the sums."""

import numpy as np

from reproducibility.metrics.pair_counts import pair_indices

_MAX_ROUNDS = 300
_BLOCK_ENTRIES = 250_000  # of a table of distances, so that it stays in the processor's cache


def score_random_starts(points: np.ndarray, types: np.ndarray, starts: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Each index of `pair_indices` for each start, with as many clusters as there are `types` (codes from 0)."""
    return pair_indices(types, k_means(points, random_centres(points, types.max() + 1, starts, seed)))


def random_centres(points: np.ndarray, k: int, starts: int, seed: int) -> np.ndarray:
    """Different points, as R's `kmeans` draws them: starts x k x dimensions. With too few of them, k is lower."""
    random, distinct = np.random.default_rng(seed), np.sort(np.unique(points, axis=0, return_index=True)[1])
    return points[np.array([random.choice(distinct, min(k, len(distinct)), replace=False) for _ in range(starts)])]


def k_means(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Lloyd's rounds from each of `centres` (starts x k x dimensions) until nothing moves: starts x points."""
    origin = points.mean(axis=0, dtype=float)
    # With a column of ones, one product gives the distances, and one the clusters' sums and sizes.
    extended = np.column_stack([points - origin, np.ones(len(points))])
    step = max(_BLOCK_ENTRIES // (len(points) * centres.shape[1]), 1)
    blocks = (centres[start : start + step] - origin for start in range(0, len(centres), step))
    return np.concatenate([_distances(extended, _settle(extended, block)).argmin(axis=1) for block in blocks])


def _settle(extended: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A cluster that loses all its points keeps its centre."""
    moving, rounding = np.arange(len(centres)), 1e-12 * np.abs(extended[:, :-1]).max()
    for _ in range(_MAX_ROUNDS):
        before = centres[moving]
        distances = _distances(extended, before)
        members = np.equal(distances, distances.min(axis=1, keepdims=True), out=distances)
        sums = (members.reshape(-1, len(extended)) @ extended).reshape(*before.shape[:2], -1)
        centres[moving] = after = np.divide(sums[..., :-1], sums[..., -1:], out=before.copy(), where=sums[..., -1:] > 0)
        if not len(moving := moving[np.abs(after - before).max(axis=(1, 2)) > rounding]):
            break
    return centres


def _distances(extended: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Squared, less each point's own squared length: starts x k x points."""
    # Later clusters lose ties, so that a point never joins two.
    lengths = (centres**2).sum(axis=2) * (1 + 1e-12 * np.arange(centres.shape[1]))
    weights = np.concatenate([-2 * centres, lengths[..., None]], axis=2)
    return (weights.reshape(-1, extended.shape[1]) @ extended.T).reshape(*centres.shape[:2], -1)
