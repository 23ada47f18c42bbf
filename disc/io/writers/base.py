"""What the writers share: dense arrays that grow by whole chunks of cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from disc.io.axis import Axis
from disc.io.blocks import Part
from disc.io.limits import block_cells

WriteRows = Callable[[int, np.ndarray], None]  # the index of the first cell, and the rows from there


class Writer(ABC):
    """Writes one file. What it opens goes on ``stack``, which is closed before the file is published."""

    def __init__(self, cells: int, stack: ExitStack) -> None:
        self.cells, self.stack = cells, stack
        self._buffers: dict[Part, RowBuffer] = {}

    def append(self, parts: Mapping[Part, np.ndarray]) -> None:
        for part, rows in parts.items():
            if part not in self._buffers:
                room = np.empty((min(block_cells(rows.shape[1]), self.cells), rows.shape[1]), rows.dtype)
                self._buffers[part] = RowBuffer(self.create(part, rows), room, self.cells)
            self._buffers[part].append(rows)

    def finish(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        if {buffer.written for buffer in self._buffers.values()} != {self.cells}:
            raise ValueError(f"the result does not hold all {self.cells:,} cells")
        self.annotate(cells, genes, uns)

    @abstractmethod
    def create(self, part: Part, first_rows: np.ndarray) -> WriteRows:
        """Make room for an array of all cells, of the type and width of ``first_rows``."""

    @abstractmethod
    def annotate(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        """Write the rest of the file, once the arrays are complete."""


class RowBuffer:
    """Passes rows on in blocks that fill ``room``, since rewriting partly filled chunks is slow."""

    def __init__(self, write: WriteRows, room: np.ndarray, cells: int) -> None:
        self._write, self._rows, self._cells = write, room, cells
        self._held = self.written = 0

    def append(self, rows: np.ndarray) -> None:
        if self.written + self._held + len(rows) > self._cells:
            raise ValueError(f"the result has more than {self._cells:,} cells")
        while len(rows):
            taken, rows = np.split(rows, [len(self._rows) - self._held])
            self._rows[self._held : self._held + len(taken)] = taken
            self._held += len(taken)
            if self._held in (len(self._rows), self._cells - self.written):
                self._write(self.written, self._rows[: self._held])
                self.written, self._held = self.written + self._held, 0


def row_writer(array: Any, cells_in_rows: bool = True) -> WriteRows:
    if cells_in_rows:
        return lambda start, rows: array.__setitem__(np.s_[start : start + len(rows)], rows)
    return lambda start, rows: array.__setitem__(np.s_[:, start : start + len(rows)], rows.T)


def safe_key(name: object) -> str:
    """A name that HDF5 and Zarr do not take for a path, nor anndata for its index."""
    key = str(name).replace("/", "_").replace("\\", "_")
    return key + "_" if key in ("", ".", "..", "_index") else key


def with_safe_keys(columns: Iterable[tuple[Any, Any]], taken: Iterable[str] = ()) -> Iterator[tuple[str, Any]]:
    """The columns under safe and distinct keys."""
    used = set(taken)
    for name, column in columns:
        key = safe_key(name)
        while key in used:
            key += "_"
        used.add(key)
        yield key, column
