"""What the method needs to know of each gene in a block."""

import numpy as np

from sdimpute.census import Census

_KEPT_ENTRIES = 1_000_000  # the cells of a small block lie scattered, so reading them again is slow
_HIGH_COUNT = 10  # in shallow data, a higher one says no more about the block's other cells


class GeneStatistics:
    """Of a block of at least two cells. Arrays are (genes,); `zeros` and `ones` count the cells with exactly that."""

    def __init__(self, census: Census, members: np.ndarray) -> None:
        self.cells, genes = len(members), census.counts.shape[1]
        self.total, positives, self.ones, excess = np.zeros((4, genes))
        kept = list(census.tiles(members)) if census.detected_genes[members].sum() <= _KEPT_ENTRIES else None
        for _, rows in kept or census.tiles(members):
            self.total += np.bincount(rows.indices, rows.data, genes)
            positives += np.bincount(rows.indices, minlength=genes)
            self.ones += np.bincount(rows.indices[rows.data == 1], minlength=genes)
            high = np.flatnonzero(rows.data > _HIGH_COUNT)
            excess += np.bincount(rows.indices[high], rows.data[high] - _HIGH_COUNT, genes)

        self.capped_mean = (self.total - excess) / self.cells
        self.mean, self.zeros = self.total / self.cells, self.cells - positives
        squares = self.zeros * self.mean**2
        for _, rows in kept or census.tiles(members):  # one pass would lose the sd of steady genes
            squares += np.bincount(rows.indices, (rows.data - self.mean[rows.indices]) ** 2, genes)
        self.sd = np.sqrt(squares / (self.cells - 1))


def sampling_zero_chance(genes: GeneStatistics, shallow: bool) -> np.ndarray:
    """The chance that a cell which does express the gene shows 0, by shallow sampling alone: (genes,).

    Turing's estimate: the share of the gene's molecules that were alone in their cell. For Poisson counts
    this is exp(-mean), however many dropouts are added. It is about 0 for deep counts and 0 for FPKM.
    Each gene gets one more molecule with the block's overall share, or a gene seen once would decide alone.

    A stray count of 5 among zeros has no ones either, and would be lent to its whole block. So in `shallow` data
    the chance is at least exp(-mean), which even a gene without any dropouts has. That mean is of capped counts, or
    one plasma cell with thousands of a gene would raise it enough to lend them to all.
    """
    overall = genes.ones.sum() / genes.total.sum()
    chance = (genes.ones + overall) / (genes.total + 1)
    return np.maximum(chance, np.exp(-genes.capped_mean)) if shallow else chance
