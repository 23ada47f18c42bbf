"""The elements of an AnnData, in memory or stored in any layout. Tables are read a column at a time."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
import pandas as pd

from disc.io.axis import Names
from disc.io.readers.hdf5_text import is_text, read_names, read_text, read_vector, readable_columns

SPARSE = ("csr_matrix", "csc_matrix")


def is_stored(element: Any) -> bool:
    """Whether this is an array or group of an HDF5 file or a Zarr folder."""
    return isinstance(element, Member) or type(element).__module__.partition(".")[0] in ("h5py", "zarr")


def is_table(element: Any) -> bool:
    if not is_stored(element):
        return hasattr(element, "columns") and hasattr(element, "iloc")
    return bool(element.dtype.names) if hasattr(element, "dtype") else "_index" in element.attrs


def loaded(table: Any) -> pd.DataFrame:
    """The tables of a lazy AnnData are still on disk."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def shape_of(element: Any) -> tuple[int, ...]:
    if not is_stored(element) or hasattr(element, "dtype"):
        return tuple(element.shape) if hasattr(element, "shape") else (len(element),)
    return tuple(map(int, element.attrs["h5sparse_shape" if "h5sparse_shape" in element.attrs else "shape"]))


def table_names(table: Any) -> Names:
    if not is_stored(table):
        return Names(table.index, table.index.name)
    if hasattr(table, "dtype"):
        return read_names(Member(table, table.dtype.names[0]))
    key = _index_key(table)
    index = table[key]
    if not hasattr(index, "dtype"):  # beside pandas 3 the names have a mask
        index = index["values"] if "values" in index else np.asarray(read_element(index))
    return read_names(index, heading=None if key == "_index" else key)


def table_columns(table: Any, size: int, uns: Any = None) -> Iterator[tuple[str, Any]]:
    """Before anndata 0.7, a table is an array of records that start with the name, and ``uns`` has the categories."""
    if not is_stored(table):
        return ((name, column.array) for name, column in loaded(table).items())
    if hasattr(table, "dtype"):
        records = table[...]
        readers = {
            name: partial(_decoded, records[name], None if uns is None else uns.get(f"{name}_categories"))
            for name in records.dtype.names[1:]
        }
    else:
        names = _texts(
            table, "column-order", [name for name in table if name not in (_index_key(table), "__categories")]
        )
        readers = {name: partial(_read_column, table, name) for name in names if name != "_index"}
    return readable_columns(table, readers, size)


def read_element(element: Any) -> Any:
    """As anndata reads it, whole."""
    from anndata import OldFormatWarning
    from anndata.io import read_elem

    if isinstance(element, Member):
        return element[:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OldFormatWarning)
        return read_elem(element)


def writable(element: Any) -> Any:
    """anndata writes neither what is stored, nor tuples, nor the tables, text and empty arrays of a lazy AnnData."""
    if is_stored(element):
        return read_element(element)
    if is_table(element):
        return loaded(element)
    if hasattr(element, "npartitions") and (element.dtype.kind not in "biuf" or not element.size):
        return element.compute()
    return list(element) if isinstance(element, tuple) else element


def encoding_of(element: Any) -> str:
    """anndata's name for the layout of an array or group; empty if there is none."""
    if "h5sparse_format" in element.attrs:  # before anndata 0.7
        return _texts(element, "h5sparse_format", [])[0] + "_matrix"
    return _texts(element, "encoding-type", [""])[0]


class Member:
    """One field of a stored vector of records, not yet read."""

    def __init__(self, records: Any, name: str) -> None:
        self._records, self._name = records, name
        self.attrs: dict[str, Any] = {}
        self.name = f"{records.name}/{name}"
        self.shape, self.dtype = records.shape + records.dtype[name].shape, records.dtype[name].base

    def __getitem__(self, where: slice | tuple[slice, ...]) -> np.ndarray:
        rows, *rest = where if isinstance(where, tuple) else (where,)
        return self._records[rows][self._name][:, *rest]


def _index_key(table: Any) -> str:
    return _texts(table, "_index", ["_index"])[0]


def _texts(element: Any, attribute: str, default: list[str]) -> list[str]:
    """R and Julia write bytes, and R writes a list of one as a scalar."""
    stored = element.attrs.get(attribute, default)
    items = [] if isinstance(stored, h5py.Empty) else np.atleast_1d(stored).tolist()
    return [item.decode() if isinstance(item, bytes) else item for item in items]


def _read_column(table: Any, name: str) -> Any:
    column = table[name]
    if "categories" in column.attrs:  # anndata 0.7 and SeuratDisk
        return _decoded(column[...], table["__categories"][name])
    if isinstance(column, h5py.Dataset) and column.ndim == 1 and is_text(column):
        return read_text(column)
    return read_element(column)


def _decoded(values: np.ndarray, categories: Any) -> Any:
    if categories is None or values.dtype.kind not in "iu":
        return read_vector(values)
    codes = values.astype(np.int64).clip(-1)  # R's missing integer is the lowest one
    ordered = bool(categories.attrs.get("ordered"))
    return pd.Categorical.from_codes(codes, read_vector(categories[...].reshape(-1)), ordered)
