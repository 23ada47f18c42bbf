"""Creating HDF5 files and their dense arrays."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np

from disc.io.limits import CELL_CHUNK
from disc.io.writers.base import WriteRows, row_writer


@contextmanager
def create_hdf5(path: Path) -> Iterator[h5py.File]:
    """A new file that survives a full disk: HDF5 crashes the process if a write fails while it closes."""
    # Without these buffers, closing a dataset has nothing left to write.
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_cache(0, 1, 0, 0.0)
    access.set_sieve_buf_size(0)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    file = h5py.File(h5py.h5f.create(os.fsencode(path), fapl=access))
    try:
        yield file
        file.flush()
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            file.close()
        if number := system_error(error):
            raise OSError(number, os.strerror(number), path.name) from error
        raise
    file.close()


def system_error(error: BaseException | None) -> int | None:
    """The number of a failure of the system, which h5py gives under several types and inside a long report."""
    found = re.search(r"errno = (\d+)", str(error)) if isinstance(error, OSError | RuntimeError) else None
    return int(found[1]) if found else None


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
    return row_writer(dataset, cells_in_rows)
