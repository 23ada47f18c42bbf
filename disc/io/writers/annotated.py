"""AnnData as h5ad or Zarr: the counts in ``X``, the result in a layer, and the input's other fields."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse

from disc.io.axis import Axis
from disc.io.blocks import VALUES, Columns, Part
from disc.io.carried import OwnFields, carried_fields
from disc.io.counts import Counts
from disc.io.limits import PIECE, block_cells
from disc.io.source import SLOTS
from disc.io.writers.base import Writer, WriteRows, row_writer, safe_key
from disc.io.writers.copying import copy_fields
from disc.io.writers.elements import create_array, mark, storable, write_sparse, write_table
from disc.io.writers.hdf5 import create_dense, create_hdf5


class AnnDataFile(Writer):
    def __init__(self, path: Path, counts: Counts, columns: Columns, own: OwnFields, stack: ExitStack) -> None:
        super().__init__(counts.shape[0], stack)
        self.path, self._key = path, own.key
        self._root = mark(self._create_root(), "anndata")
        for slot in SLOTS:
            mark(self._root.create_group(slot), "dict")
        self._write_counts(counts, columns)
        with carried_fields(counts, columns, own) as fields:
            copy_fields(self._root, fields, path.parent)
        if "raw" in self._root and not all(part in self._root["raw"] for part in ("X", "var")):
            del self._root["raw"]  # anndata would not read the file

    def place_of(self, part: Part) -> str:
        kind, key = ("layers", self._key) if part == VALUES else part
        return f"{kind}/{safe_key(key)}"

    def create(self, part: Part, first_rows: np.ndarray) -> WriteRows:
        kind, key = self.place_of(part).split("/")
        if key in (group := self._root[kind]):  # the input's
            del group[key]
        if isinstance(group, h5py.Group):
            write = create_dense(group, key, self.cells, first_rows)
        else:
            width = first_rows.shape[1]
            chunk = (min(self._chunk_cells(width), self.cells), width)
            write = row_writer(create_array(group, key, (self.cells, width), first_rows.dtype, chunk))
        mark(group[key], "array", "0.2.0")
        return write

    def annotate(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        from anndata.io import write_elem

        for key, record in storable(uns).items():
            write_elem(self._root["uns"], key, record)
        for name, axis in (("obs", cells), ("var", genes)):
            write_table(self._root, name, axis.names, axis.annotations.items())

    def _write_counts(self, counts: Counts, columns: Columns) -> None:
        stored = counts.nnz + (int(others.offsets[-1]) if (others := counts.features.others) else 0)
        step = min(max(PIECE * self.cells // max(stored, 1), 1), 16 * block_cells(counts.shape[1]))

        def blocks() -> Iterator[sparse.csr_matrix]:
            return (columns.counts(counts, start, start + step) for start in range(0, self.cells, step))

        shape, entries = (self.cells, len(columns)), stored if columns.genes is None else 0
        write_sparse(self._root, "X", shape, columns.dtype(counts), blocks, entries)

    def _create_root(self) -> Any:
        if self.path.suffix.lower() == ".h5ad":
            return self.stack.enter_context(create_hdf5(self.path))
        import zarr

        # Version 2 is the one that every release of anndata, and R, can read.
        return zarr.open_group(self.path, mode="w", zarr_format=2)

    def _chunk_cells(self, width: int) -> int:
        return block_cells(width)
