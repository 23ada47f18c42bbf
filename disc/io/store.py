"""The cache behind every input: a CSR matrix on disk."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from disc.io.spool import Folder, Spool


class Store(ABC):
    """What `Counts` reads from: canonical CSR rows, float32 if that keeps every value and float64 otherwise."""

    def __init__(self, cells: int, genes: int, scratch: Folder = None) -> None:
        self.shape, self.scratch, self.dtype = (cells, genes), scratch, np.dtype(np.float32)
        self.offsets = np.zeros(cells + 1, np.int64)  # the entries before each cell

    @abstractmethod
    def read(self, starts: np.ndarray, stops: np.ndarray) -> sparse.csr_matrix:
        """The cells of several ranges, stacked."""

    def close(self) -> None:  # noqa: B027
        """Release what it holds open, if anything."""


def narrowed(values: np.ndarray) -> np.ndarray:
    """As float32 if that keeps every value."""
    with np.errstate(under="ignore", over="ignore"):
        narrow = values.astype(np.float32, copy=False)
    return narrow if ((narrow == values) | np.isnan(values)).all() else values


class RowStore(Store):
    def __init__(self, cells: int, genes: int, scratch: Folder) -> None:
        super().__init__(cells, genes, scratch)
        self.cells_stored = 0
        self._genes = Spool(np.uint16 if genes <= 2**16 else np.int32, scratch)
        self._values = Spool(self.dtype, scratch)

    def append(self, block: sparse.csr_matrix) -> None:
        values = narrowed(block.data) if block.data.itemsize > self.dtype.itemsize else block.data
        first, self.cells_stored = self.cells_stored, self.cells_stored + block.shape[0]
        self.offsets[first : self.cells_stored + 1] = block.indptr.astype(np.int64) + self._values.length
        self._genes.append(block.indices)
        self._values.append(values)
        self.dtype = self._values.dtype

    def read(self, starts: np.ndarray, stops: np.ndarray) -> sparse.csr_matrix:
        sizes = stops - starts
        cells = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        indptr = np.concatenate([[0], np.cumsum(self.offsets[cells + 1] - self.offsets[cells])])
        stored = self.offsets[starts], self.offsets[stops]
        index_type = np.int32 if indptr[-1] < 2**31 else np.int64
        values, genes = self._values.read(*stored), self._genes.read(*stored).astype(index_type)
        block = sparse.csr_matrix((values, genes, indptr.astype(index_type)), shape=(len(cells), self.shape[1]))
        block.has_canonical_format = True
        return block

    def close(self) -> None:
        self._genes.close()
        self._values.close()
