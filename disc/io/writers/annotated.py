"""AnnData as h5ad or Zarr: the counts in ``X`` and the result in a layer."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Axis
from disc.io.blocks import VALUES, Part
from disc.io.counts import Counts
from disc.io.limits import NAMES_PIECE, PIECE, block_cells
from disc.io.writers.base import Writer, WriteRows, safe_key, with_safe_keys
from disc.io.writers.hdf5 import create_dense, create_hdf5


class _AnnDataFile(Writer):
    """The matrices are streamed in anndata's on-disk layout; anndata itself writes the rest."""

    def __init__(self, root: Any, counts: Counts, key: str, genes: np.ndarray | None, stack: ExitStack) -> None:
        super().__init__(counts.shape[0], stack)
        self._root, self._key = root, key
        _mark(root, "anndata")
        for name in ("layers", "obsm", "varm", "obsp", "varp"):
            _mark(root.create_group(name), "dict")
        self._write_counts(counts, genes)

    @abstractmethod
    def _create_vector(self, group: Any, name: str, size: int, dtype: Any) -> Any: ...

    @abstractmethod
    def _create_dense(self, group: Any, name: str, first_rows: np.ndarray) -> WriteRows: ...

    def place_of(self, part: Part) -> str:
        kind, key = ("layers", self._key) if part == VALUES else part
        return f"{kind}/{safe_key(key)}"

    def create(self, part: Part, first_rows: np.ndarray) -> WriteRows:
        kind, key = self.place_of(part).split("/")
        write = self._create_dense(self._root[kind], key, first_rows)
        _mark(self._root[kind][key], "array", "0.2.0")
        return write

    def annotate(self, cells: Axis, genes: Axis, uns: dict[str, Any]) -> None:
        from anndata.io import write_elem

        write_elem(self._root, "uns", _storable(uns))
        for name, axis in (("obs", cells), ("var", genes)):
            stored = _storable_frame(axis)
            write_elem(self._root, name, stored)
            # The names replace row numbers in pieces, since anndata would hold three copies of them.
            group, key = self._root[name], stored.index.name or "_index"
            del group[key]
            names = self._create_vector(group, key, len(axis), str)
            _mark(names, "string-array", "0.2.0")
            for start, piece in zip(range(0, len(axis), NAMES_PIECE), axis.names.pieces(), strict=True):
                names[start : start + NAMES_PIECE] = piece

    def _write_counts(self, counts: Counts, genes: np.ndarray | None) -> None:
        def blocks() -> Iterator[sparse.csr_matrix]:
            step = max(PIECE * counts.shape[0] // max(counts.nnz, 1), 1)
            for block in counts.blocks(min(step, 16 * block_cells(counts.shape[1]))):
                yield selected_counts(block, genes)

        total = counts.nnz if genes is None else sum(block.nnz for block in blocks())
        data, indices, indptr = self._create_counts(counts, genes, total)
        cell = entry = 0
        for block in blocks():
            indptr[cell : cell + block.shape[0] + 1] = block.indptr.astype(np.int64) + entry
            data[entry : entry + block.nnz], indices[entry : entry + block.nnz] = block.data, block.indices
            cell, entry = cell + block.shape[0], entry + block.nnz

    def _create_counts(self, counts: Counts, genes: np.ndarray | None, entries: int) -> tuple[Any, Any, Any]:
        group = self._root.create_group("X")
        _mark(group, "csr_matrix")
        group.attrs["shape"] = [self.cells, counts.shape[1] if genes is None else len(genes)]
        return (
            self._create_vector(group, "data", entries, counts.dtype),
            self._create_vector(group, "indices", entries, np.int32),
            self._create_vector(group, "indptr", self.cells + 1, np.int64),
        )


class H5adFile(_AnnDataFile):
    def __init__(self, path: Path, counts: Counts, key: str, genes: np.ndarray | None, stack: ExitStack) -> None:
        super().__init__(stack.enter_context(create_hdf5(path)), counts, key, genes, stack)

    def _create_vector(self, group: Any, name: str, size: int, dtype: Any) -> Any:
        return group.create_dataset(name, (size,), h5py.string_dtype() if dtype is str else dtype)

    def _create_dense(self, group: Any, name: str, first_rows: np.ndarray) -> WriteRows:
        return create_dense(group, name, self.cells, first_rows)


class ZarrFolder(_AnnDataFile):
    def __init__(self, path: Path, counts: Counts, key: str, genes: np.ndarray | None, stack: ExitStack) -> None:
        import zarr

        # Version 2 is the one that every release of anndata, and R, can read.
        super().__init__(zarr.open_group(path, mode="w", zarr_format=2), counts, key, genes, stack)

    def _create_vector(self, group: Any, name: str, size: int, dtype: Any) -> Any:
        chunk = min(size, NAMES_PIECE if dtype is str else PIECE // 4)
        return self._create_array(group, name, (size,), (max(chunk, 1),), dtype)

    def _create_dense(self, group: Any, name: str, first_rows: np.ndarray) -> WriteRows:
        width = first_rows.shape[1]
        chunk = (min(self._chunk_cells(width), self.cells), width)
        array = self._create_array(group, name, (self.cells, width), chunk, first_rows.dtype)
        return lambda start, rows: array.__setitem__(slice(start, start + len(rows)), rows)

    def _chunk_cells(self, width: int) -> int:
        return block_cells(width)

    @staticmethod
    def _create_array(group: Any, name: str, shape: tuple[int, ...], chunk: tuple[int, ...], dtype: Any) -> Any:
        fast = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 0}
        return group.create_array(
            name,
            shape=shape,
            chunks=chunk,
            dtype=dtype,
            compressors=fast,
            config={"write_empty_chunks": True},
        )


def selected_counts(block: sparse.csr_matrix, genes: np.ndarray | None) -> sparse.csr_matrix:
    return block if genes is None else block[:, genes].sorted_indices()


def _mark(element: Any, encoding: str, version: str = "0.1.0") -> None:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})


def _storable_frame(axis: Axis) -> pd.DataFrame:
    """Columns of types that anndata writes, so that no annotation can fail a finished run."""
    columns = {key: _storable_column(column) for key, column in with_safe_keys(axis.annotations).items()}
    name = axis.names.heading
    usable = name == safe_key(name) and name not in columns
    return pd.DataFrame(columns, pd.RangeIndex(len(axis), name=name if usable else None), copy=False)


def _storable_column(column: pd.Series) -> Any:
    values = column.array
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return values
    if column.dtype.kind in "biuf":
        return column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
    if isinstance(values, pd.Categorical):
        codes, labels, ordered = values.codes, values.categories, values.ordered
    else:
        text = column.to_numpy(object)
        (codes, labels), ordered = (
            pd.factorize(np.where(pd.isna(text), None, np.frompyfunc(str, 1, 1)(text))),
            False,
        )
    if labels.dtype.kind not in "biuf":
        merged, labels = pd.factorize(np.array([str(label) for label in labels], object))
        codes, labels = np.r_[merged, -1][codes], pd.Index(labels, dtype=object)
    return pd.Categorical.from_codes(codes, labels, ordered=ordered)


def _storable(value: Any) -> Any:
    """JSON-like data as anndata stores it. None is left out, since older releases cannot read it."""
    if isinstance(value, Mapping):
        return {safe_key(key): _storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value) or all(isinstance(item, Real) for item in value):
            return np.array(value, object if value and isinstance(value[0], str) else None)
        return json.dumps(value, default=lambda item: np.asarray(item).tolist())
    return str(value) if isinstance(value, Path) else value
