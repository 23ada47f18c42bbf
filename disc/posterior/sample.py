"""What is learnt of the counts before the fit, and the bounded sample of cells on which the model is fitted."""

import numpy as np
from scipy import sparse

from disc.io import Counts, InputError
from disc.io.errors import option
from disc.io.limits import block_cells
from disc.posterior.arrays import THREADS
from disc.posterior.cells import k_means, membership
from disc.posterior.noise import SMALLEST_VALUE, Noise
from disc.posterior.start import informative_genes, rank_genes, starting_features, surprises
from disc.run.threads import ordered_map

MOST_CELLS = 20_000
_MOST_POSITIVES = 25_000_000  # the sample is held twice, at 8 bytes for each
_CLUSTERS = 32
_LARGEST_SURPRISE = 20  # of one entry: a new type has many markers, a burst is one
_VALUES_CHECKED = 500_000
# Expected counts, as from RSEM or alevin, are mostly whole. Of normalised values a tenth lie this near by chance.
_NEAR, _LEAST_SHARE = 0.05, 0.3


class Survey:
    """`samples` has each cell's, from 0. `sizes` are the cells' totals, and `totals` is genes x samples."""

    def __init__(self, counts: Counts, samples: np.ndarray) -> None:
        totals, start = np.zeros((counts.shape[1], samples.max() + 1)), 0
        for block in counts.blocks():
            rows, start = slice(start, start + block.shape[0]), start + block.shape[0]
            present, local = np.unique(samples[rows], return_inverse=True)
            totals[:, present] += (membership(local).astype(float) @ block).toarray().T
        self.sizes, self.samples, self.totals = counts.totals * (counts.totals > SMALLEST_VALUE), samples, totals
        self.detected = (totals.sum(axis=1) > SMALLEST_VALUE) & self.sizes.any()  # a mask of the genes
        filled = int(np.count_nonzero(self.sizes))
        self.cells_to_fit = min(filled, MOST_CELLS, max(_MOST_POSITIVES * filled // max(counts.nnz, 1), 1))


def read_cells(counts: Counts, cells: np.ndarray) -> sparse.csr_matrix:
    return counts.read(cells).astype(np.float32, copy=False)


def choose_cells(counts: Counts, survey: Survey, random: np.random.Generator) -> np.ndarray:
    """The cells to fit on, in the order of their samples. Of too many, it takes a quota from each cluster and each
    sample, the cells that their cluster explains worst, and random ones for the rest."""
    cells, wanted = np.flatnonzero(survey.sizes), survey.cells_to_fit
    if len(cells) > wanted:
        # Empty droplets may outnumber the cells, and teach nothing.
        worth = np.minimum(survey.sizes[cells] / Noise.of_sizes(survey.sizes).typical_size, 0.1)
        cells = cells[np.argsort(random.random(len(cells)) / worth)]
        profiles = _profiles(read_cells(counts, np.sort(cells[: wanted // 4 + 1])), random)
        clusters, surprise = (values[cells] for values in _compare(counts, survey.sizes, profiles))
        by_surprise = np.argsort(-surprise, kind="stable")
        kept = _first_of_each(clusters, wanted // 4) | _first_of_each(survey.samples[cells], wanted // 4)
        kept[by_surprise] |= _first_of_each(clusters[by_surprise], wanted // 8)
        cells = np.sort(cells[np.argsort(~kept, kind="stable")[:wanted]])
    return cells[np.argsort(survey.samples[cells], kind="stable")]


def _profiles(pilot: sparse.csr_matrix, random: np.random.Generator) -> np.ndarray:
    """Genes x clusters: each gene's share of the molecules in the clusters of a first, random sample."""
    sizes, totals = (np.asarray(pilot.sum(axis=axis)).ravel() for axis in (1, 0))
    seen = np.flatnonzero(totals)
    genes = informative_genes(seen[rank_genes(pilot.T.tocsr()[seen], sizes)], len(sizes))
    levels = np.log(totals[None, genes] / totals.sum())
    features = starting_features(pilot[:, genes], sizes, np.zeros(len(sizes), int), levels, random)
    sums = (k_means(features, _CLUSTERS, random) @ pilot).toarray() + 0.05 + totals / len(sizes)
    return np.ascontiguousarray((sums / sums.sum(axis=1, keepdims=True)).T)


def _compare(counts: Counts, sizes: np.ndarray, profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's likeliest cluster, and how badly that explains it."""
    logs, step = np.log(profiles), block_cells(counts.shape[1])
    entropies, typical = -np.sum(profiles * logs, axis=0), Noise.of_sizes(sizes).typical_size

    def compare(start: int) -> tuple[np.ndarray, np.ndarray]:
        block, totals = counts.rows(start, start + step), np.maximum(sizes[start : start + step], SMALLEST_VALUE)
        clusters, rows = (block @ logs).argmax(axis=1), np.repeat(np.arange(len(totals)), np.diff(block.indptr))
        terms = surprises(block.data, profiles[block.indices, clusters[rows]] * totals[rows])
        sums = np.bincount(rows, np.minimum(terms, _LARGEST_SURPRISE), len(totals))
        surprise = (sums + totals * (np.log(totals) - entropies[clusters])) / (totals + typical)
        return clusters.astype(np.int8), surprise.astype(np.float32)

    clusters, surprise = zip(*ordered_map(compare, range(0, counts.shape[0], step), THREADS), strict=True)
    return np.concatenate(clusters), np.concatenate(surprise)


def _first_of_each(groups: np.ndarray, total: int) -> np.ndarray:
    """A mask of the first few members of each group, the same number from each and `total` at most."""
    members = membership(groups)
    quota, mask = max(total // members.shape[0], 1), np.zeros(len(groups), bool)
    for positions in np.split(members.indices, members.indptr[1:-1]):
        mask[positions[:quota]] = True
    return mask


def require_molecules(counts: Counts) -> None:
    """Refuse values that are not counts, on which a Poisson model would mean nothing."""
    rows = read_cells(counts, np.arange(0, counts.shape[0], counts.nnz // _VALUES_CHECKED + 1))
    totals = rows @ np.ones(rows.shape[1])
    if not rows.nnz:
        return
    if np.mean((rows.data > 0.5) & (np.abs(rows.data - np.rint(rows.data)) < _NEAR)) < _LEAST_SHARE:
        sign = "most values are far from whole numbers, as FPKM, TPM and normalised counts are"
    elif len(totals) > 2 and np.allclose(totals, 1e6, rtol=0.005):
        sign = "every cell adds up to a million, as TPM and CPM do"
    else:
        return
    raise InputError(
        f"{sign}, and the posterior method needs counts of molecules; give the raw counts (see --layer), or use "
        f"SDImpute (python -m sdimpute), which takes such values; {option('allow_transformed', True)} treats them "
        "as counts anyway"
    )
