"""Arrays that wait in nameless temporary files, and the cache behind every input: a CSR matrix made of them."""

import os
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from disc.io.errors import InputError
from disc.io.limits import PIECE

Folder = str | os.PathLike[str] | None


class Spool:
    """Rows of one type and shape, kept on disk and only appended to.

    The system removes the file when the process ends, however it ends. It is read with plain reads,
    because the pages of a memory map would count towards the memory of the process.
    """

    def __init__(self, dtype: DTypeLike, folder: Folder, row_shape: tuple[int, ...] = ()) -> None:
        self.dtype = np.dtype(dtype)
        self.length = 0
        self._row_shape = row_shape
        self._row_bytes = self.dtype.itemsize * int(np.prod(row_shape))
        self._folder = Path(folder or tempfile.gettempdir())
        self._lock = threading.Lock()
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self.close()

    def append(self, rows: np.ndarray) -> None:
        """Add rows. Floats wider than the earlier ones widen those, so that no value is rounded."""
        if rows.dtype.kind == "f" and not np.can_cast(rows.dtype, self.dtype):
            self._widen(np.result_type(rows.dtype, self.dtype))
        rest = np.ascontiguousarray(rows, self.dtype).reshape(-1).view(np.uint8).data
        with self._lock, self._writing():
            self._file.seek(0, os.SEEK_END)
            while rest:
                rest = rest[self._file.write(rest) :]
            self.length += len(rows)

    def read(self, starts: ArrayLike, stops: ArrayLike) -> np.ndarray:
        """The rows of several ranges, stacked. Safe to call from several threads."""
        begins, ends = np.asarray(starts, np.int64), np.asarray(stops, np.int64)
        rows = np.empty((int((ends - begins).sum()), *self._row_shape), self.dtype)
        target, filled = rows.reshape(-1).view(np.uint8).data, 0
        for at, end in zip((begins * self._row_bytes).tolist(), (ends * self._row_bytes).tolist(), strict=True):
            while at < end:
                size = self._read_into(target[filled : filled + end - at], at)
                if not size:
                    raise OSError(f"temporary data in {self._folder} ends early")
                at, filled = at + size, filled + size
        return rows

    def _widen(self, dtype: np.dtype) -> None:
        wide = Spool(dtype, self._folder, self._row_shape)
        step = max(PIECE // self._row_bytes, 1)
        for start in range(0, self.length, step):
            wide.append(self.read([start], [min(start + step, self.length)]))
        self.__dict__, wide.__dict__ = wide.__dict__, self.__dict__
        wide.close()

    def _read_into(self, target: memoryview, offset: int) -> int:
        if hasattr(os, "preadv"):  # no shared position, so forked processes can read too
            return os.preadv(self._file.fileno(), [target[: 2**30]], offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.readinto(target)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot write temporary data in {self._folder}: {error.strerror}") from error


def runs_of(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the stretches of consecutive numbers in ``indices``, which is not empty."""
    breaks = np.flatnonzero(np.diff(indices) != 1)
    return indices[np.r_[0, breaks + 1]], indices[np.r_[breaks, -1]] + 1


class Store(ABC):
    """What `Counts` reads from: canonical CSR rows, float32 if that keeps every value and float64 otherwise."""

    def __init__(self, cells: int, genes: int, scratch: Folder = None) -> None:
        self.shape, self.scratch = (cells, genes), scratch
        self.dtype: np.dtype = np.dtype(np.float32)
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
