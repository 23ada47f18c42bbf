"""A stored matrix as a stream of small pieces, read in the order that suits its layout, or in that of its cells."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import sparse

from disc.io.errors import InputError
from disc.io.limits import PIECE, check_shape
from disc.io.spool import Folder, Spool

MAX_CHUNK_CELLS = 2**16  # past this, reading a range of cells unpacks far more than it needs
_GROUPS = 4096  # of cells, for sorting: 16-bit keys, which NumPy sorts by radix


@dataclass(frozen=True)
class Matrix:
    """Cells x genes, not yet read.

    With ``by_cell`` the pieces are CSR blocks of consecutive cells. Otherwise each is a COO matrix of
    the full shape that holds some of the entries. Pieces are floating point and own their data.
    """

    shape: tuple[int, int]
    pieces: Callable[[], Iterator[sparse.spmatrix]]
    by_cell: bool
    by_range: Any = None  # the dense array or CSR group, if a range of cells can be read from it without the rest

    def __post_init__(self) -> None:
        check_shape(*self.shape)

    def transposed(self) -> "Matrix":
        def pieces() -> Iterator[sparse.coo_matrix]:
            first = 0
            for piece in self.pieces():
                yield placed(piece.T, 0, first, self.shape[::-1])
                first += piece.shape[0] if self.by_cell else 0

        return Matrix(self.shape[::-1], pieces, by_cell=False)


def placed(tile: sparse.spmatrix, cell: int, gene: int, shape: tuple[int, int]) -> sparse.coo_matrix:
    """The entries of ``tile`` in a matrix of ``shape``, with its corner at ``(cell, gene)``."""
    entries = tile.tocoo()
    return sparse.coo_matrix((entries.data, (entries.row + cell, entries.col + gene)), shape=shape)


def as_floats(values: np.ndarray) -> np.ndarray:
    """A copy in the smallest of float32 and float64 that is sure to keep the values."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"the matrix holds values of type {values.dtype}, not real numbers")
    return values.astype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)


def nonzeros(tile: Any) -> sparse.csr_matrix:
    """A dense tile as CSR; several times faster than SciPy's conversion."""
    if hasattr(tile, "compute"):  # Dask
        tile = tile.compute()
    if sparse.issparse(tile):
        return sparse.csr_matrix(tile, dtype=np.float64, copy=True)
    if np.ma.is_masked(tile):
        tile = np.ma.filled(as_floats(tile), np.nan)
    values = np.ravel(tile)
    rows, columns = tile.shape
    at = np.flatnonzero(values != 0)
    indptr = np.searchsorted(at, np.arange(rows + 1) * columns)
    indices = at - np.repeat(np.arange(rows) * columns, np.diff(indptr))
    return sparse.csr_matrix((as_floats(values[at]), indices, indptr), shape=(rows, columns))


def dense_matrix(array: Any, *, cells_in_rows: bool = True, only: range | None = None) -> Matrix:
    """A NumPy, HDF5, Zarr or Dask array, or ``only`` some cells. Tiles of whole chunks unpack each chunk once."""
    if len(array.shape) != 2:
        raise InputError(f"the matrix has shape {array.shape}; it needs two dimensions, cells x genes")
    turn = slice(None, None, 1 if cells_in_rows else -1)
    span = only or range(array.shape[turn][0])
    cells, genes = shape = len(span), int(array.shape[turn][1])
    check_shape(cells, genes)
    chunk = getattr(array, "chunksize", None) or getattr(array, "chunks", None)
    chunk_cells, chunk_genes = np.minimum((chunk or (1, min(array.shape[1], PIECE)))[turn], shape).tolist()
    by_cell = chunk_cells * genes <= 4 * PIECE or chunk_genes == genes
    width = genes if by_cell else chunk_genes * max(PIECE // (chunk_cells * chunk_genes), 1)
    height = chunk_cells * max(PIECE // (chunk_cells * width), 1)

    def pieces() -> Iterator[sparse.spmatrix]:
        for cell, gene in product(range(0, cells, height), range(0, genes, width)):
            part = span[cell : cell + height]
            tile = nonzeros(array[(slice(part.start, part.stop), slice(gene, gene + width))[turn]])
            tile = tile if cells_in_rows else tile.T
            yield tile.tocsr() if by_cell else placed(tile, cell, gene, (cells, genes))

    by_range = array if not chunk or chunk_cells <= MAX_CHUNK_CELLS else None
    return Matrix((cells, genes), pieces, by_cell, by_range)


def compressed_matrix(parts: Any, shape: Any, *, by_cell: bool, only: range | None = None) -> Matrix:
    """From a mapping with ``data``, ``indices`` and ``indptr``: CSC, or CSR (``by_cell``) or ``only`` some of it."""
    cells, genes = map(int, shape)
    lines, width = (cells, genes) if by_cell else (genes, cells)
    span = only or range(lines)
    data, indices, indptr = (parts[name] for name in ("data", "indices", "indptr"))
    damaged = InputError(f"the sparse matrix is damaged: its indices do not fit {cells} cells x {genes} genes")

    def entries(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        where = indices[start:stop]
        if len(where) and not 0 <= where.min() <= where.max() < width:  # SciPy would not notice
            raise damaged
        return as_floats(data[start:stop]), where.astype(np.int32)

    def pieces() -> Iterator[sparse.spmatrix]:
        if indptr.shape != (lines + 1,):
            raise damaged
        offsets = np.asarray(indptr[span.start : span.stop + 1], np.int64)
        total, starts_badly = int(offsets[-1]), offsets[0] < 0 if span.start else offsets[0] != 0
        if starts_badly or (offsets[1:] < offsets[:-1]).any() or total > min(data.shape[0], indices.shape[0]):
            raise damaged
        if by_cell:
            for first, last in pairwise(cuts(offsets)):
                bounds = offsets[first : last + 1]
                block = (*entries(bounds[0], bounds[-1]), bounds - bounds[0])
                yield sparse.csr_matrix(block, shape=(last - first, genes))
        else:  # cut by entries, since one gene alone grows with the number of cells
            for start in range(0, total, PIECE):
                values, rows = entries(start, min(start + PIECE, total))
                sizes = np.diff(offsets.clip(start, start + PIECE))
                columns = np.repeat(np.arange(genes, dtype=np.int32), sizes)
                yield sparse.coo_matrix((values, (rows, columns)), shape=(cells, genes))

    return Matrix((len(only) if only else cells, genes), pieces, by_cell, parts if by_cell else None)


def take_columns(rows: sparse.csr_matrix, columns: np.ndarray) -> sparse.csr_matrix:
    return rows if is_every(columns, rows.shape[1]) else rows[:, columns].sorted_indices()


def is_every(places: np.ndarray, size: int) -> bool:
    """Whether taking these places changes nothing."""
    return np.array_equal(places, np.arange(size))


def cuts(offsets: np.ndarray) -> list[int]:
    """Where to cut lines with these running totals of entries into pieces of about equal size."""
    inner = np.searchsorted(offsets, np.arange(offsets[0] + PIECE, offsets[-1], PIECE))
    return sorted({0, *inner.tolist(), len(offsets) - 1})


def blocks_by_cell(matrix: Matrix, scratch: Folder) -> Iterator[sparse.csr_matrix]:
    """Consecutive blocks of cells, with sorted indices, duplicates summed and zeros dropped."""
    for block in matrix.pieces() if matrix.by_cell else _sorted_on_disk(matrix, scratch):
        block.sum_duplicates()
        block.eliminate_zeros()
        yield block


def _sorted_on_disk(matrix: Matrix, scratch: Folder) -> Iterator[sparse.csr_matrix]:
    """Spool runs of entries sorted by group of cells, then collect a few groups at a time from every run."""
    cells, genes = matrix.shape
    group_cells = -(-cells // _GROUPS)
    groups = -(-cells // group_cells)
    group_sizes = np.zeros(groups, np.int64)
    with ExitStack() as stack:
        index, *spools = (
            stack.enter_context(closing(Spool(dtype, scratch))) for dtype in (np.int64, np.int32, np.int32, np.float32)
        )
        for run in _runs(matrix):
            group = (run[0] // group_cells).astype(np.uint16)
            order, sizes = np.argsort(group, kind="stable"), np.bincount(group, minlength=groups)
            group_sizes += sizes
            index.append(spools[0].length + np.r_[0, np.cumsum(sizes)])  # where each group starts
            for spool, part in zip(spools, run, strict=True):
                spool.append(part[order])
        run_starts = np.arange(0, index.length, groups + 1)
        for first, last in pairwise(cuts(np.r_[0, np.cumsum(group_sizes)])):
            bounds = [index.read(run_starts + group, run_starts + group + 1) for group in (first, last)]
            rows, columns, values = (spool.read(*bounds) for spool in spools)
            start, stop = first * group_cells, min(last * group_cells, cells)
            yield sparse.csr_matrix((values, (rows - start, columns)), shape=(stop - start, genes))


def _runs(matrix: Matrix) -> Iterator[list[np.ndarray]]:
    """Cells, genes and values. Thin pieces are joined, since each run costs a read for every block."""
    held: list[tuple[np.ndarray, ...]] = []
    size = 0
    for piece in matrix.pieces():
        held.append((piece.row, piece.col, piece.data))
        size += piece.nnz
        if size >= PIECE // 2:
            yield [np.concatenate(parts) for parts in zip(*held, strict=True)]
            held, size = [], 0
    if held:
        yield [np.concatenate(parts) for parts in zip(*held, strict=True)]
