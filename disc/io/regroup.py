"""Bring the entries of a matrix into the order of its cells without holding them in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import pairwise

import numpy as np
from scipy import sparse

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
    """Spool each piece sorted by group of cells, then collect a few groups at a time from every piece."""
    cells, genes = matrix.shape
    group_cells = -(-cells // _GROUPS)
    groups = -(-cells // group_cells)
    with ExitStack() as stack:
        spools: list[Spool] = []
        piece_offsets = []
        for piece in matrix.pieces():
            parts = (piece.row, piece.col, piece.data)
            spools = spools or [stack.enter_context(closing(Spool(part.dtype, scratch))) for part in parts]
            group = (piece.row // group_cells).astype(np.uint16)
            order = np.argsort(group, kind="stable")
            sizes = np.bincount(group, minlength=groups)
            piece_offsets.append(spools[0].length + np.r_[0, np.cumsum(sizes)])
            for spool, part in zip(spools, parts, strict=True):
                spool.append(part[order])
        if not spools:
            yield sparse.csr_matrix(matrix.shape, dtype=np.float32)
            return
        offsets = np.array(piece_offsets)
        for first, last in pairwise(cuts(offsets.sum(axis=0) - offsets[:, 0].sum())):
            rows, columns, values = (spool.read(offsets[:, first], offsets[:, last]) for spool in spools)
            start, stop = first * group_cells, min(last * group_cells, cells)
            yield sparse.csr_matrix((values, (rows - start, columns)), shape=(stop - start, genes))
