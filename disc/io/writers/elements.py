"""The elements of anndata's on-disk layout, written piece by piece to a group of an HDF5 file or a Zarr folder."""

import json
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from disc.io.axis import Names
from disc.io.limits import NAMES_PIECE, PIECE
from disc.io.writers.base import safe_key, with_safe_keys

Blocks = Callable[[], Iterable[sparse.csr_matrix]]


def mark(element: Any, encoding: str, version: str = "0.1.0") -> Any:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element


def create_array(group: Any, name: str, shape: tuple[int, ...], dtype: Any, chunk: tuple[int, ...]) -> Any:
    """An array that will be written in whole ``chunk``s."""
    if isinstance(group, h5py.Group):
        chunks = None if chunk[1:] == shape[1:] or 0 in shape else chunk  # whole rows lie together anyway
        return group.create_dataset(name, shape, h5py.string_dtype() if dtype is str else dtype, chunks=chunks)
    fast = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 0}
    config = {"write_empty_chunks": True}
    return group.create_array(name, shape=shape, chunks=chunk, dtype=dtype, compressors=fast, config=config)


def create_vector(group: Any, name: str, size: int, dtype: Any) -> Any:
    chunk = min(size, NAMES_PIECE if dtype is str else PIECE // 4)
    return create_array(group, name, (size,), dtype, (max(chunk, 1),))


def create_sparse(group: Any, name: str, shape: tuple[int, int], entries: int, dtype: Any) -> tuple[Any, Any, Any]:
    """The vectors ``data``, ``indices`` and ``indptr`` of a CSR matrix."""
    matrix = mark(group.create_group(name), "csr_matrix")
    matrix.attrs["shape"] = list(shape)
    return (
        create_vector(matrix, "data", entries, dtype),
        create_vector(matrix, "indices", entries, np.int32),
        create_vector(matrix, "indptr", shape[0] + 1, np.int64),
    )


def write_sparse(group: Any, name: str, shape: tuple[int, int], dtype: Any, blocks: Blocks, entries: int = 0) -> None:
    """Unless their ``entries`` are known, the ``blocks`` are read twice."""
    entries = entries or sum(block.nnz for block in blocks())
    data, indices, indptr = create_sparse(group, name, shape, entries, dtype)
    row = entry = 0
    for block in blocks():
        indptr[row : row + block.shape[0] + 1] = block.indptr.astype(np.int64) + entry
        data[entry : entry + block.nnz] = block.data.astype(data.dtype, copy=False)
        indices[entry : entry + block.nnz] = block.indices
        row, entry = row + block.shape[0], entry + block.nnz


def write_table(
    group: Any, name: str, names: Names, columns: Iterable[tuple[Any, Any]], keep_text: bool = False
) -> None:
    """A column at a time, and the names in pieces; anndata would hold three copies of them.

    Text becomes categories, unless it has no gaps and ``keep_text`` is set.
    """
    from anndata.io import write_elem

    table, keys = group.create_group(name), []
    for key, values in with_safe_keys(columns):
        column = pd.Series(values, copy=False)
        is_text = keep_text and pd.api.types.infer_dtype(column) == "string" and not column.hasnans
        write_elem(table, key, column.to_numpy(object) if is_text else _storable_column(column))
        keys.append(key)
    index = names.heading if names.heading == safe_key(names.heading) and names.heading not in keys else "_index"
    # Marked only now: anndata 0.13.5 takes a marked table to be complete, and fails to add a column to it.
    mark(table, "dataframe", "0.2.0").attrs.update({"_index": index, "column-order": keys})
    stored = mark(create_vector(table, str(index), len(names), str), "string-array", "0.2.0")
    for start, piece in zip(range(0, len(names), NAMES_PIECE), names.pieces(), strict=True):
        stored[start : start + NAMES_PIECE] = piece


def _storable_column(column: pd.Series) -> Any:
    values = column.array
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return values
    if column.dtype.kind in "biuf":
        return column.to_numpy(na_value=np.nan) if column.hasnans else column.to_numpy()
    if isinstance(values, pd.Categorical):
        codes, labels = values.codes, values.categories
    else:
        text = column.to_numpy(object)
        codes, labels = pd.factorize(np.where(pd.isna(text), None, np.frompyfunc(str, 1, 1)(text)))
    if labels.dtype.kind not in "biuf":
        merged, labels = pd.factorize(np.array([str(label) for label in labels], object))
        codes, labels = np.r_[merged, -1][codes], pd.Index(labels, dtype=object)
    return pd.Categorical.from_codes(codes, labels, ordered=getattr(values, "ordered", False))


def storable(value: Any) -> Any:
    """JSON-like data as anndata stores it. None is left out, since older releases cannot read it."""
    if isinstance(value, Mapping):
        return {safe_key(key): storable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value) or all(isinstance(item, Real) for item in value):
            return np.array(value, object if value and isinstance(value[0], str) else None)
        return json.dumps(value, default=lambda item: np.asarray(item).tolist())
    return str(value) if isinstance(value, Path) else value
