"""What is known of each cell before any fitting, and samples of cells that do not depend on their order."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from disc.io import Counts
from sdimpute.settings import Settings

# Few UMI protocols reach this median total, and few data sets of reads or FPKM stay below it.
_DEEP_TOTAL = 100_000
_TILE_CELLS = 256
_TILE_ENTRIES = 4_000_000


def tile_cells(genes: int) -> int:
    return int(np.clip(_TILE_ENTRIES // genes, 16, _TILE_CELLS))


class Census:
    def __init__(self, counts: Counts, gene_totals: np.ndarray | None = None) -> None:
        """`gene_totals`, (genes,), spare a pass where they are known."""
        self.counts = counts
        self.detected_genes = np.diff(counts.offsets).astype(np.int32)  # (cells,)
        parts = (np.bincount(rows.indices, rows.data, counts.shape[1]) for rows in counts.blocks())
        self.gene_totals = sum(parts, np.zeros(counts.shape[1])) if gene_totals is None else gene_totals

    @cached_property
    def median_total(self) -> float:
        totals = self.counts.totals[self.detected_genes > 0]
        return float(np.median(totals, overwrite_input=True)) if len(totals) else 0.0

    def is_shallow(self, settings: Settings) -> bool:
        """The paper's formulas assume deep cells. With automatic blocks, shallower ones are taken as molecules."""
        return settings.automatic and self.median_total < _DEEP_TOTAL

    def per_cell(self, function: Callable[[csr_matrix], np.ndarray], dtype: type) -> np.ndarray:
        """(cells,), from blocks of cells. Joining the parts would take twice the memory."""
        values: np.ndarray = np.empty(self.counts.shape[0], dtype)
        start = 0
        for rows in self.counts.blocks():
            values[start : start + rows.shape[0]] = function(rows)
            start += rows.shape[0]
        return values

    def tiles(self, cells: np.ndarray) -> Iterator[tuple[np.ndarray, csr_matrix]]:
        """Successive parts of `cells` with their values, each small enough to handle as a dense array."""
        step = tile_cells(self.counts.shape[1])
        for start in range(0, len(cells), step):
            yield cells[start : start + step], self.counts.read(cells[start : start + step])

    def sample(self, cells: np.ndarray, size: int) -> np.ndarray:
        """At most `size` of `cells`, evenly spread from shallow to deep, in their given order."""
        if len(cells) <= size:
            return cells
        return cells[np.sort(self.ranking(cells)[((np.arange(size) + 0.5) * len(cells) / size).astype(int)])]

    def ranking(self, cells: np.ndarray) -> np.ndarray:
        """Positions in `cells`, from the shallowest cell to the deepest."""
        return np.argsort(self._depths[cells], kind="stable")

    @cached_property
    def _depths(self) -> np.ndarray:
        """Weighted totals. Plain ones would often tie, and ties would be broken by the order of cells."""
        weights = np.log1p(self.gene_totals)
        return self.per_cell(lambda rows: rows @ weights, np.float64)
