"""Bring the entries of a matrix into the order of its cells without holding them in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
from scipy import sparse

from disc.io.limits import PIECE
from disc.io.matrix import Matrix, cuts
from disc.io.spool import Folder, Spool

_GROUPS = 4096  # 16-bit keys, which NumPy sorts by radix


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
