"""Creating HDF5 files and their dense arrays."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from disc.io.limits import CELL_CHUNK
from disc.io.writers.base import WriteRows


@contextmanager
def create_hdf5(path: Path) -> Iterator[h5py.File]:
    # Without a chunk cache a full disk fails the write itself, not a clean-up that cannot raise.
    file = h5py.File(path, "w", rdcc_nbytes=0)
    try:
        yield file
    except BaseException:
        with suppress(Exception):  # the first error is the one to report
            file.close()
        raise
    file.close()


def create_dense(
    group: h5py.Group, name: str, cells: int, first_rows: np.ndarray, *, cells_in_rows: bool = True
) -> WriteRows:
    turn = slice(None, None, 1 if cells_in_rows else -1)
    width = first_rows.shape[1]
    chunk = (min(CELL_CHUNK, cells), -(-width // -(-width // 1024)))
    # gzip, the one filter that every HDF5 reader has, is only quick on masks and on mostly zeros.
    quick = first_rows.itemsize == 1 or np.count_nonzero(first_rows) <= 0.1 * first_rows.size
    dataset = group.create_dataset(
        name, (cells, width)[turn], first_rows.dtype, chunks=chunk[turn], compression=1 if quick else None
    )

    def write(start: int, rows: np.ndarray) -> None:
        dataset[(slice(start, start + len(rows)), slice(None))[turn]] = rows if cells_in_rows else rows.T

    return write
