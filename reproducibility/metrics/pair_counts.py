"""Agreement between partitions, by the pairs of cells that they put together."""

import numpy as np

INDICES = {"ARI": "ARI", "Jaccard": "Jaccard", "Fowlkes_Mallows": "Fowlkes-Mallows"}  # each with its title


def pair_indices(types: np.ndarray, clusters: np.ndarray) -> dict[str, np.ndarray]:
    """The `INDICES` of each row of `clusters` (partitions x cells) against `types` (cells,). Both are codes from 0.

    An index is NaN where it has no pairs to count, as when every cell is alone.
    """
    shape = (len(clusters), int(clusters.max()) + 1, int(types.max()) + 1)
    entries = np.ravel_multi_index((np.arange(shape[0])[:, None], clusters, types), shape)
    contingency = np.bincount(entries.ravel(), minlength=np.prod(shape)).reshape(shape).astype(float)
    both = _pairs(contingency).sum(axis=(1, 2))
    clustered, typed = (_pairs(contingency.sum(axis=axis)).sum(axis=1) for axis in (2, 1))
    with np.errstate(invalid="ignore"):
        by_chance = clustered * typed / _pairs(np.array(len(types)))
        return {
            "ARI": (both - by_chance) / ((clustered + typed) / 2 - by_chance),
            "Jaccard": both / (clustered + typed - both),
            "Fowlkes_Mallows": both / np.sqrt(clustered * typed),
        }


def _pairs(counts: np.ndarray) -> np.ndarray:
    return counts * (counts - 1) / 2
