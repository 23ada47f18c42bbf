"""Recognise an unfiltered droplet matrix: most barcodes hold only ambient RNA, and the few cells lie far above them.

Totals alone cannot tell ambient droplets from a shallow sample beside a deep one. But droplets are all drawn from one
pool, and so differ from each other only by chance, while cells differ by more.
"""

import numpy as np

from disc.io.counts import Counts

_FEWEST_BARCODES, _FEWEST_CELLS = 100, 10
_MOST_AMBIENT, _LEAST_CELL = 1000, 50  # molecules
_CELL_OVER_AMBIENT = 4
_POOL_SPREAD = 0.08  # the `_spread` of cells lies above this
_SAMPLE_VALUES, _SAMPLE_STRETCHES, _COMMON_GENES = 400_000, 8, 200


def unfiltered(counts: Counts) -> str | None:
    """What shows that these are mostly empty droplets, or None."""
    totals = counts.totals
    if len(totals) < _FEWEST_BARCODES or (median := float(np.median(totals))) > _MOST_AMBIENT:
        return None
    ambient = max(median, 1)
    least = max(_CELL_OVER_AMBIENT * ambient, _LEAST_CELL)
    deep = np.sort(totals[totals >= least])
    if len(deep) < _FEWEST_CELLS:
        return None
    seen = (
        f"half of the {len(totals):,} barcodes have a total of at most {median:,.0f}, "
        f"while the deepest have over {deep[-_FEWEST_CELLS]:,.0f}"
    )
    # A cell can have only a few molecules of a small panel, but not of a whole transcriptome.
    if median <= min(counts.shape[1] / 500, 20) and deep[-_FEWEST_CELLS] >= 100 * ambient:
        return seen
    spread, doubt = _spread(counts, np.flatnonzero((totals >= 2) & (totals <= ambient + 2)))
    if spread > max(_POOL_SPREAD, doubt):
        return None
    is_pool = spread + doubt < 2 * _POOL_SPREAD  # or else they have too few molecules to tell
    if _has_second_peak(totals, ambient) or (is_pool and _differ(counts, totals >= deep[-min(len(deep), 50)])):
        return seen + ", and the shallow ones are as alike as draws from one pool of ambient RNA" * is_pool
    return None


def _differ(counts: Counts, deepest: np.ndarray) -> bool:
    """Very many droplets hide the peak of the cells, but not that cells differ."""
    spread, doubt = _spread(counts, np.flatnonzero(deepest))
    return spread - doubt > 2 * _POOL_SPREAD


def _has_second_peak(totals: np.ndarray, ambient: float) -> bool:
    """Whether the histogram of the totals, in overlapping octaves, falls and rises again above the median."""
    halves = np.bincount((2 * np.log2(totals[totals >= ambient] / ambient)).astype(int))
    octaves = halves[:-1] + halves[1:]
    return bool((octaves > 2 * np.minimum.accumulate(octaves) + _FEWEST_CELLS).any())


def _spread(counts: Counts, cells: np.ndarray) -> tuple[float, float]:
    """The squared coefficient of variation of a common gene's share among these cells, and three standard errors.

    Two molecules of one cell are of the same gene more often than those of two cells, by just that much.
    """
    if not len(cells):
        return 0.0, np.inf
    # In a few stretches, since scattered cells are slow to read from a file that is not cached.
    length = max(_SAMPLE_VALUES * len(cells) // (_SAMPLE_STRETCHES * np.diff(counts.offsets)[cells].sum()), 1)
    chosen = np.concatenate([part[:length] for part in np.array_split(cells, _SAMPLE_STRETCHES)])
    rows = counts.read(chosen).astype(np.float64)
    if np.mean(rows.data == np.rint(rows.data)) < 0.5:  # not molecules
        return np.inf, 0.0
    sizes, shares = np.asarray(rows.sum(axis=1)).ravel(), np.asarray(rows.sum(axis=0)).ravel() / rows.sum()
    common = np.argsort(-shares, kind="stable")[: min(_COMMON_GENES, np.count_nonzero(shares))]
    rows, shares = rows[:, common], shares[common]
    pairs = np.asarray(rows.multiply(rows).sum(axis=0) - rows.sum(axis=0)).ravel()
    all_pairs = sizes @ (sizes - 1)
    expected = all_pairs * shares.sum()
    return float((pairs / shares).sum() / expected - 1), float(3 * np.sqrt(2 * all_pairs * len(common)) / expected)
